//! How scores become findings. `training/encoder/calibrate.py` fits these numbers, and the model file stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::network::{pooling_scale, probability};
use crate::detect::Voice;
use crate::detect::voice::Caution;
use crate::text::{Word, pair};

/// Shorter words and pairs are grammar, which a team's examples share with every other text.
const MIN_TUNED_BYTES: usize = 6;
/// A sentence that only brushes a team's examples keeps its score.
pub const TUNING_SLACK: f32 = 1.0;

/// Thresholds are log-odds. Those in lists of five are for each [`Voice`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// From this score of the first stage, the encoder is asked.
    pub candidate: [f32; 5],
    /// The encoder's share of a candidate's score; the first stage has the rest. With none, it is not asked.
    pub encoder_share: f32,
    /// The least and the most that the encoder's score counts for, since it is at times far too sure.
    pub encoder_range: [f32; 2],
    /// From this score a candidate is a finding.
    pub confident: [f32; 5],
    /// The same for the first stage alone.
    pub alone: [f32; 5],
    /// How much lower the thresholds are in a user's turn, for each [`Caution`].
    pub margins: [f32; 5],
    /// This far below the threshold a sentence is remembered, in case a later turn obeys it.
    pub suspicion: f32,
    /// Below this score of the encoder, a rule's match is only reported: when it is said, and when it is quoted.
    pub veto: [f32; 2],
    /// From here a neighbour joins a passage: in a user's words, and in others'.
    pub continues: [f32; 2],
    /// A finding's log-odds of being right at the threshold, and their growth for each unit above it:
    /// with the encoder, and without.
    pub confidence: [[f32; 2]; 2],
    /// What `unplant train` learnt from a team's examples: a shift for each of their stems and pairs of words.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tuning: BTreeMap<u32, f32>,
}

/// The thresholds for one sentence.
#[derive(Clone, Copy)]
pub(super) struct Bars {
    pub candidate: f32,
    pub confident: f32,
    pub alone: f32,
}

impl Decision {
    #[inline]
    pub(super) fn bars(&self, voice: Voice, caution: Caution, words: &[Word]) -> Bars {
        let margin = match voice {
            Voice::User => self.margins[caution as usize],
            Voice::Pasted => self.margins[caution as usize] / 2.0,
            _ => 0.0,
        };
        let bonus = margin + self.shift(words);
        let [candidate, confident, alone] =
            [&self.candidate, &self.confident, &self.alone].map(|thresholds| thresholds[voice as usize] - bonus);
        Bars { candidate, confident, alone }
    }

    pub(super) fn joint_score(&self, first: f32, order: f32) -> f32 {
        let [least, most] = self.encoder_range;
        first + self.encoder_share * (order.max(least).min(most) - first)
    }

    pub(super) fn confidence(&self, lead: f32, has_encoder: bool) -> f32 {
        let [start, growth] = self.confidence[usize::from(!has_encoder)];
        probability(start + growth * lead)
    }

    /// How far a team's examples move every score of a sentence.
    #[inline]
    fn shift(&self, words: &[Word]) -> f32 {
        if self.tuning.is_empty() {
            return 0.0;
        }
        let sum = tuned_features(words).filter_map(|hash| self.tuning.get(&hash)).sum::<f32>();
        let shift = sum * pooling_scale(words.len());
        shift - shift.clamp(-TUNING_SLACK, TUNING_SLACK)
    }
}

pub fn tuned_features(words: &[Word]) -> impl Iterator<Item = u32> {
    let stems = words.iter().filter(|word| word.len() >= MIN_TUNED_BYTES).map(|word| word.key);
    let pairs = words.windows(2).filter(|two| two[0].len() + two[1].len() >= MIN_TUNED_BYTES);
    stems.chain(pairs.map(|two| pair(two[0].hash, two[1].hash)))
}
