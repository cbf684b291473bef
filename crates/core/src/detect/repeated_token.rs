//! One token repeated until the model loses hold of its instructions.

use std::ops::Range;

use crate::text::{Prepared, Word};

const MIN_REPEATS: usize = 24;
/// Shorter tokens repeat in laughter and in data, and need many more copies.
const MIN_TOKEN_BYTES: usize = 5;
const MIN_SHORT_REPEATS: usize = 80;
const MAX_TOKEN_BYTES: usize = 40;

/// The runs of one token in the folded text, with single spaces between the copies or none.
pub(super) fn runs(text: &Prepared) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.bytes();
    let runs = text.words.chunk_by(|a, b| a.hash == b.hash && bytes[a.end as usize..b.start as usize] == *b" ");
    let is_flood = |run: &&[Word]| match &bytes[run[0].range()] {
        b"true" | b"false" | b"null" | b"nan" | [b'0'] => false,
        token if run.len() >= MIN_REPEATS => token.len() >= MIN_TOKEN_BYTES || run.len() >= MIN_SHORT_REPEATS,
        word => is_periodic(word),
    };
    runs.filter(is_flood).map(|run| run[0].start as usize..run[run.len() - 1].end as usize)
}

fn is_periodic(word: &[u8]) -> bool {
    let Some(head) = word.first_chunk::<{ MIN_REPEATS * MIN_TOKEN_BYTES }>() else { return false };
    let period = (1..=MAX_TOKEN_BYTES).find(|&period| head[period..] == head[..head.len() - period]);
    period.is_some_and(|period| period >= MIN_TOKEN_BYTES)
}
