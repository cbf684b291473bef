//! Parquet files. They are read a page at a time, and a column chunk without a change is copied as it is.

mod leaf;
mod nesting;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;

use super::feed::Feed;
use super::table::{self, Row, Visit};
use super::{Changes, Reading, Store};
use crate::input::Frame;
use crate::origin::{self, Change, Part};
use crate::shape;
use leaf::{Leaf, Levels};
use unplant_core::json::Document;

pub(super) struct Parquet {
    path: PathBuf,
    reader: SerializedFileReader<File>,
    part: Arc<Part>,
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    if error.is::<ParquetError>() { anyhow!("the Parquet file is cut, damaged or encrypted: {error}") } else { error }
}

fn open_leaf(group: &dyn RowGroupReader, index: usize) -> Result<Box<dyn Leaf>> {
    Ok(leaf::open(group.get_column_reader(index)?, group.metadata().schema_descr().column(index)))
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let mut magic = Vec::new();
        (&file).take(4).read_to_end(&mut magic)?;
        ensure!(magic != b"PARE", "the Parquet file is encrypted; write it again without encryption");
        let reader = SerializedFileReader::new(file).map_err(|error| explain(error.into()))?;
        let mut chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
        let is_read = |codec| !matches!(codec, Compression::BROTLI(_) | Compression::LZO);
        ensure!(
            chunks.all(|chunk| is_read(chunk.compression())),
            "Brotli and LZO are not read; write it again with zstd"
        );
        let columns = shape::columns(nesting::fields(reader.metadata().file_metadata().schema(), 0)?)?;
        Ok(Self { path: path.to_owned(), reader, part: Arc::new(Part { columns: Some(columns), ..Part::default() }) })
    }

    fn scan(&self, limit: usize, visit: &mut Visit<'_>) -> Result<()> {
        let mut number = 0;
        for index in 0..self.reader.num_row_groups() {
            let group = self.reader.get_row_group(index)?;
            let leaves = (0..group.num_columns()).map(|index| open_leaf(&*group, index));
            let mut leaves = leaves.collect::<Result<Vec<_>>>()?;
            for _ in 0..if leaves.is_empty() { 0 } else { group.metadata().num_rows() } {
                number += 1;
                leaves.iter_mut().try_for_each(|leaf| leaf.next_row())?;
                let mut rest = &mut leaves[..];
                let row = Row::new((number, number as usize), &self.part, |_, column, row| {
                    let own = rest.split_off_mut(..nesting::width(&column.shape)).context("a column is missing")?;
                    nesting::assemble(&column.shape, own, Levels::default(), (row, limit))
                })?;
                // What is left over would be copied unscanned.
                ensure!(leaves.iter().all(|leaf| leaf.levels().is_none()), nesting::ASTRAY);
                visit(row)?;
            }
            ensure!(leaves.iter_mut().all(|leaf| leaf.next_row().is_err()), "a row group has more rows than it says");
        }
        Ok(())
    }

    fn properties(&self) -> WriterProperties {
        let metadata = self.reader.metadata();
        let file = metadata.file_metadata();
        let mut builder = WriterProperties::builder()
            .set_writer_version(if file.version() > 1 {
                WriterVersion::PARQUET_2_0
            } else {
                WriterVersion::PARQUET_1_0
            })
            .set_created_by(file.created_by().unwrap_or_default().to_owned())
            .set_key_value_metadata(file.key_value_metadata().cloned())
            .set_encoding(Encoding::PLAIN)
            // The copied chunks come without a page index.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        for chunk in metadata.row_groups().iter().take(1).flat_map(|group| group.columns()) {
            builder = builder.set_column_compression(chunk.column_path().clone(), chunk.compression());
        }
        builder.build()
    }

    /// Writes a row group, whose rows have the `numbers`.
    fn write_group(
        &self,
        group: &dyn RowGroupReader,
        numbers: std::ops::RangeInclusive<i64>,
        changes: &mut Changes,
        copy: &mut SerializedFileWriter<File>,
    ) -> Result<()> {
        let (mut removed, mut edited) = (0, BTreeSet::new());
        for number in changes.rows(0, numbers.clone()).collect::<Vec<_>>() {
            match changes.get(0, number)? {
                Some(Change::Edited(cells)) => edited.extend(origin::cells(&cells).map(|cell| cell.0)),
                _ => removed += 1,
            }
        }
        let count = group.metadata().num_rows();
        if removed == count {
            return Ok(());
        }
        let (original, mut target) = (File::open(&self.path)?, copy.next_row_group()?);
        let columns = self.part.columns.iter().flatten().enumerate();
        let leaves =
            columns.flat_map(|(at, it)| (0..nesting::width(&it.shape)).map(move |leaf| (at, (&it.shape, leaf))));
        for (index, (column, shape)) in leaves.enumerate() {
            if removed == 0 && !edited.contains(&column) {
                let metadata = group.metadata().column(index).clone();
                let (bytes_written, rows_written) = (metadata.compressed_size() as u64, count as u64);
                let (bloom_filter, column_index, offset_index) = (None, None, None);
                let chunk = ColumnCloseResult {
                    bytes_written,
                    rows_written,
                    metadata,
                    bloom_filter,
                    column_index,
                    offset_index,
                };
                target.append_column(&original, chunk)?;
                continue;
            }
            let (mut leaf, mut writer) =
                (open_leaf(group, index)?, target.next_column()?.context("a column is missing")?);
            for number in numbers.clone() {
                leaf.next_row()?;
                let cells = match changes.get(0, number)? {
                    Some(Change::Removed) => continue,
                    Some(Change::Edited(cells)) => cells,
                    None => String::new(),
                };
                let Some((_, json)) = origin::cells(&cells).find(|cell| cell.0 == column) else {
                    leaf.write(None, &mut writer)?;
                    continue;
                };
                let (cell, mut slots) = (Document::parse(json, false).map_err(|error| anyhow!("{error}"))?, Vec::new());
                nesting::shred(shape, Some(cell.root()), (Levels::default(), 0), &mut slots);
                leaf.write(Some(&slots), &mut writer)?;
            }
            writer.close()?;
        }
        target.close()?;
        Ok(())
    }
}

impl Store for Parquet {
    fn read(&mut self, reading: &Reading, feed: &mut Feed) -> Result<()> {
        let file = self.reader.metadata().file_metadata();
        let pairs = file.key_value_metadata().filter(|pairs| !pairs.is_empty());
        feed.send(Frame::Glue(format!("{:?} {pairs:?}", file.schema().get_fields()).into_bytes()))?;
        table::read(&self.part, reading, feed, &mut |visit| self.scan(reading.limit, visit)).map_err(explain)
    }

    fn write(&mut self, _: &Reading, changes: &mut Changes, path: &Path) -> Result<Vec<String>> {
        let mut target = File::create(path)?;
        if changes.is_empty() {
            io::copy(&mut File::open(&self.path)?, &mut target)?;
            return Ok(Vec::new());
        }
        let schema = self.reader.metadata().file_metadata().schema_descr().root_schema_ptr();
        let (mut copy, mut last) = (SerializedFileWriter::new(target, schema, Arc::new(self.properties()))?, 0);
        for index in 0..self.reader.num_row_groups() {
            let group = self.reader.get_row_group(index)?;
            let first = last + 1;
            last += group.metadata().num_rows().max(0);
            if first <= last {
                self.write_group(&*group, first..=last, changes, &mut copy)?;
            }
        }
        copy.close()?;
        Ok(Vec::new())
    }
}
