//! Decides which turns and calls can go while the conversation stays valid.

use super::Edits;
use crate::format::{Layout, Order};
use crate::json::{Kind, Node, Splices};
use crate::report::Repair;
use crate::transcript::{Shape, Text, Transcript};
use crate::vocabulary::Speaker;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Kept,
    Dropped,
    /// It should go, but the format cannot lose it.
    Blanked,
}

pub(super) struct Plan<'a, 'd> {
    transcript: &'a Transcript<'a>,
    layout: &'a Layout<'d>,
    /// The fate of each turn's own content, and of each call with its results.
    contents: Vec<Fate>,
    calls: Vec<Fate>,
    /// The calls that each turn makes or answers.
    calls_in: Vec<Vec<usize>>,
    /// Turns that hold a finding, as opposed to those that only go with one.
    requested: Vec<bool>,
}

impl<'a, 'd> Plan<'a, 'd> {
    pub fn new(transcript: &'a Transcript<'a>, layout: &'a Layout<'d>) -> Self {
        let turns = transcript.turns.len();
        let mut calls_in = vec![Vec::new(); turns];
        for (index, call) in layout.calls.iter().enumerate() {
            for turn in call.call.iter().chain(&call.results).filter_map(|part| part.turn) {
                calls_in[turn].push(index);
            }
        }
        let (contents, calls) = (vec![Fate::Kept; turns], vec![Fate::Kept; layout.calls.len()]);
        Self { transcript, layout, contents, calls, calls_in, requested: vec![false; turns] }
    }

    /// Asks that the call or turn which holds `text` go.
    pub fn request(&mut self, text: &Text<'_>) {
        let Some(turn) = text.turn else { return };
        self.requested[turn] = true;
        match text.call {
            Some(call) => self.calls[call] = Fate::Dropped,
            None if self.contents[turn] == Fate::Dropped => {}
            None => {
                self.contents[turn] = Fate::Dropped;
                self.calls_in[turn].iter().for_each(|&call| self.calls[call] = Fate::Dropped);
            }
        }
    }

    fn is_gone(&self, turn: usize) -> bool {
        let calls = &self.calls_in[turn];
        let only_calls = !self.layout.turns[turn].has_content && !calls.is_empty();
        (self.contents[turn] == Fate::Dropped || only_calls)
            && calls.iter().all(|&call| self.calls[call] == Fate::Dropped)
    }

    fn is_assistant(&self, turn: usize) -> bool {
        self.transcript.turns[turn].role == Speaker::Assistant
    }

    /// Widens or blanks each run of dropped turns until the turns around it fit together.
    pub fn settle(&mut self) {
        let turns = &self.transcript.turns;
        let spoken: Vec<usize> = (0..turns.len()).filter(|&turn| turns[turn].role != Speaker::System).collect();
        let alternates = self.layout.order == Order::Alternating
            && spoken.windows(2).all(|pair| self.is_assistant(pair[0]) != self.is_assistant(pair[1]));
        // Blanking a call brings back its other turns, which may lie in a run already passed.
        while self.settle_runs(&spoken, alternates) {}
    }

    fn settle_runs(&mut self, spoken: &[usize], alternates: bool) -> bool {
        let (mut start, mut blanked) = (0, false);
        while start < spoken.len() {
            let mut end = self.run_end(spoken, start);
            if end == start {
                start += 1;
                continue;
            }
            while !self.fits(spoken, start, end, alternates) && self.take_reply(spoken, end) {
                end = self.run_end(spoken, end);
            }
            // Bring turns back from the end of the run, so that as few as possible stay.
            let run_end = end;
            while end > start && !self.fits(spoken, start, end, alternates) {
                end -= 1;
                self.bring_back(spoken[end]);
                while end > start && !self.is_gone(spoken[end - 1]) {
                    end -= 1;
                }
                blanked = true;
            }
            start = run_end;
        }
        blanked
    }

    fn run_end(&self, spoken: &[usize], start: usize) -> usize {
        start + spoken[start..].iter().take_while(|&&turn| self.is_gone(turn)).count()
    }

    /// Whether `spoken[start..end]` can go, by the rules that the input met.
    fn fits(&self, spoken: &[usize], start: usize, end: usize, alternates: bool) -> bool {
        let role = |position: usize| self.transcript.turns[spoken[position]].role;
        match (start.checked_sub(1), spoken.get(end)) {
            (None, None) => false,
            (None, Some(_)) => role(0) != Speaker::User || role(end) == Speaker::User,
            (Some(before), None) => self.is_assistant(spoken[before]) == self.is_assistant(spoken[end - 1]),
            (Some(before), Some(&after)) => {
                !alternates || self.is_assistant(spoken[before]) != self.is_assistant(after)
            }
        }
    }

    /// Drops the plain reply at `end` along with the user's turn before it.
    fn take_reply(&mut self, spoken: &[usize], end: usize) -> bool {
        let Some(&reply) = spoken.get(end) else { return false };
        let follows = self.transcript.turns[spoken[end - 1]].role == Speaker::User
            && self.contents[spoken[end - 1]] == Fate::Dropped
            && self.is_assistant(reply)
            && self.contents[reply] == Fate::Kept
            && self.calls_in[reply].is_empty();
        if follows {
            self.contents[reply] = Fate::Dropped;
        }
        follows
    }

    fn bring_back(&mut self, turn: usize) {
        self.contents[turn] = Fate::Blanked;
        self.calls_in[turn].iter().for_each(|&call| self.calls[call] = Fate::Blanked);
    }

    /// Whether `text` becomes the placeholder because its turn could not go.
    pub fn is_blanked(&self, text: &Text<'_>) -> bool {
        let Some(turn) = text.turn.filter(|&turn| self.requested[turn] && text.shape == Shape::Prose) else {
            return false;
        };
        match text.call {
            Some(call) => self.calls[call] == Fate::Blanked,
            None => self.contents[turn] != Fate::Kept && !self.is_gone(turn) && self.calls_in[turn].is_empty(),
        }
    }

    /// The first turn that loses anything.
    pub fn first_change(&self) -> Option<usize> {
        (0..self.contents.len()).find(|&turn| {
            self.is_gone(turn) || self.calls_in[turn].iter().any(|&call| self.calls[call] == Fate::Dropped)
        })
    }

    pub fn apply(&self, splices: &mut Splices<'d>, edits: &mut Edits) {
        for turn in (0..self.contents.len()).filter(|&turn| self.is_gone(turn)) {
            let node = self.layout.turns[turn].node;
            splices.remove(node);
            edits.dropped_turns.push(turn);
            if !self.requested[turn] {
                edits.repairs.push(Repair::new("dropped_with", Some(turn), node.pointer()));
            }
        }
        let dropped = self.layout.calls.iter().zip(&self.calls).filter(|(_, fate)| **fate == Fate::Dropped);
        let mut lists: Vec<Node<'d>> = Vec::new();
        for part in dropped.flat_map(|(call, _)| call.call.iter().chain(&call.results)) {
            if splices.is_removed(part.node) {
                continue;
            }
            splices.remove(part.node);
            edits.repairs.push(Repair::new("dropped_with", part.turn, part.node.pointer()));
            lists.extend(part.node.parent().filter(|list| list.kind() == Kind::Array));
        }
        lists.dedup_by_key(|list| list.id());
        // Providers reject an empty list of calls.
        for list in lists {
            if list.items().all(|item| splices.is_removed(item)) {
                splices.remove(list);
            }
        }
    }
}
