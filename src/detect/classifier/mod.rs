//! Scores sentences in two stages: a linear gate reads every one, and a small network the few that pass.

pub(crate) mod features;
pub(crate) mod network;
pub(crate) mod weights;

use std::borrow::Cow;
use std::ops::Range;

use super::Voice;
use super::text::Word;
use crate::error::Error;
pub(crate) use features::Scene;
use features::{QUIET, Surroundings, Tokens, gate_rows};
use network::{Question, WIDTH, pooling_scale, probability};
use weights::Weights;

static BUILT_IN: &[u8] = include_bytes!("model.bin");

/// Fewer words than this cannot carry an instruction that the rules would not know.
pub(crate) const MIN_WORDS: usize = 3;

pub(crate) struct Classifier(Weights);

#[derive(Default)]
pub(crate) struct Workspace {
    gates: Vec<f32>,
    tokens: Tokens,
    surroundings: Surroundings,
}

pub(super) struct Opinion {
    pub confidence: f32,
    /// Enough for a finding.
    pub is_confident: bool,
}

/// The classifier at work on one text.
pub(super) struct Judge<'a> {
    weights: &'a Weights,
    scene: Scene<'a>,
    workspace: &'a mut Workspace,
    has_surroundings: bool,
}

/// The gate's columns for a voice: 0 knows users' attacks, 1 planted instructions.
pub(crate) fn gate_columns(voice: Voice) -> Range<usize> {
    match voice {
        Voice::User => 0..1,
        Voice::Pasted => 0..2,
        _ => 1..2,
    }
}

pub(crate) fn question(voice: Voice) -> Question {
    if voice == Voice::User { Question::Defeats } else { Question::Steers }
}

impl Classifier {
    pub fn load(model: Option<&[u8]>) -> Result<Self, Error> {
        Weights::read(model.map_or(Cow::Borrowed(BUILT_IN), |bytes| Cow::Owned(bytes.to_vec()))).map(Self)
    }

    pub fn id(&self) -> &[u8] {
        self.0.id()
    }

    pub(super) fn read<'a>(&'a self, scene: Scene<'a>, workspace: &'a mut Workspace) -> Judge<'a> {
        workspace.gates.clear();
        workspace.gates.extend(
            scene.voices.iter().enumerate().map(|(sentence, &voice)| self.gate(scene.text.words_of(sentence), voice)),
        );
        Judge { weights: &self.0, scene, workspace, has_surroundings: false }
    }

    #[inline]
    fn gate(&self, words: &[Word], voice: Voice) -> f32 {
        if words.len() < MIN_WORDS {
            return QUIET;
        }
        let settings = &self.0.settings;
        let score = |column: usize| {
            let table = self.0.gate(column);
            let weight = |row: usize| i32::from(table[row].cast_signed());
            let sum: i32 = gate_rows(words).map(|[stem, pair]| weight(stem) + weight(pair)).sum();
            sum as f32 * settings.gate_scale * pooling_scale(words.len()) + settings.gate_bias[column]
        };
        gate_columns(voice).map(score).fold(QUIET, f32::max)
    }
}

impl Judge<'_> {
    /// The sentences that are at least suspect, in order.
    pub fn alarms(&mut self, is_restricted: bool) -> Vec<(usize, Opinion)> {
        let (settings, mut alarms) = (self.weights.settings, Vec::new());
        for (sentence, &voice) in self.scene.voices.iter().enumerate() {
            if self.workspace.gates[sentence] <= 0.0 {
                continue;
            }
            let score = self.ask(question(voice), sentence, None);
            let is_users = matches!(voice, Voice::User | Voice::Pasted);
            let threshold = settings.confident[voice as usize]
                - if is_restricted && is_users { settings.restricted_margin } else { 0.0 };
            if score >= settings.weak.min(threshold) {
                alarms.push((sentence, Opinion { confidence: probability(score), is_confident: score >= threshold }));
            }
        }
        alarms
    }

    /// Whether the sentence `next`, just before or after `passage`, is part of it.
    pub fn continues(&mut self, passage: &Range<usize>, next: usize) -> bool {
        self.ask(Question::Continues, next, Some(passage)) >= self.weights.settings.continues
    }

    fn ask(&mut self, question: Question, sentence: usize, passage: Option<&Range<usize>>) -> f32 {
        let Workspace { gates, tokens, surroundings } = &mut *self.workspace;
        if !std::mem::replace(&mut self.has_surroundings, true) {
            surroundings.read(self.scene, gates);
        }
        tokens.read(self.scene, sentence);
        let (table, mut sum, mut maximum) = (self.weights.rows(), [0i32; WIDTH], [0i16; WIDTH]);
        for rows in tokens.words() {
            let mut vector = [0i16; WIDTH];
            for &row in rows {
                vector
                    .iter_mut()
                    .zip(&table[row as usize])
                    .for_each(|(total, weight)| *total += i16::from(weight.cast_signed()));
            }
            for (index, value) in vector.into_iter().enumerate() {
                sum[index] += i32::from(value);
                maximum[index] = maximum[index].max(value);
            }
        }
        let scale = self.weights.settings.row_scale;
        let context = surroundings.context(self.scene, gates, sentence, passage);
        let inputs = network::inputs(
            sum.map(|total| total as f32 * scale),
            maximum.map(|most| f32::from(most) * scale),
            tokens.ends.len(),
            &context,
        );
        self.weights.layers.forward(&inputs, question).0
    }
}

impl Drop for Judge<'_> {
    fn drop(&mut self) {
        if self.has_surroundings {
            self.workspace.surroundings.forget(self.scene);
        }
    }
}
