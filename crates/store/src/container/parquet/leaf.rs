//! One physical column of a row group, read and written a row at a time.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use parquet::basic::ConvertedType;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{
    AsBytes, BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
    Int64Type, Int96Type,
};
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::super::digest;
use super::super::table::Row;
use unplant_core::json::Node;

/// The library stops at an empty page as it does at the end, so it is asked again.
const MAX_EMPTY_PAGES: usize = 16;

/// How much of a value's path is there, and which of the lists on it repeats.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Levels {
    pub definition: i16,
    pub repetition: i16,
}

/// A place in a column. It has a value when it is fully defined.
pub(super) type Slot<'d> = (Levels, Option<Node<'d>>);

pub(super) trait Leaf {
    fn next_row(&mut self) -> Result<()>;

    /// Those of the row's next slot.
    fn levels(&self) -> Option<Levels>;

    /// Passes a slot, and adds its value to `row` if it has one.
    fn take(&mut self, row: &mut Row);

    /// Writes the row as it is, or `edited` in its place.
    fn write(&self, edited: Option<&[Slot<'_>]>, writer: &mut SerializedColumnWriter<'_>) -> Result<()>;
}

struct Typed<T: DataType> {
    reader: ColumnReaderImpl<T>,
    column: ColumnDescPtr,
    render: fn(&T::T, &mut Row),
    /// Makes a value that the row did not have.
    parse: fn(Node<'_>) -> Option<T::T>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<T::T>,
    next_slot: usize,
    next_value: usize,
}

pub(super) fn is_text(kind: ConvertedType) -> bool {
    matches!(kind, ConvertedType::UTF8 | ConvertedType::JSON | ConvertedType::ENUM)
}

fn is_annotated(column: &ColumnDescriptor) -> bool {
    column.logical_type_ref().is_some() || column.converted_type() != ConvertedType::NONE
}

pub(super) fn open(reader: ColumnReader, column: ColumnDescPtr) -> Box<dyn Leaf> {
    fn typed<T: DataType>(
        reader: ColumnReaderImpl<T>,
        column: ColumnDescPtr,
        render: fn(&T::T, &mut Row),
        parse: fn(Node<'_>) -> Option<T::T>,
    ) -> Box<dyn Leaf> {
        let (definitions, repetitions, values) = (Vec::new(), Vec::new(), Vec::new());
        Box::new(Typed { reader, column, render, parse, definitions, repetitions, values, next_slot: 0, next_value: 0 })
    }
    use ColumnReader::*;
    match reader {
        BoolColumnReader(it) => typed::<BoolType>(it, column, |value, row| row.plain(value), scalar),
        Int32ColumnReader(it) => typed::<Int32Type>(it, column, |value, row| row.plain(value), scalar),
        Int64ColumnReader(it) => typed::<Int64Type>(it, column, |value, row| row.plain(value), scalar),
        FloatColumnReader(it) => typed::<FloatType>(it, column, |value, row| row.real(f64::from(*value)), |_| None),
        DoubleColumnReader(it) => typed::<DoubleType>(it, column, |value, row| row.real(*value), |_| None),
        Int96ColumnReader(it) => typed::<Int96Type>(it, column, opaque, |_| None),
        FixedLenByteArrayColumnReader(it) if is_annotated(&column) => {
            typed::<FixedLenByteArrayType>(it, column, opaque, |_| None)
        }
        FixedLenByteArrayColumnReader(it) => {
            typed::<FixedLenByteArrayType>(it, column, |value, row| row.binary(value.data()), |_| None)
        }
        ByteArrayColumnReader(it) if is_text(column.converted_type()) => {
            typed::<ByteArrayType>(it, column, |value, row| row.text(value.data()), text)
        }
        ByteArrayColumnReader(it) => typed::<ByteArrayType>(it, column, |value, row| row.blob(value.data()), text),
    }
}

/// A decimal, a time or an id: nothing that holds text.
fn opaque(value: &impl AsBytes, row: &mut Row) {
    row.plain(digest(value.as_bytes()));
}

fn scalar<T: std::str::FromStr>(node: Node<'_>) -> Option<T> {
    node.raw().parse().ok()
}

fn text(node: Node<'_>) -> Option<ByteArray> {
    node.as_str().map(ByteArray::from)
}

impl<T: DataType> Leaf for Typed<T> {
    fn next_row(&mut self) -> Result<()> {
        self.definitions.clear();
        self.repetitions.clear();
        self.values.clear();
        let (mut slots, mut stops) = (0, 0);
        loop {
            let (definitions, repetitions) = (Some(&mut self.definitions), Some(&mut self.repetitions));
            let (rows, _, read) = self.reader.read_records(1, definitions, repetitions, &mut self.values)?;
            (slots, stops) = (slots + read, stops + 1);
            if rows == 1 {
                break;
            }
            ensure!(stops <= MAX_EMPTY_PAGES, "the column {} ends early", self.column.path());
        }
        // A level that is always 0 is not stored.
        self.definitions.resize(slots, 0);
        self.repetitions.resize(slots, 0);
        (self.next_slot, self.next_value) = (0, 0);
        Ok(())
    }

    fn levels(&self) -> Option<Levels> {
        Some(Levels {
            definition: *self.definitions.get(self.next_slot)?,
            repetition: self.repetitions[self.next_slot],
        })
    }

    fn take(&mut self, row: &mut Row) {
        if self.definitions.get(self.next_slot) == Some(&self.column.max_def_level()) {
            self.values.get(self.next_value).into_iter().for_each(|value| (self.render)(value, row));
            self.next_value += 1;
        }
        self.next_slot += 1;
    }

    fn write(&self, edited: Option<&[Slot<'_>]>, writer: &mut SerializedColumnWriter<'_>) -> Result<()> {
        let mut write = |values: &[T::T], definitions: &[i16], repetitions: &[i16]| -> Result<()> {
            let definitions = Some(definitions).filter(|_| self.column.max_def_level() > 0);
            let repetitions = Some(repetitions).filter(|_| self.column.max_rep_level() > 0);
            writer.typed::<T>().write_batch(values, definitions, repetitions)?;
            Ok(())
        };
        let Some(slots) = edited else { return write(&self.values, &self.definitions, &self.repetitions) };
        // JSON gives many values only in part, so one that it still gives is taken from the row.
        let rendered = |value| {
            let mut row = Row::default();
            (self.render)(value, &mut row);
            (row.json, value)
        };
        let originals: HashMap<Vec<u8>, &T::T> = self.values.iter().map(rendered).collect();
        let value =
            |node: Node<'_>| originals.get(node.raw().as_bytes()).copied().cloned().or_else(|| (self.parse)(node));
        let values: Option<Vec<T::T>> = slots.iter().filter_map(|slot| slot.1).map(value).collect();
        let values = values.with_context(|| format!("an edit does not fit the column {}", self.column.path()))?;
        let (definitions, repetitions): (Vec<i16>, Vec<i16>) =
            slots.iter().map(|(levels, _)| (levels.definition, levels.repetition)).unzip();
        write(&values, &definitions, &repetitions)
    }
}
