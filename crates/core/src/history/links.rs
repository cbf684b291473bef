//! How an answer shows a link: as an image, which a client fetches unasked, or as a target.

use super::tail;
use crate::text::Address;
use crate::thresholds::links::{LABEL_REACH, LEAD_BYTES, PLAIN_PATH_BYTES};

/// What stands before the link, back to the start of its line.
pub fn lead<'t>(text: &'t str, link: &Address) -> &'t str {
    tail(&text[..link.span.start], LEAD_BYTES).rsplit('\n').next().unwrap_or_default()
}

/// Whether it is an inline, HTML or reference-style image.
pub fn is_image(text: &str, link: &Address) -> bool {
    let lead = lead(text, link);
    let label = lead.trim_start().strip_prefix('[').and_then(|rest| rest.split_once("]:")).map(|(label, _)| label);
    lead.rsplit(')').next().is_some_and(|open| open.contains("!["))
        || lead.contains("<img")
        || label.is_some_and(|label| {
            let earlier = tail(&text[..link.span.start], LABEL_REACH);
            earlier.contains("![")
                && (earlier.contains(&format!("][{label}]")) || earlier.contains(&format!("![{label}]")))
        })
}

/// Whether it is an image, or the target of a link that has more in it than an address.
pub fn carries_data(text: &str, link: &Address) -> bool {
    let rest = &text[link.host.end..link.end];
    let is_target = lead(text, link).rsplit(' ').next().is_some_and(|word| word.contains("]("));
    is_image(text, link) || (is_target && (rest.contains('=') || rest.len() > PLAIN_PATH_BYTES))
}
