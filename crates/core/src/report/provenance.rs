//! Where a text came from, and when.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rustc_hash::FxHashMap;

use crate::format::Conversation;
use crate::json::{Node, NodeId, same_key};
use crate::schema::evidence;
use crate::text::addresses;
use crate::vocabulary::Speaker;

const TIME_KEYS: &[&str] = &[
    "timestamp",
    "created_at",
    "create_time",
    "created",
    "time",
    "ts",
    "start_time",
    "started_at",
    "start_time_unix_nano",
    "time_unix_nano",
    "date",
];
/// Members that hold a turn's particulars.
const PARTICULARS: [&str; 3] = ["message", "info", "metadata"];
const FILE_KEYS: [&str; 7] = ["path", "file_path", "file", "file_name", "absolute_path", "uri", "url"];
/// From 2001 to 2286. A smaller number is a duration.
const SECONDS: std::ops::Range<f64> = 1e9..1e10;

pub(super) struct Provenance<'c, 'd> {
    conversation: &'c Conversation<'d>,
    /// For each call, the first address or file among its arguments.
    asked: FxHashMap<usize, String>,
    times: FxHashMap<NodeId, Option<Timestamp>>,
}

impl<'c, 'd> Provenance<'c, 'd> {
    /// `texts` are those that will be asked about.
    pub fn new(conversation: &'c Conversation<'d>, texts: impl Iterator<Item = usize>) -> Self {
        let all = &conversation.transcript.texts;
        let mut asked: FxHashMap<usize, String> = texts.filter_map(|it| Some((all[it].call?, String::new()))).collect();
        if !asked.is_empty() {
            let arguments = all.iter().zip(&conversation.layout.texts).filter(|it| it.0.speaker == Speaker::Assistant);
            for (text, place) in arguments.filter(|(_, place)| !place.node.is_key()) {
                if let Some(source) = text.call.and_then(|call| asked.get_mut(&call)).filter(|it| it.is_empty()) {
                    *source = evidence(source_in(text.text, place.node.key()).unwrap_or_default());
                }
            }
        }
        Self { conversation, asked, times: FxHashMap::default() }
    }

    /// The tool that returned a text, and what it was asked for.
    pub fn tool(&self, text: usize) -> (Option<String>, Option<String>) {
        let transcript = &self.conversation.transcript;
        let call = transcript.texts[text].call.filter(|_| transcript.texts[text].speaker == Speaker::Tool);
        let name = call.map(|call| evidence(transcript.calls[call].name));
        let source = call.and_then(|call| self.asked.get(&call)).cloned();
        (name.filter(|name| !name.is_empty()), source.filter(|source| !source.is_empty()))
    }

    /// The time of a text's turn or else of the nearest value around that, such as its conversation.
    pub fn time(&mut self, text: usize) -> Option<String> {
        let Conversation { transcript, layout, .. } = self.conversation;
        let node = transcript.texts[text].turn.map_or(layout.root, |turn| layout.turns[turn].node);
        let look = |node: Node<'_>| {
            let mut holders = [node].into_iter().chain(PARTICULARS.iter().filter_map(|key| node.get(key)));
            holders.find_map(|holder| TIME_KEYS.iter().find_map(|key| time_of(holder.get(key)?)))
        };
        let time = node.ancestors().find_map(|node| *self.times.entry(node.id()).or_insert_with(|| look(node)));
        time.map(|time| time.to_string())
    }
}

/// A link loses its query and its credentials, which may be secret.
fn source_in<'t>(argument: &'t str, key: Option<&str>) -> Option<&'t str> {
    let is_file = key.is_some_and(|key| FILE_KEYS.iter().any(|name| same_key(key, name)));
    let is_source = |span: &std::ops::Range<usize>| span.start <= "www.".len() && !argument.contains(' ');
    match addresses(argument).into_iter().find(|address| address.has_scheme || is_source(&address.span)) {
        Some(address) if address.has_scheme => Some(&argument[address.host.start..address.span.end]),
        _ if is_file => {
            let path = argument.split(['?', '#']).next()?;
            Some(if path.contains("://") { path.rsplit('@').next()? } else { path })
        }
        address => address.map(|address| &argument[address.span]),
    }
}

/// To the second. A number counts seconds, or thousandths of them in any power; a time with no zone is in UTC.
fn time_of(value: Node<'_>) -> Option<Timestamp> {
    let value = value.get_any(&["created", "start", "$date"]).unwrap_or(value);
    let text = value.as_str().unwrap_or(value.raw());
    let seconds = match text.parse::<f64>() {
        Ok(number) => {
            [1.0, 1e3, 1e6, 1e9].map(|unit| number / unit).into_iter().find(|it| SECONDS.contains(it))? as i64
        }
        Err(_) => text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?)).ok()?.as_second(),
    };
    Timestamp::from_second(seconds).ok().filter(|_| SECONDS.contains(&(seconds as f64)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Document;

    #[test]
    fn times_are_read_in_every_common_form() {
        let read = |json: &str| time_of(Document::parse(json, false).unwrap().root()).map(|time| time.to_string());
        for json in [
            r#""2026-01-01T01:00:02.5+01:00""#,
            r#""2026-01-01 00:00:02""#,
            "1767225602.25",
            r#"{"created": 1767225602000}"#,
            r#""1767225602000000000""#,
        ] {
            assert_eq!(read(json).as_deref(), Some("2026-01-01T00:00:02Z"), "{json}");
        }
        ["0.22", r#""soon""#, "[]", r#""0001-01-01T00:00:00Z""#].iter().for_each(|json| assert_eq!(read(json), None));
    }
}
