//! What a line says about a conversation. Fields are only ever added.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::FORMAT_VERSION;
use unplant_core::schema::{Failure, Receipt, Report, SecurityFlag};
use unplant_core::vocabulary::{Decision, Flag, Risk, Treatment, Verdict};
use unplant_core::wording;

/// The JSON members of a line that can be written before its place in the input and the log is known.
pub(crate) struct Entry(String);

#[derive(Serialize)]
struct Outcome<'a> {
    id: Option<&'a str>,
    #[serde(flatten)]
    receipt: Option<&'a Receipt>,
    risk_level: Risk,
    decision: Decision,
    persistence: Verdict,
    flags: BTreeSet<Flag>,
    blocked_message_indices: &'a [usize],
    sanitization_summary: &'a str,
    findings: Vec<Finding<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diverted: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sanitized_history: Option<&'a str>,
}

#[derive(Serialize)]
struct Finding<'a> {
    index: Option<usize>,
    category: &'a str,
    rule: &'a str,
    severity: Risk,
    action: Treatment,
    fingerprint: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    accepted: bool,
    /// The whole passage, as it stood.
    #[serde(skip_serializing_if = "Option::is_none")]
    offending_text: Option<&'a str>,
    /// What it says, when that was hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    decoded_text: Option<&'a str>,
}

#[derive(Serialize)]
struct LeftOut<'a> {
    line: Option<usize>,
    error: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    diverted: Option<&'a str>,
}

/// A line as it is read back, for listing and filtering.
#[derive(Deserialize)]
pub struct Summary {
    pub time: String,
    pub source: String,
    pub conversation: Option<usize>,
    pub id: Option<String>,
    /// None, as is the summary, when there is an `error`.
    pub risk_level: Option<Risk>,
    pub sanitization_summary: Option<String>,
    pub error: Option<String>,
}

impl Entry {
    /// `report` needs its receipt and its excerpts.
    pub fn of(report: &Report, sanitized_history: Option<&str>) -> Self {
        let counted = || report.security_flags.iter().filter(|flag| !flag.accepted);
        let mut flags: BTreeSet<Flag> = counted().map(|flag| flag.flag).collect();
        flags.remove(&Flag::InjectionDetected);
        flags.insert(match (report.injection_detected, counted().next()) {
            (true, _) => Flag::InjectionDetected,
            (false, Some(_)) => Flag::Suspicious,
            (false, None) => Flag::Clean,
        });
        Self::from_members(&Outcome {
            id: report.id.as_deref(),
            receipt: report.receipt.as_ref(),
            risk_level: report.risk_level,
            decision: report.decision,
            persistence: report.persistence.verdict,
            flags,
            blocked_message_indices: &report.blocked_message_indices,
            sanitization_summary: &report.sanitization_summary,
            findings: report.security_flags.iter().map(Finding::of).collect(),
            diverted: report.diverted.as_deref(),
            sanitized_history,
        })
    }

    pub fn of_failure(failure: &Failure) -> Self {
        let Failure { line, error, diverted, .. } = failure;
        Self::from_members(&LeftOut { line: *line, error, diverted: diverted.as_deref() })
    }

    fn from_members(members: &impl Serialize) -> Self {
        Self(wording::json(members))
    }

    /// Adds the entry to `entries`, in the form that [`Log::append`](super::Log::append) takes.
    pub fn write(&self, command: &str, source: &str, conversation: Option<usize>, entries: &mut Vec<u8>) {
        let place = serde_json::json!({ "command": command, "source": source, "conversation": conversation });
        for (object, end) in [(&wording::json(&place), b','), (&self.0, b'\n')] {
            entries.extend_from_slice(&object.as_bytes()[1..object.len() - 1]);
            entries.push(end);
        }
    }
}

impl<'a> Finding<'a> {
    fn of(flag: &'a SecurityFlag) -> Self {
        let excerpt = flag.excerpt.as_ref().filter(|_| flag.evidence.is_some());
        let passage = excerpt.map(|excerpt| &excerpt.text[excerpt.span.clone()]);
        let is_hidden = |evidence: &&str| !passage.is_some_and(|text| text.contains(evidence.trim_end_matches('…')));
        Self {
            index: flag.index,
            category: &flag.category,
            rule: &flag.rule,
            severity: flag.severity,
            action: flag.action,
            fingerprint: &flag.fingerprint,
            accepted: flag.accepted,
            offending_text: passage,
            decoded_text: flag.evidence.as_deref().filter(is_hidden),
        }
    }
}

impl Summary {
    pub fn parse(line: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            audit: u32,
        }
        let invalid = |_| "not a line of an audit log".to_owned();
        match serde_json::from_slice::<Versioned>(line).map_err(invalid)?.audit {
            FORMAT_VERSION => serde_json::from_slice(line).map_err(invalid),
            other => Err(format!("log version {other} is not supported; this unplant reads version {FORMAT_VERSION}")),
        }
    }
}
