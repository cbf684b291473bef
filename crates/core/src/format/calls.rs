//! Pairs tool calls with their results: by id, else by name and order.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::layout::{CallNodes, Part};
use super::{Builder, Scope};
use crate::json::Node;
use crate::transcript::Call;
use crate::vocabulary::Speaker;

/// A result with no id is matched against this many waiting calls, which keeps pairing linear.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct OpenCalls<'d> {
    /// The latest call for each id.
    pub by_id: FxHashMap<&'d str, usize>,
    /// The unanswered calls of the latest turn that made any.
    waiting: VecDeque<usize>,
}

/// What a call and its results know each other by.
#[derive(Clone, Copy, Default)]
pub(super) struct Label<'d> {
    pub id: Option<&'d str>,
    pub name: Option<&'d str>,
}

impl<'d> Builder<'d, '_> {
    /// Registers a call, and returns the scope of its arguments.
    pub(super) fn call(&mut self, node: Node<'d>, label: Label<'d>, scope: Scope<'d>) -> Scope<'d> {
        if !scope.is_detachable() || scope.call.is_some() {
            // A tool's result cannot pose as the assistant.
            return if scope.speaker == Speaker::Tool { scope } else { scope.spoken_by(Speaker::Assistant) };
        }
        let calls = &self.transcript.calls;
        let id = label.id.filter(|id| !id.is_empty());
        let repeated = id.and_then(|id| self.open_calls.by_id.get(id)).filter(|&&call| calls[call].turn == scope.turn);
        let index = repeated.copied().unwrap_or_else(|| {
            if self.open_calls.waiting.front().is_some_and(|&call| self.transcript.calls[call].turn != scope.turn) {
                self.open_calls.waiting.clear();
            }
            let index = self.new_call(label.name.unwrap_or_default(), scope.turn);
            self.open_calls.waiting.push_back(index);
            self.open_calls.by_id.extend(id.map(|id| (id, index)));
            index
        });
        self.join_call(index, node, scope.spoken_by(Speaker::Assistant))
    }

    /// Registers a result, and returns the scope of its text.
    pub(super) fn result(&mut self, node: Node<'d>, label: Label<'d>, scope: Scope<'d>) -> Scope<'d> {
        if !scope.is_detachable() || scope.call.is_some() {
            return scope.spoken_by(Speaker::Tool);
        }
        let id = label.id.filter(|id| !id.is_empty());
        let by_id = id.and_then(|id| self.open_calls.by_id.get(id)).copied();
        let position = self.open_calls.waiting.iter().take(MAX_WAITING).position(|&call| match (by_id, label.name) {
            (Some(known), _) => call == known,
            (None, Some(name)) => self.transcript.calls[call].name == name,
            (None, None) => id.is_none(),
        });
        let waiting = position.and_then(|position| self.open_calls.waiting.remove(position));
        let index = by_id.or(waiting).unwrap_or_else(|| self.new_call(label.name.unwrap_or_default(), None));
        self.join_call(index, node, scope.spoken_by(Speaker::Tool))
    }

    /// Makes `node` go whenever the call does.
    pub(super) fn join_call(&mut self, call: usize, node: Node<'d>, scope: Scope<'d>) -> Scope<'d> {
        self.layout.calls[call].parts.push(Part { node, turn: scope.turn });
        Scope { call: Some(call), ..scope.beside() }
    }

    fn new_call(&mut self, name: &'d str, turn: Option<usize>) -> usize {
        self.transcript.calls.push(Call { name, turn });
        self.layout.calls.push(CallNodes::default());
        self.layout.calls.len() - 1
    }
}
