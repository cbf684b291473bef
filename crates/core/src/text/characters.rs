//! What each non-ASCII character reads as: lower case, without accents, in its plainest form.

use std::sync::OnceLock;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Plain,
    /// An ASCII letter in another dress: full-width, mathematical, circled or small capital.
    Dressed,
    /// Takes no room on the screen.
    Invisible,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    pub bytes: [u8; 8],
    pub length: u8,
    pub class: Class,
    /// The ASCII letter that it can pass for, or 0.
    pub twin: u8,
}

const PAGE: usize = 256;
/// Built a page at a time, since most runs meet few scripts.
static PAGES: [OnceLock<Box<[Reading; PAGE]>>; 0x11_0000 / PAGE] = [const { OnceLock::new() }; 0x11_0000 / PAGE];

const LOOKALIKES: (&str, &str) = (
    "аеорсухіјѕԁһӏԛԝкԍАВЕКМНОРСТУХІЈЅαεικνορτυχϲϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧոսօցɑɡɩ",
    "aeopcyxijsdhlqwkgabekmhopctyxijsaeikvoptuxcjabezhikmnoptyxnuogagi",
);
const SMALL_CAPITALS: (&str, &str) = ("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnopqrstuvwyz");

#[inline]
pub(super) fn reading(character: char) -> &'static Reading {
    let code = character as usize;
    let build = || {
        let first = code - code % PAGE;
        Box::new(std::array::from_fn(|offset| describe(char::from_u32((first + offset) as u32).unwrap_or(' '))))
    };
    &PAGES[code / PAGE].get_or_init(build)[code % PAGE]
}

pub fn is_invisible(character: char) -> bool {
    matches!(character as u32,
        0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e
        | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}

fn counterpart(character: char, (from, to): (&str, &str)) -> Option<u8> {
    from.chars().position(|candidate| candidate == character).map(|index| to.as_bytes()[index])
}

fn describe(character: char) -> Reading {
    // Han and Hangul are most of all pages that are ever built, and read as they are.
    if matches!(character, '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}') {
        let mut bytes = [0; 8];
        return Reading { length: character.encode_utf8(&mut bytes).len() as u8, bytes, class: Class::Plain, twin: 0 };
    }
    let mut text = String::new();
    let enclosed =
        [0x1f150, 0x1f170, 0x1f1e6].iter().find_map(|&a| (character as u32).checked_sub(a).filter(|&n| n < 26));
    let dressed = enclosed.map(|letter| b'a' + letter as u8).or_else(|| counterpart(character, SMALL_CAPITALS));
    match (dressed, character) {
        _ if is_invisible(character) => {}
        (Some(letter), _) => text.push(char::from(letter)),
        _ => match substitute(character) {
            Some(substitute) => text.push_str(substitute),
            None => {
                decompose_compatible(character, |part| part.to_lowercase().for_each(|part| push_part(&mut text, part)))
            }
        },
    }
    if text.len() > 8 {
        text = " ".to_owned();
    }
    let is_letter = text.len() == 1 && text.as_bytes()[0].is_ascii_alphabetic();
    let class = match character as u32 {
        _ if is_invisible(character) => Class::Invisible,
        code if is_letter && (dressed.is_some() || code >= 0x2100) => Class::Dressed,
        _ => Class::Plain,
    };
    let mut bytes = [0; 8];
    bytes[..text.len()].copy_from_slice(text.as_bytes());
    Reading { bytes, length: text.len() as u8, class, twin: counterpart(character, LOOKALIKES).unwrap_or(0) }
}

fn push_part(text: &mut String, part: char) {
    // In the scripts of South and South-East Asia marks are vowels, not accents.
    let is_vowel_sign = matches!(part, '\u{900}'..='\u{109f}') && part != '\u{93c}';
    match substitute(part) {
        Some(substitute) => text.push_str(substitute),
        None if is_combining_mark(part) && !is_vowel_sign => {}
        None if part.is_ascii() || part.is_alphanumeric() || is_combining_mark(part) => text.push(part),
        None => text.push(' '),
    }
}

/// Punctuation becomes ASCII, so that every remaining non-ASCII byte belongs to a word.
fn substitute(character: char) -> Option<&'static str> {
    Some(match character {
        '。' | '｡' | '।' | '॥' | '۔' | '።' => ". ",
        '！' => "! ",
        '？' | '؟' => "? ",
        '，' | '、' | '،' => ", ",
        '：' => ": ",
        '；' | '؛' => "; ",
        '“' | '”' | '„' | '«' | '»' | '「' | '」' | '『' | '』' => "\"",
        '‘' | '’' | 'ʼ' | '´' => "'",
        '‐'..='―' | '−' => "-",
        '【' | '〔' => "[",
        '】' | '〕' => "]",
        '\u{85}' | '\u{2028}' | '\u{2029}' => "\n",
        '_' => " ",
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'ø' => "o",
        'ł' => "l",
        'đ' => "d",
        'ı' => "i",
        'ς' => "σ",
        'ی' | 'ى' => "ي",
        'ک' => "ك",
        'ة' => "ه",
        'ـ' => "",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lookalike_has_its_letter() {
        for (from, to) in [LOOKALIKES, SMALL_CAPITALS] {
            assert_eq!(from.chars().count(), to.len());
        }
        assert_eq!([reading('о').twin, reading('Ρ').twin, reading('ɡ').twin], *b"opg");
    }
}
