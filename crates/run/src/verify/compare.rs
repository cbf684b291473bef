//! Holds what was found against what the report says, and puts each difference in words.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::align::{Match, align};
use super::contents::{Contents, Unit};
use super::receipts::{Entry, Fate, Key, Side};
use unplant_core::wording::counted;

/// The outcome of `verify`. It passes when there is no problem.
#[derive(Default)]
pub struct Verification {
    pub problems: Vec<Problem>,
    /// The receipts were issued under other options, or by another detector, than the fresh scan's.
    pub has_other_policy: bool,
    pub has_other_detector: bool,
    pub(super) files: usize,
    pub(super) written: usize,
    pub(super) diverted: usize,
    pub(super) left_out: usize,
}

pub struct Problem {
    path: PathBuf,
    line: Option<usize>,
    kind: &'static str,
    text: String,
}

impl Verification {
    pub(super) fn note(&mut self, path: &Path, line: Option<usize>, kind: &'static str, text: String) {
        self.problems.push(Problem { path: path.to_owned(), line, kind, text });
    }

    /// Counts the entries, and checks that the report itself lacks none.
    pub(super) fn account_for(&mut self, report: &Path, entries: &[Entry]) {
        let is_partial = entries.iter().any(Entry::is_partial);
        let mut next = 0;
        for entry in entries {
            match (&entry.fate, entry.conversation) {
                (Fate::LeftOut { error, .. }, None) => {
                    self.note(report, None, "failed", format!("the input was not sanitized to its end: {error}"));
                }
                _ if entry.diverted.is_some() => self.diverted += 1,
                (Fate::LeftOut { .. }, _) => self.left_out += 1,
                (Fate::Processed { .. }, _) => self.written += 1,
            }
            // The reports of shards may be joined, and each counts from 0.
            match entry.conversation {
                None | Some(0) => {}
                Some(position) if position < next => {
                    self.note(report, None, "moved", format!("the line for {} is out of order", name(entry)));
                }
                Some(position) if position > next && !is_partial => {
                    let text = format!("the report goes on with conversation {position} where {next} is due");
                    self.note(report, None, "lost", text);
                }
                Some(_) => {}
            }
            next = entry.conversation.map_or(0, |position| position.saturating_add(1));
        }
    }

