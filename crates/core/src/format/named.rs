//! Formats that the general reader reads. Each has its mark, and whatever its shape cannot tell.

use super::layout::Branch;
use super::message::{is_stated, message_of};
use super::{Builder, Format, Order, Place, Scope, Site, openai_chat, shape, tree};
use crate::json::Node;
use crate::vocabulary::Speaker;

pub(super) const PI: Format = log("pi", |site| first(site).is_some_and(is_pi_header));
pub(super) const COPILOT_CLI: Format = log("copilot-cli", |site| site.messages().take(2).any(shape::is_chained));
pub(super) const GEMINI_CLI: Format =
    log("gemini-cli", |site| first(site).is_some_and(|first| is_gemini_header(first) || is_gemini_header(site.root)));
pub(super) const GOOGLE_ADK: Format = list("google-adk", |site| has(site, &["invocation_id", "author"]));
pub(super) const LIBRECHAT: Format = list("librechat", |site| has(site, &["is_created_by_user"]));
pub(super) const OPENHANDS_SDK: Format = list("openhands-sdk", |site| has(site, &["kind", "llm_message"]));
/// Its steps are numbered without a gap.
pub(super) const ATIF: Format = Format { read: pinned, ..list("atif", |site| has(site, &["step_id", "source"])) };
pub(super) const INSPECT: Format =
    Format { read: inspect, ..list("inspect", |site| site.is_under("messages") && site.root.get("epoch").is_some()) };
pub(super) const SWE_AGENT: Format = Format {
    read: swe_agent,
    ..list("swe-agent", |site| has(site, &["agent", "role"]) && site.root.key() == Some("history"))
};
/// Rows whose speakers were all inferred. Nothing says what else counts on a row, so none is removed.
pub(super) const EVENTS: Format = Format {
    read: pinned,
    ..list("events", |site| {
        let hints = Default::default();
        let messages = || site.messages().filter_map(|row| message_of(row, &hints));
        !messages().any(|message| is_stated(message.opened(), &hints)) && messages().next().is_some()
    })
};

/// Members of a log's line that name another line, besides its parent.
const REFERENCES: &[&str] = &["first_kept_entry_id", "from_id", "target_id"];

const fn list(name: &'static str, recognise: fn(Site<'_>) -> bool) -> Format {
    Format { name, is_dialect: true, recognise, read: |site, builder| builder.request(site) }
}

const fn log(name: &'static str, recognise: fn(Site<'_>) -> bool) -> Format {
    Format { name, is_dialect: false, recognise, read: read_log }
}

fn first(site: Site<'_>) -> Option<Node<'_>> {
    site.messages().next()
}

/// Whether one of the first messages has all the `keys`.
fn has(site: Site<'_>, keys: &[&str]) -> bool {
    site.messages().take(2).any(|message| keys.iter().all(|key| message.get(key).is_some()))
}

fn is_pi_header(line: Node<'_>) -> bool {
    line.get_str("type").is_some_and(|kind| kind.eq_ignore_ascii_case("session")) && line.get("cwd").is_some()
}

fn is_gemini_header(line: Node<'_>) -> bool {
    line.get("project_hash").is_some() && line.get("session_id").is_some()
}

/// Whether `line` belongs to a log, though it may be no message.
pub(super) fn is_line(line: Node<'_>) -> bool {
    let is_update = || line.get("$set").is_some() && line.values().count() == 1;
    shape::is_chained(line)
        || is_update()
        || ((is_pi_header(line) || is_gemini_header(line)) && !shape::holds_conversation(line, 1))
            && line.get("messages").is_none()
}

/// Lines with no text are the client's bookkeeping, and no turns.
fn read_log<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.layout.order = Order::Log;
    let header = first(site).filter(|&line| is_line(line));
    let session = header.and_then(|line| shape::layers(line).find_map(|layer| layer.get("session_id")));
    builder.id = session.or(header.filter(|&line| is_pi_header(line)).and_then(|line| line.get("id")));
    let shared = builder.shared;
    for line in site.messages().take_while(|_| !shared.is_spent()) {
        let speaks = message_of(line, builder.hints).is_some() || shape::has_text(line);
        let turn = speaks.then_some(builder.layout.turns.len());
        if speaks {
            builder.row(line, Place::Listed);
        } else {
            builder.claim(line, Scope::outside(Speaker::Metadata));
        }
        if let Some(id) = line.get_str("id") {
            builder.branch(Branch { id, turn, parent: tree::parent_member(line, &["parent_id"]), children: None });
        }
        builder.layout.links.references.extend(REFERENCES.iter().filter_map(|key| line.get(key)));
    }
    builder.set_parents(|_| false);
    // A line may name a parent that was never written.
    for (index, turn) in builder.transcript.turns.iter_mut().enumerate() {
        turn.parent = turn.parent.filter(|&parent| parent < index).or(index.checked_sub(1));
    }
}

fn pinned<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.request(site);
    builder.layout.turns.iter_mut().for_each(|turn| turn.place = Place::Pinned);
}

/// A sample's `attachments` are the long texts of its events, most of which repeat its messages.
fn inspect<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    openai_chat::read(site, builder);
    let attachments = site.root.get("attachments").into_iter().flat_map(Node::values);
    builder.duplicates(|builder| attachments.for_each(|text| builder.claim(text, Scope::outside(Speaker::Tool))));
}

/// Without function calling, an `action` is a command and the user's next turn is its output.
fn swe_agent<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    openai_chat::read(site, builder);
    let mut command = None;
    for index in 0..builder.transcript.texts.len() {
        let (text, node) = (builder.transcript.texts[index], builder.layout.texts[index].node);
        let is_action = node.key() == Some("action") && node.parent().is_some_and(|it| it.get("tool_calls").is_none());
        match (text.speaker, text.turn, command) {
            (Speaker::Assistant, Some(turn), _) if is_action && text.call.is_none() => {
                let call = builder.new_call("shell", text.turn);
                (command, builder.transcript.texts[index].call) = (Some((turn, call)), Some(call));
            }
            (Speaker::User, Some(turn), Some((asked, call))) if turn == asked + 1 => {
                let text = &mut builder.transcript.texts[index];
                (text.speaker, text.call) = (Speaker::Tool, Some(call));
            }
            _ => {}
        }
    }
}
