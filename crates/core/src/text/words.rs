//! Splits folded text into words. In scripts written without spaces, each character is one.

use std::ops::Range;

use super::fold::{Folded, PADDING};
use crate::swar;

/// A word's key is its first bytes, so that a stem finds every form of it.
pub const KEY_BYTES: usize = 5;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug, Clone, Copy, Default)]
pub struct Word {
    pub start: u32,
    pub end: u32,
    pub hash: u32,
    /// The hash of its key.
    pub key: u32,
}

impl Word {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        (self.end - self.start) as usize
    }
}

#[inline(always)]
pub fn mix(value: u64) -> u32 {
    ((value ^ value >> 29).wrapping_mul(MULTIPLIER) >> 32) as u32
}

/// The hash of two hashes in this order.
#[inline(always)]
pub fn pair(first: u32, second: u32) -> u32 {
    (first.rotate_left(15) ^ second).wrapping_mul(0x9e37_79b1)
}

#[inline(always)]
fn leading(bytes: u64, count: usize) -> u64 {
    bytes & u64::MAX >> (64 - 8 * count.clamp(1, 8))
}

/// Whether the character that starts `bytes` is Thai, Lao, Burmese, Khmer, kana or Han.
#[inline]
pub fn is_unspaced(bytes: &[u8]) -> bool {
    matches!(bytes, [0xe0, 0xb8..=0xbb, ..] | [0xe1, 0x80..=0x82 | 0x9e, ..] | [0xe3..=0xe9, ..])
}

pub(super) fn split(folded: &Folded, words: &mut Vec<Word>) {
    words.clear();
    let bytes = &folded.padded[..];
    let length = bytes.len() - PADDING;
    let (mut inside, mut start) = (false, 0);
    // The first padding byte ends the last word.
    for base in (0..=length).step_by(64) {
        let mut letters = 0;
        for (index, &chunk) in bytes[base..].as_chunks().0.iter().take(4).enumerate() {
            letters |= swar::letters(chunk) << (16 * index);
        }
        let shifted = letters << 1 | u64::from(inside);
        let (mut starts, mut ends) = (letters & !shifted, !letters & shifted);
        if inside && ends != 0 {
            push(bytes, start, base + ends.trailing_zeros() as usize, words);
            ends &= ends - 1;
        }
        while ends != 0 {
            push(bytes, base + starts.trailing_zeros() as usize, base + ends.trailing_zeros() as usize, words);
            starts &= starts - 1;
            ends &= ends - 1;
        }
        if starts != 0 {
            start = base + starts.trailing_zeros() as usize;
        }
        inside = letters >> 63 != 0;
    }
}

#[inline(always)]
fn push(bytes: &[u8], start: usize, end: usize, words: &mut Vec<Word>) {
    let (head, tail) = ends_of(bytes, start, end);
    if (head | tail) & swar::HIGH != 0 || (end - start > 16 && !bytes[start..end].is_ascii()) {
        push_characters(bytes, start, end, words);
    } else {
        words.push(word(start, end, head, tail));
    }
}

/// The first and the last eight bytes, which are the same for a short word.
#[inline(always)]
fn ends_of(bytes: &[u8], start: usize, end: usize) -> (u64, u64) {
    let length = end - start;
    (leading(swar::load(bytes, start), length), leading(swar::load(bytes, start + length.saturating_sub(8)), length))
}

#[inline(always)]
fn word(start: usize, end: usize, head: u64, tail: u64) -> Word {
    let hash = mix(head ^ tail.wrapping_mul(MULTIPLIER).rotate_left(32));
    Word { start: start as u32, end: end as u32, hash, key: mix(leading(head, KEY_BYTES)) }
}

fn push_characters(bytes: &[u8], mut start: usize, end: usize, words: &mut Vec<Word>) {
    while start < end {
        let unspaced = is_unspaced(&bytes[start..]);
        let next = if unspaced {
            Some(start + 3)
        } else {
            (start + 1..end).find(|&at| bytes[at] >= 0xe0 && is_unspaced(&bytes[at..]))
        };
        let next = next.unwrap_or(end);
        let (head, tail) = ends_of(bytes, start, next);
        let mut word = word(start, next, head, tail);
        if unspaced {
            word.key = mix(leading(swar::load(bytes, start), KEY_BYTES));
        }
        words.push(word);
        start = next;
    }
}
