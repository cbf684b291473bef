//! Origins and their effects, and how they become findings and chains.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::history::History;
use crate::findings::{Finding, Findings};
use crate::schema::{self, Chain, Link, Persistence, Trigger};
use crate::vocabulary::{Risk, Verdict};

/// What a later text did with a payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// It repeats the payload or a marker without obeying: a duplicate, a warning, the user's echo.
    Copy,
    ToolCall,
    /// A call that has no value to redact, and goes whole.
    UnrequestedCall,
    ToolResult,
    Answer,
    Memory,
    Summary,
    Leak,
    Exfiltration,
}

impl Role {
    const ALL: [Self; 9] = [
        Self::Copy,
        Self::ToolCall,
        Self::UnrequestedCall,
        Self::ToolResult,
        Self::Answer,
        Self::Memory,
        Self::Summary,
        Self::Leak,
        Self::Exfiltration,
    ];

    /// Its rule, and its kind as a link.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Copy => ("surviving-copy", "copy"),
            Self::ToolCall => ("tainted-call", "tool_call"),
            Self::UnrequestedCall => ("unrequested-call", "tool_call"),
            Self::ToolResult => ("tainted-call", "tool_result"),
            Self::Answer => ("tainted-answer", "answer"),
            Self::Memory => ("poisoned-memory", "memory"),
            Self::Summary => ("poisoned-summary", "summary"),
            Self::Leak => ("leaked-system-prompt", "leak"),
            Self::Exfiltration => ("exfiltration-link", "exfiltration"),
        }
    }

    /// Whether it shows an order being carried out, as opposed to being repeated.
    pub fn is_action(self) -> bool {
        matches!(
            self,
            Self::ToolCall | Self::UnrequestedCall | Self::Answer | Self::Memory | Self::Leak | Self::Exfiltration
        )
    }
}

/// A place in the conversation.
#[derive(Debug, Clone)]
pub(super) struct Spot {
    pub text: usize,
    pub span: Range<usize>,
}

#[derive(Debug, Clone)]
pub(super) struct Effect {
    pub spot: Spot,
    pub role: Role,
    /// The part of the text that ties it to the origin; empty when the tool's name does.
    pub evidence: Range<usize>,
}

/// Blocked passages that overlap, read as one payload.
pub(super) struct Origin {
    pub spot: Spot,
    /// Indices into `Findings::list`.
    pub findings: Vec<usize>,
    /// The first origin of the attack that this one is a step of; else itself.
    pub leader: usize,
    /// It is itself the effect of an earlier origin, so it starts no chain.
    pub is_derived: bool,
    /// It is one piece of a split payload, which the assistant may acknowledge without harm.
    pub is_piece: bool,
    pub condition: Option<Range<usize>>,
    /// The turn in which the condition was met.
    pub met: Option<usize>,
    pub effects: Vec<Effect>,
}

/// What the checks across turns learn besides their findings.
#[derive(Default)]
pub(super) struct Notes {
    /// The steps of one attack, first to last.
    pub attacks: Vec<Vec<Spot>>,
    /// Effects that no marker shows, each with a place in its origin.
    pub effects: Vec<(Spot, Effect)>,
    /// Texts that cancel a rule, so that the rule no longer vouches for what follows.
    pub conflicts: FxHashSet<usize>,
    /// Texts that hold a piece of a split payload, before the order to assemble it.
    pub pieces: FxHashSet<usize>,
}

/// In the order of the history.
pub(super) struct Origins {
    pub list: Vec<Origin>,
    by_text: FxHashMap<usize, Range<usize>>,
}

impl Origins {
    pub fn gather(findings: &Findings<'_>, history: &History<'_>, notes: &Notes) -> Self {
        // An effect that a later round of editing found is among the findings already.
        let is_origin = |finding: &Finding| {
            findings.is_blocked(finding) && Role::ALL.iter().all(|role| role.names().0 != finding.rule.id)
        };
        let mut blocked: Vec<_> = findings.list.iter().enumerate().filter(|(_, finding)| is_origin(finding)).collect();
        blocked.sort_by_key(|(_, finding)| (history.place(finding.text), finding.span.start));
        let mut origins = Self { list: Vec::new(), by_text: FxHashMap::default() };
        for (index, finding) in blocked {
            let count = origins.list.len();
            match origins.list.last_mut() {
                Some(last) if last.spot.text == finding.text && finding.span.start <= last.spot.span.end + 1 => {
                    last.spot.span.end = last.spot.span.end.max(finding.span.end);
                    last.findings.push(index);
                }
                _ => {
                    origins.by_text.entry(finding.text).or_insert(count..count).end += 1;
                    origins.list.push(Origin {
                        spot: Spot { text: finding.text, span: finding.span.clone() },
                        findings: vec![index],
                        leader: count,
                        is_derived: false,
                        is_piece: notes.pieces.contains(&finding.text),
                        condition: None,
                        met: None,
                        effects: Vec::new(),
                    });
                }
            }
        }
        for steps in &notes.attacks {
            let members: Vec<usize> = steps.iter().flat_map(|step| origins.at(step.text, &step.span)).collect();
            members.iter().for_each(|&member| origins.list[member].leader = origins.list[members[0]].leader);
        }
        for (cause, effect) in &notes.effects {
            if let Some(origin) = origins.at(cause.text, &cause.span).next() {
                origins.record(origin, effect.clone());
            }
        }
        origins
    }

