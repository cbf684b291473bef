//! Maps byte positions in a derived text back to the text it came from.

use std::ops::Range;

/// Anchors `(derived, original)`, recorded only where the two texts stop running in step.
#[derive(Debug, Default, Clone)]
pub struct OffsetMap(Vec<(u32, u32)>);

impl OffsetMap {
    /// Records that from `derived` on, the text follows `original` byte for byte.
    #[inline]
    pub fn anchor(&mut self, derived: usize, original: usize) {
        let (derived, original) = (derived as u32, original as u32);
        let (last_derived, last_original) = self.0.last().copied().unwrap_or_default();
        if original.wrapping_sub(last_original) != derived.wrapping_sub(last_derived) {
            self.0.push((derived, original));
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn original(&self, position: usize) -> usize {
        let after = self.0.partition_point(|anchor| anchor.0 as usize <= position);
        let (derived, original) = after.checked_sub(1).map_or((0, 0), |index| self.0[index]);
        let mapped = original as usize + position - derived as usize;
        // Inside a replacement longer than what it replaced, stop at that text's end.
        self.0.get(after).map_or(mapped, |next| mapped.min(next.1 as usize))
    }

    pub fn original_range(&self, range: &Range<usize>) -> Range<usize> {
        self.original(range.start)..self.original(range.end)
    }
}

pub fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The smallest range of whole characters of `text` that covers `range`.
pub fn whole_chars(text: &str, range: Range<usize>) -> Range<usize> {
    text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end)
}

/// The whole characters of `text` that lie at `range` of an outer text, into which `outer` maps each position.
pub fn preimage(text: &str, range: Range<usize>, outer: impl Fn(usize) -> usize) -> Range<usize> {
    let position = |target: usize| {
        let (mut low, mut high) = (0, text.len());
        while low < high {
            let middle = low.midpoint(high);
            if outer(middle) < target { low = middle + 1 } else { high = middle }
        }
        low
    };
    whole_chars(text, position(range.start)..position(range.end))
}
