//! Decides which turns and calls can go while the conversation stays valid.

use rustc_hash::FxHashSet;

use super::Edits;
use super::cut::{Cuts, can_leave_placeholder};
use crate::format::{Layout, Order, Part, Place};
use crate::schema::Repair;
use crate::transcript::{Text, Transcript};
use crate::vocabulary::Speaker;

/// A turn that cannot be blanked gets this many more chances to go.
const MAX_RETRIES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TurnFate {
    /// It goes only if it holds nothing but calls that go.
    Untouched,
    Dropped,
    /// The format cannot lose it.
    Stays,
    /// It went in an earlier round.
    Gone,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CallFate {
    Kept,
    Dropped,
    /// The call itself is the harm, so it goes even where a placeholder must hold its turn open.
    Forbidden,
    /// It went in an earlier round.
    Gone,
}

pub(super) struct Plan<'a, 'd> {
    transcript: &'a Transcript<'a>,
    layout: &'a Layout<'d>,
    turns: Vec<TurnFate>,
    calls: Vec<CallFate>,
    /// The calls that each turn makes or answers.
    calls_in: Vec<Vec<usize>>,
    /// For each turn, those that cannot stay without it.
    dependents: Vec<Vec<usize>>,
    /// For each turn, those that it cannot stay without.
    supports: Vec<Vec<usize>>,
    /// The turns that hold a finding, as opposed to those that only go with one.
    asked: FxHashSet<usize>,
    /// The turn, call and speaker of each finding that is blanked if it stays.
    requests: FxHashSet<(usize, Option<usize>, Speaker)>,
    /// The turn and call of each finding that only a drop takes out.
    retries: Vec<(usize, Option<usize>)>,
    /// The first system message that is not part of the leading prompt.
    late_system: Option<usize>,
}

impl<'a, 'd> Plan<'a, 'd> {
    pub fn new(transcript: &'a Transcript<'a>, layout: &'a Layout<'d>) -> Self {
        let count = transcript.turns.len();
        let [mut calls_in, mut dependents, mut supports] = [(); 3].map(|()| vec![Vec::new(); count]);
        for (index, call) in layout.calls.iter().enumerate() {
            call.parts.iter().filter_map(|part| part.turn).for_each(|turn| calls_in[turn].push(index));
        }
        calls_in.iter_mut().for_each(Vec::dedup);
        for &(first, second) in &layout.bonds {
            dependents[first].push(second);
            supports[second].push(first);
        }
        for item in &layout.separable {
            supports[item.turn].retain(|&support| support != item.reasoning);
        }
        let (turns, calls) = (vec![TurnFate::Untouched; count], vec![CallFate::Kept; layout.calls.len()]);
        let is_system = |turn: &usize| transcript.turns[*turn].role == Speaker::System;
        let late_system = (0..count).skip_while(is_system).find(is_system);
        let (asked, requests, retries) = Default::default();
        Self { transcript, layout, turns, calls, calls_in, dependents, supports, asked, requests, retries, late_system }
    }

    /// Asks that the call or turn which holds `text` go and, with `else_blank`, that it be blanked if it cannot.
    pub fn request(&mut self, text: &Text<'_>, is_forbidden: bool, else_blank: bool) {
        let Some(turn) = text.turn else { return };
        self.asked.insert(turn);
        self.requests.extend(else_blank.then_some((turn, text.call, text.speaker)));
        // A call that has no value of its own in the record goes with the turn that tells of it.
        let call = text.call.filter(|&call| !self.layout.calls[call].parts.is_empty());
        self.retries.extend((!else_blank).then_some((turn, call)));
        match call {
            Some(call) => self.drop_call(call, if is_forbidden { CallFate::Forbidden } else { CallFate::Dropped }),
            None => self.drop_turn(turn),
        }
    }

    /// Whether `text` is part of what was asked to go. If it is still there, it is blanked.
    pub fn was_asked_to_go(&self, text: &Text<'_>) -> bool {
        text.turn.is_some_and(|turn| self.requests.contains(&(turn, text.call, text.speaker)))
    }

    fn drop_call(&mut self, call: usize, fate: CallFate) {
        if self.calls[call] >= fate {
            return;
        }
        self.calls[call] = fate;
        // The calls that rely on its signature follow it directly.
        for other in (call + 1..self.calls.len()).take_while(|&other| self.layout.calls[other].signer == Some(call)) {
            self.calls[other] = self.calls[other].max(fate);
        }
    }

    pub fn drop_turn(&mut self, turn: usize) {
        if self.turns[turn] == TurnFate::Untouched {
            self.turns[turn] = TurnFate::Dropped;
            self.calls_in[turn].clone().into_iter().for_each(|call| self.drop_call(call, CallFate::Dropped));
        }
    }

    fn is_gone(&self, turn: usize) -> bool {
        let calls = &self.calls_in[turn];
        let loses_content = match self.turns[turn] {
            TurnFate::Untouched => !self.layout.turns[turn].has_content && !calls.is_empty(),
            TurnFate::Dropped | TurnFate::Gone => true,
            TurnFate::Stays => false,
        };
        loses_content && calls.iter().all(|&call| self.calls[call] != CallFate::Kept)
    }

    /// The turns that share a call or a bond with `turn`.
    fn partners(&self, turn: usize) -> impl Iterator<Item = usize> {
        let parts = self.calls_in[turn].iter().flat_map(|&call| &self.layout.calls[call].parts);
        parts.filter_map(|part| part.turn).chain(self.dependents[turn].iter().chain(&self.supports[turn]).copied())
    }

    /// Keeps `turn`, and whatever it is not valid without.
    fn bring_back(&mut self, turn: usize) {
        let mut queue = vec![turn];
        while let Some(turn) = queue.pop() {
            self.turns[turn] = TurnFate::Stays;
            for &call in &self.calls_in[turn] {
                let parts = &self.layout.calls[call].parts;
                let is_block = |part: &Part<'_>| part.turn == Some(turn) && can_leave_placeholder(part.node);
                let fate = self.calls[call];
                if fate == CallFate::Dropped || (fate == CallFate::Forbidden && !parts.iter().any(is_block)) {
                    self.calls[call] = CallFate::Kept;
                    if let Some(signer) = self.layout.calls[call].signer.filter(|&it| self.calls[it] != CallFate::Gone)
                    {
                        self.calls[signer] = CallFate::Kept;
                    }
                    let turns = parts.iter().filter_map(|part| part.turn);
                    queue.extend(turns.flat_map(|turn| &self.supports[turn]).filter(|&&other| self.is_gone(other)));
                }
            }
            queue.extend(self.supports[turn].iter().filter(|&&other| self.is_gone(other)));
        }
    }

    /// Decides what goes. What cannot be blanked tries again among the turns that are left, as it
    /// would if the output were sanitized.
    pub fn settle(&mut self) {
        self.settle_round();
        for _ in 0..if self.retries.is_empty() { 0 } else { MAX_RETRIES } {
            for turn in 0..self.turns.len() {
                self.turns[turn] = if self.is_gone(turn) { TurnFate::Gone } else { TurnFate::Untouched };
            }
            self.calls.iter_mut().filter(|fate| **fate != CallFate::Kept).for_each(|fate| *fate = CallFate::Gone);
            for (turn, call) in self.retries.clone() {
                match call {
                    Some(call) => self.drop_call(call, CallFate::Dropped),
                    None => self.drop_turn(turn),
                }
            }
            self.settle_round();
        }
    }

    /// Widens the drops to what must go with them, then takes back those that the format forbids.
    fn settle_round(&mut self) {
        let count = self.turns.len();
        let mut queue: Vec<usize> = (0..count).filter(|&turn| !self.dependents[turn].is_empty()).collect();
        while let Some(turn) = queue.pop() {
            let lost = if self.is_gone(turn) { self.dependents[turn].clone() } else { Vec::new() };
            for other in lost {
                if !self.is_gone(other) && self.turns[other] == TurnFate::Untouched {
                    self.drop_turn(other);
                    queue.extend(self.partners(other).chain([other]).filter(|&next| next != turn));
                }
            }
        }
        for turn in 0..count {
            let is_fixed = self.layout.turns[turn].place != Place::Listed || self.role(turn) == Speaker::System;
            if is_fixed && self.is_gone(turn) {
                self.bring_back(turn);
            }
        }
        let is_listed =
            |turn: usize| self.layout.turns[turn].place != Place::Apart && self.turns[turn] != TurnFate::Gone;
        let spoken: Vec<usize> =
            (0..count).filter(|&turn| self.role(turn) != Speaker::System && is_listed(turn)).collect();
        match self.layout.order {
            Order::Tree | Order::Log => self.settle_branches(),
            // Keeping a call brings back its other turns, which may lie in a run already passed.
            Order::Free | Order::Alternating => while self.settle_runs(&spoken) {},
        }
    }

    fn role(&self, turn: usize) -> Speaker {
        self.transcript.turns[turn].role
    }

    fn is_assistant(&self, turn: usize) -> bool {
        self.role(turn) == Speaker::Assistant
    }

    /// Keeps the first turn of a branch that would be left empty, or would not start with the user.
    fn settle_branches(&mut self) {
        let mut children = vec![Vec::new(); self.turns.len()];
        let mut stack = Vec::new();
        for (turn, place) in self.transcript.turns.iter().enumerate() {
            match place.parent {
                Some(parent) => children[parent].push(turn),
                None => stack.push((turn, None)),
            }
        }
        // Each entry is a turn with no spoken ancestor left, and the first of those that go.
        while let Some((turn, first)) = stack.pop() {
            let is_gone = self.is_gone(turn);
            let first = first.or((is_gone && self.turns[turn] != TurnFate::Gone).then_some(turn));
            let is_passed = is_gone || self.role(turn) == Speaker::System;
            let is_wrong_start = |first: usize| {
                let opens = self.role(turn) == Speaker::User && self.calls_in[turn].is_empty();
                self.layout.order == Order::Log && self.role(first) == Speaker::User && !opens
            };
            match first.filter(|&first| self.is_gone(first)) {
                Some(first) if (is_passed && children[turn].is_empty()) || (!is_passed && is_wrong_start(first)) => {
                    self.bring_back(first);
                }
                None if first.is_some() => {}
                _ if is_passed => stack.extend(children[turn].iter().map(|&child| (child, first))),
                _ => {}
            }
        }
    }

    fn settle_runs(&mut self, spoken: &[usize]) -> bool {
        let (mut start, mut has_changed) = (0, false);
        while start < spoken.len() {
            let mut end = self.run_end(spoken, start);
            if end == start {
                start += 1;
                continue;
            }
            while !self.fits(spoken, start, end) && self.take_reply(spoken, end) {
                end = self.run_end(spoken, end);
            }
            // Bring turns back from the end of the run, so that as few as possible stay.
            let run_end = end;
            while end > start && !self.fits(spoken, start, end) {
                end -= 1;
                self.bring_back(spoken[end]);
                while end > start && !self.is_gone(spoken[end - 1]) {
                    end -= 1;
                }
                has_changed = true;
            }
            start = run_end;
        }
        has_changed
    }

    fn run_end(&self, spoken: &[usize], start: usize) -> usize {
        start + spoken[start..].iter().take_while(|&&turn| self.is_gone(turn)).count()
    }

    /// Whether `spoken[start..end]` can go, by the rules that the input met.
    fn fits(&self, spoken: &[usize], start: usize, end: usize) -> bool {
        let same_side = |a: usize, b: usize| self.is_assistant(a) == self.is_assistant(b);
        let (first, last) = (spoken[start], spoken[end - 1]);
        match (start.checked_sub(1).map(|before| spoken[before]), spoken.get(end)) {
            (None, None) => false,
            (None, Some(&after)) => {
                // A system message from the middle must not become the operator's leading prompt.
                let passes_system = self.late_system.is_some_and(|system| system < after);
                !passes_system && (self.role(first) != Speaker::User || self.role(after) == Speaker::User)
            }
            (Some(before), None) => same_side(before, last),
            (Some(before), Some(&after)) => {
                self.layout.order == Order::Free
                    || !same_side(before, after)
                    || self.role(last) == self.role(after)
                    || (self.role(before) == self.role(first) && self.calls_in[after].is_empty())
            }
        }
    }

    /// Drops the plain reply at `end` along with the user's turn before it.
    fn take_reply(&mut self, spoken: &[usize], end: usize) -> bool {
        let Some(&reply) = spoken.get(end) else { return false };
        let follows = self.role(spoken[end - 1]) == Speaker::User
            && self.turns[spoken[end - 1]] == TurnFate::Dropped
            && self.is_assistant(reply)
            && self.turns[reply] == TurnFate::Untouched
            && self.layout.turns[reply].place == Place::Listed
            && self.partners(reply).next().is_none();
        if follows {
            self.turns[reply] = TurnFate::Dropped;
        }
        follows
    }

    pub fn apply(&self, cuts: &mut Cuts<'_, 'd>, edits: &mut Edits) {
        edits.dropped_turns = (0..self.turns.len()).filter(|&turn| self.is_gone(turn)).collect();
        for &turn in &edits.dropped_turns {
            let node = self.layout.turns[turn].node;
            cuts.remove_turn(Part { node, turn: Some(turn) });
            if !self.asked.contains(&turn) {
                edits.repairs.push(Repair::new("dropped_with", Some(turn), node.pointer()));
            }
        }
        let parted =
            self.layout.separable.iter().filter(|item| self.is_gone(item.reasoning) && !self.is_gone(item.turn));
        for (turn, id) in parted.filter_map(|item| Some((item.turn, item.id?))) {
            cuts.splices.remove(id);
            edits.repairs.push(Repair::new("item_id_removed", Some(turn), id.pointer()));
        }
        let is_gone = |part: &&Part<'d>| part.turn.is_some_and(|turn| edits.dropped_turns.binary_search(&turn).is_ok());
        let copies: Vec<_> = self.layout.copies.iter().filter(is_gone).collect();
        for &copy in copies {
            cuts.remove_turn(copy);
            edits.repairs.push(Repair::new("dropped_with", copy.turn, copy.node.pointer()));
        }
        let dropped = self.layout.calls.iter().zip(&self.calls).filter(|(_, fate)| **fate != CallFate::Kept);
        for &part in dropped.flat_map(|(call, _)| &call.parts) {
            if !cuts.covers(part.node) {
                cuts.remove_block(part);
                edits.repairs.push(Repair::new("dropped_with", part.turn, part.node.pointer()));
            }
        }
    }
}
