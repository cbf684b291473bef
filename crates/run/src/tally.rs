//! The counts of a run, and the summary and exit code that follow from them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use crate::Settings;
use unplant_core::format;
use unplant_core::schema::Report;
use unplant_core::vocabulary::Risk;
use unplant_core::wording::{counted, escape};

const NAMES_SHOWN: usize = 5;
const LEVELS: [Risk; 5] = [Risk::None, Risk::Low, Risk::Medium, Risk::High, Risk::Critical];

/// What makes the exit code other than 0. The levels are in the order of `Risk`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    Low,
    Medium,
    High,
    Critical,
    Unclean,
    Never,
}

#[derive(Debug, Default)]
pub struct Tally {
    /// The sentence that names what the walks left unread.
    pub passed_over: Option<String>,
    pub(crate) files: usize,
    /// Files that are empty or earlier results, or hold no conversation that `--id` selects.
    pub(crate) skipped: usize,
    /// Files whose earlier outputs stand.
    pub(crate) resumed: usize,
    pub(crate) failures: usize,
    /// Findings of rules that are switched off.
    pub(crate) suppressed: usize,
    pub(crate) judge: Option<String>,
    /// Findings in the baseline.
    accepted: usize,
    diverted: usize,
    /// Turns that were made with a blocked passage in context, and that no edit takes out.
    exposed: usize,
    /// Records that hold no conversation.
    unknown: usize,
    /// The members of archives that are copied unread.
    unread: Vec<String>,
    /// Records by risk.
    risks: [usize; LEVELS.len()],
    /// Records whose receipt is not clean.
    unclean: usize,
    /// The highest risk among the records that are still unsafe when the run ends.
    remaining: Option<Risk>,
    /// Those of `--id` that were seen.
    pub(crate) ids: BTreeSet<String>,
}

impl Tally {
    pub(crate) fn count(&mut self, report: &Report, clean: bool, settings: &Settings) {
        self.risks[report.risk_level as usize] += 1;
        self.unclean += usize::from(!clean);
        // `check` cleans nothing.
        let remains = !clean || !settings.writes && report.injection_detected;
        self.remaining = self.remaining.max(remains.then_some(report.risk_level));
        self.unknown += usize::from(report.format == format::UNKNOWN);
        self.accepted += report.security_flags.iter().filter(|flag| flag.accepted).count();
        self.exposed += report.persistence.exposed_remaining;
        let members = report.uninspected.iter().filter(|content| content.kind == "member");
        self.unread
            .extend(members.filter_map(|it| Some(format!("{}:{}", report.source, it.location.member.as_ref()?))));
        self.diverted += usize::from(report.diverted.is_some());
        self.ids.extend(report.id.as_ref().filter(|id| settings.ids.contains(id)).cloned());
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.files += other.files;
        self.skipped += other.skipped;
        self.resumed += other.resumed;
        self.failures += other.failures;
        self.suppressed += other.suppressed;
        self.accepted += other.accepted;
        self.diverted += other.diverted;
        self.exposed += other.exposed;
        self.unknown += other.unknown;
        self.unread.extend(other.unread);
        self.unclean += other.unclean;
        self.remaining = self.remaining.max(other.remaining);
        self.risks.iter_mut().zip(other.risks).for_each(|(count, more)| *count += more);
        self.ids.extend(other.ids);
    }

    /// How many reports there are, failures aside.
    pub(crate) fn records(&self) -> usize {
        self.risks.iter().sum()
    }

    pub fn exit_code(&self, fail_on: FailOn) -> u8 {
        if self.failures > 0 {
            return 1;
        }
        let highest = LEVELS.into_iter().rfind(|&level| self.risks[level as usize] > 0);
        let failing = match fail_on {
            FailOn::Unclean => self.remaining,
            FailOn::Never => None,
            level => highest.filter(|&highest| highest >= LEVELS[level as usize + 1]),
        };
        failing.map_or(0, |level| 9 + level.max(Risk::Low) as u8)
    }
}

/// Such as "12 conversations in 2 files: 1 critical, 11 clean. 1 file skipped."
impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", counted(self.records() - self.unknown, "conversation"))?;
        if self.unknown > 0 {
            write!(formatter, " and {}", counted(self.unknown, "document"))?;
        }
        write!(formatter, " in {}", counted(self.files, "file"))?;
        let levels = LEVELS.iter().zip(self.risks).rev().filter(|(_, count)| *count > 0);
        for (index, (&level, count)) in levels.enumerate() {
            let name = if level == Risk::None { "clean" } else { level.as_str() };
            write!(formatter, "{} {count} {name}", if index == 0 { ":" } else { "," })?;
        }
        let notes = [
            (self.unclean, "conversation", " left unclean"),
            (self.exposed, "exposed turn", " kept"),
            (self.diverted, "conversation", " diverted for review"),
            (self.resumed, "file", " already done"),
            (self.skipped, "file", " skipped"),
            (self.suppressed, "finding", " suppressed"),
            (self.accepted, "finding", " accepted"),
            (self.failures, "error", ""),
        ];
        for (count, noun, state) in notes.into_iter().filter(|note| note.0 > 0) {
            write!(formatter, ". {}{state}", counted(count, noun))?;
        }
        if let Some(usage) = &self.judge {
            write!(formatter, ". Judge: {usage}")?;
        }
        formatter.write_str(".")?;
        let unread = name_some("Not read in archives:", self.unread.iter().map(Into::into).collect());
        self.passed_over.iter().chain(&unread).try_for_each(|names| write!(formatter, "\n{names}"))
    }
}

/// Such as "Passed over old.jsonl.1, notes.txt and 12 more."
pub(crate) fn name_passed_over(paths: &[PathBuf]) -> Option<String> {
    name_some("Passed over", paths.iter().map(|path| path.to_string_lossy()).collect())
}

/// Those that may hold conversations come first.
fn name_some(what: &str, mut names: Vec<Cow<'_, str>>) -> Option<String> {
    names.sort_by_cached_key(|name| ![".json", ".html"].iter().any(|kind| name.to_lowercase().contains(kind)));
    let more = names.len().saturating_sub(NAMES_SHOWN);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    names.truncate(NAMES_SHOWN);
    (!names.is_empty()).then(|| format!("{what} {}{more}.", escape(&names.join(", "))))
}
