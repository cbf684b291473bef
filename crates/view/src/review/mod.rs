//! The page on which a person reviews flagged conversations.
//!
//! ```text
//! reports   report lines -> entries
//! sources   finds each entry's conversation, and makes sure that it is the one reported
//! replay    makes the reported edits again, for the "after"
//! timeline  a conversation -> the turns and runs of text that the page draws
//! html      the data and page/* -> one file
//! ```

mod html;
mod replay;
mod reports;
mod sources;
mod timeline;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;

pub use sources::Search;
use unplant_core::engine::Sanitizer;
use unplant_core::schema::{Failure, Report};

/// The page's data.
#[derive(Default, Serialize)]
pub struct Review {
    reports: Vec<String>,
    /// Conversations with no finding, which are counted and not listed.
    pub clean: usize,
    pub entries: Vec<Entry>,
    pub failures: Vec<Failure>,
    /// The rationale of each rule that has a finding here.
    rules: BTreeMap<String, String>,
    #[serde(skip)]
    files_read: Vec<PathBuf>,
}

/// A conversation with a finding.
#[derive(Serialize)]
pub struct Entry {
    report: Report,
    /// Its timeline as JSON, when its source is at hand.
    timeline: Option<Box<RawValue>>,
    /// Why there is no timeline.
    absence: Absence,
    /// Index into `Review::reports`.
    #[serde(skip)]
    origin: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Absence {
    NotFound,
    /// The source is there, and no longer holds what was reported.
    Changed,
    NoEvidence,
    PageFull,
}

impl Review {
    /// The sanitizer's policy says how sources are read, and whether any text is shown.
    pub fn gather(reports: &[PathBuf], search: &Search<'_>, sanitizer: &Sanitizer) -> Result<Self> {
        let mut review = Self::default();
        for path in reports::expand(reports)? {
            reports::read(&path, &mut review)?;
        }
        if sanitizer.policy.evidence {
            sources::attach(&mut review, search, sanitizer);
        } else {
            review.entries.iter_mut().for_each(Entry::withhold_text);
        }
        let is_used =
            |id: &str| review.entries.iter().flat_map(|entry| &entry.report.security_flags).any(|flag| flag.rule == id);
        let used = sanitizer.detector.rules().iter().filter(|rule| is_used(&rule.id));
        review.rules = used.map(|rule| (rule.id.clone(), rule.rationale.clone())).collect();
        Ok(review)
    }

    /// Every file that was read or that a flagged conversation came from.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let sources = self.entries.iter().map(|entry| Path::new(&entry.report.source));
        self.files_read.iter().map(PathBuf::as_path).chain(sources)
    }

    pub fn html(&self) -> String {
        html::render(&serde_json::to_string(self).expect("a review is always valid JSON"))
    }
}

impl Entry {
    /// Whether text was wanted and cannot be shown.
    pub fn lacks_text(&self) -> bool {
        self.timeline.is_none() && self.absence != Absence::NoEvidence
    }

    fn withhold_text(&mut self) {
        self.absence = Absence::NoEvidence;
        self.report.security_flags.iter_mut().for_each(|flag| flag.evidence = None);
        for chain in &mut self.report.persistence.chains {
            chain.trigger.iter_mut().for_each(|trigger| trigger.condition = None);
            chain.links.iter_mut().for_each(|link| link.evidence = None);
        }
    }
}
