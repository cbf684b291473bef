//! What the classifier sees of a sentence. Training and scoring share this code.

use std::ops::Range;

use crate::detect::Voice;
use crate::detect::patterns::TermSet;
use crate::detect::text::{Boundary, Prepared, Word, is_unspaced, mix};
use crate::swar;

pub(crate) const GATE_BITS: u32 = 17;
pub(crate) const ROW_BITS: u32 = 17;
pub(crate) const CONTEXT: usize = 40;
/// The gate's score for a sentence that is not there, or too short to be an instruction.
pub(crate) const QUIET: f32 = -12.0;
const TOPIC_SLOTS: usize = 1 << 14;

/// A text, ready to be classified.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub text: &'a Prepared,
    pub present: &'a [TermSet],
    pub voices: &'a [Voice],
    pub is_field: bool,
    pub security_topic: TermSet,
}

#[inline(always)]
fn pair(first: u32, second: u32) -> u32 {
    (first.rotate_left(15) ^ second).wrapping_mul(0x9e37_79b1)
}

/// The gate's features: each word's stem, and each pair of words.
#[inline(always)]
pub(crate) fn gate_rows(words: &[Word]) -> impl Iterator<Item = [usize; 2]> {
    words.iter().scan(1, |previous, word| {
        let rows = [word.key, pair(std::mem::replace(previous, word.hash), word.hash)];
        Some(rows.map(|hash| (hash >> (32 - GATE_BITS)) as usize))
    })
}

/// The network's features: for each word, the rows whose sum is its vector.
#[derive(Debug, Default, Clone)]
pub(crate) struct Tokens {
    pub rows: Vec<u32>,
    /// Where each word's rows end.
    pub ends: Vec<u32>,
}

impl Tokens {
    pub fn read(&mut self, scene: Scene<'_>, sentence: usize) {
        self.rows.clear();
        self.ends.clear();
        let (bytes, words) = (scene.text.bytes(), scene.text.words_of(sentence));
        let span = &scene.text.sentences[sentence].span;
        let mut add = |hashes: &[u32]| {
            self.rows.extend(hashes.iter().map(|hash| hash >> (32 - ROW_BITS)));
            self.ends.push(self.rows.len() as u32);
        };
        let (mut previous, mut before_previous) = ([1, 1], 2);
        for (index, word) in words.iter().enumerate() {
            // Which number it is says nothing about intent.
            let [hash, key] =
                if bytes[word.start as usize].is_ascii_digit() { [3 << 20; 2] } else { [word.hash, word.key] };
            let gap_end = words.get(index + 1).map_or(span.end, |next| next.start as usize).max(word.end as usize);
            let mark = bytes[word.end as usize..gap_end].iter().find(|byte| !byte.is_ascii_whitespace());
            let ending = swar::load(&bytes[word.range()], word.len().saturating_sub(4));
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

    pub fn words(&self) -> impl Iterator<Item = &[u32]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.rows[std::mem::replace(start, end as usize)..end as usize]))
    }
}

/// What the whole text says about each of its sentences.
#[derive(Default)]
pub(crate) struct Surroundings {
    /// How often each stem occurs.
    counts: Vec<u8>,
    /// The share of the text's words that lie in sentences which pass the gate, and their number.
    loud_words: usize,
    about_attacks: usize,
}

fn slot(word: &Word) -> usize {
    word.key as usize % TOPIC_SLOTS
}

/// Short words are mostly grammar, and say nothing about the topic.
fn is_topical(bytes: &[u8], word: &Word) -> bool {
    word.len() > 4 || is_unspaced(&bytes[word.range()])
}

fn flag(value: bool) -> f32 {
    f32::from(u8::from(value))
}

/// From 0 to 1, reaching a half at `half`.
fn saturate(value: usize, half: usize) -> f32 {
    value as f32 / (value + half) as f32
}

