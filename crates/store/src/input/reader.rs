//! Decides which lines form one conversation, and hands on the frames of an input.

use std::collections::VecDeque;

use super::framer::Framer;
use super::group::Group;
use super::table::Table;
use super::{Frame, Place, Record, Source, Stop, is_no_conversation};
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;

/// Reads the frames of one input.
pub struct Reader<'h> {
    framer: Framer<'h>,
    group: Option<Group>,
    table: Table,
    ready: VecDeque<Frame>,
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
    pub fn new(source: Source<'h>, limit: usize, hints: &'h Hints) -> Self {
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

    fn admit(&mut self, line: Record) {
        match (self.classify(&line), &mut self.group) {
            (Line::Broken, Some(group)) => group.leave_out(line),
            (Line::Part(key), Some(group)) if key.is_empty() || group.key.is_empty() || key == group.key => {
                group.append(line, key);
            }
            (Line::Part(key), _) => {
                self.close();
                self.group = Some(Group::new(line, key));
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
