//! A bare `[{role, content}]` array. It hides its provider, so the strictest order is kept.

use super::Format;

pub(super) const FORMAT: Format = Format {
    name: "plain",
    is_dialect: true,
    recognise: |site| site.list.is_some(),
    read: |site, builder| builder.request(site),
};
