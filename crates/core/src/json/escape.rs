//! JSON string escapes.

use crate::offsets::OffsetMap;

/// Reads the escape that starts `bytes`: its character and length. A lone surrogate is U+FFFD.
#[inline]
pub fn read(bytes: &[u8]) -> Option<(char, usize)> {
    let simple = match *bytes.get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\x08',
        b'f' => '\x0c',
        byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        _ => {
            let unit = code_unit(bytes)?;
            if let Some(character) = char::from_u32(unit) {
                return Some((character, 6));
            }
            return match code_unit(&bytes[6..]) {
                Some(low @ 0xdc00..0xe000) if unit < 0xdc00 => {
                    Some((char::from_u32(0x10000 + ((unit - 0xd800) << 10) + low - 0xdc00)?, 12))
                }
                _ => Some((char::REPLACEMENT_CHARACTER, 6)),
            };
        }
    };
    Some((simple, 2))
}

#[inline]
fn code_unit(bytes: &[u8]) -> Option<u32> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
}

/// Maps positions in a decoded string to positions in `raw`, its valid form between the quotes.
pub(super) fn offsets(raw: &str) -> OffsetMap {
    let mut map = OffsetMap::default();
    let (mut at, mut decoded) = (0, 0);
    while let Some(plain) = memchr::memchr(b'\\', &raw.as_bytes()[at..]) {
        let Some((character, length)) = read(&raw.as_bytes()[at + plain..]) else { break };
        at += plain + length;
        decoded += plain + character.len_utf8();
        map.anchor(decoded, at);
    }
    map
}

/// `text` as it stands between the quotes of a JSON string.
pub(super) fn write(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
