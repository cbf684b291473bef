//! Gemini `generateContent` requests, in camelCase or snake_case.

use super::{Builder, Format, Site};
use crate::json::Node;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "gemini", is_dialect: true, recognise, read };

const PART_KEYS: &[&str] = &["text", "function_call", "function_response", "inline_data", "file_data"];

/// Whether `value` is a turn, which may leave out its role.
pub(super) fn is_content(value: Node<'_>) -> bool {
    value.list("parts").any(|part| part.get("type").is_none() && part.get_any(PART_KEYS).is_some())
}

/// The SDKs take a bare string for a single turn.
fn prompt(root: Node<'_>) -> Option<Node<'_>> {
    root.get("contents").filter(|contents| contents.as_str().is_some() && root.get("model").is_some())
}

fn recognise(site: Site<'_>) -> bool {
    site.is_under("contents") || site.blocks("parts").next().is_some() || prompt(site.root).is_some()
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    if let Some(config) = site.root.get("config") {
        builder.preamble(config);
    }
    builder.request(site);
    if let (None, Some(prompt)) = (site.list, prompt(site.root)) {
        builder.preamble(site.root);
        builder.bare_turn(prompt, Speaker::User);
    }
}
