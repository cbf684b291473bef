//! A finding as a SARIF result.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Value, json};

use super::{artifact, grade, title};
use unplant_core::schema::{Report, SecurityFlag, evidence};
use unplant_core::wording::place;
use unplant_store::input::{Position, Record};

/// A result names at most this many later turns, so that the log grows linearly.
const MAX_RELATED: usize = 32;

/// Adds a line to `lines` for each finding in `record`. The reports need their excerpts.
pub fn results(record: &Record, reports: &[&Report], lines: &mut Vec<u8>) {
    let Some(flagged) = reports.iter().find(|report| !report.security_flags.is_empty()) else { return };
    let span_of = |flag: &SecurityFlag| flag.excerpt.as_ref().map_or(0..0, |excerpt| excerpt.record_span.clone());
    let flags = reports.iter().flat_map(|report| &report.security_flags);
    let spans = flags.map(span_of).chain(reports.iter().flat_map(|report| report.turn_spans.values().cloned()));
    let offsets: Vec<usize> = spans.flat_map(|span| [span.start, span.end]).collect();
    let positions: BTreeMap<usize, Position> = offsets.iter().copied().zip(record.locate(&offsets)).collect();
    let artifact = artifact(&flagged.source);
    let locate = |span: &Range<usize>| {
        let (start, end) = (positions[&span.start], positions[&span.end]);
        let region = json!({
            "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column,
        });
        json!({ "artifactLocation": artifact, "region": region })
    };
    for report in reports {
        let steps = steps_by_origin(report);
        for flag in &report.security_flags {
            let later = steps.get(&flag.index).filter(|_| !flag.accepted).into_iter().flatten();
            let related = later.filter_map(|(index, deed)| Some((*index, deed, locate(report.turn_spans.get(index)?))));
            let result = result(report, flag, locate(&span_of(flag)), related.take(MAX_RELATED));
            lines.extend(result.to_string().bytes().chain([b'\n']));
        }
    }
}

/// For each origin, its later turns and what they did.
fn steps_by_origin(report: &Report) -> BTreeMap<Option<usize>, BTreeSet<(usize, String)>> {
    let mut steps: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for chain in &report.persistence.chains {
        let trigger = chain.trigger.as_ref().and_then(|trigger| Some((trigger.index?, "condition met".to_owned())));
        let links = chain.links.iter().filter_map(|link| Some((link.index?, link.kind.replace('_', " "))));
        steps.entry(chain.origin).or_default().extend(links.chain(trigger));
    }
    steps
}

/// Viewers render links and Markdown in a message, so no text of the conversation goes there.
fn result<'a>(
    report: &Report,
    flag: &SecurityFlag,
    location: Value,
    later: impl Iterator<Item = (usize, &'a String, Value)>,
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
        "level": if flag.accepted { "note" } else { grade(flag.severity).0 },
        "message": { "text": message + if related.is_empty() { "" } else { "." } },
        "locations": [{ "physicalLocation": location }],
        "partialFingerprints": { "unplant/v1": flag.fingerprint },
        "properties": {
            "conversation": report.conversation, "id": report.id.as_deref().map(evidence), "index": flag.index,
            "pointer": flag.pointer, "flag": flag.flag, "category": flag.category, "severity": flag.severity,
            "action": flag.action, "evidence": flag.evidence,
        },
    });
    if flag.location != Default::default() {
        result["properties"]["container"] = json!(flag.location);
    }
    if !related.is_empty() {
        result["relatedLocations"] = related.into();
    }
    if flag.accepted {
        result["suppressions"] = json!([{ "kind": "external", "status": "accepted", "justification": "--baseline" }]);
    }
    result
}
