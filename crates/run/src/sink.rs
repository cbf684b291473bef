//! Takes one input's finished records in order, and decides at its end what becomes of its files.

use std::fs::Metadata;
use std::io::{self, Write};

use crate::audit_trail::AuditTrail;
use crate::console::Results;
use crate::output::{Form, Output};
use crate::plan::Input;
use crate::staged::{Staged, mode_of};
use crate::work::{Finished, Piece};
use crate::{Listing, Run};
use unplant_core::schema::{Failure, Report, SCHEMA_VERSION};
use unplant_core::wording;
use unplant_view::diff;
use unplant_view::sarif;

const NOTHING_TO_SCAN: &str = "it holds nothing to scan; pass --allow-empty if that is expected";

pub(crate) struct Sink<'r> {
    run: &'r Run<'r>,
    index: usize,
    input: &'r Input,
    /// The file before it was read.
    metadata: Option<Metadata>,
    /// It is read from a consistent copy, so it may change meanwhile.
    is_snapshot: bool,
    output: Option<Output>,
    report: Option<Staged>,
    /// Report lines on their way to `report` and the listing.
    lines: Vec<u8>,
    results: Results,
    audit_trail: AuditTrail<'r>,
    /// The position of the next conversation.
    position: usize,
    /// The input is known not to be skipped: it has shown a record or a failure.
    is_live: bool,
    /// Why its output cannot be written.
    fault: Option<String>,
}

impl<'r> Sink<'r> {
    pub fn new(run: &'r Run<'r>, index: usize) -> Self {
        let (input, settings) = (&run.plan.inputs[index], run.settings);
        Self {
            run,
            index,
            input,
            metadata: None,
            is_snapshot: false,
            output: None,
            report: None,
            lines: Vec::new(),
            results: Results::default(),
            audit_trail: AuditTrail::new(run),
            position: 0,
            // A pipeline that allows an empty input still expects its output.
            is_live: settings.writes && settings.allow_empty && input.is_named && settings.ids.is_empty(),
            fault: None,
        }
    }

    /// Prepares the outputs of an input that could be opened.
    pub fn start(&mut self, form: Form, metadata: Option<Metadata>) -> Result<(), String> {
        let settings = self.run.settings;
        self.metadata = metadata;
        self.is_snapshot = matches!(&form, Form::Container(container) if container.is_database);
        if settings.writes {
            if self.metadata.is_none() && !self.input.is_stdin() && settings.out_dir.is_none() {
                return Err("it is not a regular file; pipe it to `unplant sanitize -` or pass --out-dir".to_owned());
            }
            let output = Output::new(self.input.stage_output(), form, settings.envelope);
            self.output = Some(output.map_err(|error| error.to_string())?);
            self.report = self.input.stage_report(settings);
        }
        Ok(())
    }

    /// Takes the next batch. Returns false once nothing more can be written.
    pub fn accept(&mut self, pieces: Vec<Piece>) -> bool {
        if self.fault.is_none() {
            let written = pieces.into_iter().try_for_each(|piece| match (piece, &mut self.output) {
                (Piece::Record(finished), _) => self.record(finished),
                (Piece::Glue(glue), Some(output)) => output.glue(&glue),
                (Piece::Glue(_), None) => Ok(()),
            });
            self.fault = written.and_then(|()| self.hand_on()).err().map(|error| error.to_string());
        }
        self.fault.is_none()
    }

    /// Everything that is done for each record, in the order of the input, starts here.
    fn record(&mut self, mut finished: Finished) -> io::Result<()> {
        let settings = self.run.settings;
        let first_line = self.lines.len();
        if let Some(cause) = finished.failure.take() {
            let diverted = finished.notes.diverted.as_ref().map(|path| path.to_string_lossy().into_owned());
            self.fail(Some((self.position, finished.record.start.line)), cause, diverted);
        }
        for (index, assessed) in finished.conversations.iter_mut().enumerate() {
            assessed.report.conversation += self.position;
            self.is_live = true;
            self.results.tally.count(&assessed.report, assessed.clean, settings);
            self.results.tally.suppressed += assessed.suppressed;
            if let Some(line) = finished.lines.get(index) {
                line.write(assessed.report.conversation, &mut self.lines);
            }
        }
        self.audit_trail.record(&finished, &self.lines[first_line..]);
        self.list(&finished)?;
        self.position += finished.count;

        let is_kept = !finished.conversations.is_empty() && finished.notes.diverted.is_none();
        match &mut self.output {
            Some(output) if is_kept => output.keep(&finished),
            Some(output) => output.leave_out(&finished.record),
            None => Ok(()),
        }
    }

