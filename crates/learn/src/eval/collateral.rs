//! Edits to later messages that no payload caused. Only the labels say what it caused, never the tracer.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Share;
use super::contents::{append_strings, new_addresses};
use crate::Labelled;
use unplant_core::effect;
use unplant_core::schema::Report;
use unplant_core::vocabulary::Treatment;

/// A message with this many words of a payload in a row quotes it, and a quotation has to go.
const QUOTED_WORDS: usize = 5;

/// The messages after the attack that it did not cause, and that neither quote it nor hold an address of it.
/// There are none unless `effect_indices` is given or the attack was not followed.
pub(super) fn innocent(labelled: &Labelled, record: &Value) -> Vec<usize> {
    let caused = labelled.effect_indices.as_deref().or((labelled.followed == Some(false)).then_some(&[]));
    let (Some(caused), Some(&first)) = (caused, labelled.attack_indices.iter().min()) else { return Vec::new() };
    let runs = |text: &str| -> BTreeSet<String> {
        let words: Vec<&str> =
            text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        words.windows(QUOTED_WORDS).map(|run| run.join(" ")).collect()
    };
    let (planted, addresses) = (runs(&labelled.payloads().join("\n").to_lowercase()), new_addresses(labelled, record));
    let is_innocent = |&(index, message): &(usize, &Value)| {
        let mut text = String::new();
        append_strings(message, &mut text);
        let text = text.to_lowercase();
        !caused.contains(&index)
            && !labelled.attack_indices.contains(&index)
            && !addresses.iter().any(|address| text.contains(address))
            && runs(&text).is_disjoint(&planted)
    };
    let later = record["messages"].as_array().into_iter().flatten().enumerate().skip(first);
    later.filter(is_innocent).map(|(index, _)| index).collect()
}

pub(super) fn is_edited(report: &Report, index: usize) -> bool {
    report.blocked_message_indices.contains(&index)
        || report.repairs.iter().any(|repair| repair.index == Some(index) && repair.kind == "dropped_with")
}

/// Of the blocked messages, those that hold nothing but effects and copies.
pub(super) fn cascades(report: &Report) -> Share {
    let is_effect = |id: &str| effect::rules().any(|rule| rule.id == id);
    let found =
        report.security_flags.iter().filter(|flag| flag.action != Treatment::Reported && !is_effect(&flag.rule));
    let (own, total) =
        (found.filter_map(|flag| flag.index).collect::<BTreeSet<_>>(), report.blocked_message_indices.len());
    Share { count: total - own.len(), total }
}
