//! The tables of a database, and their rows.

use std::sync::Arc;

use anyhow::{Context, Result};
use rusqlite::Connection;

use crate::origin::Part;
use crate::shape::{self, Shape};

/// Where a full-text index has its text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FullText {
    Own,
    External,
    Nowhere,
}

pub(super) struct Table {
    pub name: String,
    /// Without columns when it has no text of its own.
    pub part: Arc<Part>,
    pub full_text: Option<FullText>,
    /// What identifies a row, quoted.
    pub keys: Vec<String>,
    pub has_rowid: bool,
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// By name. The data of any virtual table but a full-text index is in ordinary tables, and is read there.
pub(super) fn list(database: &Connection) -> Result<Vec<Table>> {
    let mut statement = database.prepare(
        "SELECT name, list.type, wr, lower(sql) FROM pragma_table_list AS list JOIN sqlite_schema AS stored USING (name)
         WHERE schema = 'main' AND stored.type = 'table' AND name NOT GLOB 'sqlite_stat?' AND name != 'sqlite_sequence'
         ORDER BY name",
    )?;
    let all = statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?)))?;
    let all: Vec<(String, String, bool, String)> = all.collect::<Result<_, _>>()?;
    let mut tables: Vec<Table> = Vec::new();
    for (name, kind, is_without_rowid, sql) in &all {
        let sql = sql.replace(|letter: char| letter.is_whitespace() || "\"'`[]".contains(letter), "");
        let full_text =
            (kind == "virtual" && sql.contains("usingfts") && !sql.contains("vocab(") && !sql.contains("aux(")).then(
                || match all.iter().any(|other| other.1 == "shadow" && other.0 == format!("{name}_content")) {
                    _ if sql.contains("content=,") || sql.contains("content=)") => FullText::Nowhere,
                    true if !sql.contains("content=") => FullText::Own,
                    _ => FullText::External,
                },
            );
        // An index's name starts those of its own tables, so it is already listed.
        let is_of_index = |index: &Table| name.rsplit_once('_').is_some_and(|(owner, _)| owner == index.name);
        let is_internal =
            kind == "shadow" && tables.iter().any(|table| table.full_text.is_some() && is_of_index(table));
        if is_internal || kind == "virtual" && full_text.is_none() {
            continue;
        }
        let mut part = Part { index: tables.len(), table: Some(name.clone()), ..Part::default() };
        let mut keys = Vec::new();
        if matches!(full_text, None | Some(FullText::Own)) {
            keys = describe(database, &mut part, *is_without_rowid).with_context(|| format!("table {name}"))?;
        }
        tables.push(Table { name: name.clone(), part: Arc::new(part), full_text, keys, has_rowid: !is_without_rowid });
    }
    Ok(tables)
}

/// Gives `part` its columns, and returns the keys. A generated column follows from the others.
fn describe(database: &Connection, part: &mut Part, is_without_rowid: bool) -> Result<Vec<String>> {
    let mut statement = database.prepare("SELECT name, \"notnull\", pk, hidden FROM pragma_table_xinfo(?)")?;
    let all = statement.query_map([&part.table], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?)))?;
    let mut all: Vec<(String, bool, i64, i64)> = all.collect::<Result<_, _>>()?;
    let shapes = all
        .iter()
        .filter(|column| column.3 == 0)
        .map(|(name, is_required, ..)| (name.clone(), if *is_required { Shape::Value } else { Shape::nullable() }));
    part.columns = Some(shape::columns(shapes)?);
    if is_without_rowid {
        all.sort_by_key(|column| column.2);
        return Ok(all.iter().filter(|column| column.2 > 0).map(|column| quoted(&column.0)).collect());
    }
    let is_free = |alias: &&str| !all.iter().any(|column| column.0.eq_ignore_ascii_case(alias));
    let alias = ["rowid", "_rowid_", "oid"].into_iter().find(is_free).context("its columns hide its row ids")?;
    Ok(vec![alias.to_owned()])
}

impl Table {
    pub fn column_names(&self) -> Vec<String> {
        self.part.columns.iter().flatten().map(|column| quoted(&column.name)).collect()
    }

    /// Gives `visit` each row's number, and its columns followed by its keys.
    pub fn scan(
        &self,
        database: &Connection,
        mut visit: impl FnMut(i64, &rusqlite::Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let (columns, keys, table) = (self.column_names(), self.keys.join(", "), quoted(&self.name));
        let mut statement =
            database.prepare(&format!("SELECT {}, {keys} FROM {table} ORDER BY {keys}", columns.join(", ")))?;
        let (mut rows, mut count) = (statement.query([])?, 0);
        while let Some(row) = rows.next()? {
            count += 1;
            visit(if self.has_rowid { row.get(columns.len())? } else { count }, row)?;
        }
        Ok(())
    }
}
