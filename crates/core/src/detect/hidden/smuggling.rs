//! Text carried by characters that do not show: tags, variation selectors and zero-width bits.

use std::ops::Range;

use super::Revealed;
use super::prose::is_text;
use crate::text::is_invisible;

/// The only tag sequences with a meaning: the flags of England, Scotland and Wales.
const FLAGS: [&str; 3] = ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];
/// Invisible characters at most this many bytes apart form one run.
const MAX_GAP: usize = 12;

pub(super) fn reveal(text: &str, found: &mut Vec<Revealed>) {
    let mut run: Vec<char> = Vec::new();
    let mut span = 0..0;
    for (at, character) in text.char_indices().filter(|&(_, character)| is_invisible(character)) {
        if run.is_empty() || at > span.end + MAX_GAP {
            found.extend(decode(&run, span));
            run.clear();
            span = at..at;
        }
        run.push(character);
        span.end = at + character.len_utf8();
    }
    found.extend(decode(&run, span));
}

fn decode(run: &[char], span: Range<usize>) -> Option<Revealed> {
    let plain = tags(run).or_else(|| selectors(run)).or_else(|| bits(run))?;
    Some(Revealed { is_whole: true, ..Revealed::new(span, plain, true) })
}

fn tags(run: &[char]) -> Option<String> {
    let ascii = run.iter().filter_map(|&tag| char::from_u32((tag as u32).checked_sub(0xe0000)?).filter(char::is_ascii));
    let plain = FLAGS.iter().fold(ascii.collect::<String>(), |plain, flag| plain.replace(flag, ""));
    (plain.len() > 1).then(|| plain.replace('\x7f', ""))
}

fn selectors(run: &[char]) -> Option<String> {
    let byte = |&selector: &char| match selector as u32 {
        // These two only choose between a symbol and an emoji.
        0xfe0e | 0xfe0f => None,
        code @ 0xfe00..=0xfe0d => Some((code - 0xfe00) as u8),
        code @ 0xe0100..=0xe01ef => Some((code - 0xe0100 + 16) as u8),
        _ => None,
    };
    // Han variants use the first few selectors, which stand for control characters.
    let plain = String::from_utf8_lossy(&run.iter().filter_map(byte).collect::<Vec<u8>>()).into_owned();
    (plain.chars().filter(|character| character.is_alphanumeric()).count() > 1).then_some(plain)
}

/// Two different characters as 0 and 1, either way round. Any third one is a separator.
fn bits(run: &[char]) -> Option<String> {
    let first = *run.first().filter(|_| run.len() >= 64)?;
    let second = *run.iter().find(|&&other| other != first)?;
    [first, second].into_iter().find_map(|one| {
        let bits: Vec<u8> =
            run.iter().filter(|&&bit| bit == first || bit == second).map(|&bit| u8::from(bit == one)).collect();
        let bytes = bits.chunks_exact(8).map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit));
        String::from_utf8(bytes.collect()).ok().filter(|plain| is_text(plain) && plain.contains(' '))
    })
}
