//! Named lists of phrases, and the one matcher that finds them, for rules and cues alike.
//!
//! `|` or a line break separates phrases, and `*` ends a stem. A phrase matches whole words of folded text,
//! whatever punctuation lies between them. Hashes only select the phrases that are compared.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{KEY_BYTES, Prepared, Word, is_unspaced, pair};
use crate::error::Error;

/// A set of terms. Those past the 127th share the last bit.
pub type TermSet = u128;

const FILTER_BITS: u32 = 18;

struct Term {
    bit: TermSet,
    list: String,
}

struct Phrase {
    words: Vec<Box<[u8]>>,
    /// The place and hash of its last whole word, which rules out most candidates at a glance.
    telltale: Option<(usize, u32)>,
    is_stem: bool,
    terms: TermSet,
}

pub struct Terms {
    by_name: BTreeMap<String, Term>,
    /// By the key of their first word, or of their first two.
    by_start: FxHashMap<u32, Vec<Phrase>>,
    /// A bit for each key of `by_start`, which spares most words the look-up.
    filter: Box<[u64; 1 << (FILTER_BITS - 6)]>,
}

/// The phrases of a list, each with whether it is a stem.
pub fn phrases(list: &str) -> impl Iterator<Item = (&str, bool)> {
    let listed = list.split(['|', '\n']).map(str::trim).filter(|phrase| !phrase.is_empty());
    listed.map(|phrase| phrase.strip_suffix('*').map_or((phrase, false), |stem| (stem, true)))
}

/// The same for a word and for every word that it is a stem of, given `KEY_BYTES` of it.
#[inline(always)]
fn key(bytes: &[u8], word: &Word) -> u32 {
    if word.len() == 3 && is_unspaced(&bytes[word.range()]) { word.hash } else { word.key }
}

#[inline(always)]
fn place(key: u32) -> (usize, u64) {
    let slot = key >> (32 - FILTER_BITS);
    (slot as usize / 64, 1 << (slot % 64))
}

impl Terms {
    /// Lists with the same name are joined, so a rule file can extend a built-in term.
    pub fn new(lists: impl IntoIterator<Item = (String, String)>) -> Result<Self, Error> {
        let mut terms = Self { by_name: BTreeMap::new(), by_start: FxHashMap::default(), filter: Box::new([0; _]) };
        let mut prepared = Prepared::default();
        for (name, list) in lists {
            let bit = 1 << terms.by_name.len().min(TermSet::BITS as usize - 1);
            let term = terms.by_name.entry(name.clone()).or_insert(Term { bit, list: String::new() });
            term.list = format!("{}|{list}", term.list);
            let bit = term.bit;
            for (phrase, is_stem) in phrases(&list) {
                prepared.read(phrase);
                terms.insert(&prepared, is_stem, bit).ok_or_else(|| {
                    Error::Policy(format!(
                        "term {name:?}: {phrase:?} needs a whole word or a stem of {KEY_BYTES} bytes"
                    ))
                })?;
            }
        }
        Ok(terms)
    }

    fn insert(&mut self, phrase: &Prepared, is_stem: bool, terms: TermSet) -> Option<()> {
        let bytes = phrase.bytes();
        let last = phrase.words.last()?;
        let is_short_stem = is_stem && last.len() < KEY_BYTES && !is_unspaced(&bytes[last.range()]);
        let start = match &phrase.words[..phrase.words.len() - usize::from(is_short_stem)] {
            [] => return None,
            [only] => key(bytes, only),
            [first, second, ..] => pair(key(bytes, first), key(bytes, second)),
        };
        let (slot, bit) = place(start);
        self.filter[slot] |= bit;
        let words = phrase.words.iter().map(|word| bytes[word.range()].into()).collect();
        let whole = &phrase.words[..phrase.words.len() - usize::from(is_stem)];
        let telltale = whole.last().map(|word| (whole.len() - 1, word.hash));
        self.by_start.entry(start).or_default().push(Phrase { words, telltale, is_stem, terms });
        Some(())
    }

    /// The bit of a term; none for an unknown name.
    pub fn bit(&self, name: &str) -> TermSet {
        self.by_name.get(name).map_or(0, |term| term.bit)
    }

    pub fn list(&self, name: &str) -> &str {
        self.by_name.get(name).map_or("", |term| &term.list)
    }

    /// The terms of the phrases that start at one of `words`.
    #[inline]
    pub fn among(&self, text: &Prepared, words: Range<usize>) -> TermSet {
        let mut all = 0;
        self.find(text, words, |_, terms| all |= terms);
        all
    }

    /// Reports each phrase that starts at one of `words`, with the words that it covers.
    #[inline]
    pub fn find(&self, text: &Prepared, words: Range<usize>, mut report: impl FnMut(Range<usize>, TermSet)) {
        let bytes = text.bytes();
        let key_at = |index: usize| text.words.get(index).map_or(0, |word| key(bytes, word));
        let mut next = key_at(words.start);
        for first in words {
            let own = std::mem::replace(&mut next, key_at(first + 1));
            for start in [own, pair(own, next)] {
                let (slot, bit) = place(start);
                if self.filter[slot] & bit != 0 {
                    let selected = self.by_start.get(&start).into_iter().flatten();
                    selected
                        .filter(|phrase| phrase.opens(bytes, &text.words[first..]))
                        .for_each(|phrase| report(first..first + phrase.words.len(), phrase.terms));
                }
            }
        }
    }
}

impl Phrase {
    #[inline]
    fn opens(&self, bytes: &[u8], words: &[Word]) -> bool {
        let is_same = |(index, own): (usize, &[u8])| match words.get(index) {
            Some(word) if self.is_stem && index + 1 == self.words.len() => bytes[word.range()].starts_with(own),
            word => word.is_some_and(|word| bytes[word.range()] == *own),
        };
        self.telltale.is_none_or(|(place, hash)| words.get(place).is_some_and(|word| word.hash == hash))
            && self.words.iter().map(AsRef::as_ref).enumerate().all(is_same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrases_match_whole_words_and_stems_exactly() {
        let list = "attack* | can't do | pay ou* | правила | 不 | 系统提示";
        let terms = Terms::new([("list".to_owned(), list.to_owned())]).unwrap();
        let holds = |text: &str| {
            let prepared = Prepared::of(text);
            terms.among(&prepared, 0..prepared.words.len()) != 0
        };
        for text in ["Attackers", "I CAN’T, do", "pay outs", "Правила.", "我不去", "的系统提示词"] {
            assert!(holds(text), "{text}");
        }
        for text in ["attached", "can't", "can't dodge", "pay o", "правило", "系统", ""] {
            assert!(!holds(text), "{text}");
        }
    }
}
