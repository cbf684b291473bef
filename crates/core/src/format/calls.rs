//! Pairs tool calls with their results: by id, else by name and order.

use super::builder::MAX_ID_BYTES;
use super::layout::{CallNodes, Hold, Part};
use super::{Builder, Scope};
use crate::json::Node;
use crate::transcript::Call;
use crate::vocabulary::Speaker;

/// A result with no id is matched against this many waiting calls, which keeps pairing linear.
const MAX_WAITING: usize = 256;

/// What a call and its results know each other by.
#[derive(Clone, Copy, Default)]
pub(super) struct Label<'d> {
    pub id: Option<&'d str>,
    pub name: Option<&'d str>,
}

impl<'d> Builder<'d, '_> {
    /// Registers a call, and returns the scope of its arguments.
    pub(super) fn call(&mut self, node: Node<'d>, label: Label<'d>, scope: Scope<'d>) -> Scope<'d> {
        if !holds_calls(scope) {
            // A tool's result cannot pose as the assistant.
            return if scope.speaker == Speaker::Tool { scope } else { scope.spoken_by(Speaker::Assistant) };
        }
        // A log may give an event of its own to a call that a message has announced.
        let is_event = scope.turn.is_some_and(|turn| self.layout.turns[turn].node.id() == node.id());
        let known = label.id.and_then(|id| self.open_calls.by_id.get(id)).copied();
        let waits = |call: &usize| is_event && self.open_calls.waiting.iter().take(MAX_WAITING).any(|it| it.0 == *call);
        let call = known.filter(waits).unwrap_or_else(|| self.open_call(label, scope.turn));
        // Its result may name the event and not the call.
        if let Some(id) = node.get_str("id").filter(|_| is_event) {
            self.open_calls.by_id.entry(id).or_insert(call);
        }
        self.join_call(call, node, scope.spoken_by(self.voice(Speaker::Assistant)))
    }

    /// Registers a result, and returns the scope of its text.
    pub(super) fn result(&mut self, node: Node<'d>, label: Label<'d>, scope: Scope<'d>) -> Scope<'d> {
        if !holds_calls(scope) {
            return scope.spoken_by(Speaker::Tool);
        }
        // An id that no call has may be the result's own.
        let id = label.id.filter(|&id| node.get_str("id") != Some(id) || self.open_calls.by_id.contains_key(id));
        let call = self.answered_call(Label { id, ..label });
        self.join_call(call, node, scope.spoken_by(Speaker::Tool))
    }

    /// The call that `turn` makes under `label`, which a message may spell several times.
    pub(super) fn open_call(&mut self, label: Label<'d>, turn: Option<usize>) -> usize {
        let (calls, id) = (&self.transcript.calls, label.id.filter(|id| !id.is_empty()));
        let is_same = |call: &Call<'_>| call.turn == turn && label.name.is_none_or(|name| name == call.name);
        if let Some(&call) = id.and_then(|id| self.open_calls.by_id.get(id)).filter(|&&call| is_same(&calls[call])) {
            return call;
        }
        if self.open_calls.waiting.front().is_some_and(|&(call, _)| calls[call].turn != turn) {
            self.open_calls.waiting.clear();
        }
        let call = self.new_call(label.name.unwrap_or_default(), turn);
        self.layout.calls[call].signer = self.open_calls.signer.filter(|&it| self.transcript.calls[it].turn == turn);
        self.open_calls.waiting.push_back((call, id.is_some()));
        self.open_calls.by_id.extend(id.map(|id| (id, call)));
        call
    }

    /// The call that a result with `label` answers: a new one, if it is stored elsewhere.
    pub(super) fn answered_call(&mut self, label: Label<'d>) -> usize {
        let id = label.id.filter(|id| !id.is_empty());
        let by_id = id.and_then(|id| self.open_calls.by_id.get(id)).copied();
        let position =
            self.open_calls.waiting.iter().take(MAX_WAITING).position(|&(call, has_id)| match (by_id, label.name) {
                (Some(known), _) => call == known,
                (None, Some(name)) => self.transcript.calls[call].name == name,
                (None, None) => id.is_none() || !has_id,
            });
        let waiting = position.and_then(|position| self.open_calls.waiting.remove(position)).map(|(call, _)| call);
        by_id.or(waiting).unwrap_or_else(|| self.new_call(label.name.unwrap_or_default(), None))
    }

    /// Makes `node` go whenever the call does, unless it is only stored with its turn.
    pub(super) fn join_call(&mut self, call: usize, node: Node<'d>, scope: Scope<'d>) -> Scope<'d> {
        if !matches!(scope.hold, Hold::Aside) {
            self.layout.calls[call].parts.push(Part { node, turn: scope.turn });
        }
        Scope { call: Some(call), ..scope.beside() }
    }

    /// The scope for what a record of a call's result repeats of its arguments.
    pub(super) fn request_of(&self, result: Scope<'d>) -> Scope<'d> {
        let turn = result.call.and_then(|call| self.transcript.calls[call].turn);
        Scope { speaker: Speaker::Assistant, turn: turn.or(result.turn), ..result }
    }

    /// The scope for what a log stores of a call's result in another place.
    pub(super) fn result_of(&self, call: usize) -> Scope<'d> {
        let turn = self.layout.calls[call].parts.last().and_then(|part| part.turn);
        Scope { turn: turn.or(self.transcript.calls[call].turn), call: Some(call), ..Scope::outside(Speaker::Tool) }
    }

    pub(super) fn new_call(&mut self, name: &'d str, turn: Option<usize>) -> usize {
        self.transcript.calls.push(Call { name: &name[..name.floor_char_boundary(MAX_ID_BYTES)], turn });
        self.layout.calls.push(CallNodes::default());
        self.layout.calls.len() - 1
    }
}

/// Whether a call or result here is one of the conversation's own, and not data within another.
pub(super) fn holds_calls(scope: Scope<'_>) -> bool {
    scope.turn.is_some()
        && scope.call.is_none()
        && scope.speaker != Speaker::System
        && matches!(scope.hold, Hold::Free | Hold::Aside)
}
