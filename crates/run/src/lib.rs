//! A run of `sanitize` or `check` over many inputs, its [`audit`] log, and the means to [`verify`] what it wrote.
//! [`memory`] does the same to one input that a program holds.
//!
//! ```text
//! plan         which files are read, and where their outputs go
//! ownership    which files an output may replace
//! schedule     equal workers take batches of records, from a file each or from one file together
//! work         a batch goes through the engine, on any thread
//! sink         one for each input: takes its finished records in order, and writes its files
//! audit_trail  one for each input: its audit entries and diverted records
//! console      one for the run: takes each input's listing and errors in order
//! ```
#![forbid(unsafe_code)]

pub mod audit;
mod audit_trail;
mod console;
pub mod memory;
mod ordered;
mod output;
mod ownership;
mod plan;
mod progress;
mod resume;
mod review_dir;
mod schedule;
mod sink;
mod staged;
mod tally;
pub mod verify;
mod work;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use console::Console;
pub use console::{print_error, print_warning};
pub use ownership::{Content, Reads};
pub use plan::Plan;
use progress::Progress;
pub use schedule::{STACK_BYTES, thread_pool};
pub use staged::Staged;
pub use tally::{FailOn, Tally};
use unplant_core::engine::Sanitizer;
use unplant_store::walk::Selection;

/// Everything about a run but its policy.
#[derive(Debug, Default)]
pub struct Settings {
    pub paths: Vec<PathBuf>,
    pub selection: Selection,
    /// What was read for the policy, such as baselines. No output may replace these either.
    pub policy_files: Vec<PathBuf>,
    /// `sanitize`, not `check`.
    pub writes: bool,
    /// What the run as a whole lists, on stdout or in `report`.
    pub listing: Listing,
    pub report: Option<PathBuf>,
    pub out_dir: Option<PathBuf>,
    pub review_dir: Option<PathBuf>,
    pub audit_log: Option<PathBuf>,
    /// The audit log holds each sanitized conversation.
    pub audit_history: bool,
    pub envelope: bool,
    pub resume: bool,
    pub ids: Vec<String>,
    pub allow_empty: bool,
    pub max_record_bytes: usize,
    pub jobs: usize,
    pub quiet: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Listing {
    #[default]
    None,
    /// The report's lines.
    Json,
    /// Findings as a compiler shows them.
    Text,
    /// Results and failures, which become a SARIF log at the end.
    Sarif,
    /// What would change.
    Diff,
}

/// What every worker shares.
struct Run<'a> {
    settings: &'a Settings,
    sanitizer: &'a Sanitizer,
    plan: &'a Plan,
    progress: &'a Progress,
    console: Console<'a>,
    audit: Option<audit::Log>,
}

/// Processes every input. A fault in one of them is reported and counted; an error ends the run.
pub fn run(settings: &Settings, sanitizer: &Sanitizer, plan: &Plan) -> anyhow::Result<Tally> {
    if settings.writes {
        staged::clean_up_on_interrupt()?;
    }
    if settings.resume {
        plan.output_folders().into_iter().for_each(staged::remove_abandoned);
    }
    let audit = settings.audit_log.as_deref().map(|path| audit::Log::open(path, print_warning)).transpose()?;
    let progress = &Progress::new(plan, settings.quiet);
    let run = Run { settings, sanitizer, plan, progress, console: Console::new(settings, plan, progress)?, audit };
    schedule::work_through(&run)?;
    progress.finish();
    let mut tally = run.console.close(plan, sanitizer)?;
    tally.judge = sanitizer.judge.as_ref().map(|judge| judge.usage());
    Ok(tally)
}

/// A panic outside the engine ends the process, so no lock is ever found poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
