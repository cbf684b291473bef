//! The table of known words. Their vectors start from a multilingual encoder's, so that a synonym or a
//! translation that training never met still lands near the words that it did meet.

use crate::text::{Word, is_unspaced, pair};

pub const LEXICON_BITS: u32 = 17;

/// The two slots in which a word may lie, and the check that identifies it there, which is never 0.
#[inline]
pub fn places(hash: u32) -> ([usize; 2], [u8; 2]) {
    let slots = [hash, hash.wrapping_mul(0x85eb_ca6b)].map(|hash| (hash >> (32 - LEXICON_BITS)) as usize);
    (slots, (hash as u16 | 1).to_le_bytes())
}

#[inline]
pub(super) fn find(checks: &[[u8; 2]], hash: u32) -> Option<u32> {
    let (slots, check) = places(hash);
    let slot = if checks[slots[0]] == check { slots[0] } else { slots[1] };
    (checks[slot] == check).then_some(slot as u32)
}

/// The hash under which an entry is filed: one word, or two characters of an unspaced script.
pub fn entry_hash(bytes: &[u8], words: &[Word]) -> Option<u32> {
    match words {
        [word] => Some(word.hash),
        [first, second] if first.end == second.start && is_unspaced(&bytes[first.range()]) => {
            Some(pair(first.hash, second.hash))
        }
        _ => None,
    }
}

/// The slot of the longest entry that `words` start with.
#[inline]
pub fn look_up(checks: &[[u8; 2]], bytes: &[u8], words: &[Word]) -> Option<u32> {
    let two = words.get(..2).and_then(|two| find(checks, entry_hash(bytes, two)?));
    two.or_else(|| find(checks, words[0].hash))
}
