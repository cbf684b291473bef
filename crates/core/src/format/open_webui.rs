//! Open WebUI chats: a tree under `history`, whose active branch `messages` repeats.

use rustc_hash::FxHashMap;

use super::{Branch, Builder, Format, Order, Part, Place, Scope, Site, tree};
use crate::json::{Kind, Node};
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format =
    Format { name: "open-webui", is_dialect: false, recognise: |site| nodes(chat(site.root)).is_some(), read };

fn chat(root: Node<'_>) -> Node<'_> {
    root.get("chat").map_or(root, Node::opened)
}

fn nodes(chat: Node<'_>) -> Option<Node<'_>> {
    chat.get_path(&["history", "messages"]).filter(|nodes| nodes.kind() == Kind::Object)
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    let chat = chat(site.root);
    builder.inner = Some(chat.id());
    builder.layout.order = Order::Tree;
    builder.layout.links.references.extend(chat.get_path(&["history", "current_id"]));
    for settings in [chat].into_iter().chain(chat.get("params")) {
        builder.claim_fields(settings, &["system"], Scope::outside(Speaker::System));
    }
    builder.claim_fields(chat, &["files"], Scope::outside(Speaker::Tool));

    let mut scopes = FxHashMap::default();
    for (id, node) in nodes(chat).into_iter().flat_map(Node::entries) {
        let scope = builder.message(node, Place::Listed);
        let (parent, children) = (tree::parent_member(node, &["parent_id"]), node.get("children_ids"));
        builder.branch(Branch { id, turn: scope.turn, parent, children });
        scopes.insert(id, scope);
    }
    builder.set_parents(|_| false);

    for copy in chat.list("messages") {
        match copy.get_str("id").and_then(|id| scopes.get(id)) {
            Some(&scope) => {
                builder.layout.copies.push(Part { node: copy, turn: scope.turn });
                builder.quoted(copy, scope);
            }
            None => drop(builder.message(copy, Place::Apart)),
        }
        builder.layout.links.references.extend(copy.get("parent_id"));
        builder.layout.links.child_lists.extend(copy.get("children_ids"));
    }
}
