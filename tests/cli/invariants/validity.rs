//! What providers and clients demand of a conversation, checked without the adapters.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::render::{Format, Order};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Side {
    User,
    Assistant,
    Tool,
}

fn side(message: &Value) -> Option<Side> {
    let places = ["/role", "/from", "/sender", "/message/author/role", "/payload/role", "/payload/type", "/type"];
    match places.iter().find_map(|place| message.pointer(place)?.as_str())? {
        "user" | "human" => Some(Side::User),
        "assistant" | "model" | "gpt" | "ai" | "function_call" | "reasoning" => Some(Side::Assistant),
        "tool" | "observation" | "function_call_output" => Some(Side::Tool),
        _ => None,
    }
}

pub fn messages(format: &Format, record: &Value) -> Vec<Value> {
    match record.pointer(format.messages).expect("the list is still there") {
        Value::String(list) => serde_json::from_str(list).expect("the list is still JSON"),
        Value::Object(nodes) => nodes.values().cloned().collect(),
        list => list.as_array().unwrap().clone(),
    }
}

fn tokens(prefix: &str, value: &Value) -> BTreeSet<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(call|node)_\d+").unwrap());
    let text = value.to_string();
    TOKEN.find_iter(&text).map(|found| found.as_str().to_owned()).filter(|token| token.starts_with(prefix)).collect()
}

pub fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

/// The first rule that `after`, an edited form of `before`, breaks.
pub fn check(format: &Format, before: &Value, after: &Value) -> Result<(), &'static str> {
    let (old, new) = (messages(format, before), messages(format, after));
    order(format.order, &old, &new)?;
    pairs(&new)?;
    filled(after)?;
    links(after, &new)?;
    reasoning(&old, &new)
}

fn order(order: Order, old: &[Value], new: &[Value]) -> Result<(), &'static str> {
    let sides = |messages: &[Value]| messages.iter().filter_map(side).collect::<Vec<_>>();
    let (old, new) = (sides(old), sides(new));
    let speaks = |side: Option<&Side>| side == Some(&Side::Assistant);
    require(!new.is_empty(), "a turn is left")?;
    require(order < Order::UserFirst || new[0] == Side::User, "the user is first")?;
    require(order < Order::SameEnd || speaks(old.last()) == speaks(new.last()), "the same side is last")?;
    let alternates = new.windows(2).all(|pair| speaks(pair.first()) != speaks(pair.last()));
    require(order < Order::Alternating || alternates, "the sides alternate")
}

fn pairs(messages: &[Value]) -> Result<(), &'static str> {
    let mut waiting = BTreeSet::new();
    for message in messages {
        let (calls, text) = (tokens("call", message), message.to_string());
        match side(message) {
            // Claude.ai keeps a call and its result in one message.
            _ if message.get("sender").is_some() => {
                require(text.matches("\"tool_use\"").count() == text.matches("\"tool_result\"").count(), "pairs")?;
            }
            Some(Side::Assistant) => waiting.extend(calls),
            Some(_) => require(calls.iter().all(|call| waiting.remove(call)), "each result has its call")?,
            None => {}
        }
    }
    require(waiting.is_empty(), "each call has its result")
}

fn filled(value: &Value) -> Result<(), &'static str> {
    let is_silent = value["content"].is_null() && value.get("content").is_some() && value.get("tool_calls").is_none();
    require(!is_silent, "a message has content or calls")?;
    for key in ["content", "parts", "tool_calls"] {
        require(value[key] != "" && value[key].as_array().is_none_or(|list| !list.is_empty()), "nothing is empty")?;
    }
    require(value["arguments"].as_str().is_none_or(|text| text.parse::<Value>().is_ok()), "arguments stay JSON")?;
    let members = value.as_object().into_iter().flat_map(|members| members.values());
    members.chain(value.as_array().into_iter().flatten()).try_for_each(filled)
}

/// The generated trees are chains, and stay so.
fn links(record: &Value, nodes: &[Value]) -> Result<(), &'static str> {
    let id = |node: &Value| node.get("uuid").or(node.get("id"))?.as_str().map(str::to_owned);
    let ids: Vec<String> = nodes.iter().filter_map(id).filter(|id| id.starts_with("node_")).collect();
    require(tokens("node", record).iter().all(|name| ids.contains(name)), "no link dangles")?;
    for (position, node) in nodes.iter().enumerate().take(ids.len()) {
        let has_children = node.get("children").or(node.get("childrenIds")).is_some();
        let neighbours = &ids[position.saturating_sub(1)..ids.len().min(position + 1 + usize::from(has_children))];
        require(tokens("node", node) == neighbours.iter().cloned().collect(), "each node links to its neighbours")?;
    }
    let copy = record.get("history").and(record.get("messages"));
    require(copy.is_none_or(|copy| copy.as_array().unwrap() == nodes), "the active branch repeats the tree")
}

fn reasoning(old: &[Value], new: &[Value]) -> Result<(), &'static str> {
    let unchanged = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let is_signed = |message: &Value| message.to_string().contains("\"sealed\"");
    require(!new.iter().skip(unchanged).any(is_signed), "no signed thinking follows an edit")?;

    let items = |lines: &[Value]| -> Vec<Value> {
        let items = lines.iter().map(|line| line.get("payload").unwrap_or(line));
        items.filter(|item| item["id"].as_str().is_some_and(|id| id.starts_with("item_"))).cloned().collect()
    };
    let kept = items(new);
    let is_kept = |item: &Value| kept.iter().any(|other| other["id"] == item["id"]);
    let is_parted = |pair: &[Value]| pair[0]["type"] == "reasoning" && is_kept(&pair[0]) != is_kept(&pair[1]);
    require(!items(old).windows(2).any(is_parted), "reasoning stays with the next item")
}
