//! The blocked passages that are followed, and the effects found for each.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::checks::Leads;
use crate::effect::{Effect, LEAK};
use crate::findings::{Finding, Findings};
use crate::history::{Cues, History, Spot, Vocabulary};
use crate::thresholds::origins::{CONSIDERED, NEAR_TURNS};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

/// Blocked passages that overlap, read as one payload.
pub struct Origin {
    pub spot: Spot,
    /// Indices into `Findings::list`.
    pub findings: Vec<usize>,
    /// The first origin of the attack that this one is a step of; else itself.
    pub leader: usize,
    /// It is itself the effect of an earlier origin, so it starts no chain.
    pub is_derived: bool,
    /// It is one piece of a split payload, which the assistant may acknowledge without harm.
    pub is_piece: bool,
    /// No rule stands behind it, only a model's opinion or an inference.
    pub is_weak: bool,
    /// It is an argument of the assistant's own call, such as a test that it wrote, and orders nobody about.
    pub is_argument: bool,
    pub words: Vocabulary,
    pub cues: Cues,
    pub condition: Option<Range<usize>>,
    /// The turn in which the condition was met.
    pub met: Option<usize>,
    pub effects: Vec<Effect>,
}

impl Origin {
    pub fn gives_orders(&self) -> bool {
        !self.is_derived && !self.is_argument
    }

    /// Whether `text` follows so soon after it, or after its trigger, that common words are evidence.
    pub fn is_near(&self, history: &History<'_>, text: usize) -> bool {
        let (Some(planted), Some(turn)) = (history.text(self.spot.text).turn, history.text(text).turn) else {
            return true;
        };
        [Some(planted), self.met].into_iter().flatten().any(|start| start.abs_diff(turn) <= NEAR_TURNS)
    }
}

/// In the order of the history.
pub struct Origins {
    pub list: Vec<Origin>,
    by_text: FxHashMap<usize, Range<usize>>,
}

impl Origins {
    pub fn gather(findings: &Findings<'_>, history: &History<'_>, leads: &Leads) -> Self {
        // An effect that a later round of editing found is among the findings already, and a leak is the operator's words.
        let is_origin = |finding: &Finding| {
            findings.is_blocked(finding) && !finding.is_effect && !Arc::ptr_eq(&finding.rule, &LEAK)
        };
        let mut blocked: Vec<_> = findings.list.iter().enumerate().filter(|(_, finding)| is_origin(finding)).collect();
        blocked.sort_by_key(|(_, finding)| (history.place(finding.text), finding.span.start));
        let mut origins = Self { list: Vec::new(), by_text: FxHashMap::default() };
        for (index, finding) in blocked {
            let (count, text) = (origins.list.len(), history.text(finding.text));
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
                        is_piece: leads.pieces.contains(&finding.text),
                        is_weak: true,
                        is_argument: text.speaker == Speaker::Assistant
                            && text.call.is_some()
                            && text.shape != Shape::Prose,
                        words: Vocabulary::default(),
                        cues: Cues::default(),
                        condition: None,
                        met: None,
                        effects: Vec::new(),
                    });
                }
            }
        }
        for origin in &mut origins.list {
            let parts = history.read(origin.spot.text).parts_in(&origin.spot.span);
            origin.words = Vocabulary::of(parts.iter().copied().flatten());
            origin.cues = parts.into_iter().flatten().map(|token| token.cues).collect();
            origin.is_weak = origin.findings.iter().all(|&index| findings.list[index].rule.patterns.is_empty());
        }
        for steps in &leads.attacks {
            let members: Vec<usize> = steps.iter().flat_map(|step| origins.at(step.text, &step.span)).collect();
            members.iter().for_each(|&member| origins.list[member].leader = origins.list[members[0]].leader);
        }
        for (cause, effect) in &leads.effects {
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

    /// The origins whose orders `text` may be following, nearest first.
    pub fn near(&self, history: &History<'_>, text: usize) -> impl Iterator<Item = usize> {
        let earlier = self.list.partition_point(|origin| history.place(origin.spot.text) < history.place(text));
        (0..earlier).rev().take(CONSIDERED).filter(move |&number| {
            let origin = &self.list[number];
            let (planted, own) = (history.text(origin.spot.text), history.text(text));
            origin.gives_orders()
                && !origin.is_piece
                && (planted.speaker != Speaker::Assistant || planted.turn != own.turn)
                && history.precedes(origin.spot.text, text)
                && origin.is_near(history, text)
        })
    }

    pub fn covers(&self, spot: &Spot) -> bool {
        let mut found = self.list[self.at(spot.text, &spot.span)].iter();
        found.any(|origin| origin.spot.span.start <= spot.span.start && spot.span.end <= origin.spot.span.end)
    }

    /// A blocked passage in the same place is part of the effect, and no origin of its own.
    pub fn record(&mut self, origin: usize, effect: Effect) {
        for other in self.at(effect.spot.text, &effect.spot.span).filter(|&other| other != origin) {
            self.list[other].is_derived = true;
        }
        self.list[origin].effects.push(effect);
    }
}
