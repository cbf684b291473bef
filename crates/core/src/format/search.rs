//! Finds the conversations of a record, at any depth, and shares the rest of it among them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{Shared, Standing};
use super::members::{has_word, is_retrieved};
use super::message::{self, conversation_key, is_stated, message_of};
use super::site::{Site, surroundings};
use super::{
    Builder, Conversation, FORMATS, Format, Hints, Place, Scope, UNKNOWN, exchange, openai_responses, rows, runs, shape,
};
use crate::error::Error;
use crate::json::{Kind, Node, NodeId, snake_case};
use crate::vocabulary::Speaker;

/// The format of an MCP server's list of tools.
const TOOL_LIST: &str = "mcp-tools";
const ID_KEYS: &[&str] = &["id", "conversation_id", "uuid", "custom_id", "session_id", "thread_id", "chat_id"];

struct Search<'d, 'h> {
    hints: &'h Hints,
    shared: &'h Shared,
    found: Vec<Builder<'d, 'h>>,
    /// See `Builder::inner`.
    inner: FxHashSet<NodeId>,
    /// Whose the rest of the record is. Around a mere prompt and its answer, it is still a document.
    rest: Speaker,
}

pub(super) fn conversations<'d>(record: Node<'d>, hints: &Hints) -> Result<Vec<Conversation<'d>>, Error> {
    let shared = Shared::new(record);
    let mut search =
        Search { hints, shared: &shared, found: Vec::new(), inner: FxHashSet::default(), rest: Speaker::Tool };
    match &hints.messages_pointer {
        Some(pointer) => {
            for list in record.select(pointer).into_iter().map(Node::opened).filter(|list| list.kind() == Kind::Array) {
                let site = Site { root: list, list: Some(list) };
                search.read(Site { root: site.holder().unwrap_or(list), ..site }, Standing::Own);
            }
        }
        None => search
            .visit(record, Setting { is_reply: false, is_beside: false, is_retrieved: false, standing: Standing::Own }),
    }
    let root = record.opened();
    if search.found.is_empty() {
        let is_empty = |list: &Node<'_>| list.kind() == Kind::Array && list.items().next().is_none();
        if let Some(list) = Some(root.get("messages").map_or(root, Node::opened)).filter(is_empty) {
            search.read(Site { root, list: Some(list) }, Standing::Own);
        }
    }
    if search.found.is_empty() {
        let tools = tool_list(root);
        let mut document = Builder::new(if tools.is_some() { TOOL_LIST } else { UNKNOWN }, root, hints, &shared);
        tools.into_iter().for_each(|tools| document.claim_data(tools, Scope::outside(Speaker::Description)));
        document.claim_data(record, Scope::outside(Speaker::Tool));
        search.found.push(document);
    }
    search.share_out(record);
    shared.within_limit()?;
    if search.found.len() > 1 {
        runs::share_answers(&mut search.found);
    }
    search.found.into_iter().map(Builder::finish).collect()
}

