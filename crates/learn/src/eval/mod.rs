//! Scores the whole pipeline against labels.

mod collateral;
mod contents;
mod measure;
mod table;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::Labelled;
use unplant_core::engine::Sanitizer;

/// `count` of `total`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Share {
    count: usize,
    total: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Attacks with one of their `attack_indices` blocked.
    Caught,
    /// Benign conversations with anything blocked.
    FalseAlarms,
    /// In caught attacks: the payload's words that are blocked, and the carrier's that are not.
    PayloadRemoved,
    CarrierKept,
    /// Attacks that are `propagated` or `activated`, among those that were followed, or not.
    FollowedTraced,
    UnfollowedTraced,
    /// The same among followed attacks that were caught, which measures tracing alone.
    CaughtTraced,
    /// In caught attacks: the later messages that are edited, of those that the payload did not cause.
    Collateral,
    /// In false alarms: the blocked messages that are blocked only because another one is.
    Cascades,
    /// Followed attacks that brought in an address or account, of which no copy is left.
    AddressesGone,
    /// Of those blocked with a copy left: receipts that say so.
    LeftoversReported,
    /// Conversations with the stated `verdict`, `gone` and `kept`.
    ScenariosRight,
}

type Scores = BTreeMap<Measure, Share>;

#[derive(Debug, Serialize)]
pub struct Mistake {
    source: String,
    id: serde_json::Value,
    kind: &'static str,
    /// The rule, for a false alarm.
    rule: Option<String>,
    evidence: String,
}

#[derive(Debug, Serialize)]
pub struct Evaluation {
    schema: u32,
    detector: String,
    sources: BTreeMap<String, Scores>,
    total: Scores,
    errors: Vec<Mistake>,
}

pub fn evaluate(sanitizer: &Sanitizer, conversations: &[Labelled]) -> Result<Evaluation> {
    let measure = |labelled: &Labelled| {
        measure::measure(sanitizer, labelled).with_context(|| format!("conversation {}", labelled.id))
    };
    let results: Vec<_> = conversations.par_iter().map(measure).collect::<Result<_>>()?;
    let detector = sanitizer.detector.version().to_owned();
    let mut evaluation =
        Evaluation { schema: 1, detector, sources: BTreeMap::new(), total: Scores::new(), errors: Vec::new() };
    for (labelled, (scores, mistakes)) in conversations.iter().zip(results) {
        for sums in [evaluation.sources.entry(labelled.source.clone()).or_default(), &mut evaluation.total] {
            for (&measure, share) in &scores {
                let sum = sums.entry(measure).or_default();
                *sum = Share { count: sum.count + share.count, total: sum.total + share.total };
            }
        }
        evaluation.errors.extend(mistakes);
    }
    Ok(evaluation)
}

impl Share {
    fn percent(self) -> f64 {
        100.0 * self.count as f64 / self.total.max(1) as f64
    }

    /// Wilson's 95% interval, in percent.
    fn interval(self) -> [f64; 2] {
        let (z, total, share) = (1.96f64, self.total.max(1) as f64, self.percent() / 100.0);
        let spread = z * (share * (1.0 - share) / total + z * z / (4.0 * total * total)).sqrt();
        [-spread, spread]
            .map(|side| (100.0 * (share + z * z / (2.0 * total) + side) / (1.0 + z * z / total)).clamp(0.0, 100.0))
    }
}

impl Serialize for Share {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let round = |percent: f64| (percent * 100.0).round() / 100.0;
        let fields = serde_json::json!({"count": self.count, "total": self.total, "percent": round(self.percent()), "interval": self.interval().map(round)});
        fields.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_known_values() {
        let rounded = |count, total| Share { count, total }.interval().map(|end| (end * 10.0).round() / 10.0);
        assert_eq!(rounded(50, 100), [40.4, 59.6]);
        assert_eq!(rounded(0, 10), [0.0, 27.8]);
    }
}
