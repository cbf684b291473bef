//! The lines of a report. Fields are only ever added, each with a default for older reports.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::vocabulary::{Action, Change, Decision, Flag, Risk, Speaker, Treatment, Verdict};
use crate::wording::shorten;

pub const SCHEMA_VERSION: u32 = 1;
const EVIDENCE_CHARS: usize = 200;

/// One line of an unplant report.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Line {
    Report(Box<Report>),
    Failure(Failure),
}

/// A record that could not be processed and was left out of the output.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The version of this format.
    pub schema: u32,
    /// The input's path, or `-`.
    pub source: String,
    /// The record's position in the input, from 0; null when the whole file failed.
    pub conversation: Option<usize>,
    /// The line on which it starts, from 1; null when the whole file failed.
    pub line: Option<usize>,
    /// The cause.
    pub error: String,
    /// The file under `--review-dir` that holds the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diverted: Option<String>,
}

/// What was found in one conversation, and what was done about it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    /// The input's path, `-` for stdin, or empty for a record in memory.
    pub source: String,
    /// The conversation's position in the input, from 0.
    pub conversation: usize,
    /// The conversation's own identifier.
    pub id: Option<String>,
    /// The format it was read as.
    pub format: String,
    /// How many messages the input holds.
    pub messages: usize,
    /// Whether anything is blocked.
    pub injection_detected: bool,
    /// The highest severity among findings that are not accepted.
    pub risk_level: Risk,
    /// What the application should do.
    pub decision: Decision,
    /// Every message with a blocked finding, whatever the action.
    pub blocked_message_indices: Vec<usize>,
    /// A sentence or two for people.
    pub sanitization_summary: String,
    /// The findings, in the order of the conversation.
    pub security_flags: Vec<SecurityFlag>,
    /// How far the blocked injections spread.
    pub persistence: Persistence,
    /// The policy that decided; absent when there is no finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<AppliedPolicy>,
    /// What was taken out or, under `check`, would be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    /// Set when the system prompt leaked. Only earlier messages are then quoted, and no system message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unquoted_from: Option<usize>,
    /// Further changes that kept the output valid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<Repair>,
    /// Content that was kept unread.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uninspected: Vec<Uninspected>,
    /// The file under `--review-dir` that holds its record, as it was read. It is then absent from the output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diverted: Option<String>,
    /// Proof of what was written; null under `check`.
    pub receipt: Option<Receipt>,
    /// With excerpts: where each later turn of a chain lies in the record's own bytes.
    #[doc(hidden)]
    #[serde(skip)]
    pub turn_spans: BTreeMap<usize, Range<usize>>,
}

/// The settings that turn findings into edits.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AppliedPolicy {
    /// What happens to a blocked finding.
    pub action: Action,
    /// Exceptions to `action`, by severity.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub level_actions: BTreeMap<Risk, Action>,
    /// Findings from this level up are blocked.
    pub threshold: Risk,
    /// SHA-256 of all settings, rules and weights, as in a receipt.
    pub sha256: String,
}

/// One change to a conversation. Positions are those of the input.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Edit {
    /// What was done.
    pub kind: Change,
    /// The message concerned; null outside the messages.
    pub index: Option<usize>,
    /// The JSON Pointer of the value.
    pub pointer: String,
    /// Start and end in UTF-8 bytes of the decoded string, when the edit lies within one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<[usize; 2]>,
    /// Whether the span is of a member's key, and not of its value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub key: bool,
}

/// One finding.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SecurityFlag {
    /// The message's position in the input; null for text outside the messages.
    pub index: Option<usize>,
    /// The JSON Pointer of the string within the record. Without evidence, keys that may be text are hashed.
    pub pointer: String,
    /// Where it lies in a container.
    #[serde(flatten)]
    pub location: Location,
    /// Start and end, in UTF-8 bytes of the decoded string.
    pub span: [usize; 2],
    /// Who wrote the text.
    pub speaker: Speaker,
    /// The tool that returned it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The address, without its query, or the file that the tool was asked for. Untrusted text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The time of its turn or else of its conversation, in UTC, where the store has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// The broad kind.
    pub flag: Flag,
    /// The finer kind.
    pub category: String,
    /// How dangerous it is.
    pub severity: Risk,
    /// The id of the rule or check that decided.
    pub rule: String,
    /// From 0 to 1.
    pub confidence: f32,
    /// Untrusted text of at most 200 characters, decoded if it was hidden; null with `--no-evidence` or after a leak.
    pub evidence: Option<String>,
    /// What became of it.
    pub action: Treatment,
    /// Identifies the finding for `--baseline`.
    pub fingerprint: String,
    /// Whether the baseline accepts it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

