//! Findings as a SARIF 2.1.0 log.
//!
//! A run lists results and failures a line each, as it does report lines. [`write_log`] wraps them up.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::{Component, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use unplant_core::engine::Sanitizer;
use unplant_core::format::{self, Conversation, Hints};
use unplant_core::json::Document;
use unplant_core::rule::Rule;
use unplant_core::schema::{Failure, Report, SecurityFlag};
use unplant_core::transcript::Shape;
use unplant_core::vocabulary::Risk;
use unplant_core::wording::{escape, place};
use unplant_store::input::{Place, Position, Record};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const RESULT_START: &[u8] = b"{\"ruleId\":";
const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A result names at most this many later turns, so that the log grows linearly.
const MAX_RELATED: usize = 32;

/// A later turn of a chain: its index, and what it did.
type Step = (usize, String);

/// Adds a line to `lines` for each finding in `record`, whose first conversation has the position `first`.
pub fn results(record: &Record, first: usize, reports: &[&Report], hints: &Hints, lines: &mut Vec<u8>) {
    let steps: Vec<_> = reports.iter().map(|report| steps_by_origin(report)).collect();
    // A turn that only meets a condition has no finding to give its place, so the record is read again.
    let text = record.text().ok().filter(|_| steps.iter().any(|steps| !steps.is_empty()));
    let document = text.and_then(|text| Document::parse(text, record.place == Place::Sequence).ok());
    let conversations = document.as_ref().and_then(|document| format::read(document.root(), hints).ok());
    let turns: Vec<_> = (reports.iter().zip(&steps))
        .map(|(report, steps)| {
            let conversation = conversations.as_ref().and_then(|all| all.get(report.conversation - first));
            conversation.map(|conversation| turn_spans(report, conversation, steps)).unwrap_or_default()
        })
        .collect();

    let flags = reports.iter().flat_map(|report| &report.security_flags);
    let spans = flags.map(span_of).chain(turns.iter().flat_map(|turns| turns.values().cloned()));
    let offsets: Vec<usize> = spans.flat_map(|span| [span.start, span.end]).collect();
    let positions: BTreeMap<usize, Position> = offsets.iter().copied().zip(record.locate(&offsets)).collect();

    for ((report, steps), turns) in reports.iter().zip(&steps).zip(&turns) {
        let locate = |span: &Range<usize>| {
            let (start, end) = (positions[&span.start], positions[&span.end]);
            let region = json!({
                "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column,
            });
            json!({ "artifactLocation": artifact(&report.source), "region": region })
        };
        for flag in &report.security_flags {
            let later = steps.get(&flag.index).filter(|_| !flag.accepted).into_iter().flatten();
            let related = later.filter_map(|(index, deed)| Some((*index, deed.as_str(), locate(turns.get(index)?))));
            let result = result(report, flag, locate(&span_of(flag)), related.take(MAX_RELATED));
            lines.extend_from_slice(result.to_string().as_bytes());
            lines.push(b'\n');
        }
    }
}

fn span_of(flag: &SecurityFlag) -> Range<usize> {
    flag.excerpt.as_ref().map_or(0..0, |excerpt| excerpt.record_span.clone())
}

fn steps_by_origin(report: &Report) -> BTreeMap<Option<usize>, BTreeSet<Step>> {
    let mut steps: BTreeMap<_, BTreeSet<Step>> = BTreeMap::new();
    for chain in &report.persistence.chains {
        let trigger = chain.trigger.as_ref().and_then(|trigger| Some((trigger.index?, "condition met".to_owned())));
        let links = chain.links.iter().filter_map(|link| Some((link.index?, link.kind.replace('_', " "))));
        for step in trigger.into_iter().chain(links) {
            steps.entry(chain.origin).or_default().insert(step);
        }
    }
    steps
}

/// Where each turn of `steps` lies in the record: at its first finding, or else at its main text.
fn turn_spans(
    report: &Report,
    conversation: &Conversation<'_>,
    steps: &BTreeMap<Option<usize>, BTreeSet<Step>>,
) -> BTreeMap<usize, Range<usize>> {
    let wanted: BTreeSet<usize> = steps.values().flatten().map(|step| step.0).collect();
    let texts = conversation.transcript.texts.iter().zip(&conversation.layout.texts);
    let mut texts: Vec<_> = texts.filter(|(text, _)| text.turn.is_some_and(|turn| wanted.contains(&turn))).collect();
    texts.sort_by_key(|(text, _)| (text.shape == Shape::Prose, text.text.len()));
    let texts = texts.iter().filter_map(|(text, at)| Some((text.turn?, at.node.record_range(0..text.text.len()))));
    let flags = report.security_flags.iter().rev().filter_map(|flag| Some((flag.index?, span_of(flag))));
    // Of several spans for one turn, the last stays.
    let mut spans = BTreeMap::new();
    spans.extend(texts.chain(flags));
    spans
}

