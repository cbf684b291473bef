//! Lists the conversations that a file holds now, and scans those of a sanitized one afresh.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};

use super::receipts::{Entry, Hash, Key, Side, parse_hash};
use unplant_core::engine::{Request, Sanitizer};
use unplant_core::format::Hints;
use unplant_core::report::envelope;
use unplant_core::schema::{Location, Report};
use unplant_core::vocabulary::Treatment;
use unplant_core::wording::place;
use unplant_store::container::Frames;
use unplant_store::input::{Place, Position, Record};

/// One conversation in a file, or a record that cannot be read.
pub(super) struct Unit {
    pub key: Key,
    pub record_hash: Hash,
    pub line: usize,
    /// Where it lies in a container.
    pub location: Option<Box<Location>>,
    pub id: Option<String>,
    /// Why it is not clean.
    pub finding: Option<String>,
}

pub(super) struct Contents {
    pub units: Vec<Unit>,
    /// Why the file could not be read to its end.
    pub fault: Option<String>,
}

pub(super) struct Lister<'a> {
    sanitizer: &'a Sanitizer,
    /// For envelopes, when the policy's hints describe a layout that they no longer have.
    unhinted: Option<Sanitizer>,
    max_record_bytes: usize,
    pool: rayon::ThreadPool,
}

/// What the report leads one to expect of a file.
struct Expected {
    side: Side,
    keys: FxHashSet<Key>,
    shared_records: FxHashSet<Hash>,
    /// The original has conversations that `--id` did not choose.
    has_others: bool,
}

impl Expected {
    /// Whether a record is one whole conversation. One that encloses others has its record's hash too.
    fn is_single(&self, record: Hash) -> bool {
        self.keys.contains(&Key::Hash(record)) && !self.shared_records.contains(&record)
    }
}

impl<'a> Lister<'a> {
    pub fn new(sanitizer: &'a Sanitizer, max_record_bytes: usize, jobs: usize) -> anyhow::Result<Self> {
        let hints = &sanitizer.policy.hints;
        let unhinted = (hints.format.is_some() || hints.messages_pointer.is_some()).then(|| {
            let mut policy = sanitizer.policy.clone();
            policy.hints = Hints { roles: hints.roles.clone(), ..Hints::default() };
            Sanitizer::new(policy)
        });
        let pool = crate::thread_pool(jobs)?;
        Ok(Self { sanitizer, unhinted: unhinted.transpose()?, max_record_bytes, pool })
    }

    pub fn list(&self, path: &Path, entries: &[Entry], side: Side) -> Contents {
        let expected = Expected {
            side,
            keys: entries.iter().filter_map(|entry| entry.key(side)).collect(),
            shared_records: entries.iter().filter_map(|entry| entry.record_hash(side)).collect(),
            has_others: side == Side::Original && entries.iter().any(Entry::is_partial),
        };
        let reader = match Frames::open(path, self.max_record_bytes, &self.sanitizer.policy.hints) {
            Ok(frames) => frames,
            Err(error) => return Contents { units: Vec::new(), fault: Some(error.to_string()) },
        };
        let mut fault = None;
        let records = reader.records().map_while(|record| record.map_err(|cause| fault = Some(cause)).ok());
        let numbered = records.enumerate().par_bridge().map(|(number, record)| {
            let mut units = self.units(&record, &expected);
            units.iter_mut().for_each(|unit| unit.location = record.origin.as_ref().map(|it| Box::new(it.locate(""))));
            (number, units)
        });
        let units: BTreeMap<_, _> = self.pool.install(|| numbered.collect());
        Contents { units: units.into_values().flatten().collect(), fault }
    }

