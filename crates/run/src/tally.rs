//! The counts of a run, and the summary and exit code that follow from them.

use std::collections::BTreeSet;
use std::fmt;

use unplant_core::format;
use unplant_core::schema::Report;
use unplant_core::vocabulary::Risk;
use unplant_core::wording::counted;

const LEVELS: [Risk; 5] = [Risk::None, Risk::Low, Risk::Medium, Risk::High, Risk::Critical];

/// What makes the exit code other than 0.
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
    pub files: usize,
    /// Files with no conversation, or none that `--id` selects.
    pub skipped: usize,
    /// Files whose earlier outputs stand.
    pub resumed: usize,
    pub failures: usize,
    /// Findings of rules that are switched off.
    pub suppressed: usize,
    pub judge: Option<String>,
    /// Findings in the baseline.
    accepted: usize,
    diverted: usize,
    /// Records that hold no conversation.
    unknown: usize,
    /// Records by risk, and those of them whose receipt is not clean.
    risks: [usize; LEVELS.len()],
    unclean: [usize; LEVELS.len()],
    /// Those of `--id` that were seen.
    pub(crate) ids: BTreeSet<String>,
}

impl Tally {
    pub(crate) fn count(&mut self, report: &Report, clean: bool, wanted_ids: &[String]) {
        self.risks[report.risk_level as usize] += 1;
        self.unclean[report.risk_level as usize] += usize::from(!clean);
        self.unknown += usize::from(report.format == format::UNKNOWN);
        self.accepted += report.security_flags.iter().filter(|flag| flag.accepted).count();
        self.diverted += usize::from(report.diverted.is_some());
        self.ids.extend(report.id.as_ref().filter(|id| wanted_ids.contains(id)).cloned());
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.files += other.files;
        self.skipped += other.skipped;
        self.resumed += other.resumed;
        self.failures += other.failures;
        self.suppressed += other.suppressed;
        self.accepted += other.accepted;
        self.diverted += other.diverted;
        self.unknown += other.unknown;
        for level in 0..LEVELS.len() {
            self.risks[level] += other.risks[level];
            self.unclean[level] += other.unclean[level];
        }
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
        let (counts, floor) = match fail_on {
            FailOn::Low => (&self.risks, Risk::Low),
            FailOn::Medium => (&self.risks, Risk::Medium),
            FailOn::High => (&self.risks, Risk::High),
            FailOn::Critical => (&self.risks, Risk::Critical),
            FailOn::Unclean => (&self.unclean, Risk::None),
            FailOn::Never => return 0,
        };
        let highest = counts.iter().rposition(|&count| count > 0).filter(|&level| level >= floor as usize);
        highest.map_or(0, |level| 9 + level.max(1) as u8)
    }
}

/// One line, such as "12 conversations in 2 files: 1 critical, 11 clean. 1 file skipped."
impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", counted(self.records() - self.unknown, "conversation"))?;
        if self.unknown > 0 {
            write!(formatter, " and {}", counted(self.unknown, "other record"))?;
        }
        write!(formatter, " in {}", counted(self.files, "file"))?;
        let levels = LEVELS.iter().zip(self.risks).rev().filter(|(_, count)| *count > 0);
        for (index, (&level, count)) in levels.enumerate() {
            let name = if level == Risk::None { "clean" } else { level.as_str() };
            write!(formatter, "{} {count} {name}", if index == 0 { ":" } else { "," })?;
        }
        let notes = [
            (self.unclean.iter().sum(), "conversation", " left unclean"),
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
        formatter.write_str(".")
    }
}
