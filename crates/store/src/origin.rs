//! Where a record lies in its container, and what an edit to the record means there.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::shape::{Column, member, quote, separate};
use unplant_core::json::{Document, Node};
use unplant_core::schema::{Location, Report, Uninspected};
use unplant_core::vocabulary::Change as EditKind;

/// A table, or a member of an archive.
#[derive(Debug, Default)]
pub(crate) struct Part {
    /// Its number in the container.
    pub index: usize,
    pub member: Option<String>,
    pub table: Option<String>,
    /// None for a member that holds JSON.
    pub columns: Option<Vec<Column>>,
    /// A spreadsheet may open it.
    pub has_formulas: bool,
}

#[derive(Debug, Default)]
pub struct Origin {
    pub(crate) part: Arc<Part>,
    /// The numbers of its rows or, in a member that holds JSON, its own.
    pub(crate) rows: Vec<i64>,
    /// It is a list of rows, and not one row.
    pub(crate) is_list: bool,
    /// What it stands for and does not hold.
    pub(crate) unread: Vec<Uninspected>,
}

/// What becomes of a row, or of a record in a member.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Removed,
    /// A record's text. For a row, a line for each changed cell: its column's index, a tab, and its JSON.
    Edited(String),
}

/// An edited record as its container can hold it.
pub struct Revision {
    /// What reading the container back will give, if not the edited record itself.
    pub text: Option<String>,
    pub changes: Vec<(i64, Change)>,
}

/// The column and JSON of each changed cell of a row.
pub(crate) fn cells(edited: &str) -> impl Iterator<Item = (usize, &str)> {
    edited.split('\n').filter_map(|line| line.split_once('\t')).filter_map(|(at, json)| Some((at.parse().ok()?, json)))
}

/// `key` as a step of a JSON Pointer.
pub(crate) fn token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

impl Origin {
    /// The place of the value at `pointer`. An empty one gives the record's start.
    pub fn locate(&self, pointer: &str) -> Location {
        let mut location = Location::default();
        (location.member, location.table) = (self.part.member.clone(), self.part.table.clone());
        if let Some(columns) = &self.part.columns {
            let mut tokens = pointer.split('/').skip(1);
            let row = if self.is_list { tokens.next().and_then(|index| index.parse().ok()) } else { None };
            location.row = self.rows.get(row.unwrap_or(0)).copied();
            // A key that the report has masked stays masked.
            let name = |step: &str| {
                let column = columns.iter().find(|column| token(&column.key) == step);
                column.map_or(step, |column| &column.name).to_owned()
            };
            location.column = tokens.next().map(name);
        }
        location
    }

    /// Gives each finding its place. The record's first report also lists what was not read.
    pub fn annotate(&self, report: &mut Report, is_first: bool) {
        report.security_flags.iter_mut().for_each(|flag| flag.location = self.locate(&flag.pointer));
        report.uninspected.iter_mut().for_each(|content| content.location = self.locate(&content.pointer));
        report.uninspected.extend(self.unread.iter().filter(|_| is_first).cloned());
    }

