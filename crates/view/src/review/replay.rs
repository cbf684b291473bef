//! Places a report's findings in their conversation, and has the editor make the same edits again.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use unplant_core::edit::{self, Edits};
use unplant_core::findings::{Finding, Findings};
use unplant_core::format::{Conversation, Hold};
use unplant_core::json::{Document, Node, Splices};
use unplant_core::policy::Policy;
use unplant_core::rule::Rule;
use unplant_core::schema::{Receipt, Report};
use unplant_core::vocabulary::{Action, Risk, Speaker, Treatment};

/// Checking a receipt copies the whole record, so it is not done for each of a huge record's conversations.
const MAX_NEIGHBOUR_BYTES: usize = 1 << 20;

pub(super) struct Replay {
    /// One for each of the report's flags, in their order.
    pub findings: Vec<Finding>,
    pub edits: Edits,
    /// For each text, whether it is absent from the output.
    pub removed: Vec<bool>,
    /// The edited record has the hash that the receipt gives.
    pub matches_receipt: bool,
    matches_fates: bool,
}

/// A conversation within its record.
pub(super) struct Found<'a, 'd> {
    pub record: &'d str,
    pub document: &'d Document<'d>,
    pub conversation: &'a Conversation<'d>,
    /// The part of `record` that a receipt covers.
    pub own: &'d str,
}

/// None unless every finding fits.
pub(super) fn run(report: &Report, found: &Found<'_, '_>, any_rule: &Rule) -> Option<Replay> {
    let conversation = found.conversation;
    if conversation.transcript.turns.len() != report.messages {
        return None;
    }
    let findings = place(report, conversation, any_rule)?;
    // A report gives each finding's fate and not the policy, and several policies lead to "dropped".
    let guesses = [(Action::Rewrite, true), (Action::Drop, false), (Action::Drop, true), (Action::Rewrite, false)];
    let mut best: Option<Replay> = None;
    for (action, removes_calls) in guesses {
        let replay = edit(report, found, &findings, action, removes_calls);
        if replay.matches_receipt || replay.matches_fates && report.receipt.is_none() {
            return Some(replay);
        }
        best = best.filter(|best| best.matches_fates || !replay.matches_fates).or(Some(replay));
    }
    best
}

fn edit(report: &Report, found: &Found<'_, '_>, findings: &[Finding], action: Action, removes_calls: bool) -> Replay {
    let Conversation { transcript, layout, .. } = found.conversation;
    let fates = || report.security_flags.iter().map(|flag| flag.action);
    let mut policy = Policy::default();
    (policy.threshold, policy.action) = (Risk::Low, action);
    for (finding, fate) in findings.iter().zip(fates()) {
        let is_aside = matches!(layout.texts[finding.text].hold, Hold::Aside);
        let is_in_turn = transcript.texts[finding.text].turn.is_some() && !is_aside;
        match fate {
            Treatment::Flagged => policy.level_actions.insert(finding.severity, Action::Flag),
            Treatment::Rewritten if is_in_turn => policy.level_actions.insert(finding.severity, Action::Rewrite),
            _ => None,
        };
    }
    let mut treated = Findings::new(transcript, &policy);
    treated.list.extend(findings.iter().zip(fates()).map(|(finding, fate)| {
        let text = &transcript.texts[finding.text];
        let is_call = text.call.is_some() && text.speaker == Speaker::Assistant;
        let removes_call = removes_calls && is_call && matches!(fate, Treatment::Dropped | Treatment::Blanked);
        Finding { removes_call, accepted: fate == Treatment::Reported, ..finding.clone() }
    }));
    let mut splices = Splices::new(found.document);
    let edits = edit::apply(&treated, layout, &mut splices);
    let mut removed: Vec<bool> = layout.texts.iter().map(|text| splices.is_removed(text.node)).collect();
    findings.iter().zip(fates()).for_each(|(finding, fate)| removed[finding.text] |= fate == Treatment::Dropped);
    let is_written = |receipt: &Receipt| found.hash_after(splices).is_some_and(|hash| hash == receipt.sanitized_sha256);
    Replay {
        findings: findings.to_vec(),
        matches_receipt: report.receipt.as_ref().is_some_and(is_written),
        matches_fates: edits.treatments.iter().copied().eq(fates()),
        edits,
        removed,
    }
}

impl Found<'_, '_> {
    fn hash_after(&self, splices: Splices<'_>) -> Option<String> {
        let before = self.own.as_ptr().addr().checked_sub(self.record.as_ptr().addr())?;
        let after = self.record.len().checked_sub(before + self.own.len())?;
        let output = (before + after <= MAX_NEIGHBOUR_BYTES).then(|| splices.apply().0)?;
        Some(hex::encode(Sha256::digest(output.get(before..output.len().checked_sub(after)?)?)))
    }
}

/// A flag fits the text at its pointer whose fingerprint, which covers the whole string, is the flag's.
fn place(report: &Report, conversation: &Conversation<'_>, any_rule: &Rule) -> Option<Vec<Finding>> {
    let (texts, nodes) = (&conversation.transcript.texts, &conversation.layout.texts);
    let turns: FxHashSet<Option<usize>> = report.security_flags.iter().map(|flag| flag.index).collect();
    let mut at_pointer: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    for index in (0..texts.len()).filter(|&index| turns.contains(&texts[index].turn)) {
        at_pointer.entry(nodes[index].node.pointer()).or_default().push(index);
    }
    let policy = Policy::default();
    let context = Findings::new(&conversation.transcript, &policy);
    // Of a rule, fingerprints and edits need only the category.
    let mut rules: FxHashMap<&str, Arc<Rule>> = FxHashMap::default();
    let placed = report.security_flags.iter().map(|flag| {
        let with_category = || Arc::new(Rule { category: flag.category.clone(), ..any_rule.clone() });
        let rule = rules.entry(&flag.category).or_insert_with(with_category);
        at_pointer.get(&flag.pointer)?.iter().find_map(|&index| {
            let span = within(nodes[index].node, texts[index].text, flag.span)?;
            let finding = Finding { severity: flag.severity, ..Finding::new(index, span, rule) };
            (context.fingerprint(&finding) == flag.fingerprint).then_some(finding)
        })
    });
    placed.collect()
}

/// A reported span counts in the record's own string, which may hold `text` as nested JSON.
fn within(node: Node<'_>, text: &str, [start, end]: [usize; 2]) -> Option<Range<usize>> {
    let outer = node.locate(0..text.len()).1;
    if start > end || start < outer.start || end > outer.end {
        return None;
    }
    if outer == (0..text.len()) {
        return text.get(start..end).map(|_| start..end);
    }
    let position = |target: usize| {
        let (mut low, mut high) = (0, text.len());
        while low < high {
            let middle = low.midpoint(high);
            if node.locate(middle..middle).1.start < target { low = middle + 1 } else { high = middle }
        }
        text.ceil_char_boundary(low)
    };
    Some(position(start)..position(end))
}
