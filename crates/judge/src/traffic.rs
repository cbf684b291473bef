//! What all of a run's requests share: the concurrency, a pause, the cap and the counts.

use std::fmt;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Connection;
use unplant_core::wording::counted;

/// After this many exchanges in a row have used up their retries, the server counts as down.
const MAX_OUTAGES: usize = 5;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Usage {
    requests: u64,
    input_tokens: u64,
    output_tokens: u64,
}

pub(crate) struct Traffic {
    concurrency: usize,
    max_requests: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    usage: Usage,
    in_flight: usize,
    paused_until: Option<Instant>,
    outages: usize,
    /// Why no further request is made.
    halt: Option<String>,
}

/// The right to one request. Dropping it lets the next one start.
pub(crate) struct Slot<'t>(&'t Traffic);

impl Traffic {
    pub fn new(connection: &Connection) -> Self {
        let Connection { concurrency, max_requests, .. } = *connection;
        Self { concurrency, max_requests, state: Mutex::default(), changed: Condvar::new() }
    }

    pub fn usage(&self) -> Usage {
        self.state().usage
    }

    /// Waits until a request may start, and counts it.
    pub fn admit(&self) -> Result<Slot<'_>, String> {
        let mut state = self.state();
        loop {
            if let Some(cause) = &state.halt {
                return Err(format!("it was not asked, since earlier {cause}"));
            }
            if state.usage.requests >= self.max_requests {
                let cap = counted(self.max_requests as usize, "request");
                return Err(format!("the cap of {cap} is reached; --judge-max-requests raises it"));
            }
            state = match state.paused_until.and_then(|until| until.checked_duration_since(Instant::now())) {
                Some(pause) => self.changed.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0,
                None if state.in_flight < self.concurrency => break,
                None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
        state.in_flight += 1;
        state.usage.requests += 1;
        Ok(Slot(self))
    }

    /// Holds back every request, since a rate limit is the whole run's.
    pub fn pause(&self, duration: Duration) {
        let mut state = self.state();
        state.paused_until = state.paused_until.max(Some(Instant::now() + duration));
    }

    pub fn halt(&self, cause: &str) {
        self.state().halt.get_or_insert_with(|| cause.to_owned());
        self.changed.notify_all();
    }

    pub fn note_outage(&self, cause: &str) {
        let mut state = self.state();
        state.outages += 1;
        if state.outages >= MAX_OUTAGES {
            drop(state);
            self.halt(cause);
        }
    }

    pub fn note_reply(&self, input_tokens: u64, output_tokens: u64) {
        let mut state = self.state();
        state.outages = 0;
        state.usage.input_tokens = state.usage.input_tokens.saturating_add(input_tokens);
        state.usage.output_tokens = state.usage.output_tokens.saturating_add(output_tokens);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state().in_flight -= 1;
        self.0.changed.notify_all();
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requests, input_tokens, output_tokens } = *self;
        let requests = counted(requests as usize, "request");
        write!(formatter, "{requests}, {input_tokens} input and {output_tokens} output tokens")
    }
}
