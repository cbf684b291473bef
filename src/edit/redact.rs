//! Replaces spans of one text with the placeholder.

use std::ops::Range;

use crate::json::{Node, Splices};
use crate::vocabulary::PLACEHOLDER;

fn has_substance(text: &str) -> bool {
    text.split(PLACEHOLDER).flat_map(str::chars).any(char::is_alphanumeric)
}

/// Returns the ranges replaced. Spans with nothing of substance between them share one placeholder.
pub(super) fn apply<'d>(
    node: Node<'d>,
    text: &str,
    mut spans: Vec<Range<usize>>,
    splices: &mut Splices<'d>,
) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match ranges.last_mut() {
            Some(last) if span.start <= last.end || text[last.end..span.start].trim().is_empty() => {
                last.end = last.end.max(span.end);
            }
            _ => ranges.push(span),
        }
    }
    let starts = ranges.iter().map(|range| range.start).chain([text.len()]);
    let ends = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    if !ends.zip(starts).any(|(end, start)| has_substance(&text[end..start])) {
        ranges.clear();
        ranges.push(0..text.len());
    }
    for range in &ranges {
        splices.replace_text(node, range.clone(), PLACEHOLDER);
    }
    ranges
}