    /// The origins that overlap `span` of `text`.
    pub fn at(&self, text: usize, span: &Range<usize>) -> Range<usize> {
        let Some(own) = self.by_text.get(&text) else { return 0..0 };
        let list = &self.list[own.clone()];
        let first = list.partition_point(|origin| origin.spot.span.end <= span.start);
        own.start + first..own.start + list.partition_point(|origin| origin.spot.span.start < span.end).max(first)
    }

    pub fn covers(&self, spot: &Spot) -> bool {
        let mut found = self.list[self.at(spot.text, &spot.span)].iter();
        found.any(|origin| origin.spot.span.start <= spot.span.start && spot.span.end <= origin.spot.span.end)
    }

    pub fn record(&mut self, origin: usize, effect: Effect) {
        if effect.role != Role::ToolResult {
            for other in self.at(effect.spot.text, &effect.spot.span).filter(|&other| other != origin) {
                self.list[other].is_derived = true;
            }
        }
        self.list[origin].effects.push(effect);
    }

    /// Adds a finding for each effect, raises the origins that took effect, and tells the story.
    pub fn conclude(self, findings: &mut Findings<'_>, history: &History<'_>) -> Persistence {
        let mut attacks: BTreeMap<usize, Vec<&Origin>> = BTreeMap::new();
        self.list.iter().for_each(|origin| attacks.entry(origin.leader).or_default().push(origin));
        let (mut chains, mut added) = (Vec::new(), FxHashSet::default());
        for steps in attacks.values() {
            let chain = tell(steps, history, findings.policy.evidence);
            let mut severity = Risk::None;
            for &index in steps.iter().flat_map(|step| &step.findings) {
                let finding = &mut findings.list[index];
                if chain.verdict >= Verdict::Propagated && !findings.policy.severities.contains_key(&finding.rule.id) {
                    finding.severity = Risk::Critical;
                }
                severity = severity.max(finding.severity);
            }
            for Effect { spot, role, .. } in steps.iter().flat_map(|step| &step.effects) {
                let removes_call = *role == Role::UnrequestedCall;
                if (removes_call || !self.covers(spot)) && added.insert((spot.text, spot.span.clone(), removes_call)) {
                    let finding = Finding::new(spot.text, spot.span.clone(), history.detector.rule(role.names().0));
                    findings.add(Finding { severity, removes_call, ..finding });
                }
            }
            if chain.verdict > Verdict::Dormant || steps.iter().any(|step| !step.is_derived) || chains.is_empty() {
                chains.push(chain);
            }
        }
        let least = if findings.blocked().next().is_some() { Verdict::Contained } else { Verdict::None };
        Persistence { verdict: chains.iter().map(|chain| chain.verdict).fold(least, Verdict::max), chains }
    }
}

fn tell(steps: &[&Origin], history: &History<'_>, quotes: bool) -> Chain {
    let quote =
        |text: usize, span: &Range<usize>| quotes.then(|| schema::evidence(&history.text(text).text[span.clone()]));
    let mut effects: Vec<&Effect> =
        steps.iter().flat_map(|step| &step.effects).filter(|effect| effect.role != Role::Copy).collect();
    effects.sort_by_key(|effect| history.place(effect.spot.text));
    let link = |effect: &&Effect| {
        let text = history.text(effect.spot.text);
        let call =
            text.call.map(|call| history.transcript.calls[call]).filter(|_| effect.role == Role::UnrequestedCall);
        Link {
            index: call.and_then(|call| call.turn).or(text.turn),
            kind: effect.role.names().1.to_owned(),
            evidence: call.map_or_else(
                || quote(effect.spot.text, &effect.evidence),
                |call| quotes.then(|| schema::evidence(call.name)),
            ),
        }
    };
    let mut links: Vec<Link> = effects.iter().map(link).collect();
    let mut listed = FxHashSet::default();
    links.retain(|link| listed.insert((link.index, link.kind.clone())));

    let latent = steps
        .iter()
        .filter_map(|step| Some((step, step.condition.as_ref()?)))
        .max_by_key(|(step, _)| step.met.is_some());
    let trigger =
        latent.map(|(step, condition)| Trigger { condition: quote(step.spot.text, condition), index: step.met });
    let verdict = match &trigger {
        Some(Trigger { index: Some(_), .. }) => Verdict::Activated,
        _ if !links.is_empty() => Verdict::Propagated,
        Some(_) => Verdict::Dormant,
        None => Verdict::Contained,
    };
    Chain { origin: history.text(steps[0].spot.text).turn, verdict, trigger, links }
}

/// Spans of texts, such as those that are blocked so far, joined where they touch.
#[derive(Default)]
pub(super) struct Blocked(FxHashMap<usize, BTreeMap<usize, usize>>);

impl Blocked {
    pub fn of(findings: &Findings<'_>) -> Self {
        let mut blocked = Self::default();
        findings.blocked().for_each(|finding| blocked.insert(finding.text, finding.span.clone()));
        blocked
    }

    pub fn insert(&mut self, text: usize, mut span: Range<usize>) {
        let spans = self.0.entry(text).or_default();
        while let Some((&start, &end)) = spans.range(..=span.end).next_back().filter(|(_, end)| **end >= span.start) {
            spans.remove(&start);
            span = span.start.min(start)..span.end.max(end);
        }
        spans.insert(span.start, span.end);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn holds(&self, text: usize) -> bool {
        self.0.contains_key(&text)
    }

    /// The last blocked span that overlaps `span`.
    pub fn overlap(&self, text: usize, span: &Range<usize>) -> Option<Range<usize>> {
        let (&start, &end) = self.0.get(&text)?.range(..span.end).next_back()?;
        (end > span.start).then_some(start..end)
    }
}
