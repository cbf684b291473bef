//! What a run changes in one container. Changes come by conversation, and are applied by row.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;

use tempfile::SpooledTempFile;

use crate::origin::{Change, Origin};

const BYTES_IN_MEMORY: usize = 16 << 20;

pub struct Changes {
    /// For each part and row, the offset and length of its edit. A row without one is removed.
    index: BTreeMap<(usize, i64), Option<(u64, usize)>>,
    edits: SpooledTempFile,
}

impl Default for Changes {
    fn default() -> Self {
        Self { index: BTreeMap::new(), edits: SpooledTempFile::new(BYTES_IN_MEMORY) }
    }
}

impl Changes {
    pub fn add(&mut self, origin: &Origin, changes: &[(i64, Change)]) -> io::Result<()> {
        for (row, change) in changes {
            let mut place = None;
            if let Change::Edited(text) = change {
                place = Some((self.edits.seek(SeekFrom::End(0))?, text.len()));
                self.edits.write_all(text.as_bytes())?;
            }
            self.index.insert((origin.part.index, *row), place);
        }
        Ok(())
    }

    pub fn leave_out(&mut self, origin: &Origin) {
        self.index.extend(origin.rows.iter().map(|&row| ((origin.part.index, row), None)));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    pub(super) fn touch(&self, part: usize) -> bool {
        self.rows(part, i64::MIN..=i64::MAX).next().is_some()
    }

    /// Those among `rows` that change.
    pub(super) fn rows(&self, part: usize, rows: RangeInclusive<i64>) -> impl Iterator<Item = i64> {
        self.index.range((part, *rows.start())..=(part, *rows.end())).map(|(key, _)| key.1)
    }

    pub(super) fn get(&mut self, part: usize, row: i64) -> io::Result<Option<Change>> {
        let Some(&place) = self.index.get(&(part, row)) else { return Ok(None) };
        let Some((offset, length)) = place else { return Ok(Some(Change::Removed)) };
        self.edits.seek(SeekFrom::Start(offset))?;
        Ok(Some(Change::Edited(io::read_to_string((&mut self.edits).take(length as u64))?)))
    }
}
