//! Words for people: counts, places, and untrusted text made safe to show.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// A key of fewer bytes that is made of letters, digits and `_` is a name, and no text.
const NAME_BYTES: usize = 24;
const USUAL_REPORT_BYTES: usize = 768;

pub fn place(index: Option<usize>) -> String {
    index.map_or_else(|| "text outside the messages".to_owned(), |index| format!("message {index}"))
}

/// "1 file" or "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` with an ellipsis in place of what exceeds `characters`.
pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some(_) => text.chars().take(characters - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// `text` with one space for each run of white space, written-out line breaks included, and nothing invisible.
pub fn one_line(text: &str) -> String {
    let mut text =
        ["\\n", "\\r", "\\t", "\\\n", "\\ "].iter().fold(text.to_owned(), |text, space| text.replace(space, " "));
    text.retain(|character| character.is_whitespace() || !is_invisible(character));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Spells out every character that could steer a terminal or a CI runner, or hide from a reader.
///
/// Only what precedes a character counts, so the start of a text gives the start of its result.
pub fn escape(text: &str) -> Cow<'_, str> {
    spell_out(text, |character| match character.is_ascii_graphic() {
        true => character.escape_unicode().to_string(),
        false => character.escape_default().to_string(),
    })
}

/// The same for one line of JSON, whose value stays equal.
pub fn escape_json(json: &str) -> Cow<'_, str> {
    // Every report passes here, and few hold such a character.
    let is_plain = json.is_ascii() && memchr::memchr2(b'#', 0x7f, json.as_bytes()).is_none();
    if is_plain && !json.contains("section_") {
        return json.into();
    }
    spell_out(json, |character| match character {
        '\t' | '\n' | '\r' => character.to_string(),
        _ => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    })
}

/// `value` as a line of JSON that is safe to print.
pub fn json(value: &impl serde::Serialize) -> String {
    let mut json = Vec::with_capacity(USUAL_REPORT_BYTES);
    serde_json::to_writer(&mut json, value).expect("all keys are strings");
    let json = String::from_utf8(json).expect("JSON is text");
    if let Cow::Owned(escaped) = escape_json(&json) { escaped } else { json }
}

fn spell_out(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    let (mut spelled, mut copied) = (String::new(), 0);
    for (at, character) in text.char_indices() {
        if is_invisible(character) || opens_command(&text[..at], character) {
            spelled.extend([&text[copied..at], &spell(character)]);
            copied = at + character.len_utf8();
        }
    }
    if copied == 0 { text.into() } else { (spelled + &text[copied..]).into() }
}

/// GitHub obeys `::` at the start of a line and `##[` anywhere, as Azure does `##vso[` and TeamCity `##teamcity[`.
/// GitLab folds a log at `section_start:`.
fn opens_command(before: &str, character: char) -> bool {
    match character {
        '[' => before.trim_end_matches(|letter: char| letter.is_ascii_alphabetic()).ends_with("##"),
        ':' => {
            before.strip_suffix(':').is_some_and(|indent| indent.trim_end().is_empty())
                || before.ends_with("section_start")
                || before.ends_with("section_end")
        }
        _ => false,
    }
}

/// Controls, line separators and what Unicode lets a renderer ignore.
pub fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(u32::from(character),
            0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f
            | 0x2028..=0x202e | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb
            | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}

/// A JSON Pointer with `*` and a short hash in place of each key that may be text. Masking it again changes nothing.
pub fn mask(pointer: &str) -> String {
    let is_hex = |token: &str| token.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_kept = |token: &str| match token.len() {
        9 if token.starts_with('*') => is_hex(&token[1..]),
        36 => is_hex(token),
        length => length < NAME_BYTES && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
    };
    let hashed = |token: &str| format!("*{}", hex::encode(&Sha256::digest(token)[..4]));
    let tokens = pointer.split('/').map(|token| if is_kept(token) { token.to_owned() } else { hashed(token) });
    tokens.collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_broken_and_their_look_alikes_are_kept() {
        let commands = [(" ::error::x", r" :\u{3a}error::x"), ("a ###vso[b]", r"a ###vso\u{5b}b]")];
        commands.iter().for_each(|(text, shown)| assert_eq!(escape(text), *shown));
        ["std::fs", "## Notes [1]", "#[test]"].iter().for_each(|text| assert_eq!(escape(text), *text));
        assert_eq!(json(&["##[a] \u{e0041}é"]), r###"["##\u005ba] \udb40\udc41é"]"###);
    }
}