    /// Shows a record's findings in the forms that need its bytes.
    fn list(&mut self, finished: &Finished) -> io::Result<()> {
        let (record, policy) = (&finished.record, &self.run.sanitizer.policy);
        let reports = finished.conversations.iter().map(|assessed| &assessed.report);
        let all = || reports.clone().collect::<Vec<&Report>>();
        let text = match (self.run.settings.listing, &finished.output) {
            (Listing::Text, _) => self.run.console.text.findings(record, reports),
            (Listing::Diff, Some(output)) => {
                diff::render(&self.run.console.text, record, output, &all(), policy.evidence)
            }
            (Listing::Sarif, _) => {
                sarif::results(record, &all(), &mut self.lines);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.results.listing.write_all(text.as_bytes())
    }

    /// Reports the record at a position and line or, without one, the whole input.
    fn fail(&mut self, record: Option<(usize, usize)>, error: String, diverted: Option<String>) {
        let (conversation, line) = record.unzip();
        let failure =
            Failure { schema: SCHEMA_VERSION, source: self.input.source(), conversation, line, error, diverted };
        self.lines.extend(wording::json(&failure).bytes().chain([b'\n']));
        self.audit_trail.fail(&failure);
        self.results.fail(failure);
        self.is_live = true;
    }

    /// Whether results are shown as they come. Those of a file that is written wait until it is.
    fn streams(&self) -> bool {
        self.is_live && (!self.run.settings.writes || self.input.is_stdin())
    }

    fn hand_on(&mut self) -> io::Result<()> {
        self.audit_trail.release(self.run.settings.writes && self.streams(), self.metadata.as_ref())?;
        self.write_lines()?;
        if let Some(output) = &mut self.output {
            output.drain(self.is_live)?;
        }
        if self.streams() {
            self.run.console.offer(self.index, &mut self.results);
        }
        Ok(())
    }

    fn write_lines(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.lines);
        if matches!(self.run.settings.listing, Listing::Json | Listing::Sarif) {
            self.results.listing.write_all(&lines)?;
        }
        self.report.as_mut().map_or(Ok(()), |report| report.write_all(&lines))
    }

    /// Ends the input, which was read to its `end` or failed there.
    pub fn conclude(mut self, end: Result<(), String>) {
        let settings = self.run.settings;
        let is_required = self.input.is_named && !settings.allow_empty && settings.ids.is_empty();
        let result = match self.fault.take().map_or(end, Err) {
            Ok(()) if self.is_live => self.commit().map_err(|error| error.to_string()),
            Ok(()) if is_required => {
                self.report = None;
                Err(NOTHING_TO_SCAN.to_owned())
            }
            Ok(()) => {
                self.results = Results::default();
                self.results.tally.skipped = 1;
                Ok(())
            }
            failed => failed,
        };
        if let Err(fault) = result {
            self.abandon(fault);
        }
        self.results.tally.files = 1 - self.results.tally.skipped;
        self.run.console.conclude(self.index, self.results);
    }

    /// Both files are complete before either appears, and the report comes last.
    fn commit(&mut self) -> io::Result<()> {
        self.audit_trail.release(true, self.metadata.as_ref())?;
        let has_content = self.results.tally.failures == 0 || self.results.tally.records() > 0;
        let mut output = self.output.take().filter(|_| has_content || self.input.is_stdin());
        output.as_mut().map_or(Ok(()), Output::seal)?;
        self.report.as_mut().map_or(Ok(()), Staged::flush)?;
        if let (Some(before), true) = (&self.metadata, self.run.settings.writes && !self.is_snapshot) {
            let state = |file: &Metadata| (file.len(), file.modified().ok());
            if !self.input.path.metadata().is_ok_and(|now| state(&now) == state(before)) {
                return Err(io::Error::other("the file changed while it was read; run again once it is complete"));
            }
        }
        let mode = self.metadata.as_ref().map(mode_of);
        let Some(output) = output else { return self.commit_lone_report() };
        output.commit(mode)?;
        self.report.take().map_or(Ok(()), |report| report.commit(mode))
    }

    /// Withdraws the output, and the receipts for it, and reports `fault` in their place.
    fn abandon(&mut self, fault: String) {
        self.output = None;
        self.lines.clear();
        self.report = self.report.take().and(self.input.stage_report(self.run.settings));
        if !self.streams() {
            self.results.withdraw();
        }
        self.audit_trail.withdraw();
        self.fail(None, fault, None);
        // Where this fails too, the fault is still on stderr and in the exit code.
        let _ = self.audit_trail.release(true, None);
        let _ = self.write_lines().and_then(|()| self.commit_lone_report());
    }

    /// A report beside somebody else's file would make it pass for an output in the next run.
    fn commit_lone_report(&mut self) -> io::Result<()> {
        let is_obstructed = self.input.stage_output().is_some_and(|output| output.is_obstructed());
        let report = self.report.take().filter(|_| !is_obstructed);
        report.map_or(Ok(()), |report| report.commit(self.metadata.as_ref().map(mode_of)))
    }
}
