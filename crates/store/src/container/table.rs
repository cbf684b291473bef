//! Turns a table's rows into records: the messages of one conversation together, and any other row alone.
//!
//! A first pass sends the other rows and measures the conversations. Each further pass gathers as many as fit in
//! memory, so a conversation's rows may lie anywhere, and a sorted table takes one such pass.

use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::feed::Feed;
use super::{Reading, digest};
use crate::input::{Frame, Place, Record, too_large};
use crate::origin::{Origin, Part, token};
use crate::shape::{Column, quote, separate};
use unplant_core::format;
use unplant_core::json::Document;
use unplant_core::schema::Uninspected;

/// The conversations that are gathered at once hold at most this much, unless there is only one.
const HELD_BYTES: usize = 48 << 20;
/// Longer runs of digits may spell something.
const NUMBER_BYTES: usize = 24;
const CHANGED: &str = "the file changed while it was read; run again once it is complete";

/// A row on its way to JSON.
#[derive(Default)]
pub(super) struct Row {
    number: i64,
    /// Where it starts in a text file, or else its number.
    line: usize,
    pub json: Vec<u8>,
    pub fault: Option<String>,
    has_text: bool,
    /// How many cells it has begun.
    width: usize,
    /// The columns with binary data.
    unread: Vec<usize>,
}

pub(super) type Visit<'a> = dyn FnMut(Row) -> Result<()> + 'a;

/// What the first pass learns of a conversation.
#[derive(Clone, Copy, Default)]
struct Extent {
    rows: usize,
    bytes: usize,
}

impl Row {
    /// `cell` writes the value of the column with that index.
    pub fn new(
        (number, line): (i64, usize),
        part: &Part,
        mut cell: impl FnMut(usize, &Column, &mut Self) -> Result<()>,
    ) -> Result<Self> {
        let mut row = Self { number, line, json: b"{".to_vec(), ..Self::default() };
        for column in part.columns.iter().flatten() {
            separate(Some(&column.key), &mut row.json);
            cell(row.width, column, &mut row)?;
            row.width += 1;
        }
        row.json.push(b'}');
        Ok(row)
    }

    /// Null, a boolean or a whole number.
    pub fn plain(&mut self, value: impl Display) {
        write!(self.json, "{value}").expect("memory takes any write");
    }

    /// JSON has no infinity, so such a value is given by its bits.
    pub fn real(&mut self, value: f64) {
        if value.is_finite() { self.plain(format_args!("{value:?}")) } else { self.plain(value.to_bits()) }
    }

    /// What is declared as text is scanned, whatever bytes it holds.
    pub fn text(&mut self, bytes: &[u8]) {
        let text = simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        self.has_text |= text.len() > NUMBER_BYTES || text.parse::<f64>().is_err();
        quote(&text, &mut self.json);
    }

    pub fn blob(&mut self, bytes: &[u8]) {
        if simdutf8::basic::from_utf8(bytes).is_ok() && !bytes.contains(&0) {
            self.text(bytes)
        } else {
            self.binary(bytes)
        }
    }

    pub fn binary(&mut self, bytes: &[u8]) {
        self.plain(digest(bytes));
        self.unread.extend((self.unread.last() != Some(&self.width)).then_some(self.width));
    }

    /// The key of its conversation, if it is a message. An empty key continues the conversation before.
    fn conversation(&self, reading: &Reading) -> Option<String> {
        let text = simdutf8::basic::from_utf8(&self.json).ok().filter(|_| self.fault.is_none() && self.has_text)?;
        format::line_group(Document::parse(text, false).ok()?.root(), &reading.hints)
    }

