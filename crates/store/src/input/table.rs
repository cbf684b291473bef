//! Holds lines back until their conversations are whole, since the rows of a table need not be consecutive.
//!
//! Conversations that interrupt one another become one record. The others stay records of their own.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::group::Group;
use super::{Frame, too_large};

/// A conversation is taken to be over after a quarter of the record limit without a row of it, or this many bytes.
const MIN_HORIZON: usize = 1 << 20;

pub(super) struct Table {
    limit: usize,
    /// The lines that are held, cut wherever a new conversation starts.
    runs: VecDeque<Group>,
    /// How many runs have been handed on.
    released: usize,
    spans: VecDeque<Span>,
    /// The sum of their sizes.
    held: usize,
    /// For the hash of each conversation's key, the number of the run with which it starts.
    starts: HashMap<u64, usize>,
}

/// Runs that must form one record.
struct Span {
    first_run: usize,
    size: usize,
}

impl Table {
    pub fn new(limit: usize) -> Self {
        Self { limit, runs: VecDeque::new(), released: 0, spans: VecDeque::new(), held: 0, starts: HashMap::new() }
    }

    /// Takes the next lines, and adds to `ready` the records that no longer wait.
    pub fn add(&mut self, mut group: Group, ready: &mut VecDeque<Frame>) {
        let next = self.released + self.runs.len();
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(&group.key);
        let start = *self.starts.entry(key).or_insert(next);
        if start < self.released {
            group.refuse(format!(
                "its conversation was interrupted for more than {} bytes, or was too large; sort the rows by \
                 conversation or raise --max-record-bytes",
                self.horizon()
            ));
        }
        let mut span = Span { first_run: next, size: group.size() };
        self.held += span.size;
        match self.runs.back_mut().filter(|_| (self.released..next).contains(&start)) {
            Some(last) => {
                last.absorb(group);
                while let Some(earlier) = self.spans.pop_back_if(|_| span.first_run > start) {
                    span = Span { first_run: earlier.first_run, size: earlier.size + span.size };
                }
            }
            None => self.runs.push_back(group),
        }
        self.spans.push_back(span);
        while self.spans.front().is_some_and(|first| self.is_due(first)) {
            self.release(ready);
        }
    }

    /// Hands on all that is held. Rows after this start a new table.
    pub fn end(&mut self, ready: &mut VecDeque<Frame>) {
        while !self.spans.is_empty() {
            self.release(ready);
        }
        if !self.starts.is_empty() {
            self.starts = HashMap::new();
        }
    }

    fn horizon(&self) -> usize {
        (self.limit / 4).max(MIN_HORIZON)
    }

    fn is_due(&self, first: &Span) -> bool {
        self.held - first.size > self.horizon() || first.size > self.limit
    }

    fn release(&mut self, ready: &mut VecDeque<Frame>) {
        let Some(span) = self.spans.pop_front() else { return };
        let count = self.spans.front().map_or(self.runs.len(), |next| next.first_run - span.first_run);
        (self.released, self.held) = (self.released + count, self.held - span.size);
        let mut runs = self.runs.drain(..count);
        let Some(mut whole) = runs.next() else { return };
        runs.for_each(|run| whole.absorb(run));
        if whole.record.bytes.len() > self.limit {
            whole.refuse(too_large(self.limit));
        }
        ready.extend(whole.into_frames());
    }
}
