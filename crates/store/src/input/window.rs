//! The part of an input that has been read and not yet framed.

use std::io::Read;

use super::{Position, Source, Stop};

/// Small files are common, so reads start small and double.
const FIRST_READ: usize = 16 << 10;
const LARGEST_READ: usize = 256 << 10;
/// A run of spacing is handed on in pieces of this size.
pub(super) const LONGEST_RUN: usize = 64 << 10;

pub(super) struct Window<'s> {
    source: Source<'s>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    is_exhausted: bool,
    /// Where `bytes` begins.
    pub position: Position,
    /// When false, needing more input gives [`Stop::Pause`].
    pub may_wait: bool,
}

impl<'s> Window<'s> {
    pub fn new(source: Source<'s>) -> Self {
        let position = Position::default();
        Self { source, buffer: Vec::new(), start: 0, end: 0, is_exhausted: false, position, may_wait: true }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Lengthens `bytes`. Returns false at the end of the input.
    pub fn fill(&mut self) -> Result<bool, Stop> {
        if self.is_exhausted {
            return Ok(false);
        }
        if !self.may_wait {
            return Err(Stop::Pause);
        }
        let room = (self.position.offset as usize).saturating_add(self.end).clamp(FIRST_READ, LARGEST_READ);
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() < self.end + room / 2 {
            self.buffer.resize(self.end + room, 0);
        }
        let count = self.source.read(&mut self.buffer[self.end..]).map_err(|error| Stop::Fault(error.to_string()))?;
        self.end += count;
        self.is_exhausted = count == 0;
        Ok(count > 0)
    }

    /// The byte at `at`, or None past the end of the input.
    pub fn get(&mut self, at: usize) -> Result<Option<u8>, Stop> {
        while at >= self.bytes().len() && self.fill()? {}
        Ok(self.bytes().get(at).copied())
    }

    /// The end of the run of `members` that starts at `from`.
    pub fn run(&mut self, from: usize, members: impl Fn(u8) -> bool) -> Result<usize, Stop> {
        let mut at = from;
        while at < from + LONGEST_RUN && self.get(at)?.is_some_and(&members) {
            at += 1;
        }
        Ok(at)
    }

    /// The length of the first line without its line feed or NUL, but at most one above `limit`.
    pub fn line(&mut self, limit: usize) -> Result<usize, Stop> {
        let mut searched = 0;
        loop {
            if let Some(found) = memchr::memchr2(b'\n', 0, &self.bytes()[searched..]) {
                return Ok((searched + found).min(limit.saturating_add(1)));
            }
            searched = self.bytes().len();
            if searched > limit || !self.fill()? {
                return Ok(searched.min(limit.saturating_add(1)));
            }
        }
    }

    /// Passes the first line without holding it. Returns whether a line feed ended it.
    pub fn skip_line(&mut self) -> Result<bool, Stop> {
        loop {
            let length = self.line(self.bytes().len().max(LONGEST_RUN))?;
            self.skip(length);
            match self.get(0)? {
                Some(b'\n') => {
                    self.skip(1);
                    return Ok(true);
                }
                Some(0) | None => return Ok(false),
                Some(_) => {}
            }
        }
    }

    pub fn take(&mut self, count: usize) -> Vec<u8> {
        let taken = self.bytes()[..count].to_vec();
        self.skip(count);
        taken
    }

    pub fn skip(&mut self, count: usize) {
        self.position = self.position.after(&self.bytes()[..count]);
        self.start += count;
        // One huge record must not keep its memory for the rest of the run.
        if self.start > 16 * LARGEST_READ && self.bytes().len() < self.start {
            self.buffer = self.bytes().to_vec();
            (self.start, self.end) = (0, self.buffer.len());
        }
    }
}
