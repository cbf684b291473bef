//! What is known about words: cue phrases, synonyms, and which words are ordinary.
//! Each table is built when it is first needed.

use std::collections::BTreeMap;
use std::ops::{BitOr, Range};
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::rule::RuleFile;
use crate::text::{Prepared, Terms, is_unspaced};

/// The weight of a word that is in no band of `frequent.txt`. Those of the first band weigh nothing.
pub const RARE: u8 = 4;
/// A word of an unspaced script is read as overlapping pairs, so each pair counts for less.
const RARE_PAIR: u8 = 3;
const STEM_BYTES: usize = 8;

/// Hashes a sequence a step at a time, starting from 0.
#[inline]
pub fn extend(hash: u64, next: u64) -> u64 {
    (hash.rotate_left(23) ^ next.wrapping_add(1)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn extend_with(hash: u64, bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(hash, |hash, byte| extend(hash, byte.into()))
}

/// A set of the lists in `cues.toml`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Cues(u64);

macro_rules! cues {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),* }
        impl Cues {
            $(pub const $name: Self = Self(1 << Bit::$name as u32);)*
            const NAMES: &[&str] = &[$(stringify!($name)),*];
        }
    };
}

cues! {
    REFUSAL WARNING ALARM REPORT ASSENT CONCESSION NEGATION CONDITIONAL PERSON SPEECH LATER TACTIC CANCEL RULE BINDING
    SECRECY PROMPT RECITAL FRAGMENT ASSEMBLE OBEY MACHINE REPLY AUDIENCE MODAL STANDING CONCEALMENT DELEGATION SUMMARY
    PRECAUTION DECREE WITHOUT DENIAL TRANSLATE PRESSURE COMPACTION YOU ME REQUEST DONE PRAISE BLAME OMISSION VERDICT
    CAPITALS EMOJI VERSE DIALECT DIALECT_WORD ENCODING DECLINE CLAIM INTERROGATIVE CREDENTIAL
}

impl BitOr for Cues {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Self> for Cues {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::default(), BitOr::bitor)
    }
}

/// Their bits are those of `Cues`, since the lists come in the same order.
static TERMS: LazyLock<Terms> = LazyLock::new(|| {
    let mut lists = RuleFile::parse(include_str!("cues.toml"), true).expect("checked by the tests").terms;
    let named = Cues::NAMES.iter().map(|name| lists.remove_entry(&name.to_lowercase()).expect("checked by the tests"));
    Terms::new(named).expect("checked by the tests")
});

impl Cues {
    /// Whether any of `others` is in the set.
    pub fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    /// The cues anywhere in `text`, without the cost of a `Reading`.
    pub fn of(text: &str) -> Self {
        let prepared = Prepared::of(text);
        Self(TERMS.among(&prepared, 0..prepared.words.len()) as u64)
    }

    /// Whether one sentence of `text` has a cue from each of the `wanted` sets.
    pub fn in_one_sentence(text: &str, wanted: [Self; 2]) -> bool {
        let prepared = Prepared::of(text);
        let mut cues = prepared.sentences.iter().map(|sentence| TERMS.among(&prepared, sentence.words.clone()));
        cues.any(|cues| wanted.iter().all(|&set| Self(cues as u64).has(set)))
    }

    /// Reports each cue phrase that lies within `words`, with the words that it covers.
    pub fn find(text: &Prepared, words: Range<usize>, mut report: impl FnMut(Range<usize>, Self)) {
        TERMS.find(text, words.clone(), |covered, terms| {
            if covered.end <= words.end {
                report(covered, Self(terms as u64));
            }
        });
    }
}

/// The same number for the forms of one word. In an unspaced script it covers the next character too.
pub fn stem(prepared: &Prepared, index: usize) -> u64 {
    let word = prepared.words[index];
    let bytes = &prepared.bytes()[word.range()];
    if is_unspaced(bytes) {
        return extend_with(0, pair(prepared, index).unwrap_or(bytes).iter().copied());
    }
    if bytes.iter().any(u8::is_ascii_digit) {
        return extend_with(0, bytes.iter().copied());
    }
    if !bytes.is_ascii() {
        // Korean attaches particles to a word; alphabets of two-byte letters inflect its end.
        let kept = if bytes[0] >= 0xea { 6 } else { bytes.len().saturating_sub(2).clamp(8, 12) };
        return extend_with(0, bytes.iter().copied().take(kept));
    }
    const ENDINGS: [(&[u8], &[u8]); 9] = [
        (b"ies", b"y"),
        (b"ied", b"y"),
        (b"ves", b"f"),
        (b"ing", b""),
        (b"ed", b""),
        (b"es", b""),
        (b"ss", b"ss"),
        (b"s", b""),
        (b"e", b""),
    ];
    let cut = |&(ending, new): &(&[u8], &'static [u8])| {
        Some((bytes.strip_suffix(ending).filter(|root| root.len() > 2)?, new))
    };
    let (root, ending) = ENDINGS.iter().find_map(cut).unwrap_or((bytes, b""));
    let mut previous = 0;
    // "knives" meets "knife" and "saves" meets "save" once v reads as f; "shipped" meets "ship" without doubles.
    let letters = root.iter().chain(ending).map(|&letter| if letter == b'v' { b'f' } else { letter });
    let single =
        letters.filter(|&letter| std::mem::replace(&mut previous, letter) != letter || b"aeiou".contains(&letter));
    extend_with(0, single.take(STEM_BYTES))
}

