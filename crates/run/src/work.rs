//! The part of a run that any thread can do: records go through the engine, and reports become JSON.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use crate::audit::Entry;
use crate::{Listing, Run};
use unplant_core::engine::{Assessed, Processed, Request, sha256};
use unplant_core::error::Error;
use unplant_core::json::Document;
use unplant_core::{format, wording};
use unplant_store::input::{Frame, Place, Record};
use unplant_store::origin::{Change, Revision};

#[expect(clippy::large_enum_variant, reason = "nearly every piece is a record")]
pub(crate) enum Piece {
    Glue(Vec<u8>),
    Record(Finished),
}

/// A record after the engine.
pub(crate) struct Finished {
    /// Its original bytes, and where they lie in the input.
    pub record: Record,
    /// None when it equals the original.
    pub output: Option<String>,
    /// What that means for its container.
    pub changes: Vec<(i64, Change)>,
    /// Why it is left out.
    pub failure: Option<String>,
    /// Those that `--id` selects. The sink gives each report its position in the input.
    pub conversations: Vec<Assessed>,
    /// How many positions the record takes up.
    pub count: usize,
    /// Each report as JSON, when any is to be written.
    pub lines: Vec<UnnumberedLine>,
    pub notes: AuditNotes,
}

/// What is known of a record besides its reports.
#[derive(Default)]
pub(crate) struct AuditNotes {
    /// Its file in the review folder. It is then left out of the output.
    pub diverted: Option<PathBuf>,
    /// One for each report, when there is an audit log.
    pub entries: Vec<Entry>,
}

/// A report's line. Its position depends on every record before it, so that is filled in last.
pub(crate) struct UnnumberedLine {
    json: Vec<u8>,
    number: std::ops::Range<usize>,
}

impl Finished {
    pub fn sanitized(&self) -> &[u8] {
        self.output.as_ref().map_or(&self.record.bytes, |output| output.as_bytes())
    }
}

impl UnnumberedLine {
    fn new(assessed: &Assessed) -> Self {
        // Inside a string these quotes would be escaped, so the first match is the field.
        const KEY: &str = ",\"conversation\":";
        let json = wording::json(&assessed.report).into_bytes();
        let start = memchr::memmem::find(&json, KEY.as_bytes()).expect("a report has a position") + KEY.len();
        let digits = json[start..].iter().copied().take_while(u8::is_ascii_digit).count();
        Self { json, number: start..start + digits }
    }

    pub fn write(&self, position: usize, lines: &mut Vec<u8>) {
        for part in
            [&self.json[..self.number.start], position.to_string().as_bytes(), &self.json[self.number.end..], b"\n"]
        {
            lines.extend_from_slice(part);
        }
    }
}

impl Run<'_> {
    pub(crate) fn finish(&self, frame: Frame, source: &str) -> Piece {
        let record = match frame {
            Frame::Glue(glue) => return Piece::Glue(glue),
            Frame::Record(record) => record,
        };
        let (Processed { output, mut conversations, count }, changes, failure) = match self.process(&record) {
            Ok((processed, changes)) => (processed, changes, None),
            Err(error) => (Processed { output: None, conversations: Vec::new(), count: 1 }, Vec::new(), Some(error)),
        };
        conversations.iter_mut().for_each(|assessed| source.clone_into(&mut assessed.report.source));
        let is_withheld = matches!(failure, Some(Error::Withheld(_)));
        let failure = failure.map(|error| match &record.origin {
            Some(origin) => format!("{}: {error}", origin.locate("")),
            None => error.to_string(),
        });
        let (lines, notes) = (Vec::new(), AuditNotes::default());
        let mut finished = Finished { record, output, changes, failure, conversations, count, lines, notes };
        self.prepare_audit(&mut finished, source, is_withheld);
        if self.settings.writes || self.settings.listing == Listing::Json {
            finished.lines = finished.conversations.iter().map(UnnumberedLine::new).collect();
        }
        Piece::Record(finished)
    }

    /// For a record of a container, the output and its receipts are what reading the container back will give.
    pub(crate) fn process(&self, record: &Record) -> Result<(Processed, Vec<(i64, Change)>), Error> {
        let mut processed = self.scan(record)?;
        let Some(origin) = &record.origin else { return Ok((processed, Vec::new())) };
        for (index, assessed) in processed.conversations.iter_mut().enumerate() {
            origin.annotate(&mut assessed.report, index == 0);
        }
        let Some(edited) = &processed.output else { return Ok((processed, Vec::new())) };
        let reports = processed.conversations.iter().map(|assessed| &assessed.report);
        let original = record.text().map_err(Error::Unreadable)?;
        let Revision { text, changes } = origin.revise(original, edited, reports).map_err(Error::Withheld)?;
        if let Some(text) = text {
            let own = self.own_texts(&text, record.place, processed.count);
            for Assessed { report, .. } in &mut processed.conversations {
                if let (Some(receipt), Some(own)) = (&mut report.receipt, own.get(report.conversation)) {
                    receipt.sanitized_sha256 = sha256(own);
                    receipt.sanitized_record_sha256.iter_mut().for_each(|whole| *whole = sha256(&text));
                }
            }
            processed.output = Some(text);
        }
        Ok((processed, changes))
    }

    /// What a receipt covers, for each of the `count` conversations of a sanitized record.
    pub(crate) fn own_texts(&self, text: &str, place: Place, count: usize) -> Vec<String> {
        if count == 1 {
            return vec![text.to_owned()];
        }
        // The engine has read the same, so reading it again does not fail.
        let Ok(document) = Document::parse(text, place == Place::Sequence) else { return Vec::new() };
        let all = format::read(document.root(), &self.sanitizer.policy.hints).unwrap_or_default();
        all.iter().map(|conversation| conversation.layout.own_text().into_owned()).collect()
    }

    fn scan(&self, record: &Record) -> Result<Processed, Error> {
        let settings = self.settings;
        let request = Request {
            sequence: record.place == Place::Sequence,
            receipts: settings.writes || self.audit.is_some(),
            excerpts: !settings.writes && settings.listing != Listing::Json || self.audit.is_some(),
            envelope: settings.envelope,
            ids: &settings.ids,
        };
        guarded(record, |text| {
            let processed = self.sanitizer.process(text, request)?;
            // A record is written whole, so what shares it with a selected conversation is scanned too.
            if settings.writes && !settings.envelope && (1..processed.count).contains(&processed.conversations.len()) {
                return self.sanitizer.process(text, Request { ids: &[], ..request });
            }
            Ok(processed)
        })
    }
}

/// Scans a record's text. A syntax error gets its place in the input, and a panic costs only this record.
pub(crate) fn guarded(
    record: &Record,
    scan: impl FnOnce(&str) -> Result<Processed, Error>,
) -> Result<Processed, Error> {
    let text = record.text().map_err(Error::Unreadable)?;
    match catch_unwind(AssertUnwindSafe(|| scan(text))) {
        Ok(Err(Error::Unreadable(cause))) => Err(Error::Unreadable(record.diagnose().unwrap_or(cause))),
        Ok(result) => result,
        Err(_) => Err(Error::Withheld("an internal error stopped the scan; please report it".to_owned())),
    }
}
