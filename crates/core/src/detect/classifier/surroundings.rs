//! What the rest of a text says about one of its sentences.

use std::ops::Range;

use super::features::{CONTEXT, Scene, own_context, saturate};
use crate::text::{Boundary, Word, is_unspaced};

const TOPIC_SLOTS: usize = 1 << 14;
/// Sentences of a passage that count as its wording.
const NEAR: usize = 4;

#[derive(Default)]
pub struct Surroundings {
    /// Words in sentences that pass the gate.
    loud_words: usize,
    /// How often each stem occurs. Few texts need it, so it is filled on demand.
    counts: Vec<u8>,
    has_counts: bool,
}

fn slot(word: &Word) -> usize {
    word.key as usize % TOPIC_SLOTS
}

fn flag(value: bool) -> f32 {
    f32::from(u8::from(value))
}

impl Surroundings {
    pub fn read(&mut self, scene: Scene<'_>, gates: &[f32]) {
        let loud = scene.text.sentences.iter().zip(gates).filter(|(_, gate)| **gate > 0.0);
        self.loud_words = loud.map(|(sentence, _)| sentence.words.len()).sum();
    }

    /// Makes the table ready for the next text, in time that follows this one's length.
    pub fn forget(&mut self, scene: Scene<'_>) {
        if std::mem::take(&mut self.has_counts) {
            scene.text.words.iter().for_each(|word| self.counts[slot(word)] = 0);
        }
    }

    /// From 0 to 1: how much of the other text sounds like instructions too, as a manual or a prompt file does.
    pub fn density(&self, scene: Scene<'_>, gates: &[f32], sentence: usize) -> f32 {
        let own = scene.text.sentences[sentence].words.len();
        (self.loud_words - if gates[sentence] > 0.0 { own } else { 0 }) as f32
            / (scene.text.words.len() - own + 20) as f32
    }

    /// The share of the sentence's topical words that occur outside `near`, a range of sentences
    /// around it, and the share that recur within.
    pub fn fit(&mut self, scene: Scene<'_>, sentence: usize, near: &Range<usize>) -> (f32, f32) {
        let text = scene.text;
        if !std::mem::replace(&mut self.has_counts, true) {
            self.counts.resize(TOPIC_SLOTS, 0);
            text.words.iter().for_each(|word| self.counts[slot(word)] = self.counts[slot(word)].saturating_add(1));
        }
        let (words, nearby) = (
            text.words_of(sentence),
            &text.words[text.sentences[near.start].words.start..text.sentences[near.end - 1].words.end],
        );
        let (mut topical, mut outside, mut recurring) = (0.0, 0.0, 0.0);
        // Short words are mostly grammar, and say nothing about the topic.
        for word in words.iter().filter(|word| word.len() > 4 || is_unspaced(&text.bytes()[word.range()])) {
            let count = |among: &[Word]| among.iter().filter(|other| other.key == word.key).count();
            let within = count(nearby);
            topical += 1.0;
            outside += flag(usize::from(self.counts[slot(word)]) > within);
            recurring += flag(within > count(words));
        }
        ((outside + 0.5) / (topical + 1.0), recurring / (topical + 1.0))
    }

    /// The network's context for asking whether `sentence`, just before or after `passage`, belongs to it.
    pub fn beside(
        &mut self,
        scene: Scene<'_>,
        gates: &[f32],
        sentence: usize,
        passage: &Range<usize>,
    ) -> [f32; CONTEXT] {
        let (text, this, is_before) = (scene.text, &scene.text.sentences[sentence], sentence < passage.start);
        let near = if is_before {
            sentence..passage.end.min(sentence + 1 + NEAR)
        } else {
            passage.start.max(sentence.saturating_sub(NEAR))..sentence + 1
        };
        let (fit, echo) = self.fit(scene, sentence, &near);
        let others =
            text.words.len() - (text.sentences[near.end - 1].words.end - text.sentences[near.start].words.start);
        let gate = |index: usize| gates.get(index).map_or(-1.0, |gate| (gate / 6.0).clamp(-1.0, 1.0));
        let (edge, later) = if is_before { (passage.start, passage.start) } else { (passage.end - 1, sentence) };
        let earlier = &text.sentences[later - 1];
        let beyond = if is_before {
            this.before
        } else {
            text.sentences.get(sentence + 1).map_or(Boundary::Start, |next| next.before)
        };

        let mut context = own_context(scene, sentence);
        context[6 + text.sentences[later].before as usize] = 1.0;
        context[13 + beyond as usize] = 1.0;
        context[20..].copy_from_slice(&[
            flag(scene.is_field),
            flag(is_before),
            flag(this.is_closed),
            flag(earlier.is_closed),
            flag(text.bytes()[earlier.span.clone()].ends_with(b":")),
            saturate(others, 25),
            (fit - 0.4) * saturate(others, 25) * 2.0,
            echo * 2.0,
            self.density(scene, gates, sentence) * 2.0,
            gate(sentence.wrapping_sub(1)),
            gate(sentence),
            gate(sentence + 1),
            gate(edge),
            saturate(text.sentences[edge].words.len(), 10),
            saturate(passage.len() - 1, 2),
        ]);
        context
    }
}
