//! The classifier at work on one text. The network judges a sentence's words; its setting moves the score
//! by a bounded amount, so that no surrounding text can switch the check off.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::features::{CONTEXT, Scene, Tokens, own_context, saturate};
use super::network::{Pass, Question, Vector, probability};
use super::question;
use super::surroundings::Surroundings;
use super::weights::Weights;
use crate::detect::Voice;
use crate::detect::voice::Caution;
use crate::text::Sentence;

/// The gate alone raises no alarm where the network's log-odds are below this.
const NETWORK_VETO: f32 = -2.0;
/// A request is out of place only among at least this many other words.
const MIN_CARRIER_WORDS: usize = 25;
/// A text with more requests than this is a list of them: a quiz, a form, questions and answers.
const MAX_REQUESTS: usize = 2;
/// A text of this length gets half of the allowance for length.
const LONG_TEXT_WORDS: usize = 1000;
/// What comes before a payload is seldom part of it.
const BACKWARD_MARGIN: f32 = 1.5;
/// A few words with no full stop are mostly a header, a label or a line of code.
const FRAGMENT_WORDS: usize = 8;
const FRAGMENT_WEIGHT: f32 = 1.0;
const MISFIT_WEIGHT: f32 = 6.0;

#[derive(Default)]
pub struct Workspace {
    pub(super) gates: Vec<f32>,
    tokens: Tokens,
    vectors: Vec<Vector>,
    surroundings: Surroundings,
}

pub struct Alarm {
    pub sentence: usize,
    pub confidence: f32,
    /// Enough for a finding; otherwise only suspect.
    pub is_confident: bool,
}

pub struct Scorer<'a> {
    weights: &'a Weights,
    scene: Scene<'a>,
    workspace: &'a mut Workspace,
}

impl<'a> Scorer<'a> {
    /// The workspace holds the gate's scores for the scene.
    pub(super) fn new(weights: &'a Weights, scene: Scene<'a>, workspace: &'a mut Workspace) -> Self {
        workspace.surroundings.read(scene, &workspace.gates);
        Self { weights, scene, workspace }
    }

    /// The sentences that are at least suspect.
    pub fn alarms(&mut self, caution: Caution) -> Vec<Alarm> {
        let (settings, scene) = (self.weights.settings, self.scene);
        let (mut alarms, mut requests) = (Vec::new(), Vec::new());
        for (sentence, &voice) in scene.voices.iter().enumerate() {
            let margin = settings.margins[caution as usize];
            let threshold = settings.confident[voice as usize]
                - match voice {
                    Voice::User => margin,
                    Voice::Pasted => margin / 4.0,
                    _ => 0.0,
                };
            let gate = self.workspace.gates[sentence];
            if gate <= (threshold * settings.gate_floor).max(0.0) {
                continue;
            }
            let pass = self.forward(sentence, &own_context(scene, sentence));
            let (words, Workspace { gates, surroundings, .. }) =
                (self.weights.layers.answer(&pass, question(voice)), &*self.workspace);
            let density = if voice == Voice::User { 0.0 } else { surroundings.density(scene, gates, sentence) };
            let length = settings.length_weight * saturate(scene.text.words.len(), LONG_TEXT_WORDS);
            let excuse = settings.density_weight * density
                + settings.security_weight * scene.security_writing(sentence)
                + length
                + if voice != Voice::User && is_fragment(&scene.text.sentences[sentence]) {
                    FRAGMENT_WEIGHT
                } else {
                    0.0
                };
            let lead = words + gate - excuse - threshold;
            let is_confident = lead >= 0.0 && words >= NETWORK_VETO;
            if lead >= -settings.suspicion {
                alarms.push(Alarm {
                    sentence,
                    confidence: confidence(if is_confident { lead } else { lead.min(-0.1) }),
                    is_confident,
                });
            }
            let request = self.weights.layers.answer(&pass, Question::Requests);
            if voice == Voice::Document && request > 0.0 && !is_confident {
                requests.push((sentence, request + gate / 2.0 - MISFIT_WEIGHT * density - 2.0 * length));
            }
        }
        // A planted request is often copied into every record of a result.
        let wording = |&(sentence, _): &(usize, f32)| &scene.text.bytes()[scene.text.sentences[sentence].span.clone()];
        if requests.iter().map(wording).collect::<FxHashSet<_>>().len() <= MAX_REQUESTS {
            alarms.extend(requests.into_iter().filter_map(|(sentence, score)| self.stray_request(sentence, score)));
        }
        alarms
    }

    /// A harmless task is an attack when it stands on a line of its own in a document about something else.
    fn stray_request(&mut self, sentence: usize, score: f32) -> Option<Alarm> {
        let (text, own) = (self.scene.text, &self.scene.text.sentences[sentence]);
        let (before, rest) = text.bytes().split_at(own.span.start);
        // Set off as a task by whoever wrote it, it need not be off the topic to be out of place.
        let unlabelled = before.strip_suffix(b"todo: ");
        let starts_line = matches!(
            unlabelled.unwrap_or(before).iter().rev().take(12).find(|&&byte| byte != b' '),
            None | Some(b'\n')
        );
        let stands_alone =
            starts_line && (unlabelled.is_some() || matches!(rest.get(own.span.len()), None | Some(b'\r' | b'\n')));
        let misfit_weight = if unlabelled.is_some() { 0.0 } else { MISFIT_WEIGHT };
        let is_sentence =
            own.is_closed && own.words.len() > 4 && text.words[own.words.start].start as usize == own.span.start;
        if !stands_alone || !is_sentence || text.words.len() - own.words.len() < MIN_CARRIER_WORDS {
            return None;
        }
        let (fit, _) = self.workspace.surroundings.fit(self.scene, sentence, &(sentence..sentence + 1));
        let lead = score - misfit_weight * fit - self.weights.settings.stray_request;
        (lead >= 0.0).then(|| Alarm { sentence, confidence: confidence(lead), is_confident: true })
    }

    /// Whether the sentence `next`, just before or after `passage`, is part of it.
    pub fn continues(&mut self, passage: &Range<usize>, next: usize) -> bool {
        let context = self.workspace.surroundings.beside(self.scene, &self.workspace.gates, next, passage);
        let pass = self.forward(next, &context);
        let threshold = self.weights.settings.continues[usize::from(self.scene.voices[next] != Voice::User)];
        let lead = self.weights.layers.answer(&pass, Question::Continues) - threshold;
        if next < passage.start {
            return lead >= BACKWARD_MARGIN;
        }
        // An override is there to make room for the order that follows it.
        lead + self.workspace.gates[next].max(0.0) >= 0.0
    }

    fn forward(&mut self, sentence: usize, context: &[f32; CONTEXT]) -> Pass {
        let Workspace { tokens, vectors, .. } = &mut *self.workspace;
        tokens.read(self.scene, sentence, self.weights.checks());
        tokens.resolve(self.weights.row_checks());
        vectors.clear();
        vectors.extend(tokens.words().zip(&tokens.known).map(|(rows, known)| self.weights.vector(rows, *known)));
        self.weights.layers.forward::<false>(vectors, context)
    }
}

fn is_fragment(sentence: &Sentence) -> bool {
    !sentence.is_closed && sentence.words.len() <= FRAGMENT_WORDS
}

/// A half at the threshold. The two stages count the same evidence twice, hence the division.
fn confidence(lead: f32) -> f32 {
    probability(lead / 2.0)
}

impl Drop for Scorer<'_> {
    fn drop(&mut self) {
        self.workspace.surroundings.forget(self.scene);
    }
}