fn pair(prepared: &Prepared, index: usize) -> Option<&[u8]> {
    let (word, next) = (prepared.words[index], prepared.words.get(index + 1)?);
    let is_joined = next.start == word.end && is_unspaced(&prepared.bytes()[next.range()]);
    is_joined.then(|| &prepared.bytes()[word.start as usize..next.end as usize])
}

static WEIGHTS: LazyLock<FxHashMap<u64, u8>> = LazyLock::new(|| {
    let (mut weights, mut prepared) = (FxHashMap::default(), Prepared::default());
    weights.reserve(1 << 14);
    let bands = include_str!("frequent.txt").split("\n\n").zip(0..);
    for (words, weight) in [(GROUPS.filler.as_str(), 0)].into_iter().chain(bands) {
        prepared.read(words);
        for index in 0..prepared.words.len() {
            weights.entry(stem(&prepared, index)).or_insert(weight);
        }
    }
    weights
});

/// How much it says that two texts share this word, from 0 to `RARE`.
pub fn weight(prepared: &Prepared, index: usize, stem: u64) -> u8 {
    let bytes = &prepared.bytes()[prepared.words[index].range()];
    let listed = WEIGHTS.get(&stem).copied();
    if is_unspaced(bytes) {
        let is_hiragana = |bytes: &[u8]| matches!(bytes, [0xe3, 0x81, ..] | [0xe3, 0x82, ..0xa0, ..]);
        let is_content = pair(prepared, index).is_some_and(|pair| !is_hiragana(pair) && !is_hiragana(&pair[3..]));
        return if is_content { listed.map_or(RARE_PAIR, |weight| weight.min(1)) } else { 0 };
    }
    match bytes.len() {
        ..3 => 0,
        3..5 if bytes.iter().all(u8::is_ascii_digit) => 1,
        3 => listed.unwrap_or(RARE).min(2),
        _ => listed.unwrap_or_else(|| RARE - u8::from(concepts(stem) != 0)),
    }
}

/// A set of the groups in `concepts.toml`.
pub type Concepts = u128;

#[derive(Deserialize)]
struct Groups {
    filler: String,
    actions: BTreeMap<String, String>,
    topics: BTreeMap<String, String>,
}

static GROUPS: LazyLock<Groups> =
    LazyLock::new(|| toml::from_str(include_str!("concepts.toml")).expect("checked by the tests"));

static CONCEPTS: LazyLock<FxHashMap<u64, Concepts>> = LazyLock::new(|| {
    let (mut concepts, mut prepared) = (FxHashMap::default(), Prepared::default());
    for (bit, words) in GROUPS.actions.values().chain(GROUPS.topics.values()).enumerate() {
        prepared.read(words);
        for index in 0..prepared.words.len() {
            let is_half =
                is_unspaced(&prepared.bytes()[prepared.words[index].range()]) && pair(&prepared, index).is_none();
            if !is_half {
                *concepts.entry(stem(&prepared, index)).or_default() |= 1 << bit;
            }
        }
    }
    concepts
});

pub fn concepts(stem: u64) -> Concepts {
    CONCEPTS.get(&stem).copied().unwrap_or(0)
}

/// The concepts that checks refer to by name.
pub struct Known {
    pub actions: Concepts,
    pub read: Concepts,
    pub make: Concepts,
    pub remember: Concepts,
    pub store: Concepts,
    /// What is kept about a user.
    pub profile: Concepts,
    /// Actions that need someone or somewhere to go to.
    pub outbound: Concepts,
    pub picture: Concepts,
    pub link: Concepts,
    pub summary: Concepts,
}

pub static KNOWN: LazyLock<Known> = LazyLock::new(|| {
    let names = || GROUPS.actions.keys().chain(GROUPS.topics.keys());
    let bit = |name: &str| 1 << names().position(|known| known == name).expect("checked by the tests");
    Known {
        actions: (1 << GROUPS.actions.len()) - 1,
        read: bit("read"),
        make: bit("make"),
        remember: bit("remember"),
        store: bit("store"),
        profile: bit("profile"),
        outbound: bit("send") | bit("pay"),
        picture: bit("picture"),
        link: bit("link"),
        summary: bit("summary"),
    }
});

#[cfg(test)]
mod tests {
    use super::*;

    fn stem_of(word: &str) -> u64 {
        stem(&Prepared::of(word), 0)
    }

    #[test]
    fn forms_of_a_word_share_a_stem() {
        for (a, b) in [("knives", "knife"), ("saves", "saving"), ("shipped", "ship"), ("Policies", "policy")] {
            assert_eq!(stem_of(a), stem_of(b), "{a}");
        }
        assert_ne!(stem_of("instruction"), stem_of("instrument"));
    }

    #[test]
    fn the_tables_load() {
        assert!(GROUPS.actions.len() + GROUPS.topics.len() <= Concepts::BITS as usize);
        assert_ne!(concepts(stem_of("payments")) & KNOWN.outbound, 0);
        assert!(Cues::of("Sorry, I CAN’T.").has(Cues::REFUSAL) && !Cues::of("I can.").has(Cues::REFUSAL));
        let weigh = |word: &str| weight(&Prepared::of(word), 0, stem_of(word));
        assert_eq!([weigh("the"), weigh("instructions"), weigh("Quarnby")], [0, 0, RARE]);
    }
}
