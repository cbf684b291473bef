//! Cuts CSV into rows and cells, and keeps the bytes of each so that only an edited cell is written anew.

use std::io::{BufRead, BufReader};
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::input::{Source, too_large};

const BOM: &[u8] = "\u{feff}".as_bytes();
const MAX_CELLS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// Spaces follow each delimiter.
    pub is_padded: bool,
}

#[derive(Default)]
pub(super) struct Line {
    /// As a spreadsheet counts rows.
    pub number: i64,
    /// The line of the file on which it starts.
    pub start: usize,
    /// With its terminator.
    pub raw: Vec<u8>,
    /// Where each cell lies in `raw`, and what it holds.
    pub cells: Vec<(Range<usize>, Vec<u8>)>,
}

pub(super) struct Lines<'s> {
    input: BufReader<Source<'s>>,
    parser: csv_core::Reader,
    is_padded: bool,
    limit: usize,
    rows_read: i64,
    lines_read: usize,
    scratch: Vec<u8>,
}

impl Line {
    pub fn texts(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        self.cells.iter().map(|cell| cell.1.trim_ascii())
    }

    /// How many cells it has, the empty ones at its end aside.
    pub fn width(&self) -> usize {
        self.texts().rposition(|text| !text.is_empty()).map_or(0, |last| last + 1)
    }

    /// Its bytes with new texts in some cells, which come in order.
    pub fn edited(&self, texts: impl Iterator<Item = (usize, String)>, delimiter: u8) -> Vec<u8> {
        let end = self.cells.last().map_or(0, |cell| cell.0.end);
        let (mut bytes, mut copied, mut count) = (Vec::new(), 0, self.cells.len());
        for (index, text) in texts {
            let place = self.cells.get(index).map_or(end..end, |cell| cell.0.clone());
            bytes.extend(&self.raw[copied..place.start]);
            bytes.extend(std::iter::repeat_n(delimiter, (index + 1).saturating_sub(count)));
            (copied, count) = (place.end, count.max(index + 1));
            let needs_quotes = text.starts_with(' ') || text.contains(['"', '\r', '\n', char::from(delimiter)]);
            match needs_quotes || self.raw[place].starts_with(b"\"") {
                true => bytes.extend(format!("\"{}\"", text.replace('"', "\"\"")).bytes()),
                false => bytes.extend(text.bytes()),
            }
        }
        bytes.extend(&self.raw[copied..]);
        bytes
    }
}

impl<'s> Lines<'s> {
    pub fn new(source: Source<'s>, Dialect { delimiter, is_padded }: Dialect, limit: usize) -> Self {
        let (input, parser) =
            (BufReader::with_capacity(64 << 10, source), ReaderBuilder::new().delimiter(delimiter).build());
        Self { input, parser, is_padded, limit, rows_read: 0, lines_read: 0, scratch: vec![0; 16 << 10] }
    }

    /// An empty line is a row without cells.
    pub fn next(&mut self) -> Result<Option<Line>> {
        let mut line = Line { number: self.rows_read + 1, start: self.lines_read + 1, ..Line::default() };
        if line.number == 1 {
            self.take(BOM, &mut line)?;
        }
        if !self.take(b"\r", &mut line)? && !self.take(b"\n", &mut line)? && !self.input.fill_buf()?.is_empty() {
            while !self.cell(&mut line)? {
                while self.is_padded && self.take(b" ", &mut line)? {}
            }
        }
        if line.raw.ends_with(b"\r") {
            self.take(b"\n", &mut line)?;
        }
        self.rows_read += 1;
        self.lines_read += memchr::memchr_iter(b'\n', &line.raw).count().max(1);
        Ok(Some(line).filter(|line| !line.raw.is_empty()))
    }

    /// Passes `bytes`, if they come next.
    fn take(&mut self, bytes: &[u8], line: &mut Line) -> Result<bool> {
        let is_next = self.input.fill_buf()?.starts_with(bytes) && line.raw.len() <= self.limit;
        if is_next {
            line.raw.extend(bytes);
            self.input.consume(bytes.len());
        }
        Ok(is_next)
    }

    /// Reads one cell, and returns whether it ends the row.
    fn cell(&mut self, line: &mut Line) -> Result<bool> {
        let (start, mut text, row) = (line.raw.len(), Vec::new(), line.number);
        ensure!(line.cells.len() < MAX_CELLS, "row {row} has more than {MAX_CELLS} cells");
        loop {
            let input = self.input.fill_buf()?;
            // The parser would let the file's end close a quote, which a line feed does not.
            let is_end = input.is_empty();
            let (result, read, written) = self.parser.read_field(if is_end { b"\n" } else { input }, &mut self.scratch);
            text.extend(&self.scratch[..written]);
            if !is_end {
                line.raw.extend(&input[..read]);
                self.input.consume(read);
            }
            ensure!(line.raw.len() <= self.limit, "row {row}: a quote is not closed, or {}", too_large(self.limit));
            match result {
                ReadFieldResult::Field { record_end } => {
                    line.cells.push((start..line.raw.len() - usize::from(!is_end), text));
                    return Ok(record_end);
                }
                _ if is_end => bail!("row {row}: the file is cut short, or a quote is not closed"),
                _ => {}
            }
        }
    }
}
