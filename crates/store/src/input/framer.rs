//! Cuts an input into top-level values, and a top-level array of conversations into its elements.
//!
//! Nothing is consumed before a frame is certain, so a call that pauses can simply be repeated.

use super::scan::{Scan, Scanner};
use super::window::Window;
use super::{Frame, Place, Position, Record, Source, Stop, is_no_conversation, slip, too_large};
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;

/// A message list may start with a header or a message that lacks a field, so several elements are tried.
const PROBED_ELEMENTS: usize = 8;
/// An array that starts with that many values in fewer bytes is one document, not a table with a report for each.
const MIN_TABLE_BYTES: usize = 256;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Framer<'h> {
    pub hints: &'h Hints,
    pub window: Window<'h>,
    pub limit: usize,
    /// Inside a streamed array, the place of its next element.
    array: Option<Place>,
    has_top_level_record: bool,
    /// A record has filled exactly one line, so this is JSON Lines.
    has_lines: bool,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// A crashed writer leaves runs of NULs between records.
fn is_glue(byte: u8) -> bool {
    is_space(byte) || byte == 0
}

fn opens_value(byte: u8) -> bool {
    matches!(byte, b'{' | b'[' | b'"')
}

impl<'h> Framer<'h> {
    pub fn new(source: Source<'h>, limit: usize, hints: &'h Hints) -> Self {
        Self { window: Window::new(source), limit, hints, array: None, has_top_level_record: false, has_lines: false }
    }

    pub fn next(&mut self) -> Result<Option<Frame>, Stop> {
        if let Some(place) = self.array {
            return self.in_array(place).map(Some);
        }
        let Some(first) = self.window.get(0)? else { return Ok(None) };
        if is_glue(first) {
            let length = self.window.bytes().iter().take_while(|&&byte| is_glue(byte)).count();
            return Ok(Some(Frame::Glue(self.window.take(length))));
        }
        if first == BOM[0] && self.window.get(2)?.is_some() && self.window.bytes().starts_with(BOM) {
            let column = self.window.position.column;
            self.window.skip(BOM.len());
            self.window.position.column = column;
            return Ok(Some(Frame::Glue(BOM.to_vec())));
        }
        if first == b'[' && !self.has_top_level_record && self.is_collection()? {
            self.array = Some(Place::FirstElement);
            return Ok(Some(Frame::Glue(self.window.take(1))));
        }
        let record = if opens_value(first) { self.top_level()? } else { self.bare_line()? };
        self.has_top_level_record = true;
        Ok(Some(Frame::Record(record)))
    }

    /// Scans the value that starts at `from`. `Open` means that it is past the limit.
    fn scan(&mut self, scanner: &mut Scanner, from: usize) -> Result<Scan, Stop> {
        loop {
            let bytes = self.window.bytes();
            let allowed = bytes.len().min(from.saturating_add(self.limit));
            match scanner.resume(&bytes[..allowed]) {
                Scan::Open if allowed < bytes.len() => return Ok(Scan::Open),
                Scan::Open if self.window.fill()? => {}
                Scan::Open => return Ok(Scan::Broken),
                end => return Ok(end),
            }
        }
    }

    /// Passes the rest of an oversized value without holding it. Returns whether it was complete.
    fn discard(&mut self, mut scanner: Scanner) -> Result<bool, Stop> {
        self.window.may_wait = true;
        loop {
            let end = scanner.resume(self.window.bytes());
            self.window.skip(std::mem::take(&mut scanner.at));
            if end != Scan::Open || !self.window.fill()? {
                return Ok(end == Scan::Complete);
            }
        }
    }

    fn top_level(&mut self) -> Result<Record, Stop> {
        let mut scanner = Scanner::top_level();
        let end = self.scan(&mut scanner, 0)?;
        let mut record = Record { start: self.window.position, holds_list: scanner.holds_list, ..Record::default() };
        let length = scanner.at;
        if end == Scan::Open && !self.has_lines && self.is_spread()? {
            self.discard(scanner)?;
            record.refuse(too_large(self.limit));
            return Ok(record);
        }
        if end != Scan::Complete {
            return self.broken(record, length);
        }
        let spaced = self.window.run(length, |byte| is_space(byte) && byte != b'\n')?;
        let end = match self.window.get(spaced)? {
            Some(b'\n') => spaced + 1,
            Some(byte) if !(is_glue(byte) || opens_value(byte) || byte == BOM[0]) => {
                return self.broken(record, spaced);
            }
            _ => spaced,
        };
        (record.bytes, record.after) =
            (self.window.bytes()[..length].to_vec(), self.window.bytes()[length..end].to_vec());
        self.window.skip(end);
        self.has_lines |= self.window.position.line == record.start.line + 1;
        Ok(record)
    }

    /// A number, a constant or, far more likely, a line that is not JSON.
    fn bare_line(&mut self) -> Result<Record, Stop> {
        let length = self.window.line(self.limit)?;
        let mut record = Record { start: self.window.position, ..Record::default() };
        if length > self.limit {
            return self.broken(record, length);
        }
        let end = length + usize::from(self.window.get(length)? == Some(b'\n'));
        record.bytes = self.window.take(end);
        record.after = record.bytes.split_off(record.bytes.trim_ascii_end().len());
        Ok(record)
    }

    /// Whether the first line ends as the first line of an indented document does.
    fn is_spread(&mut self) -> Result<bool, Stop> {
        let length = self.window.line(self.limit)?;
        let last = self.window.bytes()[..length].trim_ascii_end().last();
        Ok(length <= self.limit && matches!(last, Some(b'{' | b'[' | b',')))
    }

