//! OpenTelemetry GenAI attributes, as a map or as OTLP's list of `{key, value}`.
//!
//! Each span or event with content is a conversation. Older instrumentations spread a message over
//! numbered attributes or give it an event, and OTLP may spell a structure with `kvlistValue`; all are read too.

use std::collections::BTreeMap;

use super::calls::Label;
use super::roles::Role;
use super::{Builder, Format, Order, Place, Scope, Site, openai_chat};
use crate::json::{Kind, Node};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "otel-genai", is_dialect: true, recognise, read };

/// The prefixes of numbered messages: the request's, then the answer's.
const NUMBERED: &[&str] = &["gen_ai.prompt.", "llm.input_messages.", "gen_ai.completion.", "llm.output_messages."];

#[derive(Clone, Copy, PartialEq)]
enum Content<'d> {
    Outside(Speaker),
    Input,
    Output,
    Arguments,
    Result,
    /// A prompt or an answer that is a bare text.
    Said(Speaker),
    /// A field of a numbered message: the position of its prefix, its number, and the rest of the key.
    Numbered(usize, usize, &'d str),
}

fn content(key: &str) -> Option<Content<'_>> {
    if !["gen_ai.", "llm.", "retrieval."].iter().any(|prefix| key.starts_with(prefix)) {
        return None;
    }
    Some(match key {
        "gen_ai.input.messages" => Content::Input,
        "gen_ai.output.messages" => Content::Output,
        "gen_ai.system_instructions" => Content::Outside(Speaker::System),
        "gen_ai.tool.definitions" | "gen_ai.tool.description" => Content::Outside(Speaker::Description),
        "gen_ai.tool.call.arguments" => Content::Arguments,
        "gen_ai.tool.call.result" => Content::Result,
        _ if key.contains("retrieval.documents") => Content::Outside(Speaker::Tool),
        _ if key.starts_with("llm.tools.") || key.starts_with("llm.request.functions.") => {
            Content::Outside(Speaker::Description)
        }
        _ => {
            let mut prefixes = NUMBERED.iter().enumerate();
            let (list, rest) = prefixes.find_map(|(list, prefix)| Some((list, key.strip_prefix(prefix)?)))?;
            let (number, field) = rest.split_once('.')?;
            Content::Numbered(list, number.parse().ok()?, field.strip_prefix("message.").unwrap_or(field))
        }
    })
}

/// What an OTLP value wraps, or the value itself.
fn unwrapped(value: Node<'_>) -> Node<'_> {
    let list = || value.get_any(&["array_value", "kvlist_value"])?.get("values");
    value.get("string_value").or_else(list).unwrap_or(value)
}

fn attributes<'d>(holder: Node<'d>) -> impl Iterator<Item = (&'d str, Node<'d>)> + Clone + use<'d> {
    let pairs = holder.items().map_while(|pair| Some((pair.get_str("key")?, pair.get("value"))));
    holder.entries().chain(pairs.filter_map(|(key, value)| Some((key, unwrapped(value?)))))
}

fn attribute<'d>(holder: Node<'d>, name: &str) -> Option<Node<'d>> {
    attributes(holder).find(|(key, _)| *key == name).map(|entry| entry.1)
}

/// The attributes that hold content. What OpenInference's `input.value` and `output.value` hold depends on the span.
fn contents<'d>(holder: Node<'d>) -> impl Iterator<Item = (Content<'d>, Node<'d>)> + use<'d> {
    let mut kind = None;
    attributes(holder).filter_map(move |(key, value)| {
        if !matches!(key, "input.value" | "output.value" | "tool.description") {
            return Some((content(key)?, value));
        }
        let kind = kind.get_or_insert_with(|| attribute(holder, "openinference.span.kind").and_then(Node::as_str));
        let is_text = value.opened().kind() == Kind::String;
        let content = match ((*kind)?, key) {
            ("TOOL", "input.value") => Content::Arguments,
            ("TOOL", "output.value") => Content::Result,
            ("TOOL", _) => Content::Outside(Speaker::Description),
            ("AGENT", "input.value") if is_text => Content::Said(Speaker::User),
            ("AGENT", "output.value") if is_text => Content::Said(Speaker::Assistant),
            _ => return None,
        };
        Some((content, value))
    })
}