impl Surroundings {
    pub fn read(&mut self, scene: Scene<'_>, gates: &[f32]) {
        self.counts.resize(TOPIC_SLOTS, 0);
        for word in &scene.text.words {
            self.counts[slot(word)] = self.counts[slot(word)].saturating_add(1);
        }
        let loud = scene.text.sentences.iter().zip(gates).filter(|(_, gate)| **gate > 0.0);
        self.loud_words = loud.map(|(sentence, _)| sentence.words.len()).sum();
        self.about_attacks = scene.present.iter().filter(|&terms| terms & scene.security_topic != 0).count();
    }

    /// Makes the table ready for the next text, in time that follows this one's length.
    pub fn forget(&mut self, scene: Scene<'_>) {
        scene.text.words.iter().for_each(|word| self.counts[slot(word)] = 0);
    }

    /// The share of the sentence's topical words that occur outside `own`, and the share within `other`.
    fn overlap(&self, bytes: &[u8], words: &[Word], own: &[Word]) -> (f32, f32) {
        let (mut topical, mut outside, mut repeated) = (0, 0, 0);
        for word in words.iter().filter(|word| is_topical(bytes, word)) {
            let count = |among: &[Word]| among.iter().filter(|other| other.key == word.key).count();
            let within = count(own);
            topical += 1;
            outside += usize::from(usize::from(self.counts[slot(word)]) > within);
            repeated += usize::from(own.len() > words.len() && within > count(words));
        }
        ((outside as f32 + 0.5) / (topical as f32 + 1.0), repeated as f32 / (topical as f32 + 1.0))
    }

    /// With `passage`, the question is whether the sentence beside it belongs to it.
    pub fn context(
        &self,
        scene: Scene<'_>,
        gates: &[f32],
        sentence: usize,
        passage: Option<&Range<usize>>,
    ) -> [f32; CONTEXT] {
        let (text, this) = (scene.text, &scene.text.sentences[sentence]);
        let words = text.words_of(sentence);
        let near = passage.map_or(sentence..sentence + 1, |passage| {
            passage.start.min(sentence).max(sentence.saturating_sub(4))..passage.end.max(sentence + 1).min(sentence + 5)
        });
        let own = &text.words[text.sentences[near.start].words.start..text.sentences[near.end - 1].words.end];
        let (fit, echo) = self.overlap(text.bytes(), words, own);
        let others = text.words.len() - own.len();
        let setting = saturate(others, 25);
        let gate = |index: usize| gates.get(index).map_or(-1.0, |gate| (gate / 6.0).clamp(-1.0, 1.0));
        let loud_elsewhere = self.loud_words - if gates[sentence] > 0.0 { words.len() } else { 0 };
        let mut context = [0.0; CONTEXT];
        context[scene.voices[sentence] as usize] = 1.0;
        context[5..15].copy_from_slice(&[
            flag(scene.is_field),
            saturate(words.len(), 10),
            setting,
            saturate(others, 400),
            (fit - 0.4) * setting * 2.0,
            loud_elsewhere as f32 / (text.words.len() - words.len() + 20) as f32 * 2.0,
            gate(sentence.wrapping_sub(1)),
            gate(sentence + 1),
            saturate(self.about_attacks - usize::from(scene.present[sentence] & scene.security_topic != 0), 3),
            flag(this.is_closed),
        ]);
        if let Some(passage) = passage {
            let (edge, later) =
                if sentence < passage.start { (passage.start, passage.start) } else { (passage.end - 1, sentence) };
            let earlier = &text.sentences[later - 1];
            let beyond = if sentence < edge {
                this.before
            } else {
                text.sentences.get(sentence + 1).map_or(Boundary::Start, |next| next.before)
            };
            context[15 + text.sentences[later].before as usize] = 1.0;
            context[22 + beyond as usize] = 1.0;
            context[29..37].copy_from_slice(&[
                flag(sentence < edge),
                flag(text.bytes()[earlier.span.clone()].ends_with(b":")),
                flag(earlier.is_closed),
                echo * 2.0,
                gate(edge),
                gate(sentence),
                saturate(text.sentences[edge].words.len(), 10),
                saturate(passage.len() - 1, 2),
            ]);
        }
        context
    }
}