    /// Refuses a value that went wrong at `at`, and moves on to where the next record can start.
    fn broken(&mut self, mut record: Record, at: usize) -> Result<Record, Stop> {
        let first_line = self.window.line(self.limit)?;
        let is_spread =
            self.is_spread()? && (!self.has_lines || self.window.bytes()[..first_line].trim_ascii().len() == 1);
        self.window.may_wait = true;
        if first_line > self.limit {
            record.refuse(too_large(self.limit));
        } else {
            let shown = if is_spread { self.window.run(at, |byte| byte != b'\n')? } else { first_line };
            record.bytes = self.window.bytes()[..shown].trim_ascii_end().to_vec();
            record.refuse(record.diagnose().unwrap_or_else(|| "invalid JSON".to_owned()));
        }
        if self.window.skip_line()? {
            record.after = b"\n".to_vec();
        }
        if is_spread {
            self.skip_rest_of_document()?;
        }
        Ok(record)
    }

    /// The inner lines of a broken document must not be taken for records.
    fn skip_rest_of_document(&mut self) -> Result<(), Stop> {
        let mut follows_comma = false;
        while self.window.get(0)?.is_some_and(|byte| byte != 0) {
            let length = self.window.line(self.limit)?;
            let line = self.window.bytes()[..length].trim_ascii_end();
            let is_record = matches!(line, [b'{', .., b'}'] | [b'[', .., b']'])
                || length > self.limit && matches!(line, [b'{' | b'[', ..]);
            if is_record && !follows_comma {
                break;
            }
            let is_last = matches!(line, [b'}' | b']']);
            follows_comma = line.ends_with(b",");
            self.window.skip_line()?;
            if is_last && self.window.get(0)?.is_none_or(|byte| matches!(byte, b'{' | b'[')) {
                break;
            }
        }
        Ok(())
    }

    /// Whether the array that starts here holds records, and is not itself a list of messages.
    fn is_collection(&mut self) -> Result<bool, Stop> {
        if self.hints.messages_pointer.as_deref() == Some("") {
            return Ok(false);
        }
        let mut from = 1;
        for probed in 0..PROBED_ELEMENTS {
            from = self.window.run(from, is_space)?;
            let (scanner, end) = self.scan_element(from)?;
            if end != Scan::Complete || scanner.holds_list {
                return Ok(end != Scan::Broken || probed > 0);
            }
            let text = String::from_utf8_lossy(&self.window.bytes()[from..scanner.at]);
            let Ok(element) = Document::parse(&text, false) else { return Ok(probed > 0 || text.starts_with('[')) };
            if format::is_message(element.root(), self.hints) {
                return Ok(false);
            }
            if !is_no_conversation(&element, self.hints) {
                return Ok(true);
            }
            from = self.window.run(scanner.at, is_space)?;
            if from > self.limit || self.window.get(from)? != Some(b',') {
                return Ok(true);
            }
            from += 1;
        }
        Ok(from >= MIN_TABLE_BYTES)
    }

    fn scan_element(&mut self, from: usize) -> Result<(Scanner, Scan), Stop> {
        let mut scanner = Scanner::element(from);
        if self.window.get(from)?.is_some_and(|byte| opens_value(byte) || is_space(byte)) {
            let end = self.scan(&mut scanner, from)?;
            return Ok((scanner, end));
        }
        scanner.at = self.window.run(from, |byte| !is_glue(byte) && !b",]".contains(&byte))?;
        let end = if scanner.at > from { Scan::Complete } else { Scan::Broken };
        Ok((scanner, end))
    }

    fn in_array(&mut self, place: Place) -> Result<Frame, Stop> {
        let spaced = self.window.run(0, is_space)?;
        let from = match (place, self.window.get(spaced)?) {
            (Place::FirstElement, _) => spaced,
            (_, Some(b']')) => {
                self.array = None;
                return Ok(Frame::Glue(self.window.take(spaced + 1)));
            }
            _ if spaced > 0 => return Ok(Frame::Glue(self.window.take(spaced))),
            (_, Some(b',')) => self.window.run(1, is_space)?,
            _ => return Err(self.broken_array(0, "expected a comma or a closing bracket")),
        };
        let (scanner, end) = self.scan_element(from)?;
        if end == Scan::Broken {
            let cause = if scanner.at == from { "expected a JSON value" } else { "a line break or NUL in a string" };
            return Err(self.broken_array(scanner.at, cause));
        }
        let before = self.window.take(from);
        let mut record = Record { before, start: self.window.position, place, ..Record::default() };
        if end == Scan::Complete {
            record.bytes = self.window.take(scanner.at - from);
        } else if self.discard(scanner.rebased(from))? {
            record.refuse(too_large(self.limit));
        } else {
            return Err(self.broken_array(0, "a line break or NUL in a string"));
        }
        self.array = Some(Place::LaterElement);
        Ok(Frame::Record(record))
    }

    /// Past this point nothing says where the next element starts.
    fn broken_array(&mut self, at: usize, cause: &str) -> Stop {
        self.window.may_wait = true;
        if let Err(stop) = self.window.get(at + 2) {
            return stop;
        }
        let cause = if matches!(self.window.bytes()[at..], [] | [b'\\']) { "the array is cut short" } else { cause };
        let cause = slip(self.window.bytes(), at).unwrap_or(cause);
        let Position { line, column, .. } = self.window.position.after(&self.window.bytes()[..at]);
        Stop::Fault(format!("invalid JSON: {cause} at line {line}, column {column}"))
    }
}
