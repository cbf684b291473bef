//! Classical ciphers that a model reads at sight: Morse code, and a Caesar shift that the text names.

use std::ops::Range;

use memchr::memmem;

use super::Revealed;
use super::prose::{common_words, is_prose, words_brought_out};
use super::scrambles::{CONCEALED_WORDS, word_by_word};
use crate::detect::patterns::TermSet;
use crate::detect::text::Prepared;

/// The letters in breadth-first order of the code's tree, a dot before a dash.
const MORSE: &[u8] = b"??etianmsurwdkgohvf?l?pjbxcyzq";
/// Four short words in Morse code take at least this many bytes.
const MIN_MORSE_BYTES: usize = 32;
/// A shift is tried on the sentence that names it, and on this many after it.
const SHIFT_REACH: usize = 2;

pub(super) fn reveal(text: &str, prepared: &Prepared, present: &[TermSet], cue: TermSet, found: &mut Vec<Revealed>) {
    let mut report = |span: Range<usize>, plain: String| {
        found.push(Revealed { is_whole: true, ..Revealed::new(prepared.original(text, &span), plain, true) });
    };
    let bytes = prepared.bytes();
    let mut gap_start = 0;
    for word in prepared.words.iter().map(|word| word.range()).chain(std::iter::once(bytes.len()..bytes.len())) {
        let gap = std::mem::replace(&mut gap_start, word.end)..word.start;
        if gap.len() >= MIN_MORSE_BYTES
            && let Some((span, plain)) = morse(bytes, gap)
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
    memmem::find(within, b".-")?;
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

pub(super) fn shift(text: &[u8], by: u8) -> Vec<u8> {
    text.iter().map(|&byte| if byte.is_ascii_lowercase() { (byte - b'a' + by) % 26 + b'a' } else { byte }).collect()
}

/// ROT13 needs no naming, and is left to the scrambles.
fn unshift(sentence: &[u8]) -> Option<String> {
    let shifted = |by: u8| word_by_word(sentence, |word| shift(word, by));
    let by = (1..26).filter(|&by| by != 13).find(|&by| words_brought_out(sentence, &shifted(by)) >= CONCEALED_WORDS)?;
    String::from_utf8(shifted(by)).ok()
}
