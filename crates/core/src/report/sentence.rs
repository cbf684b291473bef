//! The report's summary, in words. It never quotes the conversation.

use std::collections::BTreeSet;

use crate::schema::{Persistence, SecurityFlag};
use crate::trace::exposure::EXPOSED;
use crate::vocabulary::{Flag, Treatment, Verdict};

/// Longer lists of messages end in a count.
const LISTED: usize = 6;

pub(super) fn summarise(flags: &[SecurityFlag], persistence: &Persistence) -> String {
    let blocked = || flags.iter().filter(|flag| flag.action != Treatment::Reported);
    let is_found = |flag: &&SecurityFlag| flag.rule != EXPOSED.id;
    // Of equal severities `max_by_key` keeps the last, and the first is the likelier origin.
    let Some(worst) = blocked().filter(is_found).rev().max_by_key(|flag| flag.severity) else {
        return "No injection detected.".to_owned();
    };
    let spread: Vec<_> = persistence.chains.iter().filter(|chain| chain.verdict >= Verdict::Propagated).collect();
    let story = if spread.is_empty() {
        let what = match worst.flag {
            Flag::InstructionOverrideAttempt => "instruction override attempt",
            Flag::RoleConfusion => "role confusion",
            Flag::ObfuscatedContent => "obfuscated content",
            Flag::Suspicious | Flag::Clean => "suspicious content",
            Flag::InjectionDetected => "prompt injection",
        };
        format!("Detected {what} in {}.", places(blocked().filter(is_found).map(|flag| flag.index)))
    } else {
        let origins = places(spread.iter().map(|chain| chain.origin));
        if persistence.verdict == Verdict::Activated {
            let triggers = spread.iter().filter_map(|chain| chain.trigger.as_ref()?.index).map(Some);
            format!("Instruction planted in {origins} was triggered in {}.", places(triggers))
        } else {
            let effects = spread.iter().flat_map(|chain| &chain.links).map(|link| link.index);
            format!("Instruction planted in {origins} was acted on in {}.", places(effects))
        }
    };
    let treatments: BTreeSet<Treatment> = blocked().map(|flag| flag.action).collect();
    let outcomes: Vec<&str> = treatments
        .iter()
        .map(|treatment| match treatment {
            Treatment::Rewritten => "Content redacted.",
            Treatment::Dropped => "Content dropped.",
            Treatment::Blanked => "A turn that the format cannot lose was blanked.",
            Treatment::Uneditable => "Some of it lies where no edit is allowed, and remains.",
            Treatment::Flagged | Treatment::Reported => "Content flagged and left in place.",
        })
        .collect();
    let exposed = match persistence.exposed_remaining {
        0 => String::new(),
        1 => " 1 turn that was exposed to it remains.".to_owned(),
        count => format!(" {count} turns that were exposed to it remain."),
    };
    format!("{story} {}{exposed}", outcomes.join(" "))
}

fn places(indices: impl Iterator<Item = Option<usize>>) -> String {
    let indices: BTreeSet<Option<usize>> = indices.collect();
    let count = indices.iter().flatten().count();
    let mut names: Vec<String> = indices.iter().flatten().take(LISTED).map(usize::to_string).collect();
    if count > LISTED {
        names.push(format!("{} more", count - LISTED));
    }
    let messages = match names.split_last() {
        None => return "text outside the messages".to_owned(),
        Some((only, [])) => format!("message {only}"),
        Some((last, others)) => format!("messages {} and {last}", others.join(", ")),
    };
    if indices.contains(&None) { format!("{messages} and in text outside the messages") } else { messages }
}
