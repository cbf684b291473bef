//! Decides which ranges of one text become the placeholder.

use std::ops::Range;

use crate::vocabulary::PLACEHOLDER;

fn has_substance(text: &str) -> bool {
    text.split(PLACEHOLDER).flat_map(str::chars).any(char::is_alphanumeric)
}

/// Spans with only white space between them share one placeholder, and a text with nothing else
/// of substance becomes it whole. The `kept` tokens stay in place.
pub(super) fn ranges(text: &str, mut spans: Vec<Range<usize>>, kept: &[&str]) -> Vec<Range<usize>> {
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
    for token in kept {
        ranges = ranges.into_iter().flat_map(|range| around(text, range, token)).collect();
    }
    ranges.retain(|range| text[range.clone()] != *PLACEHOLDER);
    ranges
}

/// The pieces of `range` between the occurrences of `token`, unless it holds nothing else.
fn around(text: &str, range: Range<usize>, token: &str) -> Vec<Range<usize>> {
    let (mut pieces, mut start) = (Vec::new(), range.start);
    for piece in text[range.clone()].split(token) {
        if !piece.trim().is_empty() {
            pieces.push(start..start + piece.len());
        }
        start += piece.len() + token.len();
    }
    if pieces.is_empty() { vec![range] } else { pieces }
}
