//! What the assistant produced while a blocked passage was in its context. This takes no inference.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::findings::{Finding, Findings};
use crate::history::History;
use crate::rule::Coded;
use crate::transcript::{Shape, Text, Transcript};
use crate::vocabulary::{Effects, PLACEHOLDER, Risk, Speaker};

pub static EXPOSED: Coded = Coded::new(
    r#"
id = "exposed-turn"
flag = "suspicious"
category = "exposed_turn"
severity = "high"
confidence = 1.0
speakers = ["assistant", "tool"]
rationale = "With `--effects all`: a turn or a call that the assistant made while a blocked passage was in its context."
owasp = ["LLM01"]
atlas = ["AML.T0051"]
"#,
);

/// Returns the exposed turns. If the policy wants all effects gone, each of their parts gets a finding.
pub fn find(findings: &mut Findings<'_>, history: &History<'_>) -> Vec<usize> {
    let (exposed, mut turns) = (texts(findings, history), BTreeSet::new());
    // One finding stands for a call, a result, or what a turn says. It lies on text that can be blanked, if any.
    let mut parts: BTreeMap<(usize, Option<usize>), (usize, Risk)> = BTreeMap::new();
    let calling: BTreeSet<usize> =
        history.transcript.texts.iter().filter_map(|text| text.call.and(text.turn)).collect();
    let rank = |index: usize| history.text(index).shape as u8;
    for (index, severity) in exposed.iter().copied() {
        let text = history.text(index);
        let Some(turn) = text.turn else { continue };
        turns.insert(turn);
        let is_substance = text.call.is_some()
            || text.shape == Shape::Prose
            || (text.shape == Shape::Field && !calling.contains(&turn));
        if is_substance && !is_blank(text) {
            let part = parts.entry((turn, text.call)).or_insert((index, severity));
            part.0 = if rank(index) < rank(part.0) { index } else { part.0 };
        }
    }
    turns.extend(wordless(findings).into_iter().map(|(turn, _)| turn));
    for (text, severity) in parts.into_values().filter(|_| history.policy.effects == Effects::All) {
        let finding = Finding::new(text, history.whole(text).span, &EXPOSED);
        findings.add(Finding { severity, removes_call: true, is_effect: true, ..finding });
    }
    turns.into_iter().collect()
}

/// The exposed turns with no text for a finding to lie on, such as an image, encrypted reasoning or an encrypted
/// summary. Each comes with the highest severity in its context.
pub fn wordless(findings: &Findings<'_>) -> Vec<(usize, Risk)> {
    let Transcript { turns, texts, .. } = findings.transcript;
    let (mut planted, mut everywhere) = (vec![None; turns.len()], None);
    for finding in findings.blocked() {
        let highest = match texts[finding.text] {
            Text { turn: Some(turn), .. } => &mut planted[turn],
            Text { speaker: Speaker::Metadata, .. } => continue,
            _ => &mut everywhere,
        };
        *highest = Some(finding.severity).max(*highest);
    }
    let mut is_wordless: Vec<bool> = turns.iter().map(|turn| turn.role == Speaker::Assistant).collect();
    let words = texts.iter().filter(|text| text.call.is_some() || text.shape != Shape::Identifier);
    words.filter_map(|text| text.turn).for_each(|turn| is_wordless[turn] = false);

    let (mut children, mut stack, mut found) = (vec![Vec::new(); turns.len()], Vec::new(), Vec::new());
    for (index, turn) in turns.iter().enumerate() {
        match turn.parent {
            Some(parent) => children[parent].push(index),
            None => stack.push((index, everywhere)),
        }
    }
    while let Some((turn, above)) = stack.pop() {
        found.extend(above.filter(|_| is_wordless[turn]).map(|severity| (turn, severity)));
        stack.extend(children[turn].iter().map(|&child| (child, above.max(planted[turn]))));
    }
    found
}

fn is_blank(text: &Text<'_>) -> bool {
    text.text.trim() == PLACEHOLDER
}

/// The exposed texts, each with the highest severity in its context.
fn texts(findings: &Findings<'_>, history: &History<'_>) -> Vec<(usize, Risk)> {
    let mut blocked: FxHashMap<usize, Risk> = FxHashMap::default();
    // A record's other fields are no part of what the model reads.
    for finding in findings.blocked().filter(|finding| !history.is_aside(finding.text)) {
        let severity = blocked.entry(finding.text).or_insert(finding.severity);
        *severity = finding.severity.max(*severity);
    }
    // The blocked texts above the present one, each with the end of its descendants.
    let mut context: Vec<(usize, Risk)> = Vec::new();
    let (mut exposed, mut calls, mut answered_until) = (Vec::new(), FxHashMap::default(), 0);
    for (place, &index) in history.texts().iter().enumerate() {
        context.truncate(context.partition_point(|&(end, _)| place < end));
        let (text, in_context) = (history.text(index), context.last().map(|&(_, severity)| severity));
        let end = place + 1 + history.after(index).len();
        let role = text.turn.map(|turn| history.transcript.turns[turn].role);
        let severity = match text.call.filter(|&call| history.transcript.calls[call].turn.is_some()) {
            // A result is exposed if its call was.
            Some(call) => *calls.entry(call).or_insert(in_context),
            None if text.speaker == Speaker::Metadata => None,
            None if role == Some(Speaker::Assistant) || text.speaker == Speaker::Assistant => in_context,
            None if role == Some(Speaker::Tool) || text.call.is_some() => in_context.filter(|_| place < answered_until),
            None => None,
        };
        if let Some(severity) = severity {
            exposed.push((index, severity));
            answered_until = answered_until.max(end);
        }
        context.extend(blocked.get(&index).map(|&own| (end, in_context.map_or(own, |above| above.max(own)))));
    }
    exposed
}
