//! ShareGPT and its LLaMA-Factory extensions.

use super::{Builder, Format};
use crate::json::Node;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "sharegpt", recognise, read };

fn turns(root: Node<'_>) -> Node<'_> {
    root.get("conversations").map_or(root, Node::opened)
}

fn recognise(root: Node<'_>) -> bool {
    turns(root).items().any(|turn| turn.get("from").is_some() && turn.get("value").is_some())
}

fn read<'d>(root: Node<'d>, builder: &mut Builder<'d, '_>) {
    builder.claim_fields(root, &["system"], Speaker::System);
    for turn in turns(root).items() {
        let role = turn.get_str("from").unwrap_or_default();
        let mut scope = builder.turn(turn, builder.speaker(Some(role)));
        if role.eq_ignore_ascii_case("function_call") {
            let name = turn.get("value").and_then(|value| value.opened().get_str("name"));
            scope = builder.call(turn, name.unwrap_or_default(), Some(""), scope);
        } else if role.eq_ignore_ascii_case("observation") {
            scope = builder.result(turn, None, scope);
        }
        builder.claim(turn, scope);
    }
    builder.claim_fields(root, &["chosen", "rejected"], Speaker::Assistant);
}
