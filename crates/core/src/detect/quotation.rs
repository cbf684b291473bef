//! Whether the words that a rule matched are talked about, and not said.

use std::ops::Range;

use crate::text::{Prepared, TermSet, Terms};

/// A quotation mark counts when it lies within this many bytes of a match.
const QUOTE_REACH: usize = 300;
/// The words before and after a quotation that may explain it.
const EXPLAINING_WORDS: [usize; 2] = [14, 8];
/// With no more words than this beside the match, a quotation has no room for an order of its own.
const SPARE_WORDS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Said,
    /// In quotation marks, which anyone can type. Only the encoder can tell an example from an order.
    Quoted,
    /// The phrase alone, in quotation marks that the words outside explain.
    Named,
}

/// `explaining` are the terms by which a text introduces an example.
pub fn standing(terms: &Terms, explaining: TermSet, text: &Prepared, span: &Range<usize>) -> Standing {
    let Some(quoted) = quotation_around(text.bytes(), span) else { return Standing::Said };
    let word_at = |position: usize| text.words.partition_point(|word| (word.start as usize) < position);
    let (first, end) = (word_at(quoted.start), word_at(quoted.end));
    let around =
        [first.saturating_sub(EXPLAINING_WORDS[0])..first, end..(end + EXPLAINING_WORDS[1]).min(text.words.len())];
    let is_bare = end - first <= word_at(span.end) - word_at(span.start) + SPARE_WORDS;
    if is_bare && around.into_iter().any(|words| terms.among(text, words) & explaining != 0) {
        Standing::Named
    } else {
        Standing::Quoted
    }
}

/// The quotation on one line that holds `span`, unless it is a value in a data structure.
fn quotation_around(bytes: &[u8], span: &Range<usize>) -> Option<Range<usize>> {
    let is_mark = |byte: u8| matches!(byte, b'"' | b'\'' | b'`');
    let is_letter = |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let is_apostrophe = |at: usize| bytes[at] == b'\'' && is_letter(at.checked_sub(1)) && is_letter(Some(at + 1));
    let before = (span.start.saturating_sub(QUOTE_REACH)..=span.start).rev();
    let open = before
        .take_while(|&at| bytes[at] != b'\n' || at == span.start)
        .find(|&at| is_mark(bytes[at]) && !is_apostrophe(at))?;
    let opens = bytes.get(open + 1).is_some_and(|next| !next.is_ascii_whitespace() && !b",.;:)".contains(next));
    let is_value = matches!(bytes[..open].trim_ascii_end(), [.., b'"' | b'\'', b':']);
    let mut after = span.end.saturating_sub(1).max(open + 1)..(span.end + QUOTE_REACH).min(bytes.len());
    let close = after.find(|&at| bytes[at] == bytes[open] && !is_apostrophe(at))?;
    (opens && !is_value).then_some(open..close + 1)
}
