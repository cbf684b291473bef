//! CSV and TSV, in a file of their own or in an archive.

mod layout;
mod lines;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::feed::Feed;
use super::table::{self, Row};
use super::{Changes, Reading, Store};
use crate::input::{Frame, Source};
use crate::origin::{self, Change, Part};
use crate::output::Writer;
use crate::shape::{self, Shape};
use layout::Layout;
use lines::{Line, Lines};

/// A file that can be read from its start again and again.
pub(super) trait Reopen {
    fn open(&mut self) -> Result<Source<'_>>;
}

pub(super) struct Csv {
    pub path: PathBuf,
    /// The one that its name suggests.
    pub delimiter: u8,
}

impl Reopen for PathBuf {
    fn open(&mut self) -> Result<Source<'_>> {
        Ok(Source::open(self)?)
    }
}

impl Store for Csv {
    fn read(&mut self, reading: &Reading, feed: &mut Feed) -> Result<()> {
        read(&mut self.path, self.delimiter, &Part::default(), reading, feed)
    }

    fn write(&mut self, reading: &Reading, changes: &mut Changes, path: &Path) -> Result<Vec<String>> {
        let mut target = BufWriter::new(File::create(path)?);
        write(&mut self.path, self.delimiter, (0, changes), reading, &mut target)?;
        target.flush()?;
        Ok(Vec::new())
    }
}

/// `place` says where the file lies in its container.
pub(super) fn read(file: &mut dyn Reopen, usual: u8, place: &Part, reading: &Reading, feed: &mut Feed) -> Result<()> {
    let Layout { dialect, header, names } = layout::find(file, usual)?;
    let part = part_with(names, place)?;
    table::read(&part, reading, feed, &mut |visit| {
        let mut lines = Lines::new(file.open()?, dialect, reading.limit);
        while let Some(line) = lines.next()? {
            let is_text = simdutf8::basic::from_utf8(&line.raw).is_ok();
            ensure!(is_text, "row {} is not UTF-8; save the file as CSV UTF-8", line.number);
            if line.number > header && line.width() > 0 && layout::stated_delimiter(&line).is_none() {
                visit(row(&line, &part)?)?;
            }
        }
        Ok(())
    })?;
    // Titles come last, so that a conversation has the same number with and without them.
    let mut lines = Lines::new(file.open()?, dialect, reading.limit);
    while let Some(line) = lines.next()?.filter(|line| line.number <= header) {
        if line.number == header || line.width() == 0 || layout::stated_delimiter(&line).is_some() {
            feed.send(Frame::Glue(line.raw))?;
        } else {
            let part = part_with(vec![String::new(); line.width()], place)?;
            feed.send(row(&line, &part)?.alone(&part))?;
        }
    }
    Ok(())
}

fn part_with(names: Vec<String>, place: &Part) -> Result<Arc<Part>> {
    let named = |(name, number): (String, usize)| if name.is_empty() { format!("column_{number}") } else { name };
    let columns = shape::columns(names.into_iter().zip(1..).map(named).map(|name| (name, Shape::nullable())))?;
    let (index, member) = (place.index, place.member.clone());
    Ok(Arc::new(Part { index, member, table: None, columns: Some(columns), has_formulas: true }))
}

fn row(line: &Line, part: &Part) -> Result<Row> {
    let mut row = Row::new((line.number, line.start), part, |index, _, row| {
        match line.cells.get(index).filter(|cell| !cell.1.is_empty()) {
            Some((_, text)) => row.text(text),
            None => row.plain("null"),
        }
        Ok(())
    })?;
    let (cells, columns) = (line.width(), part.columns.as_ref().map_or(0, Vec::len));
    row.fault = (cells > columns)
        .then(|| format!("it has {cells} cells and the table {columns}; quote each cell that holds the delimiter"));
    Ok(row)
}

pub(super) fn write(
    file: &mut dyn Reopen,
    usual: u8,
    (part, changes): (usize, &mut Changes),
    reading: &Reading,
    target: &mut dyn Write,
) -> Result<()> {
    let dialect = layout::find(file, usual)?.dialect;
    let source = file.open()?;
    let (mut writer, mut lines) = (Writer::new(source.compression)?, Lines::new(source, dialect, reading.limit));
    let text = |json: &str| serde_json::from_str::<Option<String>>(json).map_or(json.into(), Option::unwrap_or_default);
    while let Some(line) = lines.next()? {
        match changes.get(part, line.number)? {
            None => writer.write(&[&line.raw])?,
            Some(Change::Removed) => {}
            Some(Change::Edited(cells)) => {
                let texts = origin::cells(&cells).map(|(index, json)| (index, text(json)));
                writer.write(&[&line.edited(texts, dialect.delimiter)])?;
            }
        }
        writer.drain(target)?;
    }
    writer.finish()?;
    Ok(writer.drain(target)?)
}
