//! Vercel AI SDK UI messages, in which one part holds both a call and its result.

use super::{Format, Site};

pub(super) const FORMAT: Format =
    Format { name: "vercel-ui", is_dialect: true, recognise, read: |site, builder| builder.request(site) };

fn recognise(site: Site<'_>) -> bool {
    site.messages().any(|message| {
        message.list("parts").any(|part| part.get("type").is_some()) || message.get("tool_invocations").is_some()
    })
}
