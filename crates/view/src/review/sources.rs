//! Finds the conversations that were reported. Text is shown only when it is provably theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use super::{Absence, Entry, Review, timeline};
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;
use unplant_core::schema::Report;
use unplant_store::container::Frames;
use unplant_store::input::{Frame, Place, Record};
use unplant_store::walk;

/// Once the timelines take this much, the remaining conversations show only their evidence.
const MAX_TIMELINE_BYTES: usize = 192 << 20;

pub struct Search<'a> {
    /// Files and folders to try for what is not where the report says.
    pub paths: &'a [PathBuf],
    pub max_record_bytes: usize,
}

/// The entries still without text: by the hash in their receipt or, lacking one, by position.
#[derive(Default)]
struct Wanted {
    by_hash: FxHashMap<String, Vec<usize>>,
    by_position: FxHashMap<usize, Vec<usize>>,
    /// A record that failed took one position, whatever it holds.
    failed: FxHashSet<usize>,
}

struct Seeker<'a> {
    entries: &'a mut [Entry],
    hints: &'a Hints,
    /// Other conversations may have the prompt that one of them leaked.
    hides_prompts: bool,
    timeline_bytes: usize,
}

pub(super) fn attach(review: &mut Review, search: &Search<'_>, hints: &Hints) {
    // Each file is read once, however many reports point to it.
    let mut files: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    let mut known = FxHashMap::default();
    for (index, Entry { report, origin, .. }) in review.entries.iter().enumerate() {
        let find = || candidates(report, &review.reports[*origin]);
        for path in known.entry((&report.source, &report.diverted, origin)).or_insert_with(find).iter() {
            files.entry(path.clone()).or_default().push(index);
        }
    }
    let mut failed: FxHashMap<&str, FxHashSet<usize>> = FxHashMap::default();
    for failure in &review.failures {
        failed.entry(&failure.source).or_default().extend(failure.conversation);
    }
    let mut seeker = Seeker::new(&mut review.entries, hints);
    for (path, indices) in files {
        let mut wanted = seeker.wanted(indices.iter().copied());
        wanted.failed = failed.get(seeker.entries[indices[0]].report.source.as_str()).cloned().unwrap_or_default();
        indices.iter().for_each(|&index| seeker.entries[index].note_source_exists());
        seeker.read(&path, search, &mut wanted);
        review.files_read.push(path);
    }
    let mut wanted = seeker.wanted(0..seeker.entries.len());
    for path in search.paths {
        let files =
            if path.is_dir() { walk::inputs(path, true).map(|found| found.path).collect() } else { vec![path.clone()] };
        for file in files {
            seeker.read(&file, search, &mut wanted);
            review.files_read.push(file);
        }
    }
}

pub(super) fn attach_record(review: &mut Review, record: &Record, hints: &Hints) {
    let mut seeker = Seeker::new(&mut review.entries, hints);
    seeker.examine(record, 0, &mut seeker.wanted(0..seeker.entries.len()));
}

/// The paths that the report gives, and the places beside its file to which the source may have moved with it.
fn candidates(report: &Report, report_path: &str) -> BTreeSet<PathBuf> {
    let (source, folder) = (Path::new(&report.source), Path::new(report_path).parent().unwrap_or(Path::new("")));
    let places = [
        Some(source.to_owned()),
        report.diverted.as_ref().map(PathBuf::from),
        Some(folder.join(source)),
        source.file_name().map(|name| folder.join(name)),
        report_path.strip_suffix(walk::REPORT_SUFFIX).map(PathBuf::from),
    ];
    places.into_iter().flatten().filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_file()).collect()
}

impl Entry {
    fn note_source_exists(&mut self) {
        if self.absence == Absence::NotFound {
            self.absence = Absence::Changed;
        }
    }
}

impl Wanted {
    fn is_empty(&self) -> bool {
        self.by_hash.is_empty() && self.by_position.is_empty()
    }
}

impl<'a> Seeker<'a> {
    fn new(entries: &'a mut [Entry], hints: &'a Hints) -> Self {
        let hides_prompts = entries.iter().any(|entry| entry.report.unquoted_from.is_some());
        Self { entries, hints, hides_prompts, timeline_bytes: 0 }
    }

    fn wanted(&self, indices: impl Iterator<Item = usize>) -> Wanted {
        let mut wanted = Wanted::default();
        for index in indices.filter(|&index| self.entries[index].timeline.is_none()) {
            let report = &self.entries[index].report;
            match &report.receipt {
                Some(receipt) => wanted.by_hash.entry(receipt.original_sha256.clone()).or_default().push(index),
                None => wanted.by_position.entry(report.conversation).or_default().push(index),
            }
        }
        wanted
    }

    /// A file that cannot be read is one that does not hold the conversations; the page says so.
    fn read(&mut self, path: &Path, search: &Search<'_>, wanted: &mut Wanted) {
        let open = || Frames::open(path, search.max_record_bytes, self.hints);
        let Some(Ok(mut reader)) = (!wanted.is_empty()).then(open) else { return };
        let mut position = 0;
        while let (false, Ok(Some(frame))) = (wanted.is_empty(), reader.next(true)) {
            if let Frame::Record(record) = frame {
                let count = self.examine(&record, position, wanted);
                position += count.filter(|_| !wanted.failed.contains(&position)).unwrap_or(1);
            }
        }
    }

    /// Returns how many conversations the record holds.
    fn examine(&mut self, record: &Record, first_position: usize, wanted: &mut Wanted) -> Option<usize> {
        let text = record.text().ok()?;
        let document = Document::parse(text, record.place == Place::Sequence).ok()?;
        let conversations = format::read(document.root(), self.hints).ok()?;
        for (position, conversation) in (first_position..).zip(&conversations) {
            let own = if conversations.len() == 1 { text.into() } else { conversation.layout.own_text() };
            let mut is_missing = |&index: &usize| {
                let entry = &mut self.entries[index];
                let Some(timeline) = timeline::draw(conversation, &entry.report, self.hides_prompts) else {
                    return true;
                };
                if self.timeline_bytes > MAX_TIMELINE_BYTES {
                    entry.absence = Absence::PageFull;
                    return false;
                }
                entry.timeline = serde_json::value::to_raw_value(&timeline).ok();
                self.timeline_bytes += entry.timeline.as_ref().map_or(0, |json| json.get().len());
                false
            };
            retain(&mut wanted.by_hash, hex::encode(Sha256::digest(own.as_bytes())), &mut is_missing);
            retain(&mut wanted.by_position, position, &mut is_missing);
        }
        Some(conversations.len())
    }
}

fn retain<Key: Eq + std::hash::Hash>(map: &mut FxHashMap<Key, Vec<usize>>, key: Key, keep: impl FnMut(&usize) -> bool) {
    if let Some(mut indices) = map.remove(&key) {
        indices.retain(keep);
        map.extend((!indices.is_empty()).then_some((key, indices)));
    }
}
