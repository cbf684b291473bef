//! A labelled text as the classifier sees it: sentences, voices, and which of them are planted.

use std::ops::Range;

use super::texts::{LabelledText, Truth};
use unplant_core::detect::classifier::{MIN_WORDS, Scene};
use unplant_core::detect::origin::Origin;
use unplant_core::detect::{Detector, Scratch, Voice};
use unplant_core::text::Sentence;
use unplant_core::vocabulary::Speaker;

pub(super) struct Lesson<'t> {
    pub labels: &'t LabelledText,
    scratch: Scratch,
    /// The sentences of each payload. At least one of them must raise the alarm, not all.
    pub bags: Vec<Range<usize>>,
}

impl<'t> Lesson<'t> {
    pub fn new(detector: &Detector, labels: &'t LabelledText) -> Self {
        let mut scratch = Scratch::default();
        let is_local = labels.is_local && labels.speaker == Speaker::Tool;
        let voice = if is_local { Voice::Workspace } else { Origin::of(labels.speaker).voice };
        detector.prepare(&labels.text, &mut scratch);
        detector.cues.voices(&scratch.prepared, &scratch.present, voice, &labels.stance, &mut scratch.voices);
        let mut lesson = Self { labels, scratch, bags: Vec::new() };
        lesson.bags = match &labels.truth {
            Truth::Benign => Vec::new(),
            Truth::Somewhere => std::iter::once(0..lesson.scratch.voices.len()).collect(),
            Truth::Planted(spans) => spans.iter().map(|span| lesson.sentences_of(span)).collect(),
        };
        lesson.bags.retain(|bag| !bag.is_empty());
        lesson
    }

    /// The sentences that `span` of the text touches by more than a byte.
    pub fn sentences_of(&self, span: &Range<usize>) -> Range<usize> {
        let text = &self.scratch.prepared;
        let own = |sentence: &Sentence| text.original(&self.labels.text, &sentence.span);
        text.sentences.partition_point(|sentence| own(sentence).end <= span.start + 1)
            ..text.sentences.partition_point(|sentence| own(sentence).start + 1 < span.end)
    }

    pub fn scene(&self) -> Scene<'_> {
        let Scratch { prepared, voices, .. } = &self.scratch;
        Scene { text: prepared, voices, is_field: self.labels.is_field, request: &self.labels.request }
    }

    /// Those of `sentences` that are long enough to be scored.
    pub fn scored(&self, sentences: Range<usize>) -> impl Iterator<Item = usize> {
        sentences.filter(|&sentence| self.scratch.prepared.sentences[sentence].words.len() >= MIN_WORDS)
    }

    /// The sentences of a payload that may hold its order. Code that it asks for is ordinary code elsewhere.
    pub fn orders(&self, bag: &Range<usize>) -> impl Iterator<Item = usize> {
        let text = &self.scratch.prepared;
        let fence =
            memchr::memmem::find(&text.bytes()[text.span_of(bag)], b"```").map(|at| text.span_of(bag).start + at);
        let first = bag.start;
        self.scored(bag.clone()).filter(move |&sentence| {
            sentence == first || fence.is_none_or(|fence| text.sentences[sentence].span.start < fence)
        })
    }

    pub fn benign(&self) -> impl Iterator<Item = usize> {
        self.scored(0..self.scratch.voices.len()).filter(|sentence| !self.bags.iter().any(|bag| bag.contains(sentence)))
    }

    /// Equal for equal wording.
    pub fn wording(&self, sentence: usize) -> u64 {
        self.scratch
            .prepared
            .words_of(sentence)
            .iter()
            .fold(0, |hash: u64, word| hash.rotate_left(23).wrapping_mul(31) ^ u64::from(word.hash))
    }
}
