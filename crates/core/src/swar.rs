//! Tests on eight or sixteen bytes at once. A mask has the high bit set in each byte that passes.

use wide::u8x16;

const ONES: u64 = 0x0101_0101_0101_0101;
pub const HIGH: u64 = 0x8080_8080_8080_8080;

/// The eight bytes at `at`, padded with zeros past the end.
#[inline(always)]
pub fn load(bytes: &[u8], at: usize) -> u64 {
    match bytes[at..].first_chunk() {
        Some(chunk) => u64::from_le_bytes(*chunk),
        None => bytes[at..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// ASCII bytes from `low` to `high` inclusive.
#[inline(always)]
pub fn between(word: u64, low: u8, high: u8) -> u64 {
    let ascii = word & !HIGH;
    (ascii + ONES * u64::from(128 - low)) & !(ascii + ONES * u64::from(127 - high)) & !word & HIGH
}

#[inline(always)]
pub fn equal(word: u64, byte: u8) -> u64 {
    let difference = word ^ (ONES * u64::from(byte));
    !(((difference & !HIGH) + !HIGH) | difference) & HIGH
}

/// How many bytes precede the first one in `mask`; eight when it is empty.
#[inline(always)]
pub fn first(mask: u64) -> usize {
    mask.trailing_zeros() as usize / 8
}

#[inline(always)]
fn within(lanes: u8x16, low: u8, high: u8) -> u8x16 {
    let above = lanes - u8x16::splat(low);
    above.min(u8x16::splat(high - low)).simd_eq(above)
}

/// A bit for each of sixteen bytes that is a small letter, a digit, or not ASCII.
#[inline(always)]
pub fn letters(chunk: [u8; 16]) -> u64 {
    let lanes = u8x16::from_array(chunk);
    (within(lanes, b'a', b'z') | within(lanes, b'0', b'9') | lanes).to_bitmask().into()
}

/// The position of the next quote, backslash or control character, or the length.
#[inline]
pub fn string_stop(bytes: &[u8], mut at: usize) -> usize {
    while let Some(&chunk) = bytes[at..].first_chunk() {
        let lanes = u8x16::from_array(chunk);
        let is_mark = lanes.simd_eq(u8x16::splat(b'"')) | lanes.simd_eq(u8x16::splat(b'\\'));
        match (is_mark | within(lanes, 0, 0x1f)).to_bitmask() {
            0 => at += 16,
            stops => return at + stops.trailing_zeros() as usize,
        }
    }
    loop {
        let word = load(bytes, at);
        let stops = equal(word, b'"') | equal(word, b'\\') | between(word, 0, 0x1f);
        if stops != 0 {
            return at + first(stops);
        }
        at += 8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_agree_with_byte_comparisons() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let word = random.u64(..);
            let expect = |test: &dyn Fn(u8) -> bool| {
                u64::from_le_bytes(word.to_le_bytes().map(|byte| if test(byte) { 0x80 } else { 0 }))
            };
            assert_eq!(equal(word, b'"'), expect(&|byte| byte == b'"'));
            assert_eq!(between(word, 0, 0x1f), expect(&|byte| byte < 0x20));
            assert_eq!(between(word, b'a', b'z'), expect(&|byte| byte.is_ascii_lowercase()));
        }
    }

    #[test]
    fn wide_tests_agree_with_byte_comparisons() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5_000 {
            let bytes: [u8; 40] = std::array::from_fn(|_| random.u8(0x1e..));
            let stop = bytes.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20));
            assert_eq!(string_stop(&bytes, 0), stop.unwrap_or(bytes.len()));
            let chunk: [u8; 16] = std::array::from_fn(|_| random.u8(..));
            let is_letter = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | 0x80..);
            assert_eq!(letters(chunk), chunk.iter().rev().fold(0, |bits, byte| bits << 1 | u64::from(is_letter(byte))));
        }
    }
}
