//! What lets a run be accounted for afterwards: complete receipts, the audit log and the review folder.

use std::fs::Metadata;
use std::io;

use crate::Run;
use crate::audit::Entry;
use crate::review_dir::{self, Diversion};
use crate::staged::mode_of;
use crate::work::Finished;
use unplant_core::schema::Failure;
use unplant_core::vocabulary::Decision;

impl Run<'_> {
    /// Decides whether a record is diverted and completes its reports. Any thread can do this.
    pub(crate) fn prepare_audit(&self, finished: &mut Finished, source: &str, is_withheld: bool) {
        let settings = self.settings;
        let needs_review =
            || is_withheld || finished.conversations.iter().any(|found| found.report.decision == Decision::Review);
        let folder = settings.review_dir.as_ref().filter(|_| needs_review());
        let diverted = folder.map(|folder| review_dir::path_for(folder, source, &finished.record));

        let has_history = settings.audit_history && self.sanitizer.policy.evidence;
        let histories = if has_history { self.histories(finished) } else { Vec::new() };

        for (index, assessed) in finished.conversations.iter_mut().enumerate() {
            let report = &mut assessed.report;
            report.diverted = diverted.as_ref().map(|path| path.to_string_lossy().into_owned());
            if let Some(receipt) = &mut report.receipt {
                receipt.partial = !settings.ids.is_empty();
            }
            if self.audit.is_some() {
                finished.notes.entries.push(Entry::of(report, histories.get(index).map(String::as_str)));
                report.receipt.take_if(|_| !settings.writes);
            }
        }
        finished.notes.diverted = diverted;
    }

    /// For each report, the bytes that its `sanitized_sha256` covers.
    fn histories(&self, finished: &Finished) -> Vec<String> {
        let text = String::from_utf8_lossy(finished.sanitized());
        if self.settings.envelope {
            return text.split('\n').map(str::to_owned).collect();
        }
        let all = self.own_texts(&text, finished.record.place, finished.count);
        finished.conversations.iter().filter_map(|assessed| all.get(assessed.report.conversation).cloned()).collect()
    }
}

/// One input's audit entries and diverted records, on their way out.
pub(crate) struct AuditTrail<'r> {
    run: &'r Run<'r>,
    entries: Vec<u8>,
    is_synced: bool,
    diversions: Vec<Diversion>,
}

impl<'r> AuditTrail<'r> {
    pub fn new(run: &'r Run<'r>) -> Self {
        Self { run, entries: Vec::new(), is_synced: true, diversions: Vec::new() }
    }

    /// Takes a record whose reports have their positions. `report` is their lines, or its failure's.
    pub fn record(&mut self, finished: &Finished, report: &[u8]) {
        for (entry, assessed) in finished.notes.entries.iter().zip(&finished.conversations) {
            self.enter(entry, &assessed.report.source, Some(assessed.report.conversation));
        }
        if let Some(path) = finished.notes.diverted.clone() {
            self.diversions.push(Diversion { path, record: finished.record.bytes.clone(), report: report.to_vec() });
        }
    }

    pub fn fail(&mut self, failure: &Failure) {
        if self.run.audit.is_some() {
            self.enter(&Entry::of_failure(failure), &failure.source, failure.conversation);
        }
    }

    fn enter(&mut self, entry: &Entry, source: &str, conversation: Option<usize>) {
        let command = if self.run.settings.writes { "sanitize" } else { "check" };
        entry.write(command, source, conversation, &mut self.entries);
    }

    /// Forgets what has not been released.
    pub fn withdraw(&mut self) {
        *self = Self::new(self.run);
    }

    /// Logs the entries, then writes the diverted records. When output `is_due`, the log is on disk afterwards.
    pub fn release(&mut self, is_due: bool, input: Option<&Metadata>) -> io::Result<()> {
        if let Some(log) = &self.run.audit {
            if !self.entries.is_empty() {
                log.append(&std::mem::take(&mut self.entries))?;
                self.is_synced = false;
            }
            if !self.is_synced && (is_due || !self.diversions.is_empty()) {
                log.sync()?;
                self.is_synced = true;
            }
        }
        let (mode, folder_mode) = (input.map(mode_of), self.run.plan.shared_folder_mode);
        self.diversions.drain(..).try_for_each(|diversion| diversion.commit(mode, folder_mode))
    }
}
