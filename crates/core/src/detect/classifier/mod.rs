//! Scores sentences in two stages. In the first, a linear gate reads every one and a small network those that pass.
//! The second, the encoder, judges the few that are left.

pub mod decision;
pub mod features;
pub mod lexicon;
pub mod network;
mod scorer;
pub mod setting;
pub mod surroundings;
pub mod weights;

use std::borrow::Cow;
use std::ops::Range;

use super::Voice;
use crate::error::Error;
use crate::policy::Policy;
use crate::text::Word;
pub use features::Scene;
use features::{QUIET, gate_rows};
use network::{Question, pooling_scale};
pub use scorer::{Alarm, Scorer, Workspace};
use weights::Weights;

static BUILT_IN: &[u8] = include_bytes!("model.bin");

/// Fewer words than this cannot carry an instruction that the rules would not know.
pub const MIN_WORDS: usize = 3;

pub struct Classifier {
    pub weights: Weights,
    pub has_encoder: bool,
}

/// The gate's columns for a voice: 0 knows users' attacks, 1 planted instructions.
pub fn gate_columns(voice: Voice) -> Range<usize> {
    match voice {
        Voice::User => 0..1,
        Voice::Pasted => 0..2,
        _ => 1..2,
    }
}

pub fn question(voice: Voice) -> Question {
    if voice == Voice::User { Question::Defeats } else { Question::Steers }
}

impl Classifier {
    pub fn load(policy: &Policy) -> Result<Self, Error> {
        let weights = Weights::read(policy.model.clone().map_or(Cow::Borrowed(BUILT_IN), Cow::Owned))?;
        Ok(Self { has_encoder: !policy.fast && weights.settings.decision.encoder_share > 0.0, weights })
    }

    pub fn id(&self) -> Vec<u8> {
        [self.weights.id(), unplant_encoder::id()].concat()
    }

    pub fn read<'a>(&'a self, scene: Scene<'a>, workspace: &'a mut Workspace) -> Scorer<'a> {
        workspace.gates.clear();
        workspace.gates.extend(
            scene.voices.iter().enumerate().map(|(sentence, &voice)| self.gate(scene.text.words_of(sentence), voice)),
        );
        Scorer::new(&self.weights, self.has_encoder, scene, workspace)
    }

    #[inline]
    fn gate(&self, words: &[Word], voice: Voice) -> f32 {
        if words.len() < MIN_WORDS {
            return QUIET;
        }
        let settings = &self.weights.settings;
        let score = |column: usize| {
            let table = self.weights.gate(column);
            let weight = |row: usize| i32::from(table[row].cast_signed());
            let sum: i32 = gate_rows(words).map(|[stem, pair]| weight(stem) + weight(pair)).sum();
            sum as f32 * settings.gate_scale * pooling_scale(words.len()) + settings.gate_bias[column]
        };
        gate_columns(voice).map(score).fold(QUIET, f32::max)
    }
}
