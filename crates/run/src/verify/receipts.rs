//! What a report says became of each conversation, without its findings.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use unplant_core::schema::{Edit, Failure, Receipt};
use unplant_core::vocabulary::Change;
use unplant_store::reports;

pub(super) type Hash = [u8; 32];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Original,
    Sanitized,
}

/// What a conversation in a file is recognised by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    Hash(Hash),
    /// A record that was left out has no receipt, only the line on which it starts.
    Line(usize),
}

#[derive(Default)]
pub(super) struct Receipts {
    /// By source, and within one in the report's order.
    pub entries: Vec<Entry>,
    pub sources: Vec<Source>,
    pub policies: BTreeSet<String>,
    pub detectors: BTreeSet<String>,
}

pub(super) struct Source {
    pub name: String,
    entries: Range<usize>,
}

pub(super) struct Entry {
    pub source: usize,
    /// None when the whole file failed.
    pub conversation: Option<usize>,
    pub id: Option<String>,
    /// The file in the review folder that took it.
    pub diverted: Option<String>,
    /// It lost a whole message.
    pub has_drop: bool,
    pub fate: Fate,
}

pub(super) enum Fate {
    Processed {
        hashes: [Hash; 2],
        /// Of the whole record, when it holds further conversations.
        record_hashes: Option<Box<[Option<Hash>; 2]>>,
        clean: bool,
        is_partial: bool,
    },
    LeftOut {
        line: Option<usize>,
        error: String,
    },
}

#[derive(Deserialize)]
struct Line {
    source: String,
    conversation: usize,
    id: Option<String>,
    diverted: Option<String>,
    receipt: Option<Receipt>,
    #[serde(default)]
    edits: Vec<Edit>,
}

impl Receipts {
    pub fn read(report: &Path) -> Result<Self> {
        let (mut receipts, mut numbers) = (Self::default(), BTreeMap::new());
        reports::each_line(report, |line, is_failure| {
            let mut has_drop = false;
            let (name, conversation, id, diverted, fate) = if is_failure {
                let Failure { source, conversation, line, error, diverted, .. } = serde_json::from_str(line)?;
                (source, conversation, None, diverted, Fate::LeftOut { line, error })
            } else {
                let Line { source, conversation, id, diverted, receipt, edits } = serde_json::from_str(line)?;
                has_drop = edits.iter().any(|edit| edit.kind == Change::Dropped);
                let receipt = receipt.context("the line has no receipt; only `sanitize` writes those")?;
                (source, Some(conversation), id, diverted, receipts.fate_in(receipt)?)
            };
            let source = *numbers.entry(name).or_insert_with_key(|name| {
                receipts.sources.push(Source { name: name.clone(), entries: 0..0 });
                receipts.sources.len() - 1
            });
            receipts.entries.push(Entry { source, conversation, id, diverted, has_drop, fate });
            Ok(())
        })?;
        receipts.entries.sort_by_key(|entry| entry.source);
        let mut start = 0;
        for (source, entries) in receipts.sources.iter_mut().zip(receipts.entries.chunk_by(|a, b| a.source == b.source))
        {
            source.entries = start..start + entries.len();
            start = source.entries.end;
        }
        Ok(receipts)
    }

    fn fate_in(&mut self, receipt: Receipt) -> Result<Fate> {
        let record = [&receipt.original_record_sha256, &receipt.sanitized_record_sha256];
        let [read, written] = record.map(|hash| hash.as_deref().map(parse_hash).transpose());
        let record_hashes = [read?, written?];
        let hashes = [parse_hash(&receipt.original_sha256)?, parse_hash(&receipt.sanitized_sha256)?];
        self.policies.insert(receipt.policy_sha256);
        self.detectors.insert(receipt.detector);
        Ok(Fate::Processed {
            hashes,
            record_hashes: (record_hashes != [None; 2]).then(|| Box::new(record_hashes)),
            clean: receipt.clean,
            is_partial: receipt.partial,
        })
    }

    pub fn entries_of(&self, source: usize) -> &[Entry] {
        &self.entries[self.sources[source].entries.clone()]
    }

    pub fn file_name(&self, source: usize) -> &OsStr {
        Path::new(&self.sources[source].name).file_name().unwrap_or_default()
    }
}

impl Entry {
    /// None when the file on that side should not hold it.
    pub fn key(&self, side: Side) -> Option<Key> {
        match (&self.fate, side) {
            (_, Side::Sanitized) if self.diverted.is_some() => None,
            (Fate::Processed { hashes, .. }, _) => Some(Key::Hash(hashes[side as usize])),
            (Fate::LeftOut { line, .. }, Side::Original) => line.map(Key::Line),
            (Fate::LeftOut { .. }, Side::Sanitized) => None,
        }
    }

    pub fn record_hash(&self, side: Side) -> Option<Hash> {
        match &self.fate {
            Fate::Processed { record_hashes, .. } => record_hashes.as_ref()?[side as usize],
            Fate::LeftOut { .. } => None,
        }
    }

    /// Whether `--id` chose it, so that the input holds others which the report does not mention.
    pub fn is_partial(&self) -> bool {
        matches!(self.fate, Fate::Processed { is_partial: true, .. })
    }
}

pub(super) fn parse_hash(text: &str) -> Result<Hash> {
    hex::FromHex::from_hex(text).context("a receipt holds an invalid hash")
}