    fn join(self, record: &mut Record) {
        let origin = record.origin.as_mut().expect("a table's record has an origin");
        let row = if origin.is_list { format!("/{}", origin.rows.len()) } else { String::new() };
        origin.rows.push(self.number);
        for column in self.unread.iter().filter_map(|&index| origin.part.columns.as_ref()?.get(index)) {
            let mut content = Uninspected::new("binary", format!("{row}/{}", token(&column.key)));
            content.location = origin.locate(&content.pointer);
            origin.unread.push(content);
        }
        if record.fault.is_none() {
            record.push_row(&self.json, self.line);
        } else if origin.rows.len() == 1 {
            record.start.line = self.line;
        }
    }

    /// A row of nothing but numbers has nothing to scan or to list.
    pub fn alone(mut self, part: &Arc<Part>) -> Frame {
        if !self.has_text && self.unread.is_empty() && self.fault.is_none() {
            return Frame::Glue(self.json);
        }
        let mut record = empty(part, Place::TopLevel, self.fault.take());
        self.join(&mut record);
        Frame::Record(record)
    }
}

fn empty(part: &Arc<Part>, place: Place, fault: Option<String>) -> Record {
    let origin = Origin { part: Arc::clone(part), is_list: place == Place::Sequence, ..Origin::default() };
    let mut record = Record::default();
    (record.place, record.fault, record.origin) = (place, fault, Some(Box::new(origin)));
    record
}

/// `scan` visits all rows, in the same order each time.
pub(super) fn read(
    part: &Arc<Part>,
    reading: &Reading,
    feed: &mut Feed,
    scan: &mut dyn FnMut(&mut Visit<'_>) -> Result<()>,
) -> Result<()> {
    // For each row, the number of its conversation. They are numbered as they start.
    let mut owners: Vec<Option<u32>> = Vec::new();
    let (mut extents, mut numbers, mut current) = (Vec::<Extent>::new(), HashMap::new(), None);
    scan(&mut |mut row| {
        row.fault = row.fault.take().or_else(|| (row.json.len() > reading.limit).then(|| too_large(reading.limit)));
        let Some(key) = row.conversation(reading) else {
            owners.push(None);
            return feed.send(row.alone(part));
        };
        let next = u32::try_from(extents.len())?;
        let number = current.filter(|_| key.is_empty());
        let number = number.unwrap_or_else(|| *numbers.entry(digest(key.as_bytes())).or_insert(next));
        extents.extend((number == next).then(Extent::default));
        extents[number as usize].rows += 1;
        extents[number as usize].bytes += row.json.len() + 1;
        current = Some(number);
        owners.push(current);
        Ok(())
    })?;
    drop(numbers);

    let weight = |extent: Extent| if extent.bytes > reading.limit { 0 } else { extent.bytes + size_of::<Record>() };
    let mut sent = 0;
    while sent < extents.len() {
        let (mut open, mut held, mut is_full) = (VecDeque::new(), 0, false);
        let (mut owners, sent_before) = (owners.iter(), sent);
        scan(&mut |row| {
            let owner = owners.next().context(CHANGED)?;
            let Some(slot) = owner.and_then(|number| (number as usize).checked_sub(sent)) else { return Ok(()) };
            if slot == open.len() && !is_full {
                let extent = extents[sent + slot];
                is_full = slot > 0 && held + weight(extent) > HELD_BYTES;
                if !is_full {
                    let fault = (extent.bytes > reading.limit).then(|| too_large(reading.limit));
                    let mut record = empty(part, Place::Sequence, fault);
                    record.bytes.reserve_exact(weight(extent).min(extent.bytes));
                    open.push_back((record, extent.rows));
                    held += weight(extent);
                }
            }
            if let Some((record, missing)) = open.get_mut(slot) {
                row.join(record);
                *missing -= 1;
            }
            while let Some((record, _)) = open.pop_front_if(|(_, missing)| *missing == 0) {
                held -= weight(extents[sent]);
                sent += 1;
                feed.send(Frame::Record(record))?;
            }
            Ok(())
        })?;
        ensure!(open.is_empty() && sent > sent_before, CHANGED);
    }
    Ok(())
}
