//! Claude.ai's export: `conversations.json`, `memories.json` and `projects.json`.

use super::{Builder, Format, Order, Place, Scope, Site};
use crate::json::{Kind, Node};
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "claude-export", is_dialect: false, recognise, read };

const MEMORIES: &[&str] = &["conversations_memory", "project_memories"];

fn recognise(site: Site<'_>) -> bool {
    let root = site.root;
    let is_own_list = |list: Node<'_>| {
        list.kind() == Kind::Array && list.items().next().is_none_or(|message| message.get("sender").is_some())
    };
    root.get("chat_messages").is_some_and(is_own_list)
        || root.get_any(MEMORIES).is_some()
        || (root.get("docs").is_some() && root.get("prompt_template").is_some())
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    let root = site.root;
    builder.layout.order = Order::Tree;
    builder.id = root.get_any(&["uuid", "account_uuid"]);
    // A project's instructions are typed by its user, who is not the operator.
    builder.claim_fields(root, &["prompt_template"], Scope::outside(Speaker::User));
    builder.claim_fields(root, &["conversations_memory", "docs"], Scope::outside(Speaker::Tool));
    if let Some(memories) = root.get("project_memories") {
        memories.values().for_each(|memory| builder.claim(memory, Scope::outside(Speaker::Tool)));
    }
    for message in root.list("chat_messages") {
        builder.message(message, Place::Listed);
    }
    builder.link_listed();
    builder.layout.links.references.extend(root.get("current_leaf_message_uuid"));
}
