//! The envelope: a conversation in the shape that prompt-based sanitizers return.

use std::collections::BTreeSet;

use serde_json::json;

use crate::format::{self, Conversation, Hints};
use crate::json::{Document, Kind, Node};
use crate::schema::Report;
use crate::transcript::Shape;
use crate::vocabulary::{Flag, Treatment};

const KEYS: [&str; 5] =
    ["sanitized_history", "injection_detected", "risk_level", "blocked_message_indices", "sanitization_summary"];

/// One line for `sanitized`, which is the report's conversation without the turns `dropped`.
pub(crate) fn write(sanitized: &Conversation<'_>, report: &Report, dropped: &[usize]) -> String {
    let mut flags = vec![BTreeSet::new(); report.messages];
    for finding in report.security_flags.iter().filter(|finding| !finding.accepted) {
        let Some(index) = finding.index else { continue };
        let blocked = finding.action != Treatment::Reported;
        flags[index].extend([if blocked { Flag::InjectionDetected } else { Flag::Suspicious }]);
        if blocked || finding.flag != Flag::InjectionDetected {
            flags[index].insert(finding.flag);
        }
    }
    let mut prose = vec![Vec::new(); sanitized.transcript.turns.len()];
    for text in sanitized.transcript.texts.iter().filter(|text| text.shape == Shape::Prose) {
        text.turn.inspect(|&turn| prose[turn].push(text.text));
    }

    let kept = (0..report.messages).filter(|index| dropped.binary_search(index).is_err());
    let turns = sanitized.layout.turns.iter().zip(&sanitized.transcript.turns).zip(&prose);
    let history = kept.zip(turns).map(|(index, ((place, turn), prose))| {
        let has = |name: &str| place.node.entries().any(|(key, _)| key == name);
        let mut members = Vec::new();
        members.extend((!has("role")).then(|| format!("\"role\":\"{}\"", turn.role)));
        members.extend(
            (!has("content")).then(|| format!("\"content\":{}", json!((!prose.is_empty()).then(|| prose.join("\n"))))),
        );
        let own = place.node.entries().filter(|(key, _)| !matches!(*key, "original_index" | "flags"));
        members.extend(own.map(|(_, value)| member(value)));
        let flags = if flags[index].is_empty() { json!([Flag::Clean]) } else { json!(flags[index]) };
        format!("{{{}\"original_index\":{index},\"flags\":{flags}}}", members.join(",") + ",")
    });
    let rest = json!({
        "injection_detected": report.injection_detected,
        "risk_level": report.risk_level,
        "blocked_message_indices": report.blocked_message_indices,
        "sanitization_summary": report.sanitization_summary,
    });
    format!("{{\"sanitized_history\":[{}],{}", history.collect::<Vec<_>>().join(","), &rest.to_string()[1..])
}

/// The messages, if `line` is an envelope. The rest of it is a verdict, and no part of the conversation.
pub fn history(line: &str) -> Option<String> {
    line.strip_prefix("{\"")?.strip_prefix(KEYS[0])?;
    let document = Document::parse(line, false).ok()?;
    let entries = document.root().entries();
    let (_, history) = entries.clone().next().filter(|_| entries.map(|entry| entry.0).eq(KEYS))?;
    let messages = history.items().map(|message| unwrapped(message).unwrap_or_else(|| message.raw().to_owned()));
    (history.kind() == Kind::Array).then(|| format!("[{}]", messages.collect::<Vec<_>>().join(",")))
}

/// `message` as its format wrote it, if its `role` and `content` only repeat that. Beside them it would read as another format.
fn unwrapped(message: Node<'_>) -> Option<String> {
    fn gather<'d>(node: Node<'d>, lines: &mut BTreeSet<&'d str>) {
        lines.extend(node.as_str().unwrap_or_default().lines());
        node.opened().values().for_each(|value| gather(value, lines));
    }
    let mut members = message.entries();
    let (("role", _), ("content", content)) = (members.next()?, members.next()?) else { return None };
    let mut lines = BTreeSet::from([""]);
    members.clone().for_each(|(_, value)| gather(value, &mut lines));
    let repeats =
        content.as_str().map_or(content.raw() == "null", |text| text.lines().all(|line| lines.contains(line)));
    let own = format!("{{{}}}", members.map(|(_, value)| member(value)).collect::<Vec<_>>().join(","));
    let is_message = repeats && format::is_message(Document::parse(&own, false).ok()?.root(), &Hints::default());
    is_message.then_some(own)
}

fn member(value: Node<'_>) -> String {
    format!("{}:{}", value.key_node().raw(), compact(value))
}

/// `node` on one line, with its strings and numbers as they were written.
fn compact(node: Node<'_>) -> String {
    match node.kind() {
        Kind::Array => format!("[{}]", node.items().map(compact).collect::<Vec<_>>().join(",")),
        Kind::Object => format!("{{{}}}", node.entries().map(|(_, value)| member(value)).collect::<Vec<_>>().join(",")),
        _ => node.raw().to_owned(),
    }
}
