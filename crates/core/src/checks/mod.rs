//! Finds the attacks that no single text shows. Each check is one file, which holds its rule.

mod cancelled_rule;
mod covered_instruction;
mod exfiltration;
pub mod judged;
mod known_indicator;
mod late_system_message;
mod obeyed;
mod probing;
mod prompt_leak;
mod split_payload;
#[cfg(test)]
mod tests;
mod token_flood;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::effect::{Effect, Role};
use crate::findings::{Finding, Findings};
use crate::history::{Cues, History, Spans, Spot, head, tail};
use crate::rule::{Coded, Rule};
use crate::thresholds::checks::EDGE;
pub(crate) use known_indicator::KNOWN_INDICATOR;

/// Adds findings under its own rules, and nothing else.
trait Check {
    fn rules(&self) -> Vec<&'static Coded>;

    /// A quick test that is false only where `run` would find nothing.
    fn applies(&self, _: &Inquiry<'_, '_>) -> bool {
        true
    }

    fn run(&self, inquiry: &mut Inquiry<'_, '_>);
}

/// Each sees what those before it blocked.
const CHECKS: [&dyn Check; 10] = [
    &late_system_message::LateSystemMessage,
    &token_flood::TokenFlood,
    &cancelled_rule::CancelledRule,
    &split_payload::SplitPayload,
    &probing::Probing,
    &prompt_leak::PromptLeak,
    &known_indicator::KnownIndicator,
    &exfiltration::Exfiltration,
    &obeyed::Obeyed,
    &covered_instruction::CoveredInstruction,
];

pub fn rules() -> impl Iterator<Item = Arc<Rule>> {
    let coded = CHECKS.iter().flat_map(|check| check.rules()).map(|rule| Arc::clone(rule));
    judged::RULES.iter().cloned().chain(coded)
}

/// What the checks learn besides their findings, for tracing to go on from.
#[derive(Default)]
pub(crate) struct Leads {
    /// The steps of one attack, first to last.
    pub attacks: Vec<Vec<Spot>>,
    /// The effects by which an attack was found, each with a place in its origin.
    pub effects: Vec<(Spot, Effect)>,
    /// Texts that cancel a rule, so that the rule no longer vouches for what follows.
    pub conflicts: FxHashSet<usize>,
    /// Texts that hold a piece of a split payload, before the order to assemble it.
    pub pieces: FxHashSet<usize>,
}

/// What every check works on.
struct Inquiry<'i, 'a> {
    history: &'i History<'i>,
    findings: &'i mut Findings<'a>,
    /// The operator's instructions, or those that the policy gives in their place.
    instructions: Vec<&'i str>,
    blocked: Spans,
    /// The passages that were too weak to report.
    suspects: Spans,
    /// The passages that only the baseline keeps from being blocked.
    accepted: Spans,
    leads: Leads,
    /// The place and rule of the first `indexed` findings.
    reported: FxHashSet<(usize, Range<usize>, *const Rule)>,
    indexed: usize,
}

pub(crate) fn run(findings: &mut Findings<'_>, history: &History<'_>) -> Leads {
    let mut inquiry = Inquiry::new(findings, history);
    for check in CHECKS {
        if check.applies(&inquiry) {
            check.run(&mut inquiry);
        }
    }
    inquiry.leads
}

/// The cues in the user's own words.
fn own_cues(said: &str) -> Cues {
    if said.len() <= 2 * EDGE { Cues::of(said) } else { Cues::of(head(said, EDGE)) | Cues::of(tail(said, EDGE)) }
}

impl<'i, 'a> Inquiry<'i, 'a> {
    fn new(findings: &'i mut Findings<'a>, history: &'i History<'i>) -> Self {
        let policy = history.policy;
        let own_instructions = || history.instructions().map(|text| history.text(text).text).collect();
        let waived = findings.list.iter().filter(|finding| finding.accepted && finding.severity >= policy.threshold);
        Self {
            instructions: policy.system_prompt.as_deref().map_or_else(own_instructions, |prompt| vec![prompt]),
            suspects: findings.suspects.iter().map(|suspect| (suspect.text, &suspect.span)).collect(),
            accepted: waived.map(|finding| (finding.text, &finding.span)).collect(),
            blocked: findings.blocked().map(|finding| (finding.text, &finding.span)).collect(),
            leads: Leads::default(),
            reported: FxHashSet::default(),
            indexed: 0,
            history,
            findings,
        }
    }

    fn report(&mut self, spot: &Spot, rule: &Arc<Rule>) {
        self.add(Finding::new(spot.text, spot.span.clone(), rule));
    }

    /// Adds `finding`, unless the same one exists. An accepted passage gets no second name.
    fn add(&mut self, finding: Finding) {
        let identity = |finding: &Finding| (finding.text, finding.span.clone(), Arc::as_ptr(&finding.rule));
        self.reported.extend(self.findings.list[self.indexed..].iter().map(identity));
        self.indexed = self.findings.list.len();
        let (text, span, _) = identity(&finding);
        if self.accepted.overlap(text, &span).is_none()
            && self.reported.insert(identity(&finding))
            && self.findings.add(finding)
        {
            self.blocked.insert(text, span);
        }
    }

    /// Notes that `span` of `text` follows from the origin at `cause`.
    fn note(&mut self, cause: &Spot, text: usize, span: Range<usize>, role: Role) {
        self.leads.effects.push((cause.clone(), Effect::new(Spot { text, span }, role)));
    }
}