fn has_content(holder: Node<'_>) -> bool {
    // Logfire describes its attributes in a JSON Schema, under the same keys.
    contents(holder).next().is_some() && holder.key() != Some("properties")
}

/// For an event that is one message: itself, its role and the attributes or body that hold it.
fn message_event(event: Node<'_>) -> Option<(Node<'_>, &str, Node<'_>)> {
    let name = event.get_any(&["event_name", "name"])?.as_str()?.strip_prefix("gen_ai.")?;
    let role = if name == "choice" { "assistant" } else { name.strip_suffix(".message")? };
    Some((event, role, unwrapped(event.get_any(&["body", "attributes"])?).opened()))
}

fn message_events<'d>(root: Node<'d>) -> impl Iterator<Item = (Node<'d>, &'d str, Node<'d>)> + use<'d> {
    let events = root.items().chain((root.kind() == Kind::Object).then_some(root));
    events.filter_map(message_event)
}

fn recognise(site: Site<'_>) -> bool {
    let is_own = |part: Node<'_>| part.get("type").is_some() && part.get_any(&["content", "arguments"]).is_some();
    has_content(site.root)
        || (site.list.is_none() && message_events(site.root).next().is_some())
        || site.blocks("parts").take(4).any(is_own)
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    let span = site.root;
    if site.list.is_some() && !has_content(span) {
        return openai_chat::read(site, builder);
    }
    builder.layout.order = Order::Free;
    let trace = || span.ancestors().find_map(|node| node.get("trace_id"));
    builder.id = attribute(span, "gen_ai.conversation.id").or_else(trace);
    let contents: Vec<_> = contents(span).collect();
    let all = |wanted: Content<'d>| contents.iter().filter(move |entry| entry.0 == wanted).map(|entry| entry.1);

    let mut numbered: BTreeMap<(usize, usize), Vec<(&str, Node<'d>)>> = BTreeMap::new();
    for &(content, value) in &contents {
        match content {
            Content::Outside(speaker) => builder.claim_data(value, Scope::outside(speaker)),
            Content::Numbered(list, number, field) => numbered.entry((list, number)).or_default().push((field, value)),
            _ => {}
        }
    }
    all(Content::Input).for_each(|list| read_messages(builder, list, Place::Listed));
    all(Content::Output).for_each(|list| read_messages(builder, list, Place::Apart));
    for speaker in [Speaker::User, Speaker::Assistant] {
        all(Content::Said(speaker)).for_each(|text| builder.bare_turn(text, speaker));
    }
    for ((list, _), fields) in numbered {
        read_numbered(builder, &fields, if list < 2 { "user" } else { "assistant" });
    }

    for (event, role, fields) in message_events(span) {
        let role = Role::or_untrusted(Some(role), builder.hints);
        let mut scope = builder.turn(fields, role.speaker(), Place::Apart);
        if role == Role::Result {
            let id = attribute(fields, "id").and_then(Node::as_str);
            scope.call = Some(builder.answered_call(Label { id, name: None }));
        }
        for (_, value) in attributes(fields).filter(|(key, _)| matches!(*key, "content" | "message")) {
            builder.walk(value.opened(), scope);
            builder.mark(value);
        }
        builder.claim(fields, scope.shaped(Shape::Field));
        builder.mark(event);
    }

    let in_title = || span.parent()?.get_str("name")?.strip_prefix("execute_tool ");
    let name = attribute(span, "gen_ai.tool.name")
        .or_else(|| attribute(span, "tool.name"))
        .and_then(Node::as_str)
        .or_else(in_title);
    let label = Label { id: Some("call"), name };
    for arguments in all(Content::Arguments) {
        let scope = builder.turn(arguments, Speaker::Assistant, Place::Apart);
        let scope = builder.call(arguments, label, scope);
        builder.claim_data(arguments, scope);
    }
    for result in all(Content::Result) {
        let scope = builder.turn(result, Speaker::Tool, Place::Apart);
        let scope = builder.result(result, label, scope);
        builder.output(result, scope);
        builder.mark(result);
    }
}

/// A list that was cut short is no JSON, and is left to be scanned as metadata.
fn read_messages<'d>(builder: &mut Builder<'d, '_>, list: Node<'d>, place: Place) {
    for message in list.opened().items() {
        match message.get("kvlist_value") {
            Some(_) => read_spelled_out(builder, message, place),
            None => drop(builder.message(message.get("string_value").unwrap_or(message), place_of(message, place))),
        }
    }
}

/// A message inside `{stringValue}` cannot go without leaving that wrapper empty.
fn place_of(message: Node<'_>, place: Place) -> Place {
    if message.get("string_value").is_some() { Place::Apart } else { place }
}

fn read_spelled_out<'d>(builder: &mut Builder<'d, '_>, message: Node<'d>, place: Place) {
    let text = |holder: Node<'d>, name: &str| attribute(unwrapped(holder), name).and_then(Node::as_str);
    let role = Role::or_untrusted(text(message, "role"), builder.hints);
    let turn = builder.turn(message, role.speaker(), place);
    for part in attribute(unwrapped(message), "parts").into_iter().flat_map(Node::items) {
        let (kind, label) =
            (text(part, "type").unwrap_or_default(), Label { id: text(part, "id"), name: text(part, "name") });
        let scope = match kind {
            "tool_call" | "server_tool_call" => builder.call(part, label, turn),
            "tool_call_response" | "server_tool_call_response" => builder.result(part, label, turn),
            _ => turn,
        };
        for (key, value) in attributes(unwrapped(part)) {
            match key {
                "type" | "id" | "name" => builder.tool_name(Some(value), scope),
                "content" if kind == "blob" => {
                    builder.opaque(value, "media", scope);
                    builder.mark(value);
                }
                "content" | "response" if value.kind() == Kind::String => builder.claim(value, scope),
                _ => builder.claim_data(value, scope),
            }
        }
    }
    builder.claim_data(message, turn);
}