    pub(super) fn compare(&mut self, path: &Path, entries: &[Entry], Contents { units, fault }: Contents, side: Side) {
        let is_cut = fault.is_some();
        if let Some(fault) = fault {
            self.note(path, None, "unreadable", fault);
        }
        let (entries, expected): (Vec<&Entry>, Vec<_>) =
            entries.iter().filter_map(|entry| Some((entry, (entry.key(side)?, entry.id.as_deref())))).unzip();
        let found: Vec<_> = units.iter().map(|unit| (unit.key, unit.id.as_deref())).collect();
        let matches = align(&expected, &found);

        // A record's own hash is worth a word only when no conversation in it explains the change.
        let mut explained: BTreeSet<_> = (matches.iter())
            .filter_map(|found| match *found {
                Match::Moved(old, _) | Match::Altered(old, _) | Match::Lost(old) => entries[old].record_hash(side),
                Match::Same(..) | Match::Added(_) => None,
            })
            .collect();
        let first = self.problems.len();
        // A table's conversations come in the order of their first rows, and a drop may have taken one of those.
        let may_shift = side == Side::Sanitized && entries.iter().any(|entry| entry.has_drop);
        for found in matches {
            let (entry, unit) = match found {
                Match::Same(old, new) | Match::Moved(old, new) | Match::Altered(old, new) => {
                    (Some(entries[old]), Some(&units[new]))
                }
                Match::Lost(old) => (Some(entries[old]), None),
                Match::Added(new) => (None, Some(&units[new])),
            };
            let is_in_altered_record = (entry.and_then(|entry| entry.record_hash(side)).zip(unit))
                .is_some_and(|(hash, unit)| hash != unit.record_hash && explained.insert(hash));
            let difference = match found {
                Match::Same(..) if is_in_altered_record => Some(("altered", "lies in a record that has changed")),
                Match::Same(..) => None,
                Match::Moved(_, new)
                    if may_shift && units[new].location.as_ref().is_some_and(|at| at.row.is_some()) =>
                {
                    None
                }
                Match::Moved(..) => Some(("moved", "is not in its place")),
                Match::Altered(..) => Some(("altered", "does not match its receipt")),
                Match::Lost(_) if is_cut => None,
                Match::Lost(_) => Some(("lost", "is not in the file")),
                Match::Added(_) => Some(("added", "has no receipt for this place")),
            };
            let line = unit.map(|unit| unit.line);
            let within = unit.and_then(|unit| unit.location.as_ref()).map(ToString::to_string);
            let within = within.filter(|within| !within.is_empty()).map(|within| format!(" at {within}"));
            let name = || entry.map_or_else(|| stranger(unit), name) + within.as_deref().unwrap_or_default();
            if let Some((kind, what)) = difference {
                self.note(path, line, kind, format!("{} {what}", name()));
            }
            let is_unclean = entry.is_some_and(|entry| matches!(entry.fate, Fate::Processed { clean: false, .. }));
            let finding = unit.and_then(|unit| unit.finding.as_deref().or(is_unclean.then_some("its receipt says so")));
            if let (Some(finding), Side::Sanitized) = (finding, side) {
                self.note(path, line, "unclean", format!("{}: {finding}", name()));
            }
        }
        self.problems[first..].sort_by_key(|problem| problem.line);
    }

    /// Checks that each diverted record lies in `folder` as it was read.
    pub(super) fn find_diverted(&mut self, folder: &Path, entries: &[Entry]) {
        let mut seen = BTreeSet::new();
        for entry in entries {
            let Some(file) = entry.diverted.as_ref().filter(|file| seen.insert(*file)) else { continue };
            let path = folder.join(Path::new(file).file_name().unwrap_or_default());
            let expected = entry.record_hash(Side::Original).map(Key::Hash).or(entry.key(Side::Original));
            match (std::fs::read(&path), expected) {
                (Err(error), _) => self.note(&path, None, "lost", format!("{} was diverted: {error}", name(entry))),
                (Ok(bytes), Some(Key::Hash(hash))) if Sha256::digest(bytes.trim_ascii_end())[..] != hash => {
                    self.note(&path, None, "altered", format!("{} does not match its receipt", name(entry)));
                }
                (Ok(_), _) => {}
            }
        }
    }
}

fn name(entry: &Entry) -> String {
    format!("conversation {}{}", entry.conversation.unwrap_or_default(), with_id(entry.id.as_deref()))
}

fn stranger(unit: Option<&Unit>) -> String {
    format!("a record{}", with_id(unit.and_then(|unit| unit.id.as_deref())))
}

fn with_id(id: Option<&str>) -> String {
    id.map(|id| format!(" (id {id:.80})")).unwrap_or_default()
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: {}: {}", self.path.display(), self.kind, self.text)
    }
}

/// One line, such as "Verified 12 conversations in 1 file. 1 diverted for review."
impl fmt::Display for Verification {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = format!("{} in {}", counted(self.written, "conversation"), counted(self.files, "file"));
        match self.problems.len() {
            0 => write!(formatter, "Verified {scope}.")?,
            count => write!(formatter, "Found {} with {scope}.", counted(count, "problem"))?,
        }
        let notes = [(self.diverted, "conversation", "diverted for review"), (self.left_out, "record", "left out")];
        let mut notes = notes.into_iter().filter(|note| note.0 > 0);
        notes.try_for_each(|(count, noun, fate)| write!(formatter, " {} {fate}.", counted(count, noun)))
    }
}
