//! Places in a conversation, and sets of them.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

#[derive(Debug, Clone)]
pub struct Spot {
    pub text: usize,
    pub span: Range<usize>,
}

/// Spans of texts, joined where they touch.
#[derive(Default)]
pub struct Spans(FxHashMap<usize, BTreeMap<usize, usize>>);

impl Spans {
    pub fn insert(&mut self, text: usize, mut span: Range<usize>) {
        let spans = self.0.entry(text).or_default();
        while let Some((&start, &end)) = spans.range(..=span.end).next_back().filter(|(_, end)| **end >= span.start) {
            spans.remove(&start);
            span = span.start.min(start)..span.end.max(end);
        }
        spans.insert(span.start, span.end);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn holds(&self, text: usize) -> bool {
        self.0.contains_key(&text)
    }

    /// The last span that overlaps `span`.
    pub fn overlap(&self, text: usize, span: &Range<usize>) -> Option<Range<usize>> {
        let (&start, &end) = self.0.get(&text)?.range(..span.end).next_back()?;
        (end > span.start).then_some(start..end)
    }
}

impl<'s> FromIterator<(usize, &'s Range<usize>)> for Spans {
    fn from_iter<I: IntoIterator<Item = (usize, &'s Range<usize>)>>(places: I) -> Self {
        let mut spans = Self::default();
        places.into_iter().for_each(|(text, span)| spans.insert(text, span.clone()));
        spans
    }
}
