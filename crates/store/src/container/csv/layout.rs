//! Finds a file's delimiter and header from its first rows.

use anyhow::{Result, bail};

use super::Reopen;
use super::lines::{Dialect, Line, Lines};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 32;
const SAMPLE_ROW_BYTES: usize = 1 << 20;
const NAME_BYTES: usize = 64;
/// Column names that show a row to be the header, in lower case and without separators.
const KNOWN: &str = "id role content text message messages conversation conversations conversationid sessionid threadid \
                     chatid speaker sender author from value body prompt response completion instruction input output \
                     chat history transcript timestamp createdat";
const ROLES: &str = "user human assistant ai system tool";

pub(super) struct Layout {
    pub dialect: Dialect,
    /// The number of the header's row; 0 if there is none.
    pub header: i64,
    /// One for each column. They may be empty.
    pub names: Vec<String>,
}

/// The first rows as one dialect reads them, without the empty ones.
struct Sample {
    dialect: Dialect,
    lines: Vec<Line>,
    /// The index of the likeliest header.
    header: usize,
}

/// `usual` is the delimiter that the file's name suggests.
pub(super) fn find(file: &mut dyn Reopen, usual: u8) -> Result<Layout> {
    let plain = Sample::read(file, usual)?;
    if let Some(stated) = plain.lines.first().and_then(stated_delimiter) {
        return Sample::read(file, stated)?.layout();
    } else if plain.lines.first().is_some_and(|first| first.cells.len() == 1 && known(first) == 1) && !plain.is_named()
    {
        return Sample { header: 0, ..plain }.layout();
    }
    let mut tables = Vec::new();
    for delimiter in DELIMITERS {
        tables.extend(Some(Sample::read(file, delimiter)?).filter(|it| it.is_named() || it.is_regular()));
    }
    let rank = |sample: &Sample| (!sample.is_named(), sample.lines[sample.header].start);
    tables.sort_by_key(rank);
    if let [one, other, ..] = &tables[..]
        && rank(one) == rank(other)
    {
        let [one, other] = [one, other].map(|sample| char::from(sample.dialect.delimiter));
        bail!("either {one:?} or {other:?} may separate the cells; say which in a first line such as sep={one}");
    }
    tables.into_iter().next().unwrap_or(plain).layout()
}

/// Excel's `sep=;`.
pub(super) fn stated_delimiter(line: &Line) -> Option<u8> {
    let raw = line.raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line.raw);
    match *raw.strip_prefix(b"sep=")? {
        [delimiter, b'\n' | b'\r'] | [delimiter, b'\r', b'\n'] => Some(delimiter).filter(u8::is_ascii),
        _ => None,
    }
}

fn is_among(words: &str, cell: &[u8]) -> bool {
    let letters = cell.iter().take(NAME_BYTES).filter(|byte| !b" _-\"".contains(byte)).map(u8::to_ascii_lowercase);
    words.split(' ').any(|word| word.bytes().eq(letters.clone()))
}

fn known(line: &Line) -> usize {
    line.texts().filter(|cell| is_among(KNOWN, cell)).count()
}

fn filled(line: &Line) -> usize {
    line.texts().filter(|cell| !cell.is_empty()).count()
}

/// Neither JSON nor a sentence.
fn is_name(cell: &[u8]) -> bool {
    cell.len() <= NAME_BYTES
        && !matches!(cell, [b'{' | b'[', ..] | [.., b'.' | b'?' | b'!'])
        && cell.split(u8::is_ascii_whitespace).count() <= 4
}

impl Sample {
    fn read(file: &mut dyn Reopen, delimiter: u8) -> Result<Self> {
        let sample = Self::read_as(file, Dialect { delimiter, is_padded: false })?;
        let is_padded = |line: &Line| {
            line.width() > 1
                && line.cells[1..line.width()].iter().all(|cell| line.raw[cell.0.clone()].starts_with(b" "))
        };
        if sample.lines.get(sample.header).is_some_and(is_padded) {
            return Self::read_as(file, Dialect { delimiter, is_padded: true });
        }
        Ok(sample)
    }

    fn read_as(file: &mut dyn Reopen, dialect: Dialect) -> Result<Self> {
        let mut lines = Lines::new(file.open()?, dialect, SAMPLE_ROW_BYTES);
        // A wrong delimiter may well give an error. A real one comes again when the file is read.
        let lines = std::iter::from_fn(|| lines.next().ok().flatten()).filter(|line| line.width() > 0);
        let lines: Vec<Line> = lines.take(SAMPLE_ROWS).collect();
        // A title fills one cell, and a header all, or all but that of an index.
        let widest = lines.iter().map(filled).max().unwrap_or(0);
        let is_wide =
            |line: &Line| filled(line) + usize::from(widest > 2) >= widest && stated_delimiter(line).is_none();
        let first = |wanted: &dyn Fn(&Line) -> bool| lines.iter().position(wanted);
        let header = first(&|line| known(line) >= 2).or_else(|| first(&|line| is_wide(line) && known(line) == widest));
        Ok(Self { dialect, header: header.or_else(|| first(&is_wide)).unwrap_or(0), lines })
    }

    fn is_named(&self) -> bool {
        self.lines.get(self.header).is_some_and(|header| known(header) >= 2)
    }

    /// It has several columns, and the same number in each row.
    fn is_regular(&self) -> bool {
        matches!(&self.lines[self.header..], [header, rows @ ..]
            if filled(header) > 1 && !rows.is_empty() && rows.iter().all(|row| row.cells.len() == header.cells.len()))
    }

    fn layout(self) -> Result<Layout> {
        let dialect = self.dialect;
        if let ([first, second, ..], false) = (&self.lines[self.header..], self.is_named())
            && first.texts().zip(second.texts()).any(|(one, other)| is_among(ROLES, one) && is_among(ROLES, other))
        {
            bail!("row {} is a message, and no header names the columns; add one such as role,content", first.number);
        }
        Ok(match self.lines.get(self.header).filter(|header| self.is_named() || header.texts().all(is_name)) {
            Some(header) => {
                let names = header.texts().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
                Layout { dialect, header: header.number, names }
            }
            None => {
                let width = self.lines.iter().map(|line| line.cells.len()).max().unwrap_or(1);
                Layout { dialect, header: 0, names: vec![String::new(); width] }
            }
        })
    }
}
