//! Decides whether an earlier run's outputs still stand.
//!
//! There is no state besides the outputs. The report's receipts hold the hashes of each record as
//! read and as written, so hashing both files again proves all three, whatever their times say.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::console::Results;
use crate::plan::Input;
use crate::{Listing, Run};
use unplant_core::schema::{Receipt, Report, SCHEMA_VERSION};
use unplant_core::vocabulary::Decision;
use unplant_store::container::Frames;
use unplant_store::input::{Frame, Record};

const ENVELOPE_START: &[u8] = b"{\"sanitized_history\":";

/// An earlier run's report and output, read in step with the input.
struct Earlier<'r> {
    run: &'r Run<'r>,
    source: String,
    report: BufReader<File>,
    output: Records<'r>,
    results: Results,
}

/// The records of a file, and a hash of everything between them.
struct Records<'r> {
    reader: Frames<'r>,
    layout: Sha256,
}

impl<'r> Run<'r> {
    /// What the input added to the earlier run, or None if it has to be processed again.
    /// A report with a failure in it never stands.
    pub(crate) fn resume(&'r self, input: &Input) -> Option<Results> {
        let size = input.path.metadata().ok().filter(|file| file.is_file())?.len();
        let report = BufReader::new(File::open(input.report(self.settings)?).ok()?);
        let (mut records, output) = (Records::open(self, &input.path)?, Records::open(self, &input.output()?)?);
        let mut earlier = Earlier { run: self, source: input.source(), report, output, results: Results::default() };
        while let Some(record) = records.next()? {
            earlier.confirm(&record)?;
        }
        let Earlier { mut report, mut output, mut results, .. } = earlier;
        let stands = output.next()?.is_none()
            && report.fill_buf().ok()?.is_empty()
            && (self.settings.envelope || records.layout.finalize() == output.layout.finalize());
        stands.then(|| {
            self.progress.advance(size);
            (results.tally.files, results.tally.resumed) = (1, 1);
            results
        })
    }
}

impl Earlier<'_> {
    /// Some if the report and the output go on with just what `record` gives.
    fn confirm(&mut self, record: &Record) -> Option<()> {
        let is_envelope = self.run.settings.envelope;
        let (receipt, mut written) = (self.receipt()?, self.output.next()??.bytes);
        // A conversation that encloses others has its record's hash too.
        if receipt.original_record_sha256.is_none() && receipt.original_sha256 == sha256(&record.bytes) {
            let is_same = receipt.sanitized_sha256 == sha256(&written);
            return (is_same && written.starts_with(ENVELOPE_START) == is_envelope).then_some(());
        }
        // The receipts of a record with several conversations leave out what lies between them.
        let (processed, _) = self.run.process(record).ok()?;
        let mut receipts = vec![receipt];
        for _ in 1..processed.count {
            receipts.push(self.receipt()?);
            if is_envelope {
                written.push(b'\n');
                written.extend(self.output.next()??.bytes);
            }
        }
        let hashes = |receipt: &Receipt| (receipt.original_sha256.clone(), receipt.sanitized_sha256.clone());
        let fresh = processed.conversations.iter().filter_map(|assessed| assessed.report.receipt.as_ref());
        let is_same = written == processed.output.as_ref().map_or(&record.bytes[..], |output| output.as_bytes());
        (is_same && fresh.map(hashes).eq(receipts.iter().map(hashes))).then_some(())
    }

    /// Counts and lists the report's next line, and returns its receipt if this run would issue the like.
    fn receipt(&mut self) -> Option<Receipt> {
        let mut line = String::new();
        self.report.read_line(&mut line).ok()?;
        let mut report: Report = serde_json::from_str(line.strip_suffix('\n')?).ok()?;
        let (receipt, sanitizer) = (report.receipt.take()?, self.run.sanitizer);
        let is_current = report.schema == SCHEMA_VERSION
            && report.diverted.is_none()
            && (report.decision != Decision::Review || self.run.settings.review_dir.is_none())
            && report.source == self.source
            && report.conversation == self.results.tally.records()
            && receipt.policy_sha256 == sanitizer.policy_sha256
            && receipt.detector == sanitizer.detector.version();
        self.results.tally.count(&report, receipt.clean, self.run.settings);
        if self.run.settings.listing == Listing::Json {
            self.results.listing.write_all(line.as_bytes()).ok()?;
        }
        is_current.then_some(receipt)
    }
}

impl<'r> Records<'r> {
    fn open(run: &Run<'r>, path: &Path) -> Option<Self> {
        let reader = Frames::open(path, run.settings.max_record_bytes, &run.sanitizer.policy.hints).ok()?;
        Some(Self { reader, layout: Sha256::new() })
    }

    /// The next record or the end, unless the file cannot be read.
    fn next(&mut self) -> Option<Option<Record>> {
        loop {
            match self.reader.next(true).ok()? {
                None => return Some(None),
                Some(Frame::Glue(glue)) => self.layout.update(glue),
                Some(Frame::Record(record)) => {
                    [&record.before[..], b"{}", &record.after].iter().for_each(|part| self.layout.update(part));
                    return record.fault.is_none().then_some(Some(record));
                }
            }
        }
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
