//! Bytes to records: decompression and framing.
//!
//! An input is cut into [`Frame`]s which, written back in order, give the same bytes.

mod framer;
mod group;
mod reader;
mod scan;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod window;

use crate::origin::Origin;
pub use reader::Reader;
pub use source::{Compression, Source};
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;

pub const DEFAULT_MAX_RECORD_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub enum Frame {
    /// Bytes that belong to no record: blank lines, a byte order mark, a streamed array's brackets.
    Glue(Vec<u8>),
    Record(Record),
}

/// One JSON value, or the lines of one conversation and of those that interrupt it.
#[derive(Debug, Default)]
pub struct Record {
    /// The comma and spacing that precede an array element.
    pub before: Vec<u8>,
    /// Empty when there is a `fault`.
    pub bytes: Vec<u8>,
    /// The rest of its line.
    pub after: Vec<u8>,
    pub start: Position,
    pub place: Place,
    /// Why it cannot be read, when framing already showed that.
    pub fault: Option<String>,
    /// Where it lies in a container.
    pub origin: Option<Box<Origin>>,
    /// Where `bytes` resumes in the input: after a broken line that was left out, and at each row of a table.
    gaps: Vec<(usize, Position)>,
    /// It has a message list among its own members, so it is no line of a longer conversation.
    holds_list: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    TopLevel,
    /// Several top-level values.
    Sequence,
    FirstElement,
    LaterElement,
}

/// A place in the input, after decompression and conversion to UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// In bytes, from 0.
    pub offset: u64,
}

/// Why a reader gave no frame.
#[derive(Debug)]
pub enum Stop {
    /// It would have to wait for input, and was told not to.
    Pause,
    /// The rest of the input cannot be read.
    Fault(String),
}

impl Frame {
    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::Glue(glue) => glue.len(),
            Self::Record(record) => record.before.len() + record.bytes.len() + record.after.len(),
        }
    }
}

impl Default for Position {
    fn default() -> Self {
        Self { line: 1, column: 1, offset: 0 }
    }
}

impl Position {
    /// The position just past `bytes`, which start here.
    pub fn after(mut self, bytes: &[u8]) -> Self {
        self.offset += bytes.len() as u64;
        let mut last_line = bytes;
        if let Some(end) = memchr::memrchr(b'\n', bytes) {
            self.line += 1 + memchr::memchr_iter(b'\n', &bytes[..end]).count();
            (self.column, last_line) = (1, &bytes[end + 1..]);
        }
        // Byte-wide sums vectorise well, and 255 of them cannot overflow.
        let characters = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(byte & 0xc0 != 0x80)).sum::<u8>();
        self.column += last_line.chunks(255).map(|chunk| usize::from(characters(chunk))).sum::<usize>();
        self
    }
}

impl Record {
    /// The record as text, or why it cannot be read.
    pub fn text(&self) -> Result<&str, String> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        simdutf8::basic::from_utf8(&self.bytes).map_err(|_| self.diagnose().unwrap_or_default())
    }

    /// What makes the record invalid UTF-8 or JSON, and where that is in the input.
    pub fn diagnose(&self) -> Option<String> {
        let (offset, cause) = match std::str::from_utf8(&self.bytes) {
            Err(error) => (error.valid_up_to(), "invalid UTF-8".to_owned()),
            Ok(text) => {
                let error = Document::parse(text, self.place == Place::Sequence).err()?;
                (error.offset, format!("invalid JSON: {}", slip(&self.bytes, error.offset).unwrap_or(error.cause)))
            }
        };
        let Position { line, column, .. } = self.locate(&[offset])[0];
        Some(format!("{cause} at line {line}, column {column}"))
    }

    /// Where each of `offsets` into `bytes` lies in the input. One pass serves them all.
    pub fn locate(&self, offsets: &[usize]) -> Vec<Position> {
        let mut order: Vec<usize> = (0..offsets.len()).collect();
        order.sort_unstable_by_key(|&index| offsets[index]);
        let mut positions = vec![self.start; offsets.len()];
        let (mut at, mut position, mut gaps) = (0, self.start, self.gaps.iter().peekable());
        for index in order {
            let offset = offsets[index].min(self.bytes.len());
            while let Some(gap) = gaps.next_if(|gap| gap.0 <= offset) {
                (at, position) = *gap;
            }
            (at, position) = (offset, position.after(&self.bytes[at..offset]));
            // A row's JSON is not in the file, so its columns are not the file's.
            let is_row = self.origin.as_ref().is_some_and(|origin| origin.part.columns.is_some());
            positions[index] = if is_row { Position { column: 1, ..position } } else { position };
        }
        positions
    }

    /// Adds a table's row, which starts on `line`.
    pub(crate) fn push_row(&mut self, json: &[u8], line: usize) {
        let position = Position { line, ..Position::default() };
        if self.bytes.is_empty() {
            self.start = position;
        } else {
            self.bytes.push(b'\n');
            self.gaps.push((self.bytes.len(), position));
        }
        self.bytes.extend_from_slice(json);
    }

    fn refuse(&mut self, fault: String) {
        (self.fault, self.bytes, self.gaps) = (Some(fault), Vec::new(), Vec::new());
    }
}

fn is_no_conversation(value: &Document<'_>, hints: &Hints) -> bool {
    format::read(value.root(), hints).is_ok_and(|found| found.iter().all(|one| one.format == format::UNKNOWN))
}

/// Names the syntax error at `at`, if it is one that people often make.
fn slip(bytes: &[u8], at: usize) -> Option<&'static str> {
    let (before, rest) = bytes.split_at_checked(at)?;
    match rest {
        [b']' | b'}', ..] if before.trim_ascii_end().ends_with(b",") => Some("a trailing comma"),
        [b'#', ..] | [b'/', b'/' | b'*', ..] => Some("a comment"),
        [b'`', b'`', b'`', ..] => Some("a Markdown code fence"),
        [b'\'', ..] => Some("a single quote"),
        _ => None,
    }
}

pub(crate) fn too_large(limit: usize) -> String {
    format!("the record is larger than the limit of {limit} bytes; --max-record-bytes raises it")
}
