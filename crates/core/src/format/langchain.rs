//! LangChain messages: from `dumpd`, from `messages_to_dict`, or flat.

use super::{Format, Site, openai_chat};
use crate::json::{Kind, Node};

pub(super) const FORMAT: Format = Format { name: "langchain", is_dialect: true, recognise, read: openai_chat::read };

/// The role of a LangChain message, and the object that holds its fields.
pub(super) fn header(message: Node<'_>) -> Option<(&str, Node<'_>)> {
    let is_class = |name: &str| name.ends_with("Message") || name.ends_with("MessageChunk");
    let (kind, fields) = match message.get("lc") {
        Some(_) => (message.get("id")?.items().last()?.as_str().filter(|name| is_class(name))?, message.get("kwargs")?),
        None => {
            let types = ["human", "ai", "system", "tool", "function", "chat", "remove"];
            let is_type = |name: &&str| {
                let name = name.trim_end_matches("Chunk").trim_end_matches("Message");
                types.iter().any(|kind| kind.eq_ignore_ascii_case(name))
            };
            let data = message.get("data").filter(|data| data.kind() == Kind::Object);
            (message.get_str("type").filter(is_type)?, data.unwrap_or(message))
        }
    };
    // Only a chat message has a role of its own choosing.
    let is_chat = kind.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("chat"));
    Some((fields.get_str("role").filter(|_| is_chat).unwrap_or(kind), fields))
}

fn recognise(site: Site<'_>) -> bool {
    site.messages().take(2).any(|message| message.get("role").is_none() && header(message).is_some())
}
