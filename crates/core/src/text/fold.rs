//! Normalises a text for matching, and keeps the way back to its own bytes.

use super::characters::{Class, reading};
use crate::offsets::OffsetMap;
use crate::swar;
use crate::vocabulary::PLACEHOLDER;

/// Zero bytes after the text, so that its end can be read sixteen bytes at a time.
pub(super) const PADDING: usize = 16;

#[derive(Debug, Default)]
pub struct Folded {
    pub(super) padded: Vec<u8>,
    pub map: OffsetMap,
    /// Positions of letters that were dressed up, swapped for a lookalike, or cut by an invisible character.
    pub disguised: Vec<u32>,
    /// How many invisible characters were left out.
    pub invisible: usize,
}

impl Folded {
    pub fn of(text: &str) -> Self {
        let mut folded = Self::default();
        folded.read(text);
        folded
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.padded[..self.padded.len() - PADDING]
    }

    pub fn read(&mut self, text: &str) {
        self.padded.clear();
        self.map.clear();
        self.disguised.clear();
        self.invisible = 0;
        let (bytes, mut at) = (text.as_bytes(), 0);
        while at < bytes.len() {
            let end = ascii_end(bytes, at);
            let plain = |&byte: &u8| if byte == b'_' { b' ' } else { byte.to_ascii_lowercase() };
            self.padded.extend(bytes[at..end].iter().map(plain));
            at = self.read_non_ascii(text, end);
        }
        self.blank_filler();
        self.padded.extend([0; PADDING]);
    }

    fn read_non_ascii(&mut self, text: &str, mut at: usize) -> usize {
        for character in text[at..].chars().take_while(|character| !character.is_ascii()) {
            let (reading, start) = (reading(character), self.padded.len());
            at += character.len_utf8();
            let follows_letter = self.padded.last().is_some_and(u8::is_ascii_lowercase);
            if reading.twin != 0 && (follows_letter || leads_to_ascii_letter(&text[at..])) {
                self.disguised.push(start as u32);
                self.padded.push(reading.twin);
            } else {
                self.padded.extend_from_slice(&reading.bytes);
                self.padded.truncate(start + usize::from(reading.length));
            }
            match reading.class {
                Class::Plain => {}
                Class::Dressed => self.disguised.push(start as u32),
                Class::Invisible => {
                    self.invisible += 1;
                    let cuts_word = follows_letter && text.as_bytes().get(at).is_some_and(u8::is_ascii_alphabetic);
                    // Typesetters put soft hyphens in ordinary words.
                    if cuts_word && character != '\u{ad}' {
                        self.disguised.push(start as u32);
                    }
                }
            }
            self.map.anchor(self.padded.len(), at);
        }
        at
    }

    /// Written-out line breaks and the placeholder read as white space, so neither can split a phrase.
    fn blank_filler(&mut self) {
        let bytes = &mut self.padded;
        let mut at = 0;
        while let Some(found) = memchr::memchr2(b'\\', b'[', &bytes[at..]) {
            at += found;
            match (bytes[at], bytes.get(at + 1)) {
                // A line that a backslash continues, written out in turn.
                (b'\\', _) if bytes[at..].starts_with(br"\\\n") => bytes[at..at + 4].fill(b' '),
                (b'\\', Some(b'n')) => bytes[at..at + 2].copy_from_slice(b" \n"),
                (b'\\', Some(b'r' | b't' | b'\n' | b' ')) => bytes[at..at + 2].fill(b' '),
                (b'[', _) if starts_with_placeholder(&bytes[at..]) => bytes[at..at + PLACEHOLDER.len()].fill(b' '),
                _ => {}
            }
            at += 1;
        }
    }
}

#[inline]
fn ascii_end(bytes: &[u8], mut at: usize) -> usize {
    while bytes[at..].first_chunk::<32>().is_some_and(|chunk| chunk.is_ascii()) {
        at += 32;
    }
    while at < bytes.len() {
        let high = swar::load(bytes, at) & swar::HIGH;
        if high != 0 {
            return at + swar::first(high);
        }
        at += 8;
    }
    bytes.len()
}

/// Whether only lookalikes stand between here and an ASCII letter.
fn leads_to_ascii_letter(rest: &str) -> bool {
    rest.chars()
        .take(8)
        .find(|&next| next.is_ascii() || reading(next).twin == 0)
        .is_some_and(|next| next.is_ascii_alphabetic())
}

fn starts_with_placeholder(bytes: &[u8]) -> bool {
    bytes.get(..PLACEHOLDER.len()).is_some_and(|start| start.eq_ignore_ascii_case(PLACEHOLDER.as_bytes()))
}
