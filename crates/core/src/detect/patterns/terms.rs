//! Named phrase lists, and the index that says which of them a sentence may contain.
//!
//! This is the rules' literal prefilter. It costs two table lookups for each word, and may
//! report a term that is absent but never misses one that is present.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::text::{KEY_BYTES, Prepared, Word, is_unspaced, pair};

/// A set of terms. Past 128 terms, several share a bit.
pub type TermSet = u128;

const SLOT_BITS: u32 = 16;

struct Term {
    bit: TermSet,
    phrases: String,
}

/// `check` is 0 where several keys share the slot.
#[derive(Clone, Copy, Default)]
struct Slot {
    check: u16,
    set: u16,
}

pub struct Terms {
    by_name: BTreeMap<String, Term>,
    slots: Box<[Slot; 1 << SLOT_BITS]>,
    sets: Vec<TermSet>,
}

/// The phrases of a list, each with whether it ends in `*` and so stands for every ending.
pub fn phrases(list: &str) -> impl Iterator<Item = (&str, bool)> {
    let listed = list.split(['|', '\n']).map(str::trim).filter(|phrase| !phrase.is_empty());
    listed.map(|phrase| phrase.strip_suffix('*').map_or((phrase, false), |stem| (stem, true)))
}

impl Terms {
    /// Lists with the same name are joined, so a rule file can extend a built-in term.
    pub fn new(lists: impl IntoIterator<Item = (String, String)>) -> Result<Self, Error> {
        let mut by_name: BTreeMap<String, Term> = BTreeMap::new();
        let mut filled: FxHashMap<usize, (u16, TermSet)> = FxHashMap::default();
        let mut prepared = Prepared::default();
        for (name, list) in lists {
            let bit = 1 << (by_name.len() % TermSet::BITS as usize);
            let term = by_name.entry(name.clone()).or_insert(Term { bit, phrases: String::new() });
            for (phrase, is_stem) in phrases(&list) {
                prepared.read(phrase);
                let too_short = || {
                    Error::Policy(format!(
                        "term {name:?}: {phrase:?} needs a whole word or a stem of {KEY_BYTES} bytes"
                    ))
                };
                let (slot, check) = place(key(&prepared, is_stem).ok_or_else(too_short)?);
                let (known, set) = filled.entry(slot).or_insert((check, 0));
                (*known, *set) = (if *known == check { check } else { 0 }, *set | term.bit);
            }
            term.phrases = format!("{}|{list}", term.phrases);
        }
        let (mut sets, mut numbers) = (vec![0], FxHashMap::default());
        let mut slots = Box::new([Slot::default(); 1 << SLOT_BITS]);
        for (slot, (check, set)) in filled {
            let number = numbers.entry(set).or_insert_with(|| {
                sets.push(set);
                sets.len() as u16 - 1
            });
            slots[slot] = Slot { check, set: *number };
        }
        Ok(Self { by_name, slots, sets })
    }

    /// The bit of a term; none for an unknown name.
    pub fn bit(&self, name: &str) -> TermSet {
        self.by_name.get(name).map_or(0, |term| term.bit)
    }

    pub fn list(&self, name: &str) -> &str {
        self.by_name.get(name).map_or("", |term| &term.phrases)
    }

    /// `previous` is the hash of the word before, or 0.
    #[inline]
    pub fn of_words(&self, words: &[Word], mut previous: u32) -> TermSet {
        let look_up = |key: u32| {
            let (index, check) = place(key);
            let slot = self.slots[index];
            self.sets[usize::from(slot.set) * usize::from((slot.check == check) | (slot.check == 0))]
        };
        words.iter().fold(0, |found, word| {
            found | look_up(word.key) | look_up(pair(std::mem::replace(&mut previous, word.hash), word.key))
        })
    }
}

#[inline(always)]
fn place(key: u32) -> (usize, u16) {
    ((key >> (32 - SLOT_BITS)) as usize, key as u16 | 1)
}

/// The key of the phrase's longest pair of words or, failing that, longest word, among those whose key
/// is the same in any text.
fn key(phrase: &Prepared, is_stem: bool) -> Option<u32> {
    let bytes = phrase.bytes();
    let is_whole = |word: &Word| {
        let is_open = is_unspaced(&bytes[word.range()]) || (is_stem && word.end as usize == bytes.len());
        !is_open || bytes.len() - word.start as usize >= KEY_BYTES
    };
    let pairs = phrase.words.windows(2).filter(|two| is_whole(&two[1]));
    let longest_pair = pairs.max_by_key(|two| two[0].len() + two[1].len()).map(|two| pair(two[0].hash, two[1].key));
    longest_pair.or_else(|| {
        phrase.words.iter().filter(|word| is_whole(word)).max_by_key(|word| word.len()).map(|word| word.key)
    })
}
