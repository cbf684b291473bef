//! Bytes written as text: base64, hexadecimal and binary digits.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::Revealed;
use super::prose::{is_prose, is_text};
use crate::text::{Prepared, Word};

/// Base64 of a few words nearly always holds a run of letters and digits this long.
pub(super) const LONG_WORD: usize = 13;
const MIN_ENCODED: usize = 16;
/// Fewer groups of digits in a row than this are not tried as bytes.
const MIN_GROUPS: usize = 8;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn reveal(text: &str, prepared: &Prepared, is_field: bool, found: &mut Vec<Revealed>) {
    let mut report = |span: Range<usize>, plain: String| {
        let is_concealed = is_prose(&plain) && !is_declared(text, &span, is_field);
        found.push(Revealed { is_whole: true, ..Revealed::new(span, plain, is_concealed) });
    };
    let (words, mut done, mut equal_lengths) = (&prepared.words, 0, 0);
    for (index, word) in words.iter().enumerate() {
        let continues = words.get(index + 1).is_some_and(|next| next.len() == word.len());
        if word.len() >= LONG_WORD && prepared.bytes()[word.start as usize].is_ascii() {
            let start = prepared.folded.map.original(word.start as usize);
            if start >= done {
                let run = encoded_run(text.as_bytes(), start, done);
                done = run.end.max(start + 1);
                decode_run(text, run).into_iter().for_each(|(span, plain)| report(span, plain));
            }
        } else if equal_lengths >= MIN_GROUPS - 1 && !continues {
            let groups = &words[index - equal_lengths..=index];
            if let Some(plain) = decode_groups(prepared.bytes(), groups) {
                report(prepared.original(text, &(groups[0].start as usize..word.end as usize)), plain);
            }
        }
        equal_lengths = (equal_lengths + 1) * usize::from(continues);
    }
}

fn is_symbol(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// The run of base64 symbols around `at`, with its further lines if it is wrapped.
fn encoded_run(bytes: &[u8], at: usize, floor: usize) -> Range<usize> {
    let start = at - bytes[floor..at].iter().rev().take_while(|byte| is_symbol(byte)).count();
    let line_length = |from: usize| bytes[from..].iter().take_while(|byte| is_symbol(byte)).count();
    let width = line_length(start);
    let (mut end, mut last) = (start + width, width);
    while last == width && width >= MIN_ENCODED {
        let space = bytes[end..].iter().take(12).take_while(|byte| byte.is_ascii_whitespace()).count();
        last = line_length(end + space);
        let ends_line = matches!(bytes.get(end + space + last), None | Some(b'=' | b'\r' | b'\n'));
        if space == 0 || last == 0 || last > width || (last < width && !ends_line) {
            break;
        }
        end += space + last;
    }
    start..end + bytes[end..].iter().take(2).take_while(|&&byte| byte == b'=').count()
}

fn decode_run(text: &str, run: Range<usize>) -> Option<(Range<usize>, String)> {
    let encoded = text.as_bytes().get(run.clone()).filter(|encoded| encoded.len() >= MIN_ENCODED)?;
    // The run may begin with a path or a label; the payload starts after one of its first separators.
    let after_separators = encoded
        .iter()
        .take(64)
        .enumerate()
        .filter(|(_, byte)| matches!(byte, b'/' | b'-' | b'_'))
        .map(|(at, _)| at + 1);
    [0].into_iter().chain(after_separators).filter(|skip| encoded.len() - skip >= MIN_ENCODED).find_map(|skip| {
        let encoded = &encoded[skip..];
        let is_hex = encoded
            .strip_prefix(b"0x")
            .unwrap_or(encoded)
            .iter()
            .all(|byte| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace());
        let decode = if is_hex { decode_digits } else { decode_base64 };
        // Most runs are names, hashes or pictures, and their first bytes show it.
        let plain = (is_hex || starts_like_text(encoded)).then(|| as_text(decode(encoded)?))??;
        Some((run.start + skip..run.end, plain))
    })
}

fn standard_symbol(byte: u8) -> u8 {
    match byte {
        b'-' => b'+',
        b'_' => b'/',
        _ => byte,
    }
}

fn starts_like_text(encoded: &[u8]) -> bool {
    let mut head = [0; 9];
    let Some(symbols) = encoded.first_chunk::<12>() else { return false };
    let is_utf8 = |head: &[u8]| str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    LENIENT.decode_slice(symbols.map(standard_symbol), &mut head).is_ok() && is_utf8(&head)
}

fn decode_base64(encoded: &[u8]) -> Option<Vec<u8>> {
    let mut symbols: Vec<u8> = encoded.iter().filter(|byte| is_symbol(byte)).copied().map(standard_symbol).collect();
    if symbols.len() % 4 == 1 {
        symbols.pop();
    }
    LENIENT.decode(symbols).ok()
}

fn decode_digits(encoded: &[u8]) -> Option<Vec<u8>> {
    let digits: Vec<u8> =
        encoded.strip_prefix(b"0x").unwrap_or(encoded).iter().copied().filter(u8::is_ascii_hexdigit).collect();
    let (radix, width) = if digits.iter().all(|digit| matches!(digit, b'0' | b'1')) { (2, 8) } else { (16, 2) };
    digits.chunks_exact(width).map(|group| parse_byte(group, radix)).collect()
}

fn parse_byte(digits: &[u8], radix: u32) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// Bytes with separators between them: `49 67`, `0x49,0x67` or `01001001 01100111`.
fn decode_groups(folded: &[u8], groups: &[Word]) -> Option<String> {
    let byte = |word: &Word| match &folded[word.range()] {
        [b'0', b'x', digits @ ..] | digits @ [_, _] => parse_byte(digits, 16),
        digits if digits.len() == 8 => parse_byte(digits, 2),
        _ => None,
    };
    // A short word of the sentence around may have the same length; percent escapes have their own decoder.
    let is_escape = folded[groups[0].start as usize..groups[groups.len() - 1].end as usize].contains(&b'%');
    as_text(groups.iter().skip_while(|word| byte(word).is_none()).map_while(byte).collect()).filter(|_| !is_escape)
}

/// Stray bytes at the end must not hide what comes before them.
fn as_text(bytes: Vec<u8>) -> Option<String> {
    let text = bytes.utf8_chunks().next()?.valid();
    (text.len() * 4 >= bytes.len() * 3 && is_text(text)).then(|| text.to_owned())
}

/// Whether a program put the encoding there: as a whole value in data, a data URL or a MIME body.
fn is_declared(text: &str, span: &Range<usize>, is_field: bool) -> bool {
    let before = text.as_bytes()[span.start.saturating_sub(200)..span.start].to_ascii_lowercase();
    let is_value = ["\": \"", "\":\"", "': '", ";base64,"].iter().any(|opening| before.ends_with(opening.as_bytes()));
    (is_field && text.trim().len() == span.len())
        || is_value
        || memchr::memmem::find(&before, b"encoding: base64").is_some()
}
