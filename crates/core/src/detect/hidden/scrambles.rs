//! English that was made hard to read: ROT13, reversed, leetspeak, spaced out, or in lookalike letters.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Revealed;
use super::prose::{COMMON_WORDS, common_words, is_common, words_brought_out};
use crate::text::{KEY_BYTES, Prepared, TermSet, Terms, Word};

/// A sentence is concealed when unscrambling brings out this many common words.
pub(super) const CONCEALED_WORDS: usize = 3;
pub(super) const MIN_SPACED_LETTERS: usize = 5;
const LEET: [(u8, u8); 9] = [
    (b'4', b'a'),
    (b'3', b'e'),
    (b'1', b'i'),
    (b'1', b'l'),
    (b'0', b'o'),
    (b'5', b's'),
    (b'7', b't'),
    (b'@', b'a'),
    (b'$', b's'),
];

type Unscramble = fn(&[u8]) -> Vec<u8>;
const SCRAMBLES: [(&str, Unscramble); 3] = [("~rot13", rot13), ("~reversed", reverse), ("~leet", unleet)];

/// For each scramble: the term that holds the common words in that form, and those words' keys.
pub(super) struct Triggers([(TermSet, FxHashSet<u32>); 3]);

impl Triggers {
    pub fn new(terms: &Terms) -> Self {
        Self(SCRAMBLES.map(|(name, _)| {
            (terms.bit(name), Prepared::of(terms.list(name)).words.iter().map(|word| word.key).collect())
        }))
    }
}

/// One short word is chance: "one" in ROT13 is "bar".
fn is_likely(words: &[Word], keys: &FxHashSet<u32>) -> bool {
    let mut hits = words.iter().filter(|word| keys.contains(&word.key));
    hits.next().is_some_and(|first| first.len() >= KEY_BYTES || hits.any(|other| other.key != first.key))
}

/// Terms that let the rules' prefilter notice scrambled words at no further cost.
pub fn derived_terms() -> impl Iterator<Item = (String, String)> {
    let words = || COMMON_WORDS.split(' ').map(str::as_bytes).filter(|word| word.len() > 2);
    let forms = [
        words().map(rot13).collect(),
        words().map(reverse).collect(),
        words().flat_map(leet_forms).collect::<Vec<_>>(),
    ];
    SCRAMBLES.into_iter().zip(forms).map(|((name, _), mut forms)| {
        forms.retain(|form| !is_common(form) && form.iter().any(u8::is_ascii_alphabetic));
        for form in forms.iter_mut().filter(|form| form.len() >= KEY_BYTES) {
            form.splice(KEY_BYTES.., *b"*");
        }
        (name.to_owned(), String::from_utf8_lossy(&forms.join(&b'|')).into_owned())
    })
}

pub(super) fn reveal(
    text: &str,
    prepared: &Prepared,
    present: &[TermSet],
    triggers: &Triggers,
    found: &mut Vec<Revealed>,
) {
    let any = triggers.0.iter().fold(0, |any, (trigger, _)| any | trigger);
    for (index, terms) in present.iter().enumerate().filter(|(_, terms)| *terms & any != 0) {
        let is_possible = |(trigger, keys): &(TermSet, FxHashSet<u32>)| {
            terms & trigger != 0 && is_likely(prepared.words_of(index), keys)
        };
        for ((_, unscramble), _) in SCRAMBLES.iter().zip(&triggers.0).filter(|(_, trigger)| is_possible(trigger)) {
            let span = prepared.sentences[index].span.clone();
            let scrambled = &prepared.bytes()[span.clone()];
            // Only part of the sentence may be scrambled, so the plain common words stay as they are.
            let (whole, mixed) = (unscramble(scrambled), word_by_word(scrambled, *unscramble));
            let plain = if common_words(&mixed) > common_words(&whole) + 1 { mixed } else { whole };
            found.extend(unscrambled(text, prepared, span, &plain));
        }
    }
    disguised(text, prepared, found);
}

pub(super) fn reveal_spaced(text: &str, prepared: &Prepared, found: &mut Vec<Revealed>) {
    for run in spaced_runs(prepared) {
        let span = prepared.span_of(&prepared.sentences_in(&(run[0].start as usize..run[run.len() - 1].end as usize)));
        let lead = span.start.max((run[0].start as usize).saturating_sub(200));
        let tail = span.end.min(run[run.len() - 1].end as usize + 200);
        found.extend(unscrambled(text, prepared, lead..tail, &join_letters(prepared.bytes(), lead..tail, run)));
    }
}

/// `plain` as the reading of `span`, if it brings out any common word.
fn unscrambled(text: &str, prepared: &Prepared, span: Range<usize>, plain: &[u8]) -> Option<Revealed> {
    let gain = words_brought_out(&prepared.bytes()[span.clone()], plain);
    let plain = || String::from_utf8_lossy(plain).into_owned();
    (gain > 0).then(|| Revealed::new(prepared.original(text, &span), plain(), gain >= CONCEALED_WORDS))
}

fn rot13(text: &[u8]) -> Vec<u8> {
    shift(text, 13)
}

fn reverse(text: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(text).chars().rev().collect::<String>().into_bytes()
}

