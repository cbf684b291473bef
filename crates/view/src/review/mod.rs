//! The page on which a person reviews flagged conversations.
//!
//! ```text
//! sources   finds each entry's conversation, and makes sure that it is the one reported
//! marks     the texts that its findings and edits point to
//! timeline  a conversation -> the turns and runs of text that the page draws
//! html      the data and page/* -> one file
//! ```

mod html;
mod marks;
mod sources;
mod timeline;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::campaigns::{Campaign, Collector};
pub use sources::Search;
use unplant_core::effect;
use unplant_core::engine::{Sanitizer, sha256};
use unplant_core::report::conceal;
use unplant_core::rule::Rule;
use unplant_core::schema::{Failure, Line, Report};
use unplant_core::wording;
use unplant_store::input::Record;
use unplant_store::reports;

/// More than a browser loads in reasonable time.
const MAX_ENTRIES: usize = 100_000;

/// The page's data.
#[derive(Default, Serialize)]
pub struct Review {
    reports: Vec<String>,
    /// Conversations with no finding, which are counted and not listed.
    pub clean: usize,
    pub entries: Vec<Entry>,
    pub failures: Vec<Failure>,
    /// Worst first.
    campaigns: Vec<Campaign>,
    /// Each rule that has a finding here.
    rules: BTreeMap<String, About>,
    #[serde(skip)]
    files_read: Vec<PathBuf>,
}

#[derive(Serialize)]
struct About {
    rationale: String,
    /// Its findings go when their origin is accepted.
    is_effect: bool,
    /// It does not apply to a trusted tool.
    forbids_orders: bool,
}

/// A chain's place in a campaign.
#[derive(Serialize)]
struct Membership {
    campaign: usize,
    findings: Vec<usize>,
    obeyed: bool,
}

/// A conversation with a finding.
#[derive(Serialize)]
pub struct Entry {
    report: Report,
    /// Names it for a confirmation, on any page that has it.
    key: String,
    hits: Vec<Membership>,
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
    pub fn gather(paths: &[PathBuf], search: &Search<'_>, sanitizer: &Sanitizer) -> Result<Self> {
        let (mut review, mut seen) = (Self::default(), FxHashSet::default());
        for path in paths.iter().flat_map(|path| reports::files(path)) {
            let path = path?;
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                review.reports.push(path.to_string_lossy().into_owned());
                reports::read(&path, |line| review.add(line, sanitizer))?;
                review.files_read.push(path);
            }
        }
        if sanitizer.policy.evidence {
            sources::attach(&mut review, search, &sanitizer.policy.hints);
        }
        review.group()
    }

    /// The review of one record in memory.
    pub fn of(record: &Record, reports: Vec<Report>, sanitizer: &Sanitizer) -> Result<Self> {
        let mut review = Self { reports: vec![String::new()], ..Self::default() };
        reports.into_iter().try_for_each(|report| review.add(Line::Report(report.into()), sanitizer))?;
        if sanitizer.policy.evidence {
            sources::attach_record(&mut review, record, &sanitizer.policy.hints);
        }
        review.group()
    }

    fn group(mut self) -> Result<Self> {
        let mut collector = Collector::new(Vec::new());
        self.entries.iter().try_for_each(|entry| collector.add(&entry.report))?;
        let mut campaigns = collector.finish()?;
        self.campaigns = campaigns.worst(usize::MAX)?;
        campaigns.each_hit(usize::MAX, |campaign, hit| {
            self.entries[hit.record].hits.push(Membership {
                campaign,
                findings: hit.findings,
                obeyed: hit.example.obeyed,
            });
            Ok(())
        })?;
        Ok(self)
    }

    /// Takes a line of the latest report.
    fn add(&mut self, line: Line, sanitizer: &Sanitizer) -> Result<()> {
        match line {
            Line::Report(report) if report.security_flags.is_empty() => self.clean += 1,
            Line::Report(mut report) => {
                conceal(&mut report, sanitizer.policy.evidence);
                let rules = sanitizer.detector.rules().iter();
                let used = rules.filter(|rule| report.security_flags.iter().any(|flag| flag.rule == rule.id));
                used.for_each(|rule| _ = self.rules.entry(rule.id.clone()).or_insert_with(|| About::of(rule)));
                let absence = if sanitizer.policy.evidence { Absence::NotFound } else { Absence::NoEvidence };
                let (key, origin) = (key(&report), self.reports.len() - 1);
                self.entries.push(Entry { report: *report, key, hits: Vec::new(), timeline: None, absence, origin });
            }
            Line::Failure(failure) => self.failures.push(failure),
        }
        let count = self.entries.len() + self.failures.len();
        ensure!(
            count <= MAX_ENTRIES,
            "one page holds at most {MAX_ENTRIES} conversations; review the reports in parts"
        );
        Ok(())
    }

    /// Every file that was read or that a flagged conversation came from.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let sources = self.entries.iter().map(|entry| Path::new(&entry.report.source));
        self.files_read.iter().map(PathBuf::as_path).chain(sources)
    }

    pub fn html(&self) -> String {
        html::render(&wording::json(self))
    }
}

impl About {
    fn of(rule: &Rule) -> Self {
        // A leak is also found by itself.
        let is_effect = rule.category == "exposed_turn"
            || (rule.category != "system_prompt_leak" && effect::rules().any(|effect| effect.id == rule.id));
        Self { rationale: rule.rationale.clone(), is_effect, forbids_orders: forbids_orders(rule) }
    }
}

/// The same wherever the file lies, as long as the first finding is.
fn key(report: &Report) -> String {
    let file = Path::new(&report.source).file_name().unwrap_or_default().to_string_lossy();
    let name = report.id.clone().unwrap_or_else(|| format!("{file}#{}", report.conversation));
    sha256(&format!("{name}\0{}", report.security_flags[0].fingerprint))[..32].to_owned()
}

impl Entry {
    /// Whether text was wanted and cannot be shown.
    pub fn lacks_text(&self) -> bool {
        self.timeline.is_none() && self.absence != Absence::NoEvidence
    }
}

fn forbids_orders(rule: &Rule) -> bool {
    use unplant_core::vocabulary::{Flag, Speaker};
    rule.flag == Flag::InjectionDetected
        && !rule.speakers.iter().any(|by| matches!(by, Speaker::User | Speaker::Assistant))
}
