//! One input that lies in memory, framed and scanned as a file would be.

use std::io;

use crate::work::guarded;
use unplant_core::engine::{Request, Sanitizer};
use unplant_core::error::Error;
use unplant_core::schema::{Failure, SCHEMA_VERSION};
use unplant_core::wording;
use unplant_store::input::{Compression, Frame, Place, Reader, Record, Source, Stop};
use unplant_store::output::Writer;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Reports without receipts, and no output.
    Check,
    Sanitize,
    /// The output is an envelope a line, never compressed.
    Envelopes,
}

#[derive(Debug, Default)]
pub struct Scanned {
    /// Without the records that failed. Empty when the input failed as a whole.
    pub output: Vec<u8>,
    /// A line of JSON for each conversation in the output.
    pub reports: Vec<String>,
    /// A line of JSON for each failure.
    pub failures: Vec<String>,
    /// The first failure was of a record that could be read.
    pub is_withheld: bool,
}

impl Scanned {
    /// Reports the record at a position and line or, without one, the whole input.
    fn fail(&mut self, record: Option<(usize, usize)>, error: &Error) {
        let ((conversation, line), source) = (record.unzip(), String::new());
        self.is_withheld |= self.failures.is_empty() && matches!(error, Error::Withheld(_));
        let failure =
            Failure { schema: SCHEMA_VERSION, source, conversation, line, error: error.to_string(), diverted: None };
        self.failures.push(wording::json(&failure));
    }
}

/// A record of more than `limit` bytes fails.
pub fn scan(sanitizer: &Sanitizer, input: &[u8], limit: usize, task: Task) -> Scanned {
    read(sanitizer, input, limit, task).unwrap_or_else(|fault| {
        let mut failed = Scanned::default();
        failed.fail(None, &Error::Unreadable(fault.to_string()));
        failed
    })
}

fn read(sanitizer: &Sanitizer, input: &[u8], limit: usize, task: Task) -> io::Result<Scanned> {
    let source = Source::new(input)?;
    let writer = Writer::new(if task == Task::Sanitize { source.compression } else { Compression::None })?;
    let mut reader = Reader::new(source, limit, &sanitizer.policy.hints);
    let mut pass = Pass { sanitizer, task, writer, position: 0, scanned: Scanned::default() };
    loop {
        match reader.next(true) {
            Ok(Some(Frame::Record(record))) => pass.record(&record)?,
            Ok(Some(Frame::Glue(glue))) if task == Task::Sanitize => pass.writer.write(&[&glue])?,
            Ok(Some(Frame::Glue(_))) | Err(Stop::Pause) => {}
            Ok(None) if pass.position == 0 => return Err(io::Error::other("the input holds nothing to scan")),
            Ok(None) => break,
            Err(Stop::Fault(fault)) => return Err(io::Error::other(fault)),
        }
    }
    pass.writer.finish()?;
    pass.writer.drain(&mut pass.scanned.output)?;
    Ok(pass.scanned)
}

struct Pass<'s> {
    sanitizer: &'s Sanitizer,
    task: Task,
    writer: Writer,
    /// Of the next conversation.
    position: usize,
    scanned: Scanned,
}

impl Pass<'_> {
    fn record(&mut self, record: &Record) -> io::Result<()> {
        let request = Request {
            sequence: record.place == Place::Sequence,
            receipts: self.task != Task::Check,
            envelope: self.task == Task::Envelopes,
            ..Request::default()
        };
        let processed = match guarded(record, |text| self.sanitizer.process(text, request)) {
            Ok(processed) => processed,
            Err(error) => {
                self.scanned.fail(Some((self.position, record.start.line)), &error);
                self.position += 1;
                return if self.task == Task::Sanitize { self.writer.leave_out(record) } else { Ok(()) };
            }
        };
        for mut assessed in processed.conversations {
            assessed.report.conversation += self.position;
            self.scanned.reports.push(wording::json(&assessed.report));
        }
        self.position += processed.count;
        let sanitized = processed.output.as_ref().map_or(&record.bytes[..], String::as_bytes);
        match self.task {
            Task::Check => Ok(()),
            Task::Sanitize => self.writer.keep(record, sanitized),
            Task::Envelopes => self.writer.write(&[sanitized, b"\n"]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use unplant_core::detect::Detector;
    use unplant_core::engine::Judge;
    use unplant_core::findings::Findings;
    use unplant_core::policy::Policy;

    struct Panicking;

    impl Judge for Panicking {
        fn identity(&self) -> &[u8] {
            b""
        }

        fn consult(&self, _: &mut Findings<'_>, _: &Detector) -> Result<(), Error> {
            panic!("a fault in the engine")
        }

        fn usage(&self) -> String {
            String::new()
        }
    }

    #[test]
    fn a_panic_withholds_its_record_and_no_other() {
        let sanitizer = Sanitizer::new(Policy::default()).unwrap().with_judge(Box::new(Panicking));
        // No judge is asked about a document.
        let (chat, document) = (r#"{"messages": [{"role": "user", "content": "Hello."}]}"#, r#"{"size": 3}"#);
        let scanned = scan(&sanitizer, format!("{chat}\n{document}\n").as_bytes(), 1000, Task::Sanitize);
        assert_eq!(scanned.output, format!("{document}\n").as_bytes());
        assert!(scanned.is_withheld && scanned.failures[0].contains("an internal error"));
        assert_eq!((scanned.reports.len(), scanned.failures.len()), (1, 1));
    }
}