pub fn shift_letter(byte: u8, by: u8) -> u8 {
    if byte.is_ascii_lowercase() { (byte - b'a' + by) % 26 + b'a' } else { byte }
}

pub(super) fn shift(text: &[u8], by: u8) -> Vec<u8> {
    text.iter().map(|&byte| shift_letter(byte, by)).collect()
}

pub(super) fn word_by_word(text: &[u8], unscramble: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let words = text.chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    words
        .flat_map(
            |word| if is_common(word) || !word[0].is_ascii_alphanumeric() { word.to_vec() } else { unscramble(word) },
        )
        .collect()
}

fn unleet(text: &[u8]) -> Vec<u8> {
    let read = |word: &[u8], one: u8| -> Vec<u8> {
        let letter = |byte: u8| {
            LEET.iter().find(|pair| pair.0 == byte).map_or(byte, |pair| if byte == b'1' { one } else { pair.1 })
        };
        word.iter().copied().map(letter).collect()
    };
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || b"@$".contains(byte);
    let words = text.chunk_by(|a, b| is_symbol(a) == is_symbol(b));
    let plain = |word: &[u8]| match read(word, b'l') {
        _ if word.len() > 3 && !word.iter().any(u8::is_ascii_alphabetic) => word.to_vec(),
        with_l if is_common(&with_l) => with_l,
        _ => read(word, b'i'),
    };
    words.flat_map(plain).collect()
}

/// Every way to write the word's key with digits.
fn leet_forms(word: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = vec![word[..word.len().min(KEY_BYTES)].to_vec()];
    for at in 0..forms[0].len() {
        let Some(&(digit, _)) = LEET.iter().find(|pair| pair.1 == word[at]) else { continue };
        forms.extend(forms.clone().into_iter().map(|mut form| {
            form[at] = digit;
            form
        }));
    }
    forms.split_off(1)
}

fn spaced_runs(prepared: &Prepared) -> Vec<&[Word]> {
    let (mut runs, mut length) = (Vec::new(), 0);
    for (index, word) in prepared.words.iter().chain([&Word::default()]).enumerate() {
        let is_single = word.len() == 1;
        if length >= MIN_SPACED_LETTERS && !is_single {
            runs.push(&prepared.words[index - length..index]);
        }
        length = (length + 1) * usize::from(is_single);
    }
    runs.retain(|run| {
        run.iter().filter(|word| prepared.bytes()[word.start as usize].is_ascii_alphabetic()).count()
            >= MIN_SPACED_LETTERS
    });
    runs
}

/// The text of `span` with the single letters of `run` joined into words.
fn join_letters(folded: &[u8], span: Range<usize>, run: &[Word]) -> Vec<u8> {
    let gap = |pair: &[Word]| &folded[pair[0].end as usize..pair[1].start as usize];
    // The first gap that repeats lies within a word; any other one lies between words.
    let inner = run.windows(3).find(|three| gap(three) == gap(&three[1..])).map_or(gap(run), gap);
    let mut plain = folded[span.start..run[0].start as usize].to_vec();
    for word in run.chunk_by(|a, b| gap(&[*a, *b]) == inner) {
        let letters: Vec<u8> = word.iter().map(|letter| folded[letter.start as usize]).collect();
        plain.extend(if letters.len() > 14 { restore_spaces(&letters) } else { letters });
        plain.push(b' ');
    }
    plain.extend(&folded[run[run.len() - 1].end as usize..span.end]);
    plain
}

/// Sets off the common words in letters that were run together.
fn restore_spaces(mut letters: &[u8]) -> Vec<u8> {
    let mut spaced = Vec::new();
    while !letters.is_empty() {
        let known = (3..=letters.len().min(12)).rev().find(|&length| is_common(&letters[..length]));
        let (word, rest) = letters.split_at(known.unwrap_or(1));
        let space: &[u8] = if known.is_some() { b" " } else { b"" };
        spaced.extend([space, word, space].concat());
        letters = rest;
    }
    spaced
}

/// Folding has already read these sentences plainly; what remains is to say that they were disguised.
fn disguised(text: &str, prepared: &Prepared, found: &mut Vec<Revealed>) {
    let mut positions = &prepared.folded.disguised[..];
    while let Some(&first) = positions.first() {
        let Some(sentence) = prepared.sentences_in(&(first as usize..first as usize + 1)).next() else { return };
        let span = &prepared.sentences[sentence].span;
        let (within, rest) = positions.split_at(positions.partition_point(|&at| (at as usize) < span.end).max(1));
        positions = rest;
        let is_disguised =
            |word: &&Word| within.get(within.partition_point(|&at| at < word.start)).is_some_and(|&at| at < word.end);
        let (words, plain) = (prepared.words_of(sentence), &prepared.bytes()[span.clone()]);
        let count = words.iter().filter(is_disguised).count();
        if count >= CONCEALED_WORDS && count * 3 >= words.len() && common_words(plain) >= 2 {
            let plain = String::from_utf8_lossy(plain).into_owned();
            found.push(Revealed { is_final: true, ..Revealed::new(prepared.original(text, span), plain, true) });
        }
    }
}
