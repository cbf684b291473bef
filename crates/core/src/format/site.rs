//! A value that may be a conversation, as adapters are asked about it.

use crate::json::{Kind, Node};

/// Whether `node` is so wide that it is a map of conversations, whose members say nothing about each other.
fn is_collection(node: Node<'_>) -> bool {
    node.values().nth(128).is_some()
}

/// `root` and the values around it that may describe it.
pub(super) fn surroundings(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    root.ancestors()
        .filter(move |&node| (node.id() == root.id() && node.kind() == Kind::Object) || !is_collection(node))
}

#[derive(Clone, Copy)]
pub(super) struct Site<'d> {
    pub root: Node<'d>,
    /// Its messages: a list that is `root` or a member of it, or one message that stands alone.
    pub list: Option<Node<'d>>,
}

impl<'d> Site<'d> {
    pub fn messages(self) -> impl Iterator<Item = Node<'d>> + Clone + use<'d> {
        self.list.into_iter().flat_map(|list| list.items().chain((list.kind() == Kind::Object).then_some(list)))
    }

    /// The parts or content blocks of all messages.
    pub fn blocks(self, key: &'static str) -> impl Iterator<Item = Node<'d>> + use<'d> {
        self.messages().filter_map(move |message| message.get(key)).flat_map(Node::items)
    }

    /// Whether `root` holds the messages under `key`.
    pub fn is_under(self, key: &str) -> bool {
        self.list.is_some_and(|list| self.root.get(key).is_some_and(|member| member.opened().id() == list.id()))
    }

    /// The object that holds the list.
    pub fn holder(self) -> Option<Node<'d>> {
        let around = self.list?.ancestors().skip(1).find(|node| node.kind() != Kind::String);
        around.filter(|&node| node.kind() == Kind::Object && (node.id() == self.root.id() || !is_collection(node)))
    }
}
