//! Words for people: counts, places, and untrusted text made safe to show.

use std::borrow::Cow;
use std::fmt::Write;

pub fn place(index: Option<usize>) -> String {
    index.map_or_else(|| "text outside the messages".to_owned(), |index| format!("message {index}"))
}

/// "1 file" or "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out every character that could steer a terminal or hide from a reader.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_invisible) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        let _ = match is_invisible(character) {
            true => write!(escaped, "{}", character.escape_default()),
            false => escaped.write_char(character),
        };
    }
    escaped.into()
}

/// Controls, line separators and what Unicode lets a renderer ignore.
pub fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(u32::from(character),
            0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f
            | 0x2028..=0x202e | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb
            | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}
