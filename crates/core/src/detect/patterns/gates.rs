//! Finds, from a sentence's terms, the few patterns that may match it, without visiting the others.

use crate::text::TermSet;

/// A pattern's rule, and its place within that rule.
pub(super) type PatternId = (usize, usize);

const TERMS: usize = TermSet::BITS as usize;
const GROUP: usize = u128::BITS as usize;

#[derive(Default)]
pub(super) struct Gates {
    patterns: Vec<PatternId>,
    /// For each group of patterns and each term: a bit for those whose first need it meets, and their last.
    groups: Vec<[[u128; 2]; TERMS]>,
}

impl Gates {
    pub fn add(&mut self, pattern: PatternId, needs: [TermSet; 2]) {
        let (group, place) = (self.patterns.len() / GROUP, self.patterns.len() % GROUP);
        self.patterns.push(pattern);
        self.groups.resize(group + 1, [[0; 2]; TERMS]);
        for (need, terms) in needs.into_iter().enumerate() {
            bits(terms).for_each(|term| self.groups[group][term][need] |= 1 << place);
        }
    }

    #[inline]
    pub fn opened_by(&self, terms: TermSet, mut visit: impl FnMut(PatternId)) {
        for (group, patterns) in self.groups.iter().zip(self.patterns.chunks(GROUP)) {
            let [first, last] =
                bits(terms).fold([0, 0], |[first, last], term| [first | group[term][0], last | group[term][1]]);
            bits(first & last).for_each(|place| visit(patterns[place]));
        }
    }
}

#[inline(always)]
fn bits(mut set: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}
