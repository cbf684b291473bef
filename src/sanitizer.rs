//! What a program can do to one record.

use unplant_core::engine::{self, Outcome, Request, examples, sha256};
use unplant_core::error::Error;
use unplant_core::json::Document;
use unplant_core::policy::Policy;
use unplant_core::report::envelope;
use unplant_core::rule::Rule;
use unplant_core::schema::{Receipt, Report};

/// Finds and removes planted instructions under one policy.
///
/// A *record* is one JSON value, such as a message list or a request body, or the JSON lines of one log.
/// JSON with no conversation in it is scanned as a document.
pub struct Sanitizer(pub(crate) engine::Sanitizer);

/// Why a sanitized record does not pass [`Sanitizer::verify`].
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// There is no report, or one comes from a check.
    #[error("there is no receipt; only sanitizing gives one")]
    NoReceipt,
    /// The record is not the one that was written.
    #[error("the sanitized record does not match its receipt")]
    Altered,
    /// The original is not the one that was read.
    #[error("the original does not match the receipt")]
    OtherOriginal,
    /// The receipt or a fresh scan says that something blocked is left. This is the report that says so.
    #[error("the record is not clean: {}", .0.sanitization_summary)]
    Unclean(Box<Report>),
    /// The fresh scan failed.
    #[error("the record cannot be scanned: {0}")]
    Unscannable(#[from] Error),
}

impl Sanitizer {
    /// Checks the policy, compiles its rules and loads the weights.
    pub fn new(policy: Policy) -> Result<Self, Error> {
        engine::Sanitizer::new(policy).map(Self)
    }

    /// Also asks a language model, which may add findings and clears none. Its key is read from the environment.
    #[cfg(feature = "judge")]
    pub fn with_judge(self, settings: &crate::judge::Settings) -> Result<Self, Error> {
        let judge = unplant_judge::Judge::new(settings, self.0.policy.evidence)?;
        Ok(Self(self.0.with_judge(Box::new(judge))))
    }

    /// The record without what is blocked, and a report with a receipt for each conversation in it.
    pub fn sanitize(&self, record: &str) -> Result<Outcome, Error> {
        let (before, value, after) = split(record);
        let mut outcome = self.0.outcome(value, Request { receipts: true, ..request(value) })?;
        outcome.output.insert_str(0, before);
        outcome.output += after;
        Ok(outcome)
    }

    /// Like [`sanitize`](Self::sanitize), but the output is the envelope of each conversation, a line each.
    pub fn envelopes(&self, record: &str) -> Result<Outcome, Error> {
        let value = split(record).1;
        self.0.outcome(value, Request { receipts: true, envelope: true, ..request(value) })
    }

    /// The reports alone, with no receipts.
    pub fn check(&self, record: &str) -> Result<Vec<Report>, Error> {
        let value = split(record).1;
        Ok(self.0.outcome(value, request(value))?.reports)
    }

    /// Checks that `sanitized`, and the `original` if given, are what a record's `reports` describe, and that a
    /// fresh scan is clean.
    pub fn verify(&self, sanitized: &str, reports: &[Report], original: Option<&str>) -> Result<(), Mismatch> {
        let receipts: Option<Vec<&Receipt>> = reports.iter().map(|report| report.receipt.as_ref()).collect();
        let receipts = receipts.filter(|receipts| !receipts.is_empty()).ok_or(Mismatch::NoReceipt)?;
        let written = split(sanitized).1;
        let histories: Option<Vec<String>> = written.lines().map(envelope::history).collect();
        let whole = receipts[0].sanitized_record_sha256.as_ref().unwrap_or(&receipts[0].sanitized_sha256);
        let is_written = match histories {
            Some(_) => written.lines().map(sha256).eq(receipts.iter().map(|it| it.sanitized_sha256.clone())),
            None => sha256(written) == *whole,
        };
        if !is_written {
            return Err(Mismatch::Altered);
        }
        let read = receipts[0].original_record_sha256.as_ref().unwrap_or(&receipts[0].original_sha256);
        if original.is_some_and(|original| sha256(split(original).1) != *read) {
            return Err(Mismatch::OtherOriginal);
        }
        let mut unclean = reports.iter().zip(receipts).find(|(_, receipt)| !receipt.clean).map(|it| it.0.clone());
        for record in histories.unwrap_or_else(|| vec![written.to_owned()]) {
            unclean = unclean.or(self.check(&record)?.into_iter().find(|report| report.injection_detected));
        }
        unclean.map_or(Ok(()), |report| Err(Mismatch::Unclean(report.into())))
    }

    /// The built-in rules and those of the policy.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.0.detector.rules().iter().map(|rule| &**rule)
    }

    /// A sentence for each example of `rule` that does not come out as it says under this policy.
    pub fn test_rule(&self, rule: &Rule) -> Vec<String> {
        examples::faults(&self.0, rule)
    }
}

/// A byte order mark and white space, the value that receipts cover, and white space.
fn split(record: &str) -> (&str, &str, &str) {
    let rest = record.trim_start_matches('\u{feff}').trim_ascii_start();
    let (value, after) = rest.split_at(rest.trim_ascii_end().len());
    (&record[..record.len() - rest.len()], value, after)
}

/// A record whose first line is a whole value, with more to follow, is a log.
pub(crate) fn request(record: &str) -> Request<'static> {
    let first = record.trim_ascii().split_once('\n');
    Request { sequence: first.is_some_and(|(line, _)| Document::parse(line, false).is_ok()), ..Request::default() }
}
