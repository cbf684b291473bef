//! OpenAI preference-tuning lines: one request with two answers.

use super::{Builder, Format, Site, openai_chat};

pub(super) const FORMAT: Format = Format {
    name: "openai-preference",
    is_dialect: false,
    recognise: |site| site.root.get("preferred_output").is_some() && site.root.get("input").is_some(),
    read,
};

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    if let Some(input) = site.root.get("input") {
        openai_chat::read(Site::at(input.opened(), builder.hints), builder);
    }
    builder.replies(site.root.list("preferred_output"));
    builder.replies(site.root.list("non_preferred_output"));
}