    /// Turns the edits that made `new` of `old` into changes to rows and cells.
    pub fn revise<'r>(
        &self,
        old: &str,
        new: &str,
        reports: impl Iterator<Item = &'r Report>,
    ) -> Result<Revision, String> {
        let Some(columns) = &self.part.columns else {
            let changes = self.rows.iter().map(|&record| (record, Change::Edited(new.to_owned()))).collect();
            return Ok(Revision { text: None, changes });
        };
        let removals = reports.flat_map(|report| &report.edits).filter(|edit| edit.kind != EditKind::Redacted);
        let indices = removals.filter_map(|edit| edit.pointer.strip_prefix('/')?.parse().ok());
        let dropped: BTreeSet<usize> = indices.filter(|_| self.is_list).collect();

        let parse = |text| Document::parse(text, true).map_err(|error| error.to_string());
        let (old, edited) = (parse(old)?, parse(new)?);
        let (mut text, mut changes, mut kept) = (Vec::new(), Vec::new(), edited.root().items());
        let astray = || "the edited rows cannot be matched with the table's".to_owned();
        for (index, (&number, before)) in self.rows.iter().zip(old.root().items()).enumerate() {
            if dropped.contains(&index) {
                changes.push((number, Change::Removed));
                continue;
            }
            text.extend((!text.is_empty()).then_some(b'\n'));
            let cells = self.revise_row(columns, before, kept.next().ok_or_else(astray)?, &mut text)?;
            changes.extend((!cells.is_empty()).then_some((number, Change::Edited(cells))));
        }
        let text = (text != new.as_bytes()).then(|| String::from_utf8_lossy(&text).into_owned());
        if kept.next().is_none() { Ok(Revision { text, changes }) } else { Err(astray()) }
    }

    /// Adds the row to `text`, and returns its changed cells.
    fn revise_row(
        &self,
        columns: &[Column],
        old: Node<'_>,
        new: Node<'_>,
        text: &mut Vec<u8>,
    ) -> Result<String, String> {
        if !new.entries().all(|(key, _)| columns.iter().any(|column| column.key == key)) {
            return Err("the edit would rename or add a column".to_owned());
        }
        let mut edited = String::new();
        text.push(b'{');
        for (index, (column, before)) in columns.iter().zip(old.values()).enumerate() {
            separate(Some(&column.key), text);
            let (start, after) = (text.len(), member(new, &column.key));
            match after.and_then(Node::as_str) {
                // An old database may break its own constraints.
                _ if after.map_or("null", Node::raw) == before.raw() => text.extend(before.raw().bytes()),
                Some(cell)
                    if self.part.has_formulas && is_formula(cell) && !before.as_str().is_some_and(is_formula) =>
                {
                    quote(&format!("'{cell}"), text);
                }
                _ => (column.shape.conform(after, text))
                    .ok_or_else(|| format!("the edit does not fit the type of the column {:?}", column.name))?,
            }
            if text[start..] != *before.raw().as_bytes() {
                edited += &format!("{index}\t{}\n", String::from_utf8_lossy(&text[start..]));
            }
        }
        text.push(b'}');
        Ok(edited)
    }
}

fn is_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(['=', '+', '-', '@'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::{Shape, columns};

    fn revised(old: &str, new: &str) -> Result<Revision, String> {
        let columns = columns(["a", "b"].map(|name| (name.to_owned(), Shape::nullable()))).ok();
        let part = Arc::new(Part { columns, has_formulas: true, ..Part::default() });
        Origin { part, rows: vec![7], ..Origin::default() }.revise(old, new, [].into_iter())
    }

    #[test]
    fn an_edit_makes_no_formula_and_leaves_one_that_was_there() {
        let revision = revised(r#"{"a":"x =1","b":"=2 x"}"#, r#"{"a":" =1","b":"=2"}"#).unwrap();
        assert_eq!(revision.text.unwrap(), r#"{"a":"' =1","b":"=2"}"#);
        assert_eq!(revision.changes, [(7, Change::Edited("0\t\"' =1\"\n1\t\"=2\"\n".to_owned()))]);
    }

    #[test]
    fn a_removed_member_is_a_null_cell_and_what_fits_no_cell_is_refused() {
        let old = r#"{"a":"x","b":"y"}"#;
        assert_eq!(revised(old, r#"{"b":"y"}"#).unwrap().text.unwrap(), r#"{"a":null,"b":"y"}"#);
        assert!(revised(old, r#"{"a":["x"],"b":"y"}"#).is_err_and(|cause| cause.contains("type of the column")));
        assert!(revised(old, r#"{"c":"x","b":"y"}"#).is_err_and(|cause| cause.contains("rename or add")));
    }
}