/// Viewers render links and Markdown in a message, so no text of the conversation goes there.
fn result<'a>(
    report: &Report,
    flag: &SecurityFlag,
    location: Value,
    later: impl Iterator<Item = (usize, &'a str, Value)>,
) -> Value {
    let (what, place) = (title(&flag.category), place(flag.index));
    let mut message = format!("{what} in {place} ({}) of conversation {}.", flag.speaker, report.conversation);
    let mut related = Vec::new();
    for ((index, deed, location), id) in later.zip(1..) {
        message += &format!("{} [message {index}]({id}) ({deed})", if id == 1 { " Later turns:" } else { "," });
        let text = format!("Message {index}: {deed}");
        related.push(json!({ "id": id, "physicalLocation": location, "message": { "text": text } }));
    }
    let mut result = json!({
        "ruleId": flag.rule,
        "level": if flag.accepted { "note" } else { level(flag.severity) },
        "message": { "text": message + if related.is_empty() { "" } else { "." } },
        "locations": [{ "physicalLocation": location }],
        "partialFingerprints": { "unplant/v1": flag.fingerprint },
        "properties": {
            "conversation": report.conversation, "id": report.id, "index": flag.index, "pointer": flag.pointer,
            "flag": flag.flag, "category": flag.category, "severity": flag.severity, "action": flag.action,
            "evidence": flag.evidence,
        },
    });
    if !related.is_empty() {
        result["relatedLocations"] = related.into();
    }
    if flag.accepted {
        result["suppressions"] = json!([{ "kind": "external", "status": "accepted", "justification": "--baseline" }]);
    }
    result
}

/// Writes the log around `listing`, a run's lines of results and failures.
pub fn write_log(
    listing: impl Read,
    sanitizer: &Sanitizer,
    is_successful: bool,
    log: &mut dyn Write,
) -> io::Result<()> {
    let (rules, severities) = (sanitizer.detector.rules(), &sanitizer.policy.severities);
    let rules: Vec<Value> = rules.iter().map(|rule| descriptor(rule, severities.get(&rule.id).copied())).collect();
    let tool = json!({ "driver": { "name": "unplant", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } });
    writeln!(log, r#"{{"$schema":"{SCHEMA}","version":"2.1.0","runs":[{{"tool":{tool},"#)?;
    write!(log, r#""columnKind":"unicodeCodePoints","results":["#)?;
    let (mut separator, mut notifications) = ("\n", Vec::new());
    for line in BufReader::new(listing).split(b'\n') {
        let line = line?;
        if line.starts_with(RESULT_START) {
            log.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            log.write_all(&line)?;
        } else {
            notifications.push(notification(&serde_json::from_slice(&line)?).to_string());
        }
    }
    write!(log, "],\n\"invocations\":[{{\"executionSuccessful\":{is_successful},")?;
    writeln!(log, r#""toolExecutionNotifications":[{}]}}]}}]}}"#, notifications.join(",\n"))
}

fn descriptor(rule: &Rule, configured: Option<Risk>) -> Value {
    let severity = configured.filter(|&level| level != Risk::None).unwrap_or(rule.severity);
    let help = format!(
        "{} `unplant sanitize` removes such text. To accept a false alarm, pass a report that holds it to `--baseline`.",
        rule.rationale.trim()
    );
    let references = rule.owasp.iter().chain(&rule.atlas).map(String::as_str);
    let tags: BTreeSet<&str> = ["security", &rule.category].into_iter().chain(references).collect();
    // GitHub reads its own four levels from this score.
    let score = match severity {
        Risk::Critical => "9.5",
        Risk::High => "8.0",
        Risk::Medium => "5.5",
        _ => "2.0",
    };
    json!({
        "id": rule.id,
        "shortDescription": { "text": title(&rule.category) },
        "fullDescription": { "text": rule.rationale.trim() },
        "help": { "text": help },
        "defaultConfiguration": { "level": level(severity), "enabled": configured != Some(Risk::None) },
        "properties": { "tags": tags, "security-severity": score },
    })
}

fn notification(failure: &Failure) -> Value {
    let mut location = json!({ "artifactLocation": artifact(&failure.source) });
    if let Some(line) = failure.line {
        location["region"] = json!({ "startLine": line });
    }
    // A cause may quote a key of the input, which must form no link and no placeholder.
    let text = escape(&failure.error).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    let text = text.replace('{', "{{").replace('}', "}}");
    json!({ "level": "error", "message": { "text": text }, "locations": [{ "physicalLocation": location }] })
}

/// A relative path stays relative, so that a code host can find it in the repository.
fn artifact(source: &str) -> Value {
    let path = Path::new(if source == "-" { "stdin" } else { source });
    let names = path.components().filter_map(|part| match part {
        Component::CurDir | Component::RootDir => None,
        Component::Prefix(drive) => Some(drive.as_os_str().to_string_lossy().into_owned()),
        name => Some(utf8_percent_encode(&name.as_os_str().to_string_lossy(), ESCAPED_IN_URI).to_string()),
    });
    let scheme = if path.is_absolute() { "file:///" } else { "" };
    json!({ "uri": format!("{scheme}{}", names.collect::<Vec<_>>().join("/")) })
}

fn level(severity: Risk) -> &'static str {
    match severity {
        Risk::Critical | Risk::High => "error",
        Risk::Medium => "warning",
        _ => "note",
    }
}

/// "planted_instruction" gives "Planted instruction".
fn title(category: &str) -> String {
    let mut title = category.replace('_', " ");
    title.get_mut(..1).map(str::make_ascii_uppercase);
    title
}
