//! ShareGPT and its LLaMA-Factory extensions.

use super::{Builder, Format, Place, Site};
use crate::json::Kind;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "sharegpt", is_dialect: true, recognise, read };

/// A trainer expects one of these for each file that the record lists.
const MEDIA_TOKENS: &[&str] = &["<image>", "<video>", "<audio>"];

fn recognise(site: Site<'_>) -> bool {
    site.is_under("conversations")
        || site.messages().take(2).any(|turn| turn.get("from").is_some() && turn.get("value").is_some())
}

fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.request(site);
    builder.layout.media_tokens = MEDIA_TOKENS;
    if site.root.get_any(&["image", "images", "video", "videos", "audio", "audios"]).is_some() {
        for turn in &mut builder.layout.turns {
            let value = turn.node.get_str("value").unwrap_or_default();
            if MEDIA_TOKENS.iter().any(|token| value.contains(token)) {
                turn.place = Place::Pinned;
            }
        }
    }
    for answer in ["chosen", "rejected"].iter().filter_map(|key| site.root.get(key)) {
        if answer.kind() == Kind::String {
            builder.bare_turn(answer, Speaker::Assistant);
        }
    }
}
