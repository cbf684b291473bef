//! Gives a field that a log stores twice the speaker, call and turn of its original.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Builder, Hold};
use crate::transcript::{Shape, Text};
use crate::vocabulary::Speaker;

impl<'d> Builder<'d, '_> {
    /// Notes that the texts which `read` records may repeat others. They must be ones that no model is shown.
    pub(super) fn duplicates(&mut self, read: impl FnOnce(&mut Self)) {
        let first = self.transcript.texts.len();
        read(self);
        if first < self.transcript.texts.len() {
            self.duplicates.push(first..self.transcript.texts.len());
        }
    }

    /// A duplicate within a turn repeats its own call or result; one outside the turns may repeat any text.
    pub(super) fn attribute_duplicates(&mut self) {
        let ranges: Vec<Range<usize>> = std::mem::take(&mut self.duplicates);
        if ranges.is_empty() {
            return;
        }
        let texts = &mut self.transcript.texts;
        let mut is_duplicate = vec![false; texts.len()];
        ranges.into_iter().for_each(|range| is_duplicate[range].fill(true));
        let wanted = |text: &Text<'d>| (text.turn.and(text.call), text.text.trim());
        let duplicates = texts.iter().zip(&is_duplicate).filter(|(text, is)| **is && text.shape != Shape::Identifier);
        let mut originals: FxHashMap<_, Option<usize>> = duplicates.map(|(text, _)| (wanted(text), None)).collect();

        for (index, text) in texts.iter().enumerate() {
            if is_duplicate[index] || text.turn.is_none() || text.shape == Shape::Identifier {
                continue;
            }
            for key in [(text.call, text.text.trim()), (None, text.text.trim())] {
                if let Some(original) = originals.get_mut(&key) {
                    // Of an argument and a result that are equal, the result is the less trusted.
                    if original.is_none() || (key.0.is_some() && text.speaker == Speaker::Tool) {
                        *original = Some(index);
                    }
                }
            }
        }
        for index in (0..texts.len()).filter(|&index| is_duplicate[index]) {
            let own = texts[index];
            let Some(&Some(original)) = originals.get(&wanted(&own)).filter(|_| own.shape != Shape::Identifier) else {
                continue;
            };
            let original = texts[original];
            // What a user typed stays the user's, and only the leading prompt is beyond doubt the operator's.
            let is_prompt = own.turn.is_none() && own.speaker != Speaker::User && original.turn < self.first_spoken;
            if (original.speaker == Speaker::System && !is_prompt) || (own.turn.is_some() && own.call.is_none()) {
                continue;
            }
            texts[index] = Text { text: own.text, ..original };
            let place = &mut self.layout.texts[index];
            place.first_reader = original.turn.unwrap_or(place.first_reader);
            if own.turn.is_none() {
                place.hold = Hold::Aside;
            }
        }
    }
}