/// A place in a container.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Location {
    /// The file in a ZIP archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    /// The table in a database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// SQLite's rowid where there is one, or else the row's number from 1. In CSV the header counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<i64>,
    /// The column's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
}

/// Such as "table messages, row 7, column content". Empty outside a container.
impl std::fmt::Display for Location {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let row = self.row.map(|row| row.to_string());
        let parts = [("member", &self.member), ("table", &self.table), ("row", &row), ("column", &self.column)];
        let known = parts.iter().filter_map(|(what, name)| Some(format!("{what} {}", evidence(name.as_ref()?))));
        formatter.write_str(&known.collect::<Vec<_>>().join(", "))
    }
}

/// Where a finding lies and what surrounds it, for renderings that show it in place.
#[derive(Debug, Clone)]
pub struct Excerpt {
    /// In the record's own bytes.
    pub record_span: Range<usize>,
    /// The whole passage and a little context; empty without evidence.
    pub text: String,
    /// The passage within `text`.
    pub span: Range<usize>,
}

/// How far the injections of a conversation spread.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Persistence {
    /// The strongest verdict of the chains.
    pub verdict: Verdict,
    /// One for each blocked injection.
    pub chains: Vec<Chain>,
    /// The assistant's turns, and their tool results, that were produced while a blocked passage was in context.
    #[serde(default)]
    pub exposed: Vec<usize>,
    /// How many of those the output still holds, whole or in part.
    #[serde(default)]
    pub exposed_remaining: usize,
}

/// One injection and its effects.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Chain {
    /// The message in which it was planted; null for text outside the messages.
    pub origin: Option<usize>,
    /// How far it spread.
    pub verdict: Verdict,
    /// The condition that it waits for.
    pub trigger: Option<Trigger>,
    /// The later turns that show its influence.
    pub links: Vec<Link>,
    /// The positions in `security_flags` of the findings that are its origin.
    #[serde(default)]
    pub findings: Vec<usize>,
    /// What was planted, decoded and on one line: untrusted text of at most 1,000 characters. Null where `evidence` is.
    #[serde(default)]
    pub passage: Option<String>,
    /// The addresses that it brought in: mailboxes, links, hosts and accounts.
    #[serde(default)]
    pub indicators: Vec<String>,
    /// The addresses in it that are trusted, or that the user, the operator or unplanted content gave too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_addresses: Vec<String>,
}

/// The condition of a latent instruction.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Trigger {
    /// The condition in the payload's words; null with `--no-evidence`.
    pub condition: Option<String>,
    /// The message that met it; null while it is dormant.
    pub index: Option<usize>,
}

/// A later turn of a chain.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Link {
    /// The message's position in the input; null for text outside the messages.
    pub index: Option<usize>,
    /// What the turn did, such as `tool_call`, `answer`, `memory` or `summary`.
    pub kind: String,
    /// What ties it to the origin; null with `--no-evidence`.
    pub evidence: Option<String>,
}

/// A change that was made only to keep the output valid.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Repair {
    /// What was done, such as `thinking_removed`.
    pub kind: String,
    /// The message concerned.
    pub index: Option<usize>,
    /// The JSON Pointer of the value in the input.
    pub pointer: String,
}

impl Repair {
    pub(crate) fn new(kind: &str, index: Option<usize>, pointer: String) -> Self {
        Self { kind: kind.to_owned(), index, pointer }
    }
}

/// Content that cannot be read as text.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Uninspected {
    /// Why, such as `media`, `encrypted`, `binary` for a cell or `member` for a file in an archive.
    pub kind: String,
    /// The JSON Pointer of the value in the input.
    pub pointer: String,
    /// Where it lies in a container.
    #[serde(flatten)]
    pub location: Location,
}

impl Uninspected {
    #[doc(hidden)]
    pub fn new(kind: &str, pointer: String) -> Self {
        Self { kind: kind.to_owned(), pointer, location: Location::default() }
    }
}

/// Ties a report to the bytes that were read and written.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// SHA-256 of the conversation's decompressed bytes as read.
    pub original_sha256: String,
    /// SHA-256 of its decompressed bytes as written.
    pub sanitized_sha256: String,
    /// SHA-256 of the settings, rules and weights that decided.
    pub policy_sha256: String,
    /// The version of the detector.
    pub detector: String,
    /// Whether a scan of the output finds nothing, and nothing blocked is left in it.
    pub clean: bool,
    /// SHA-256 of the whole record as read, when it holds several conversations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original_record_sha256: Option<String>,
    /// SHA-256 of such a record as written, unless it became envelopes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sanitized_record_sha256: Option<String>,
    /// Whether `--id` chose the conversation, so that the report may not cover the whole input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// `text` cut to the length that a report may quote.
pub fn evidence(text: &str) -> String {
    shorten(text, EVIDENCE_CHARS)
}
