//! Keeps full-text indexes from preserving what was removed.
//!
//! An index that only repeats other tables' texts is a *mirror*. It is not scanned, since its rows lack their speakers
//! and their conversations: it follows the edits to the originals.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::super::digest;
use super::tables::{FullText, Table, quoted};
use unplant_core::json::{Document, Node};

/// Shorter texts in an index may be labels of its own.
const MIN_TEXT_BYTES: usize = 16;

/// By the digest of an edited text, what it became.
#[derive(Default)]
pub(super) struct Successors(HashMap<u128, String>);

impl Successors {
    pub fn add(&mut self, old: ValueRef<'_>, new: ValueRef<'_>) {
        let (old, new) = (texts(old), texts(new));
        // Once a cell's JSON has lost a value, only the cell itself can be paired.
        let paired = if old.len() == new.len() { old.len() } else { 1 };
        let pairs = old.iter().zip(new).take(paired).filter(|(old, new)| *old != new);
        self.0.extend(pairs.map(|(old, new)| (digest(old.as_bytes()), new)));
    }
}

fn text(cell: ValueRef<'_>) -> Option<&[u8]> {
    if let ValueRef::Text(bytes) | ValueRef::Blob(bytes) = cell { Some(bytes) } else { None }
}

/// A cell's text, and the strings of its JSON.
fn texts(cell: ValueRef<'_>) -> Vec<String> {
    fn collect(node: Node<'_>, texts: &mut Vec<String>) {
        texts.extend(node.as_str().map(str::to_owned));
        node.opened().values().for_each(|value| collect(value, texts));
    }
    let Some(whole) = text(cell).map(String::from_utf8_lossy) else { return Vec::new() };
    let mut texts = vec![whole.to_string()];
    if let Ok(document) = Document::parse(&whole, false) {
        collect(document.root(), &mut texts);
    }
    texts
}

fn digests(row: &rusqlite::Row<'_>, width: usize) -> impl Iterator<Item = (usize, u128)> {
    (0..width).filter_map(|index| {
        let text = text(row.get_ref(index).ok()?).filter(|text| text.len() >= MIN_TEXT_BYTES)?;
        Some((index, digest(text)))
    })
}

/// The digests of the texts in `index` that no ordinary table holds. A mirror has none.
pub(super) fn strays(database: &Connection, index: &Table, tables: &[Table]) -> Result<HashSet<u128>> {
    let (mut strays, width) = (HashSet::new(), index.column_names().len());
    index.scan(database, |_, row| {
        strays.extend(digests(row, width).map(|cell| cell.1));
        Ok(())
    })?;
    for table in tables.iter().filter(|table| table.full_text.is_none()) {
        let width = table.column_names().len();
        table.scan(database, |_, row| {
            for column in 0..width {
                texts(row.get_ref(column)?).iter().for_each(|text| _ = strays.remove(&digest(text.as_bytes())));
            }
            Ok(())
        })?;
    }
    Ok(strays)
}

/// Gives each text whose original is gone its successor, or deletes its row.
pub(super) fn follow(database: &Connection, mirror: &Table, tables: &[Table], successors: &Successors) -> Result<()> {
    let (strays, columns, mut stale) = (strays(database, mirror, tables)?, mirror.column_names(), Vec::new());
    mirror.scan(database, |rowid, row| {
        stale.extend(digests(row, columns.len()).filter(|cell| strays.contains(&cell.1)).map(|cell| (rowid, cell)));
        Ok(())
    })?;
    let (table, key) = (quoted(&mirror.name), &mirror.keys[0]);
    for (rowid, (column, text)) in stale {
        match successors.0.get(&text) {
            Some(new) => database
                .execute(&format!("UPDATE {table} SET {} = ? WHERE {key} = ?", columns[column]), (new, rowid))?,
            None => database.execute(&format!("DELETE FROM {table} WHERE {key} = ?"), [rowid])?,
        };
    }
    Ok(())
}

/// An index keeps the words of deleted texts until it is built anew. Returns a warning if it cannot be.
pub(super) fn rebuild(database: &Connection, index: &Table) -> Result<Option<String>> {
    let (table, is_lost) = (quoted(&index.name), index.full_text == Some(FullText::Nowhere));
    let command = if is_lost { "delete-all" } else { "rebuild" };
    database.execute(&format!("INSERT INTO {table} ({table}) VALUES ('{command}')"), [])?;
    Ok(is_lost
        .then(|| format!("the contentless full-text index {table} was emptied; have the application fill it again")))
}
