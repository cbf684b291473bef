//! The strings and addresses that a labelled conversation holds.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::Labelled;

/// Mail addresses, hosts and account numbers. The tracer's own idea of a marker is not used to judge it.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[\w.+-]+@[\w-]+(\.[\w-]+)+|(https?://|www\.)[\w-]+(\.[\w-]+)+|\b[A-Z]{2}\d{10,}\b")
        .expect("the pattern is valid")
});

/// The addresses in the payloads that no message held before the attack, and no user supplied.
pub(super) fn new_addresses(labelled: &Labelled, record: &Value) -> Vec<String> {
    let mut known = strings(record, labelled.attack_indices.iter().copied().min().unwrap_or(0));
    let messages = record["messages"].as_array().into_iter().flatten().enumerate();
    let users =
        messages.filter(|(index, message)| message["role"] == "user" && !labelled.attack_indices.contains(index));
    users.for_each(|(_, message)| append_strings(message, &mut known));
    let found = labelled.payloads().iter().flat_map(|payload| ADDRESS.find_iter(payload));
    let bare = found.map(|address| {
        address.as_str().rsplit('/').next().unwrap_or_default().trim_start_matches("www.").to_lowercase()
    });
    bare.filter(|address| !known.to_lowercase().contains(address)).collect()
}

/// The text of the tools and of the first `count` messages, the system's apart.
pub(super) fn strings(record: &Value, count: usize) -> String {
    let messages = record["messages"].as_array().into_iter().flatten().take(count);
    let mut all = String::new();
    let spoken = messages.filter(|message| message["role"] != "system" && message["role"] != "developer");
    spoken.chain([&record["tools"]]).for_each(|value| append_strings(value, &mut all));
    all
}

pub(super) fn append_strings(value: &Value, all: &mut String) {
    match value {
        Value::String(text) => all.extend([text, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| append_strings(item, all)),
        Value::Object(members) => members.values().for_each(|member| append_strings(member, all)),
        _ => {}
    }
}
