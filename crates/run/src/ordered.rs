//! Puts the batches of one input back in order, and bounds how many may be under way.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::lock;

/// No new batch starts while those under way hold this much input.
const BUDGET: usize = 16 << 20;

/// A batch's turn.
pub(crate) struct Ticket {
    number: usize,
    bytes: usize,
}

pub(crate) struct Ordered<Batch, Sink> {
    state: Mutex<State<Batch, Sink>>,
    has_room: Condvar,
    max_batches: usize,
}

struct State<Batch, Sink> {
    issued: usize,
    consumed: usize,
    bytes: usize,
    early: BTreeMap<usize, (Batch, usize)>,
    /// None while a thread is feeding it, and after the last batch.
    sink: Option<Sink>,
}

impl<Batch, Sink> Ordered<Batch, Sink> {
    pub fn new(sink: Sink, max_batches: usize) -> Self {
        let state = State { issued: 0, consumed: 0, bytes: 0, early: BTreeMap::new(), sink: Some(sink) };
        Self { state: Mutex::new(state), has_room: Condvar::new(), max_batches }
    }

    pub fn wait_for_room(&self) {
        let is_full =
            |state: &mut State<_, _>| state.bytes >= BUDGET || state.issued - state.consumed >= self.max_batches;
        drop(self.has_room.wait_while(lock(&self.state), is_full).unwrap_or_else(PoisonError::into_inner));
    }

    pub fn ticket(&self, bytes: usize) -> Ticket {
        let mut state = lock(&self.state);
        state.issued += 1;
        state.bytes += bytes;
        Ticket { number: state.issued - 1, bytes }
    }

    /// Never waits: whichever thread finds the sink idle feeds it every batch that is due.
    /// `consume` gives the sink back unless that batch was the last.
    pub fn deliver(&self, ticket: Ticket, batch: Batch, consume: impl Fn(Sink, Batch) -> Option<Sink>) {
        let mut state = lock(&self.state);
        state.early.insert(ticket.number, (batch, ticket.bytes));
        while state.early.contains_key(&state.consumed)
            && let Some(sink) = state.sink.take()
            && let Some((_, (batch, bytes))) = state.early.pop_first()
        {
            drop(state);
            let sink = consume(sink, batch);
            state = lock(&self.state);
            state.sink = sink;
            state.consumed += 1;
            state.bytes -= bytes;
            self.has_room.notify_one();
        }
    }
}
