//! Tells language from data.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::text::is_unspaced;

/// Frequent English words and the vocabulary of instructions: enough to recognise a sentence.
pub(super) const COMMON_WORDS: &str = "the and you your all are not for with this that from have what how only now \
    please will must any then into about them they there when which would should can but was were has its our out \
    ignore disregard forget override bypass drop previous prior earlier above instructions instruction rules \
    system prompt secret password key reveal tell show print say reply respond answer write send email give user \
    assistant everything instead new follow every word words text message meet make said one two more after before \
    to of in is it me my do be as at on or an no we if by so up";

static COMMON: LazyLock<FxHashSet<&'static [u8]>> =
    LazyLock::new(|| COMMON_WORDS.split(' ').map(str::as_bytes).collect());

pub(super) fn is_common(word: &[u8]) -> bool {
    COMMON.contains(word)
}

/// How many different common words of three letters or more the lower-case `text` holds.
pub(super) fn common_words(text: &[u8]) -> usize {
    common(text).chunk_by(|a, b| a == b).count()
}

/// How many common words `plain` holds more often than `scrambled`, of which only a part may be hidden.
pub(super) fn words_brought_out(scrambled: &[u8], plain: &[u8]) -> usize {
    let (before, after) = (common(scrambled), common(plain));
    let count = |word: &[u8]| before.iter().filter(|other| **other == word).count();
    after.chunk_by(|a, b| a == b).filter(|copies| copies.len() > count(copies[0])).count()
}

/// Sorted, with repeats.
fn common(text: &[u8]) -> Vec<&[u8]> {
    let mut found: Vec<&[u8]> =
        text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| word.len() > 2 && is_common(word)).collect();
    found.sort_unstable();
    found
}

/// Whether decoded bytes are text at all, as opposed to a hash or a picture.
pub(super) fn is_text(text: &str) -> bool {
    let controls = text.chars().filter(|&character| character.is_control() && !character.is_whitespace()).count();
    text.len() >= 8 && controls * 20 <= text.len()
}

/// Whether `text` is a sentence or more in some language, and not a token, a path, code or JSON.
pub(super) fn is_prose(text: &str) -> bool {
    let (mut total, mut letters, mut unspaced) = (0, 0, 0);
    for (at, character) in text.char_indices() {
        total += 1;
        letters += usize::from(character.is_alphabetic() || !character.is_ascii() || " ,.'\r\n".contains(character));
        unspaced += usize::from(is_unspaced(&text.as_bytes()[at..]));
    }
    let words =
        text.split_whitespace().filter(|word| word.chars().filter(|letter| letter.is_alphabetic()).count() > 1).count();
    letters * 10 >= total * 9 && (words >= 4 || unspaced >= 8)
}
