//! A text file that is attached as base64.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);
/// Types whose content is text, whatever bytes it holds.
const TEXT_TYPES: &[&str] = &["text/", "txt", "md", "csv", "html", "application/json", "application/xml", "image/svg"];
const MEDIA_TYPES: &[&str] = &["image/", "audio/", "video/", "png", "jpeg", "gif", "webp", "wav", "mp3", "mp4"];
/// A file of no telling type is judged by this much of its base64.
const SAMPLE: usize = 1024;

pub struct TextFile {
    bytes: Vec<u8>,
}

impl TextFile {
    /// None when `encoded` is no base64, or holds a binary file. `declared` is a media type or an extension.
    pub fn decode(encoded: &str, declared: Option<&str>) -> Option<Self> {
        let is_among = |types: &[&str]| {
            let starts =
                |name: &str, start: &str| name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
            declared.is_some_and(|declared| types.iter().any(|start| starts(declared, start)))
        };
        if !is_among(TEXT_TYPES) && (is_among(MEDIA_TYPES) || !Self::read(encoded, SAMPLE)?.looks_like_text()) {
            return None;
        }
        Self::read(encoded, usize::MAX)
    }

    /// `encoded` with `replacement` in the place of each of the `ranges` of its text.
    pub fn edit(encoded: &str, ranges: &[Range<usize>], replacement: &str) -> Option<String> {
        let file = Self::read(encoded, usize::MAX)?;
        let order = file.utf16_order();
        let plain = if order.is_some() { file.text().into_bytes() } else { file.bytes };
        let (mut edited, mut copied) = (Vec::with_capacity(plain.len()), 0);
        for range in ranges {
            edited.extend([&plain[copied..range.start], replacement.as_bytes()].concat());
            copied = range.end;
        }
        edited.extend(&plain[copied..]);
        if let Some(order) = order {
            edited =
                String::from_utf8_lossy(&edited).encode_utf16().flat_map(|unit| order(unit).to_ne_bytes()).collect();
        }
        let standard = BASE64.encode(edited);
        Some(if encoded.contains(['-', '_']) { standard.replace('+', "-").replace('/', "_") } else { standard })
    }

    /// Outside UTF-16, each byte that is no UTF-8 becomes a question mark, so that offsets stay those of the file.
    pub fn text(&self) -> String {
        if let Some(order) = self.utf16_order() {
            let units = self.bytes.chunks_exact(2).map(|pair| order(u16::from_ne_bytes([pair[0], pair[1]])));
            return String::from_utf16_lossy(&units.collect::<Vec<_>>());
        }
        let mut text = String::with_capacity(self.bytes.len());
        for chunk in self.bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| '?'));
        }
        text
    }

    /// Takes either alphabet, and line breaks.
    fn read(encoded: &str, limit: usize) -> Option<Self> {
        let digits = encoded.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n')).take(limit);
        let standard = digits.map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            _ => byte,
        });
        BASE64.decode(standard.collect::<Vec<_>>()).ok().map(|bytes| Self { bytes })
    }

    /// Converts between the file's byte order and ours, if it has the mark of UTF-16.
    fn utf16_order(&self) -> Option<fn(u16) -> u16> {
        match self.bytes[..] {
            [0xff, 0xfe, ..] => Some(u16::to_le),
            [0xfe, 0xff, ..] => Some(u16::to_be),
            _ => None,
        }
    }

    fn looks_like_text(&self) -> bool {
        let text = self.text();
        let is_odd = |letter: &char| (letter.is_control() && !letter.is_whitespace()) || *letter == '?';
        !text.starts_with("%PDF")
            && text.contains(char::is_whitespace)
            && 10 * text.chars().filter(is_odd).count() < text.len()
    }
}
