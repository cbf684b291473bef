//! SQLite databases. A private snapshot is read and edited, and then written without its free pages.

mod full_text;
mod snapshot;
mod tables;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, ErrorCode, params_from_iter};

use super::feed::Feed;
use super::table::{self, Row};
use super::{Changes, Reading, Store};
use crate::input::Frame;
use crate::origin::{self, Change};
use full_text::Successors;
use tables::{FullText, Table, quoted};

pub(super) struct Sqlite {
    database: Connection,
    is_write_ahead: bool,
    tables: Vec<Table>,
    /// The indices of the tables that are mirrors.
    mirrors: BTreeSet<usize>,
}

/// The library's error repeats itself in its source.
fn explain(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<rusqlite::Error>() else { return error };
    match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => anyhow!("it is encrypted, or is no SQLite database"),
        Some(ErrorCode::DatabaseCorrupt) => anyhow!(snapshot::DAMAGED),
        _ if error.to_string() == cause.to_string() => anyhow!("{cause}"),
        _ => anyhow!("{error}: {cause}"),
    }
}

fn about(table: &Table) -> String {
    format!("table {}", table.name)
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let (database, is_write_ahead) = snapshot::take(path)?;
            let (tables, mut mirrors) = (tables::list(&database)?, BTreeSet::new());
            for index in tables.iter().filter(|table| table.full_text == Some(FullText::Own)) {
                mirrors.extend(full_text::strays(&database, index, &tables)?.is_empty().then_some(index.part.index));
            }
            Ok(Self { database, is_write_ahead, tables, mirrors })
        };
        open().map_err(explain)
    }

    fn read_table(&self, table: &Table, reading: &Reading, feed: &mut Feed) -> Result<()> {
        table::read(&table.part, reading, feed, &mut |visit| {
            table.scan(&self.database, |number, cells| {
                visit(Row::new((number, number.max(1) as usize), &table.part, |index, _, row| {
                    match cells.get_ref(index)? {
                        ValueRef::Null => row.plain("null"),
                        ValueRef::Integer(value) => row.plain(value),
                        ValueRef::Real(value) => row.real(value),
                        ValueRef::Text(bytes) => row.text(bytes),
                        ValueRef::Blob(bytes) => row.blob(bytes),
                    }
                    Ok(())
                })?)
            })
        })
    }

    fn read_all(&self, reading: &Reading, feed: &mut Feed) -> Result<()> {
        let sql = "SELECT (SELECT user_version FROM pragma_user_version) || coalesce(group_concat(sql, ';' ORDER BY name), '')
                   FROM sqlite_schema";
        feed.send(Frame::Glue(self.database.query_row(sql, [], |row| row.get::<_, String>(0))?.into_bytes()))?;
        let is_read = |table: &&Table| table.part.columns.is_some() && !self.mirrors.contains(&table.part.index);
        let mut tables = self.tables.iter().filter(is_read);
        tables.try_for_each(|table| self.read_table(table, reading, feed).with_context(|| about(table)))
    }

    fn edit(&self, table: &Table, changes: &mut Changes, successors: &mut Successors) -> Result<()> {
        let (part, name, columns) = (table.part.index, quoted(&table.name), table.column_names());
        // Without row ids, an edit may change the numbers of other rows.
        let mut rows: Vec<(i64, Vec<Value>)> = Vec::new();
        table.scan(&self.database, |number, row| {
            if changes.rows(part, number..=number).next().is_some() {
                let keys = (0..table.keys.len()).map(|key| row.get(columns.len() + key));
                rows.push((number, keys.collect::<Result<_, _>>()?));
            }
            Ok(())
        })?;
        let condition = format!("WHERE ({}) = ({})", table.keys.join(", "), vec!["?"; table.keys.len()].join(", "));
        for (number, keys) in rows {
            let Some(Change::Edited(cells)) = changes.get(part, number)? else {
                self.database.execute(&format!("DELETE FROM {name} {condition}"), params_from_iter(&keys))?;
                continue;
            };
            let (mut settings, mut values) = (Vec::new(), Vec::new());
            for (index, json) in origin::cells(&cells) {
                let sql = format!("SELECT {} FROM {name} {condition}", columns[index]);
                values.push(self.database.query_row_and_then(&sql, params_from_iter(&keys), |row| -> Result<_> {
                    let (old, new) = (row.get_ref(0)?, value(json, row.get_ref(0)?)?);
                    if !self.mirrors.is_empty() {
                        successors.add(old, (&new).into());
                    }
                    Ok(new)
                })?);
                settings.push(format!("{} = ?", columns[index]));
            }
            // The table's own rule for a conflict might keep the old text, or delete another row.
            let sql = format!("UPDATE OR ABORT {name} SET {} {condition}", settings.join(", "));
            self.database.execute(&sql, params_from_iter(values.iter().chain(&keys)))?;
        }
        Ok(())
    }

    /// Returns warnings.
    fn edit_all(&self, changes: &mut Changes) -> Result<Vec<String>> {
        let (database, mut successors, mut warnings) = (&self.database, Successors::default(), Vec::new());
        database.execute_batch("BEGIN")?;
        for table in &self.tables {
            if changes.touch(table.part.index) {
                self.edit(table, changes, &mut successors).with_context(|| about(table))?;
            }
        }
        for index in self.tables.iter().filter(|table| table.full_text.is_some()) {
            if self.mirrors.contains(&index.part.index) {
                full_text::follow(database, index, &self.tables, &successors).with_context(|| about(index))?;
            }
            warnings.extend(full_text::rebuild(database, index).with_context(|| about(index))?);
        }
        // These hold samples of indexed values.
        for samples in ["sqlite_stat2", "sqlite_stat3", "sqlite_stat4"] {
            if database.table_exists(None, samples)? {
                database.execute(&format!("DELETE FROM {samples}"), [])?;
            }
        }
        database.execute_batch("COMMIT")?;
        Ok(warnings)
    }

    fn write_copy(&self, changes: &mut Changes, path: &Path) -> Result<Vec<String>> {
        let warnings = if changes.is_empty() { Vec::new() } else { self.edit_all(changes)? };
        // Unlike a plain VACUUM, this keeps every row id. The caller has the file locked.
        self.database.execute("VACUUM INTO ?", [snapshot::uri(path, "nolock=1")?])?;
        if self.is_write_ahead {
            let mut file = File::options().write(true).open(path)?;
            file.seek(SeekFrom::Start(snapshot::JOURNAL_MODE_OFFSET as u64))?;
            file.write_all(&snapshot::WRITE_AHEAD)?;
        }
        Ok(warnings)
    }
}

/// The cell for `json`. Text that was a blob stays one.
fn value(json: &str, old: ValueRef<'_>) -> Result<Value> {
    Ok(match (serde_json::from_str(json)?, old) {
        (serde_json::Value::Null, _) => Value::Null,
        (serde_json::Value::String(text), ValueRef::Blob(_)) => Value::Blob(text.into_bytes()),
        (serde_json::Value::String(text), _) => Value::Text(text),
        (other, _) => Value::Integer(other.as_i64().context("an edit does not fit its column")?),
    })
}

impl Store for Sqlite {
    fn read(&mut self, reading: &Reading, feed: &mut Feed) -> Result<()> {
        self.read_all(reading, feed).map_err(explain)
    }

    fn write(&mut self, _: &Reading, changes: &mut Changes, path: &Path) -> Result<Vec<String>> {
        self.write_copy(changes, path).map_err(explain)
    }
}
