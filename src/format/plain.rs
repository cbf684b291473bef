//! A bare `[{role, content}]` array. It hides its provider, so the strictest order is kept.

use super::{Format, message_list};

pub(super) const FORMAT: Format = Format {
    name: "plain",
    recognise: |root| message_list(root).is_some(),
    read: |root, builder| builder.messages(message_list(root).unwrap_or(root)),
};