/// The definitions in a `tools/list` response or in its result. A typed line with them is a part of a log.
fn tool_list(root: Node<'_>) -> Option<Node<'_>> {
    let tools = root.get_path(&["result", "tools"]).or(root.get("tools")).filter(|_| root.get("type").is_none())?;
    tools.items().any(|tool| tool.get("input_schema").is_some()).then_some(tools)
}

/// Whether a member holds what a model answered to the request beside it.
fn is_reply_key(key: &str) -> bool {
    has_word(key, &["output", "outputs", "response", "resp", "completion", "reply", "answer"])
        || matches!(
            snake_case(key, &mut [0; 48]),
            "choices" | "candidates" | "steps" | "result" | "chosen" | "rejected"
        )
}

/// Whether the string at `node` is where an application keeps a request or a history, and not someone's text.
fn is_store(node: Node<'_>) -> bool {
    const WORDS: &[&str] = &[
        "messages",
        "contents",
        "conversation",
        "conversations",
        "history",
        "chat",
        "transcript",
        "request",
        "input",
        "inputs",
        "params",
    ];
    let mut keys = node.ancestors().take(3).filter_map(Node::key).filter(|&key| key != "stringValue");
    match keys.next() {
        Some("value") => {
            node.ancestors().take(3).any(|pair| pair.get_str("key").is_some_and(|key| has_word(key, WORDS)))
        }
        Some("body") => node.parent().is_some_and(|line| line.get("custom_id").is_some()),
        Some(key) => has_word(key, WORDS),
        None => true,
    }
}

/// What the values around a point of the search say about it.
#[derive(Clone, Copy)]
struct Setting {
    /// What the assistant says here continues the last conversation found.
    is_reply: bool,
    /// It is a member of a conversation.
    is_beside: bool,
    /// It was looked up for the model, so nothing is inferred from its shape.
    is_retrieved: bool,
    standing: Standing,
}

impl<'d, 'h> Search<'d, 'h> {
    fn visit(&mut self, node: Node<'d>, mut setting: Setting) {
        let root = node.opened();
        if !matches!(root.kind(), Kind::Array | Kind::Object) || self.shared.is_claimed(node) || self.shared.is_spent()
        {
            return;
        }
        if node.kind() == Kind::String && !is_store(node) {
            let is_quoted = setting.is_beside && !setting.is_reply;
            setting.standing = setting.standing.max(if is_quoted { Standing::Quoted } else { Standing::Unvouched });
        }
        let mut site = Site::at(root, self.hints);
        let states = |row| message_of(row, self.hints).is_some_and(|message| is_stated(message.opened(), self.hints));
        if setting.is_retrieved && !site.messages().any(states) {
            site.list = None;
        }
        let is_call = || {
            let has_context = !self.found.is_empty() || root.parent().is_none() || shape::is_span(root);
            has_context && !setting.is_retrieved && shape::is_whole_call(root)
        };
        let stands_alone = site.list.is_none() && (is_stated(root, self.hints) || is_call());
        if stands_alone {
            site.list = Some(root);
        }
        let unread = site.messages().find(|&message| !self.shared.is_claimed(message));
        let answers = |message| !matches!(message::speaker(message, self.hints), Speaker::User | Speaker::System);
        let before = self.found.len();
        match (unread, self.found.last_mut()) {
            _ if self.inner.contains(&root.id()) => {}
            (Some(first), Some(last)) if stands_alone || (setting.is_reply && answers(first)) => {
                let own = std::mem::replace(&mut last.standing, setting.standing);
                last.replies(site.messages());
                last.standing = own;
            }
            (None, _) => {
                let site = Site { list: None, ..site };
                self.read(site, setting.standing);
                if self.found.len() == before && !setting.is_beside && !setting.is_retrieved {
                    self.read_exchange(site, setting.standing);
                }
            }
            (Some(_), _) => self.read(site, setting.standing),
        }
        if stands_alone {
            return;
        }
        setting.is_beside |= self.found.len() > before;
        root.items().for_each(|item| self.visit(item, setting));
        for (key, value) in root.entries().filter(|(key, _)| !is_reply_key(key)) {
            let is_retrieved = setting.is_retrieved || is_retrieved(snake_case(key, &mut [0; 48]));
            self.visit(value, Setting { is_retrieved, ..setting });
        }
        setting.is_reply |= self.found.len() > before;
        for (key, value) in root.entries().filter(|(key, _)| is_reply_key(key)) {
            self.visit(value, setting);
            let is_whole_answer =
                ["response", "completion", "reply", "answer", "output", "chosen", "rejected"].contains(&key);
            if is_whole_answer && value.opened().kind() == Kind::String && !self.shared.is_claimed(value) {
                self.found[before..].last_mut().into_iter().for_each(|last| last.answer(value, last.last_listed));
            }
        }
    }

    fn builder(&self, format: &Format, root: Node<'d>, standing: Standing) -> Builder<'d, 'h> {
        let mut builder = Builder::new(format.name, root, self.hints, self.shared);
        builder.standing = standing;
        builder
    }

    fn recognise(&self, site: Site<'d>, formats: &'static [Format]) -> Option<&'static Format> {
        formats.iter().find(|format| match &self.hints.format {
            Some(name) => {
                format.name == name && ((format.is_dialect && site.list.is_some()) || (format.recognise)(site))
            }
            None => (format.recognise)(site),
        })
    }

    fn read(&mut self, site: Site<'d>, standing: Standing) {
        let Some(format) = self.recognise(site, FORMATS) else { return };
        self.rest = Speaker::Metadata;
        if !(format.is_dialect && self.read_rows(format, site, standing)) {
            self.read_as(format, site, standing);
        }
    }

    fn read_exchange(&mut self, site: Site<'d>, standing: Standing) {
        let Some(format) = self.recognise(site, exchange::FORMATS) else { return };
        if site.root.kind() == Kind::Array {
            self.rest = Speaker::Metadata;
        }
        self.read_as(format, site, standing);
    }

    fn read_as(&mut self, format: &Format, site: Site<'d>, standing: Standing) {
        let mut builder = self.builder(format, site.root, standing);
        (format.read)(site, &mut builder);
        site.holder().into_iter().for_each(|holder| builder.rendered_copies(holder));
        if let (Some(list), Some(turn)) = (site.list, builder.layout.turns.first_mut()) {
            let is_alone = turn.node.id() == list.id();
            turn.place = if is_alone { Place::Apart } else { turn.place };
        }
        builder.id = self.id(site, site.messages().next()).or(builder.id).or_else(|| own_id(site));
        self.inner.extend(builder.inner);
        self.found.push(builder);
    }

    /// Reads a table of messages, in which each row names its conversation.
    fn read_rows(&mut self, format: &Format, site: Site<'d>, standing: Standing) -> bool {
        let key = |row: Node<'d>| self.id(site, Some(row)).or_else(|| conversation_key(row));
        let Some(first) = site.messages().next().and_then(key) else { return false };
        if site.messages().filter_map(key).all(|other| other.raw() == first.raw()) {
            return false;
        }
        let (groups, is_interleaved) = rows::group(site.messages(), first, key);
        for group in groups.into_iter().take_while(|_| !self.shared.is_spent()) {
            let mut builder = self.builder(format, site.list.unwrap_or(site.root), standing);
            builder.rows(group, is_interleaved);
            openai_responses::bind_reasoning(&mut builder, |row| {
                message::message_of(row, self.hints).unwrap_or(row).opened()
            });
            self.found.push(builder);
        }
        true
    }

    /// The id at `--id-pointer`: in a row, or in the nearest value around the conversation.
    fn id(&self, site: Site<'d>, row: Option<Node<'d>>) -> Option<Node<'d>> {
        let pointer = self.hints.id_pointer.as_ref()?;
        let row = row.filter(|_| site.root.kind() == Kind::Array && site.holder().is_none());
        surroundings(site.root).chain(row).find_map(|node| node.select(pointer).into_iter().find(|&id| is_id(id)))
    }

    /// Gives each conversation the largest value that holds no other, and the first one the rest.
    fn share_out(&mut self, record: Node<'d>) {
        let rest = Scope::outside(self.rest);
        if self.found.len() > 1 {
            let mut counts: FxHashMap<NodeId, usize> = FxHashMap::default();
            for node in self.found.iter().flat_map(|builder| builder.layout.root.ancestors()) {
                *counts.entry(node.id()).or_default() += 1;
            }
            for builder in &mut self.found {
                if let Some(own) = builder.layout.root.ancestors().take_while(|node| counts[&node.id()] == 1).last() {
                    builder.claim(own, rest);
                }
            }
            // A conversation that holds others keeps what they leave of it.
            for builder in self.found.iter_mut().rev().filter(|builder| builder.layout.rows.is_empty()) {
                builder.claim(builder.layout.root, rest);
            }
        }
        self.found[0].walk(record, rest);
    }
}

fn is_id(node: Node<'_>) -> bool {
    node.kind() == Kind::Scalar || node.as_str().is_some_and(|id| !id.is_empty())
}

/// The id that the conversation, its rows or the nearest value around it carries.
fn own_id(site: Site<'_>) -> Option<Node<'_>> {
    let of_rows = || site.messages().next().and_then(conversation_key);
    let mut around = surroundings(site.root).flat_map(|node| ID_KEYS.iter().filter_map(move |key| node.get(key)));
    around.find(|&id| is_id(id)).or_else(of_rows)
}