fn read_numbered<'d>(builder: &mut Builder<'d, '_>, fields: &[(&'d str, Node<'d>)], usual_role: &str) {
    let field = |end: &str| fields.iter().find(|(name, _)| name.ends_with(end)).map(|entry| entry.1);
    let role = field("role").and_then(Node::as_str).unwrap_or(usual_role);
    let role = Role::or_untrusted(Some(role), builder.hints);
    let mut turn = builder.turn(field("content").unwrap_or(fields[0].1), role.speaker(), Place::Apart);
    if role == Role::Result {
        let [id, name] = ["tool_call_id", "name"].map(|end| field(end).and_then(Node::as_str));
        turn.call = Some(builder.answered_call(Label { id, name }));
    }
    // The fields of a call are named `tool_calls.NUMBER.…`.
    let number_of = |name: &'d str| name.strip_prefix("tool_calls.")?.split('.').next();
    let mut labels: BTreeMap<&str, Label<'d>> = BTreeMap::new();
    for (number, name, value) in fields.iter().filter_map(|&(name, value)| Some((number_of(name)?, name, value))) {
        let label = labels.entry(number).or_default();
        match name.rsplit('.').next() {
            Some("id") => label.id = value.as_str(),
            Some("name") => label.name = value.as_str(),
            _ => {}
        }
    }
    let calls: BTreeMap<_, _> =
        labels.into_iter().map(|(key, label)| (key, builder.open_call(label, turn.turn))).collect();
    for &(name, value) in fields {
        let scope = Scope { call: number_of(name).map(|number| calls[number]).or(turn.call), ..turn };
        match name.rsplit('.').next() {
            Some("content" | "text") => builder.claim(value, scope),
            Some("role" | "id" | "name" | "type" | "tool_call_id") => builder.tool_name(Some(value), scope),
            _ => builder.claim(value, scope.shaped(Shape::Field)),
        }
    }
}
