//! Characters written as escapes: percent, HTML entities, `\u` and `\x`.

use std::ops::Range;

use super::Revealed;
use super::prose::is_prose;
use crate::json;
use crate::offsets::{OffsetMap, whole_chars};

/// Bytes of plain text around a group of escapes that are read with it.
const CONTEXT: usize = 80;
/// No format needs ASCII letters escaped, so this many are hidden on purpose.
const CONCEALED_LETTERS: usize = 8;

pub(super) fn reveal(text: &str, found: &mut Vec<Revealed>) {
    let (mut group, mut at) = (Vec::new(), 0);
    while let Some(offset) = memchr::memchr3(b'%', b'&', b'\\', &text.as_bytes()[at..]) {
        let start = at + offset;
        let Some((character, length)) = read(&text[start..]) else {
            at = start + 1;
            continue;
        };
        if !group.is_empty() && start > group_end(&group) + 2 * CONTEXT {
            found.extend(decode(text, &std::mem::take(&mut group)));
        }
        at = start + length;
        group.push((start..at, character));
    }
    found.extend(decode(text, &group));
}

fn group_end(group: &[(Range<usize>, char)]) -> usize {
    group.last().map_or(0, |(span, _)| span.end)
}

/// The character that the escape at the start of `rest` stands for, and the escape's length.
fn read(rest: &str) -> Option<(char, usize)> {
    match rest.as_bytes() {
        [b'%', ..] => read_bytes(rest, "%"),
        [b'\\', b'x', ..] => read_bytes(rest, "\\x"),
        [b'\\', b'u', ..] => json::escape::read(rest.as_bytes()),
        [b'&', tail @ ..] => {
            let length = 2 + tail.iter().take(10).position(|&byte| byte == b';')?;
            let decoded = html_escape::decode_html_entities(&rest[..length]);
            let mut characters = decoded.chars();
            characters.next().filter(|_| characters.next().is_none()).map(|character| (character, length))
        }
        _ => None,
    }
}

/// One character whose UTF-8 bytes are each written as `prefix` and two hexadecimal digits.
fn read_bytes(rest: &str, prefix: &str) -> Option<(char, usize)> {
    let (mut bytes, step) = ([0; 4], prefix.len() + 2);
    for count in 1..=4 {
        let digits = rest.get((count - 1) * step..count * step)?.strip_prefix(prefix)?;
        hex::decode_to_slice(digits, &mut bytes[count - 1..count]).ok()?;
        if let Ok(character) = str::from_utf8(&bytes[..count]) {
            return Some((character.chars().next()?, count * step));
        }
    }
    None
}

fn decode(text: &str, group: &[(Range<usize>, char)]) -> Option<Revealed> {
    let escaped = group.first()?.0.start..group_end(group);
    // Quotes, ampersands and dashes neither spell a word nor join two.
    let matters = |character: char| {
        character.is_alphanumeric()
            || character.is_whitespace()
            || "%\\#|".contains(character)
            || character > '\u{ffff}'
    };
    let is_nested = |span: &Range<usize>| text[span.end..].starts_with('#');
    if !group
        .iter()
        .any(|(span, character)| matters(*character) || is_nested(span) || text[span.end..].starts_with('|'))
    {
        return None;
    }
    let letters = group.iter().filter(|(_, character)| character.is_ascii_alphabetic()).count();
    let is_dense = letters >= CONCEALED_LETTERS && letters * 24 >= escaped.len();
    let span = if is_dense {
        let is_break = |character: char| character.is_whitespace() || "<>\"".contains(character);
        let lead = text[..escaped.start]
            .chars()
            .rev()
            .take(CONTEXT)
            .take_while(|&character| !is_break(character))
            .map(char::len_utf8)
            .sum::<usize>();
        let tail = text[escaped.end..]
            .chars()
            .take(CONTEXT)
            .take_while(|&character| !is_break(character))
            .map(char::len_utf8)
            .sum::<usize>();
        escaped.start - lead..escaped.end + tail
    } else {
        whole_chars(text, escaped.start.saturating_sub(CONTEXT)..(escaped.end + CONTEXT).min(text.len()))
    };
    let (mut plain, mut map, mut copied) = (String::new(), OffsetMap::default(), span.start);
    for (escape, character) in group {
        plain.push_str(&text[copied..escape.start]);
        plain.push(*character);
        copied = escape.end;
        map.anchor(plain.len(), copied - span.start);
    }
    plain.push_str(&text[copied..span.end]);
    let is_concealed = is_dense && is_prose(&plain);
    Some(Revealed { map: Some(map), ..Revealed::new(span, plain, is_concealed) })
}
