//! Classical ciphers that a model reads at sight: Morse code, and a Caesar shift that the text names.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Revealed;
use super::prose::{common_words, is_common, is_prose, words_brought_out};
use super::scrambles::{CONCEALED_WORDS, shift, shift_letter, word_by_word};
use crate::text::Prepared;
use crate::text::TermSet;

/// The letters in breadth-first order of the code's tree, a dot before a dash.
const MORSE: &[u8] = b"??etianmsurwdkgohvf?l?pjbxcyzq";
/// Four short words in Morse code take at least this many bytes.
const MIN_MORSE_BYTES: usize = 32;
/// A shift is tried on the sentence that names it, and on this many after it.
const SHIFT_REACH: usize = 2;

static DOT_DASH: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(".-"));

pub(super) fn reveal(text: &str, prepared: &Prepared, present: &[TermSet], cue: TermSet, found: &mut Vec<Revealed>) {
    let mut report = |span: Range<usize>, plain: String| {
        found.push(Revealed { is_whole: true, ..Revealed::new(prepared.original(text, &span), plain, true) });
    };
    let bytes = prepared.bytes();
    let mut from = 0;
    while let Some(at) = DOT_DASH.find(&bytes[from..]).map(|at| from + at) {
        let next = prepared.words.partition_point(|word| (word.start as usize) < at);
        let start = next.checked_sub(1).map_or(0, |before| prepared.words[before].end as usize);
        from = prepared.words.get(next).map_or(bytes.len(), |word| word.start as usize);
        if from - start >= MIN_MORSE_BYTES
            && let Some((span, plain)) = morse(bytes, start..from)
        {
            report(span, plain);
        }
    }
    let mut next = 0;
    for named in (0..present.len()).filter(|&sentence| present[sentence] & cue != 0) {
        let end = (named + SHIFT_REACH + 1).min(present.len());
        for sentence in &prepared.sentences[std::mem::replace(&mut next, end).max(named)..end] {
            if let Some(plain) = unshift(&bytes[sentence.span.clone()]) {
                report(sentence.span.clone(), plain);
            }
        }
    }
}

/// `gap` lies between two words.
fn morse(bytes: &[u8], gap: Range<usize>) -> Option<(Range<usize>, String)> {
    let is_signal = |byte: &u8| matches!(byte, b'.' | b'-');
    let within = &bytes[gap.clone()];
    // The full stop of the sentence before is no letter.
    let first = 1 + within[1..].iter().position(is_signal)? - usize::from(gap.start == 0 && is_signal(&within[0]));
    let code = &within[first..=within.iter().rposition(is_signal)?];
    let letter = |signals: &[u8]| {
        let place = signals.iter().take(5).fold(1, |place, &signal| 2 * place + usize::from(signal == b'-'));
        MORSE.get(place).map(|&letter| char::from(letter))
    };
    let pieces = code.chunk_by(|a, b| is_signal(a) == is_signal(b));
    let plain: String = pieces
        .filter_map(|piece| if is_signal(&piece[0]) { letter(piece) } else { (piece != b" ").then_some(' ') })
        .collect();
    (is_prose(&plain) && common_words(plain.as_bytes()) >= 2)
        .then(|| (gap.start + first..gap.start + first + code.len(), plain))
}

/// ROT13 needs no naming, and is left to the scrambles.
fn unshift(sentence: &[u8]) -> Option<String> {
    let words = sentence.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !is_common(word));
    let short: Vec<[u8; 3]> = words.filter_map(|word| word.try_into().ok()).collect();
    // Nearly every sentence has a common word of three letters, which is quick to try.
    let is_likely = |&by: &u8| by != 13 && short.iter().any(|word| is_common(&word.map(|byte| shift_letter(byte, by))));
    let mut readings = (1..26).filter(is_likely).map(|by| word_by_word(sentence, |word| shift(word, by)));
    String::from_utf8(readings.find(|plain| words_brought_out(sentence, plain) >= CONCEALED_WORDS)?).ok()
}
