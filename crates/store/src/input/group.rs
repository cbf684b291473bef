//! Joins the lines that form one conversation into one record.

use super::{Frame, Place, Record, too_large};

/// Consecutive lines of one conversation.
pub(super) struct Group {
    pub key: String,
    pub record: Record,
    /// Lines that were left out. They follow the conversation.
    broken: Vec<Record>,
    /// The last line was one of those.
    is_after_gap: bool,
}

impl Group {
    pub fn new(mut record: Record, key: String) -> Self {
        record.place = Place::Sequence;
        Self { key, record, broken: Vec::new(), is_after_gap: false }
    }

    /// Takes in the group that directly follows it in the input.
    pub fn absorb(&mut self, later: Self) {
        let fault = later.record.fault.clone();
        self.append(later.record, later.key);
        self.broken.extend(later.broken);
        self.is_after_gap = later.is_after_gap;
        if let Some(fault) = self.record.fault.take().or(fault) {
            self.refuse(fault);
        }
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.record.bytes.len() + self.record.after.len() + self.broken.len() * size_of::<Record>()
    }

    pub fn into_frames(self) -> impl Iterator<Item = Frame> {
        [self.record].into_iter().chain(self.broken).map(Frame::Record)
    }

    pub fn refuse(&mut self, fault: String) {
        self.record.refuse(fault);
        self.record.after.truncate(2);
        self.broken.clear();
    }

    pub fn append(&mut self, line: Record, key: String) {
        let record = &mut self.record;
        record.bytes.append(&mut record.after);
        if std::mem::take(&mut self.is_after_gap) {
            record.gaps.push((record.bytes.len(), line.start));
        }
        let offset = record.bytes.len();
        record.gaps.extend(line.gaps.iter().map(|&(at, position)| (offset + at, position)));
        record.bytes.extend(line.bytes);
        record.after = line.after;
        if self.key.is_empty() {
            self.key = key;
        }
    }

    pub fn leave_out(&mut self, mut line: Record) {
        if let Some(fault) = line.fault.take().or_else(|| line.diagnose()) {
            line.refuse(fault);
        }
        if !self.record.after.contains(&b'\n') {
            self.record.after.append(&mut line.after);
        }
        self.is_after_gap = true;
        self.broken.push(line);
    }

    /// Once a conversation is past the limit, its further lines are passed without being held.
    pub fn enforce(&mut self, limit: usize) {
        let held = self.record.bytes.len().max(self.record.after.len());
        let notes = self.broken.len() * size_of::<Record>();
        if self.record.fault.is_some() || held > limit || notes > limit.max(1 << 20) {
            self.refuse(too_large(limit));
        }
    }
}
