//! Joins the lines that form one conversation into one record.

use std::collections::VecDeque;

use super::framer::Framer;
use super::table::Table;
use super::{Frame, Place, Record, Source, Stop, is_no_conversation, too_large};
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;

/// Reads the frames of one input.
pub struct Reader<'h> {
    framer: Framer<'h>,
    group: Option<Group>,
    table: Table,
    ready: VecDeque<Frame>,
}

/// Consecutive lines of one conversation.
pub(super) struct Group {
    pub key: String,
    pub record: Record,
    /// Lines that were left out. They follow the conversation.
    broken: Vec<Record>,
    /// The last line was one of those.
    is_after_gap: bool,
}

enum Line {
    /// A record of its own.
    Whole,
    /// Part of the conversation with this key or, if it is empty, of the one around it.
    Part(String),
    Broken,
}

impl<'h> Reader<'h> {
    /// A record of more than `limit` bytes comes back with a fault.
    pub fn new(source: Source, limit: usize, hints: &'h Hints) -> Self {
        Self {
            framer: Framer::new(source, limit, hints),
            group: None,
            table: Table::new(limit),
            ready: VecDeque::new(),
        }
    }

    /// The next frame, or None at the end. Unless it `may_wait`, it uses only what it has already read.
    pub fn next(&mut self, may_wait: bool) -> Result<Option<Frame>, Stop> {
        while self.ready.is_empty() {
            self.framer.window.may_wait = may_wait;
            match (self.framer.next()?, &mut self.group) {
                (None, None) => return Ok(None),
                (None, Some(_)) => self.end_table(),
                (Some(Frame::Glue(glue)), Some(group)) => group.record.after.extend(glue),
                (Some(Frame::Record(record)), _) if record.place == Place::TopLevel => self.admit(record),
                (frame, _) => return Ok(frame),
            }
            if let Some(group) = &mut self.group {
                group.enforce(self.framer.limit);
            }
        }
        Ok(self.ready.pop_front())
    }

    /// The records alone, for a reader that writes nothing back. An error is the last item worth taking.
    pub fn records(mut self) -> impl Iterator<Item = Result<Record, String>> {
        std::iter::from_fn(move || self.next(true).transpose()).filter_map(|frame| match frame {
            Ok(Frame::Record(record)) => Some(Ok(record)),
            Ok(Frame::Glue(_)) | Err(Stop::Pause) => None,
            Err(Stop::Fault(fault)) => Some(Err(fault)),
        })
    }

    fn admit(&mut self, mut line: Record) {
        match (self.classify(&line), &mut self.group) {
            (Line::Broken, Some(group)) => group.leave_out(line),
            (Line::Part(key), Some(group)) if key.is_empty() || group.key.is_empty() || key == group.key => {
                group.append(line, key);
            }
            (Line::Part(key), _) => {
                self.close();
                line.place = Place::Sequence;
                self.group = Some(Group { key, record: line, broken: Vec::new(), is_after_gap: false });
            }
            (Line::Whole | Line::Broken, _) => {
                self.end_table();
                self.ready.push_back(Frame::Record(line));
            }
        }
    }

    fn classify(&self, line: &Record) -> Line {
        if line.fault.is_none() && (line.holds_list || line.bytes.starts_with(b"[") && self.group.is_none()) {
            return Line::Whole;
        }
        let Some(document) = line.text().ok().and_then(|text| Document::parse(text, false).ok()) else {
            return Line::Broken;
        };
        match format::line_group(document.root(), self.framer.hints) {
            Some(key) => Line::Part(key),
            None if self.group.is_some() && is_no_conversation(&document, self.framer.hints) => {
                Line::Part(String::new())
            }
            None => Line::Whole,
        }
    }

    fn close(&mut self) {
        if let Some(group) = self.group.take() {
            self.table.add(group, &mut self.ready);
        }
    }

    fn end_table(&mut self) {
        self.close();
        self.table.end(&mut self.ready);
    }
}

impl Group {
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

    fn append(&mut self, line: Record, key: String) {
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

    fn leave_out(&mut self, mut line: Record) {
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
    fn enforce(&mut self, limit: usize) {
        let held = self.record.bytes.len().max(self.record.after.len());
        let notes = self.broken.len() * size_of::<Record>();
        if self.record.fault.is_some() || held > limit || notes > limit.max(1 << 20) {
            self.refuse(too_large(limit));
        }
    }
}
