//! Cuts a huge string into overlapping texts, since reading a text takes many times its size in memory.

const WINDOW: usize = 1 << 20;
/// A passage up to this long lies whole in one of the texts.
const OVERLAP: usize = 16 << 10;

/// Where the first text ends and the second starts. None when `text` is not to be cut.
pub(super) fn first(text: &str) -> Option<(usize, usize)> {
    if text.len() <= 2 * WINDOW {
        return None;
    }
    let next = gap_after(text, WINDOW)?;
    Some((gap_after(text, next + OVERLAP)?, next))
}

/// The place after a line break near `at`, or else after the next space. An encoded run is never cut.
fn gap_after(text: &str, at: usize) -> Option<usize> {
    let rest = text.as_bytes().get(at..)?;
    let line = memchr::memchr(b'\n', &rest[..rest.len().min(OVERLAP)]);
    Some(at + line.or_else(|| memchr::memchr2(b' ', b'\n', rest))? + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{self, Hints};
    use crate::json::Document;

    #[test]
    fn the_texts_of_a_huge_string_overlap_and_cover_it() {
        let string = "é words ".repeat(WINDOW / 2);
        let record = format!("\"{string}\"");
        let document = Document::parse(&record, false).unwrap();
        let found = &format::read(document.root(), &Hints::default()).unwrap()[0];
        let mut covered = OVERLAP;
        for (text, place) in found.transcript.texts.iter().zip(&found.layout.texts) {
            let span = place.in_string(0..text.text.len());
            assert!(span.start + OVERLAP <= covered && span.len() <= 2 * WINDOW && string[span.clone()] == *text.text);
            covered = span.end;
        }
        assert_eq!((covered, found.transcript.texts.len()), (string.len(), 4));
        assert_eq!(first(&"x".repeat(3 * WINDOW)), None);
    }
}
