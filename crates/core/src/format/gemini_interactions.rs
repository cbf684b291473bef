//! Gemini Interactions, whose turns, thoughts, calls and results are typed steps.

use super::blocks::kind;
use super::{Builder, Format, Order, Site, openai_responses};
use crate::json::Node;

pub(super) const FORMAT: Format = Format { name: "gemini-interactions", is_dialect: true, recognise, read };

/// Whether `value` is a step that no other format has.
pub(super) fn is_step(value: Node<'_>) -> bool {
    match &*kind(value) {
        "user_input" | "model_output" => value.get("content").is_some(),
        "thought" => value.get_any(&["signature", "summary"]).is_some(),
        kind => kind.ends_with("_result") && value.get("call_id").is_some(),
    }
}

fn recognise(site: Site<'_>) -> bool {
    site.messages().any(is_step)
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.request(site);
    builder.layout.order = Order::Free;
    openai_responses::bind_reasoning(builder, |step| step);
}
