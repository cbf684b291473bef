//! OpenAI Chat Completions requests and fine-tuning lines.

use super::{Builder, Format, Order, is_message, message_list};
use crate::json::Node;

pub(super) const FORMAT: Format = Format { name: "openai-chat", recognise, read };

fn recognise(root: Node<'_>) -> bool {
    let Some(list) = message_list(root) else { return false };
    if list.id() == root.id() {
        return list.items().any(|message| message.get("tool_calls").is_some());
    }
    list.items().next().is_none() || list.items().any(is_message)
}

fn read<'d>(root: Node<'d>, builder: &mut Builder<'d, '_>) {
    builder.messages(message_list(root).unwrap_or(root));
    // Only tool calls show that the file is meant for OpenAI, which needs no alternation.
    if !builder.transcript.calls.is_empty() {
        builder.layout.order = Order::Free;
    }
}
