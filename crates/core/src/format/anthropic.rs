//! Anthropic Messages requests.

use super::{Builder, Format, Place, Site};
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format { name: "anthropic", is_dialect: true, recognise, read };

fn recognise(site: Site<'_>) -> bool {
    let is_own = |kind: &str| ["tool_use", "tool_result", "thinking", "document"].iter().any(|end| kind.ends_with(end));
    site.list.is_some()
        && (site.root.get_any(&["system", "anthropic_version"]).is_some()
            || site.root.list("tools").any(|tool| tool.get("input_schema").is_some())
            || site.blocks("content").any(|block| block.get_str("type").is_some_and(is_own)))
}

pub(super) fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.request(site);
    // A system message in the list must follow a user's message and must not precede one.
    let turns = &builder.transcript.turns;
    for system in (1..turns.len()).filter(|&turn| turns[turn].role == Speaker::System) {
        let neighbours = builder.layout.turns.iter_mut().skip(system - 1).take(3);
        neighbours.for_each(|turn| turn.place = Place::Pinned);
    }
}
