//! Anthropic Messages requests.

use super::{Builder, Format, message_list};
use crate::json::Node;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "anthropic", recognise, read };

fn recognise(root: Node<'_>) -> bool {
    let Some(list) = message_list(root) else { return false };
    let mut blocks = list.items().filter_map(|message| message.get("content")).flat_map(Node::items);
    root.get("system").is_some()
        || root.get("tools").is_some_and(|tools| tools.items().any(|tool| tool.get("input_schema").is_some()))
        || blocks.any(|block| {
            let kind = block.get_str("type").unwrap_or_default();
            ["tool_use", "tool_result", "thinking", "document"].iter().any(|suffix| kind.ends_with(suffix))
        })
}

fn read<'d>(root: Node<'d>, builder: &mut Builder<'d, '_>) {
    builder.claim_fields(root, &["system"], Speaker::System);
    builder.messages(message_list(root).unwrap_or(root));
}
