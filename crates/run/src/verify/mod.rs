//! Checks sanitized files against their report, their originals and a fresh scan.
//!
//! ```text
//! receipts   what the report says became of each conversation
//! pairing  which source of the report a file was made from
//! contents   what a file holds now
//! align    how the two lists differ
//! compare  those differences in words
//! ```

mod align;
mod compare;
mod contents;
mod pairing;
mod receipts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::Content;
use compare::Verification;
use contents::Lister;
use pairing::Names;
use receipts::{Entry, Fate, Receipts, Side};
use unplant_core::engine::Sanitizer;
use unplant_store::walk::{self, Found, Selection};

pub struct Settings {
    /// A file, a folder or `-`.
    pub sanitized: PathBuf,
    pub report: PathBuf,
    pub original: Option<PathBuf>,
    /// The `source` in the report that `sanitized` was made from.
    pub source: Option<String>,
    /// Where diverted records must still be.
    pub review_dir: Option<PathBuf>,
    pub max_record_bytes: usize,
    pub jobs: usize,
}

struct Verifier<'a> {
    settings: &'a Settings,
    receipts: &'a Receipts,
    lister: Lister<'a>,
    verification: Verification,
}

pub fn verify(settings: &Settings, sanitizer: &Sanitizer) -> Result<Verification> {
    let receipts = &Receipts::read(&settings.report)?;
    let lister = Lister::new(sanitizer, settings.max_record_bytes, settings.jobs)?;
    let verification = Verification {
        has_other_policy: receipts.policies.iter().any(|policy| *policy != sanitizer.policy_sha256),
        has_other_detector: receipts.detectors.iter().any(|detector| detector != sanitizer.detector.version()),
        ..Verification::default()
    };
    let mut verifier = Verifier { settings, receipts, lister, verification };
    if settings.sanitized.is_dir() {
        verifier.folder()?;
    } else {
        let entries = verifier.entries_of_file()?;
        let source = verifier.file(&settings.sanitized, entries);
        if let Some(original) = &settings.original {
            let name = source.first().map(|entry| receipts.file_name(entry.source)).filter(|_| original.is_dir());
            verifier.original(&name.map_or(original.clone(), |name| original.join(name)), source);
        }
    }
    Ok(verifier.verification)
}

impl<'a> Verifier<'a> {
    /// The entries for the one file given, unless only its content can tell.
    fn entries_of_file(&self) -> Result<Option<&'a [Entry]>> {
        let (Settings { sanitized, report, original, source, .. }, receipts) = (self.settings, self.receipts);
        let called = |path: &Path| receipts.sources.iter().position(|source| Path::new(&source.name) == path);
        let source = match source {
            Some(name) => match called(Path::new(name)) {
                None => bail!("{} has no line with the source {name:?}", report.display()),
                found => found,
            },
            None if receipts.sources.len() <= 1 => return Ok(Some(&receipts.entries)),
            None => original.as_deref().and_then(called).or_else(|| Names::new(receipts).source_of(sanitized)),
        };
        Ok(source.map(|source| receipts.entries_of(source)))
    }

    /// Every source of the report must have its output in the folder, and every output there a source.
    fn folder(&mut self) -> Result<()> {
        let (Settings { sanitized: folder, original, .. }, receipts) = (self.settings, self.receipts);
        let names = Names::new(receipts);
        let mut missing: BTreeSet<usize> = (0..receipts.sources.len()).collect();
        // An output keeps its input's extension, which may be any.
        for Found { path, fault, .. } in Selection::default().walk(folder) {
            if let Some(fault) = fault {
                bail!("{}: {fault}", path.display());
            } else if !path.is_file() {
                continue;
            }
            if let Some(source) = names.source_of(&path).filter(|source| missing.remove(source)) {
                let entries = self.file(&path, Some(receipts.entries_of(source)));
                if let Some(originals) = original {
                    let beside = originals.join(path.strip_prefix(folder)?);
                    self.original(&beside.with_file_name(receipts.file_name(source)), entries);
                }
            } else if walk::is_sanitized(&path) && !Content::Report.is_at(&path) {
                self.verification.note(&path, None, "added", "the report does not cover this file".to_owned());
            }
        }
        for source in missing {
            let entries = receipts.entries_of(source);
            // An input of which every record was left out gets no output.
            if entries.iter().all(|entry| matches!(entry.fate, Fate::LeftOut { .. })) {
                self.account_for(entries);
            } else {
                let text = format!("there is no output for {}", receipts.sources[source].name);
                self.verification.note(folder, None, "lost", text);
            }
        }
        Ok(())
    }

    /// Checks a sanitized file, and returns the entries that it was held against.
    fn file(&mut self, path: &Path, entries: Option<&'a [Entry]>) -> &'a [Entry] {
        let contents = self.lister.list(path, entries.unwrap_or(&self.receipts.entries), Side::Sanitized);
        let entries = entries.unwrap_or_else(|| pairing::closest(self.receipts, &contents.units));
        self.verification.files += 1;
        self.account_for(entries);
        self.verification.compare(path, entries, contents, Side::Sanitized);
        entries
    }

    fn account_for(&mut self, entries: &[Entry]) {
        self.verification.account_for(&self.settings.report, entries);
        if let Some(folder) = &self.settings.review_dir {
            self.verification.find_diverted(folder, entries);
        }
    }

    fn original(&mut self, path: &Path, entries: &[Entry]) {
        let contents = self.lister.list(path, entries, Side::Original);
        self.verification.compare(path, entries, contents, Side::Original);
    }
}
