//! OpenAI Batch lines: a request or its answer, under a `custom_id`.

use super::{Builder, Format, Site, openai_chat, openai_responses};
use crate::json::{Kind, Node};
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format {
    name: "openai-batch",
    is_dialect: false,
    recognise: |site| site.root.get("custom_id").is_some() && body(site.root).is_some(),
    read,
};

fn body(line: Node<'_>) -> Option<Node<'_>> {
    line.get("body")
        .or_else(|| line.get_path(&["response", "body"]))
        .map(Node::opened)
        .filter(|body| body.kind() == Kind::Object)
}

/// The search goes on to find the `choices` of an answer.
fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.id = site.root.get("custom_id");
    let Some(body) = body(site.root) else { return };
    builder.inner = Some(body.id());
    let request = Site::at(body, builder.hints);
    if request.is_under("messages") {
        return openai_chat::read(request, builder);
    }
    if body.get("output").is_some() {
        return builder.replies(body.list("output"));
    }
    openai_responses::read(request, builder);
    if let Some(prompt) = body.get("prompt").filter(|prompt| prompt.as_str().is_some()) {
        builder.bare_turn(prompt, Speaker::User);
    }
}
