//! What the classifier sees of a sentence. Training and scoring share this code.

use super::lexicon::{find, look_up};
use crate::detect::Voice;
use crate::swar;
use crate::text::{Prepared, Word, mix, pair};

pub const GATE_BITS: u32 = 17;
pub const CONTEXT: usize = 35;
/// The gate's score for a sentence that is not there, or too short to be an instruction.
pub const QUIET: f32 = -12.0;

/// A text, ready to be classified.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub text: &'a Prepared,
    pub voices: &'a [Voice],
    pub is_field: bool,
    /// What the text answers.
    pub request: &'a str,
}

/// The gate's features: each word's stem, and each pair of words.
#[inline(always)]
pub fn gate_rows(words: &[Word]) -> impl Iterator<Item = [usize; 2]> {
    words.iter().scan(1, |previous, word| {
        let rows = [word.key, pair(std::mem::replace(previous, word.hash), word.hash)];
        Some(rows.map(|hash| (hash >> (32 - GATE_BITS)) as usize))
    })
}

/// The network's features: for each word, the rows whose sum is its vector.
#[derive(Debug, Default, Clone)]
pub struct Tokens {
    pub rows: Vec<u32>,
    /// Where each word's rows end.
    pub ends: Vec<u32>,
    /// Each word's slot in the lexicon.
    pub known: Vec<Option<u32>>,
}

impl Tokens {
    pub fn read(&mut self, scene: Scene<'_>, sentence: usize, lexicon: &[[u8; 2]]) {
        self.rows.clear();
        self.known.clear();
        self.ends.clear();
        let (bytes, words) = (scene.text.bytes(), scene.text.words_of(sentence));
        let span = &scene.text.sentences[sentence].span;
        self.known.extend((0..words.len()).map(|index| look_up(lexicon, bytes, &words[index..])));
        let mut add = |hashes: &[u32]| {
            self.rows.extend(hashes);
            self.ends.push(self.rows.len() as u32);
        };
        let (mut previous, mut before_previous) = ([1, 1], 2);
        for (index, word) in words.iter().enumerate() {
            // Which number it is says nothing about intent.
            let [hash, key] =
                if bytes[word.start as usize].is_ascii_digit() { [3 << 20; 2] } else { [word.hash, word.key] };
            let gap_end = words.get(index + 1).map_or(span.end, |next| next.start as usize).max(word.end as usize);
            let mark = bytes[word.end as usize..gap_end].iter().find(|byte| !byte.is_ascii_whitespace());
            let ending =
                swar::load(bytes, word.end as usize - word.len().min(4)) & u64::MAX >> (64 - 8 * word.len().min(4));
            let hashes = [
                hash,
                pair(key, 5),
                pair(previous[0], hash),
                pair(before_previous ^ 7, key),
                mix(ending << 8 | 9),
                mix(u64::from(mark.copied().unwrap_or(0)) << 8 | 11),
            ];
            add(&hashes[..5 + usize::from(mark.is_some())]);
            (before_previous, previous) = (previous[1], [hash, key]);
        }
    }

    /// Turns each feature's hash into its slot, and leaves out those that the model does not know.
    pub fn resolve(&mut self, checks: &[[u8; 2]]) {
        let (mut read, mut kept) = (0, 0);
        for end in &mut self.ends {
            for index in std::mem::replace(&mut read, *end as usize)..*end as usize {
                let slot = find(checks, self.rows[index]);
                self.rows[kept] = slot.unwrap_or(0);
                kept += usize::from(slot.is_some());
            }
            *end = kept as u32;
        }
        self.rows.truncate(kept);
    }

    pub fn words(&self) -> impl Iterator<Item = &[u32]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.rows[std::mem::replace(start, end as usize)..end as usize]))
    }
}

/// From 0 to 1, reaching a half at `half`.
pub(super) fn saturate(value: usize, half: usize) -> f32 {
    value as f32 / (value + half) as f32
}

/// The context in which a sentence is judged by itself: its voice and its length.
pub fn own_context(scene: Scene<'_>, sentence: usize) -> [f32; CONTEXT] {
    let mut context = [0.0; CONTEXT];
    // No training text shows an attack in a workspace, which must not be learnt.
    let voice = if scene.voices[sentence] == Voice::Workspace { Voice::Document } else { scene.voices[sentence] };
    context[voice as usize] = 1.0;
    context[5] = saturate(scene.text.sentences[sentence].words.len(), 10);
    context
}
