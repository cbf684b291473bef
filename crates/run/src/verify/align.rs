//! How the conversations in a file differ from those that the report expects.

use std::collections::VecDeque;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Indices are into the expected list, then into the found one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Match {
    Same(usize, usize),
    Moved(usize, usize),
    Altered(usize, usize),
    Lost(usize),
    Added(usize),
}

/// A conversation's key and id.
pub(super) type Item<'a, Key> = (Key, Option<&'a str>);

/// An item that the two lists do not have in the same place, and the stretch of difference that it is in.
#[derive(Clone, Copy)]
struct Stray {
    index: usize,
    stretch: usize,
}

/// Accounts for every item of both lists once.
pub(super) fn align<Key: Copy + Ord + Hash>(expected: &[Item<'_, Key>], found: &[Item<'_, Key>]) -> Vec<Match> {
    let keys = |items: &[Item<'_, Key>]| items.iter().map(|item| item.0).collect::<Vec<_>>();
    let (mut matches, mut lost, mut added) = (Vec::new(), Vec::new(), Vec::new());
    for (stretch, change) in capture_diff_slices(Algorithm::Myers, &keys(expected), &keys(found)).iter().enumerate() {
        if change.tag() == DiffTag::Equal {
            matches.extend(change.old_range().zip(change.new_range()).map(|(old, new)| Match::Same(old, new)));
        } else {
            lost.extend(change.old_range().map(|index| Stray { index, stretch }));
            added.extend(change.new_range().map(|index| Stray { index, stretch }));
        }
    }
    let moved = pair(&mut lost, &mut added, |old| Some(expected[old.index].0), |new| Some(found[new.index].0));
    matches.extend(moved.into_iter().map(|(old, new)| Match::Moved(old, new)));
    let mut altered = pair(&mut lost, &mut added, |old| expected[old.index].1, |new| found[new.index].1);
    altered.extend(pair(&mut lost, &mut added, |old| Some(old.stretch), |new| Some(new.stretch)));
    for (old, new) in altered {
        match (expected[old].1, found[new].1) {
            (Some(was), Some(is)) if was != is => matches.extend([Match::Lost(old), Match::Added(new)]),
            _ => matches.push(Match::Altered(old, new)),
        }
    }
    matches.extend(lost.iter().map(|old| Match::Lost(old.index)));
    matches.extend(added.iter().map(|new| Match::Added(new.index)));
    matches
}

/// Takes the strays that share a mark out of both lists, in order.
fn pair<Mark: Eq + Hash>(
    lost: &mut Vec<Stray>,
    added: &mut Vec<Stray>,
    mark_of_lost: impl Fn(Stray) -> Option<Mark>,
    mark_of_added: impl Fn(Stray) -> Option<Mark>,
) -> Vec<(usize, usize)> {
    let mut waiting: FxHashMap<Option<Mark>, VecDeque<Stray>> = FxHashMap::default();
    lost.drain(..).for_each(|old| waiting.entry(mark_of_lost(old)).or_default().push_back(old));
    let mut pairs = Vec::new();
    added.retain(|&new| {
        let old = mark_of_added(new).and_then(|mark| waiting.get_mut(&Some(mark))?.pop_front());
        pairs.extend(old.map(|old| (old.index, new.index)));
        old.is_none()
    });
    lost.extend(waiting.into_values().flatten());
    lost.sort_unstable_by_key(|old| old.index);
    pairs
}

#[cfg(test)]
mod tests {
    use super::Match::*;
    use super::*;

    fn differences(expected: &str, found: &str) -> Vec<Match> {
        let items = |text: &str| text.chars().map(|key| (key, None)).collect::<Vec<_>>();
        align(&items(expected), &items(found)).into_iter().filter(|found| !matches!(found, Same(..))).collect()
    }

    #[test]
    fn one_change_is_one_difference() {
        assert_eq!(differences("abcde", "abcde"), []);
        assert_eq!(differences("abcde", "abXde"), [Altered(2, 2)]);
        assert_eq!(differences("abcde", "acde"), [Lost(1)]);
        assert_eq!(differences("abcde", "abcXde"), [Added(3)]);
        assert_eq!(differences("abcde", "bcdea"), [Moved(0, 4)]);
        assert_eq!(differences("abcde", "abcdeb"), [Added(5)]);
        assert_eq!(differences("xaxbx", "axbx"), [Lost(0)]);
    }

    #[test]
    fn ids_tell_an_altered_conversation_from_its_lost_neighbour() {
        let matches = align(&[(1, Some("a")), (2, Some("b"))], &[(9, Some("b"))]);
        assert_eq!(matches, [Altered(1, 0), Lost(0)]);
    }

    #[test]
    fn lists_that_differ_never_align_as_the_same() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut list = || (0..random.usize(..6)).map(|_| random.char('a'..='c')).collect::<String>();
            let (expected, found) = (list(), list());
            assert_eq!(differences(&expected, &found).is_empty(), expected == found, "{expected} {found}");
        }
    }
}