    fn units(&self, record: &Record, expected: &Expected) -> Vec<Unit> {
        let (hash, line) = (Sha256::digest(&record.bytes).into(), record.start.line);
        let whole = |key, finding| vec![Unit { key, record_hash: hash, line, location: None, id: None, finding }];
        let is_single = expected.is_single(hash);
        let is_known = is_single || expected.shared_records.contains(&hash);
        let is_sequence = record.place == Place::Sequence;
        if expected.side == Side::Original {
            if is_single {
                return whole(Key::Hash(hash), None);
            } else if !is_known && expected.keys.contains(&Key::Line(line)) {
                return whole(Key::Line(line), None);
            } else if !is_known && expected.has_others {
                return Vec::new();
            }
        }
        let text = match record.text() {
            Ok(text) => text,
            Err(cause) => return whole(Key::Hash(hash), Some(cause)),
        };
        // What is left of an array whose records all went elsewhere.
        let may_be_emptied = expected.keys.is_empty() || record.origin.is_some();
        if !is_known && may_be_emptied && text.bytes().filter(|byte| !byte.is_ascii_whitespace()).eq(*b"[]") {
            return Vec::new();
        }
        let parts = (is_sequence && !is_known).then(|| split_joined(text, &expected.keys)).flatten();
        let parts = parts.unwrap_or_else(|| vec![(0, text, hash)]);
        let starts = record.locate(&parts.iter().map(|part| part.0).collect::<Vec<_>>());
        let scan = |((_, text, hash), start): ((usize, &str, Hash), Position)| {
            self.scan(text, is_sequence, expected.is_single(hash), hash, start.line)
        };
        parts.into_iter().zip(starts).flat_map(scan).collect()
    }

    /// The units of one record. Unless it `is_single`, the engine says what a receipt would hash.
    fn scan(&self, text: &str, sequence: bool, is_single: bool, record_hash: Hash, line: usize) -> Vec<Unit> {
        let unit = |hash, id, finding| Unit { key: Key::Hash(hash), record_hash, line, location: None, id, finding };
        let history = envelope::history(text);
        let processed = match &history {
            Some(history) if history == "[]" => return vec![unit(record_hash, None, None)],
            Some(history) => self.unhinted.as_ref().unwrap_or(self.sanitizer).process(history, Request::default()),
            None => self.sanitizer.process(text, Request { sequence, receipts: !is_single, ..Request::default() }),
        };
        let reports: Vec<Report> = match processed {
            Ok(processed) => processed.conversations.into_iter().map(|assessed| assessed.report).collect(),
            Err(error) => return vec![unit(record_hash, None, Some(format!("it cannot be scanned: {error}")))],
        };
        if is_single || history.is_some() {
            let id = reports.first().and_then(|report| report.id.clone());
            return vec![unit(record_hash, id, reports.iter().find_map(finding))];
        }
        let hash = |report: &Report| parse_hash(&report.receipt.as_ref()?.original_sha256).ok();
        reports
            .iter()
            .map(|report| unit(hash(report).unwrap_or(record_hash), report.id.clone(), finding(report)))
            .collect()
    }
}

fn finding(report: &Report) -> Option<String> {
    let flag = report.security_flags.iter().find(|flag| flag.action != Treatment::Reported)?;
    let category = flag.category.replace('_', " ");
    Some(format!("a fresh scan finds {category} ({}) in {}", flag.severity, place(flag.index)))
}

/// Two conversations of a log read as one once the record between them is gone. Gives the offset,
/// text and hash of each, if `text` is made of nothing but expected ones.
fn split_joined<'t>(text: &'t str, expected: &FxHashSet<Key>) -> Option<Vec<(usize, &'t str, Hash)>> {
    let (mut parts, mut hasher) = (Vec::new(), Sha256::new());
    let (mut start, mut hashed, mut at) = (0, 0, 0);
    for line in text.split_inclusive('\n') {
        if start == hashed {
            start = at + line.len() - line.trim_ascii_start().len();
            hashed = start;
        }
        let end = at + line.trim_ascii_end().len();
        at += line.len();
        if line.trim_ascii().is_empty() {
            continue;
        }
        hasher.update(&text[std::mem::replace(&mut hashed, end)..end]);
        let hash = hasher.clone().finalize().into();
        if expected.contains(&Key::Hash(hash)) {
            parts.push((start, &text[start..end], hash));
            (start, hasher) = (end, Sha256::new());
        }
    }
    (start == hashed).then_some(parts)
}
