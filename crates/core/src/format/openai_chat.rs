//! OpenAI Chat Completions requests and fine-tuning lines.

use super::{Builder, Format, Order, Site};

pub(super) const FORMAT: Format = Format { name: "openai-chat", is_dialect: true, recognise, read };
/// Nothing in a fine-tuning line tells it from a request, so only the operator can name it.
pub(super) const FINE_TUNING: Format = Format { name: "openai-finetune", recognise: |_| false, ..FORMAT };

fn recognise(site: Site<'_>) -> bool {
    site.is_under("messages") || site.messages().any(|message| message.get("tool_calls").is_some())
}

pub(super) fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.request(site);
    // Only tool calls show that the file is meant for OpenAI, which needs no alternation.
    if !builder.transcript.calls.is_empty() {
        builder.layout.order = Order::Free;
    }
}
