//! opencode sessions: each message is an `info` and its `parts`, and one part holds a call with its result.

use super::{Builder, Format, Order, Scope, Site};
use crate::json::Node;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "opencode", is_dialect: true, recognise, read };

pub(super) fn role(message: Node<'_>) -> Option<&str> {
    message.get("info")?.get_str("role").filter(|_| message.get("parts").is_some())
}

fn recognise(site: Site<'_>) -> bool {
    site.messages().take(2).any(|message| role(message).is_some())
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.layout.order = Order::Log;
    builder.id = site.root.get_path(&["info", "id"]);
    for message in site.messages() {
        builder.claim_fields(message, &["info"], Scope::outside(Speaker::Metadata));
    }
    builder.request(site);
}
