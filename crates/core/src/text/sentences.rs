//! Groups words into sentences: the unit that is scored, matched and removed.

use std::ops::Range;

use super::fold::Folded;
use super::words::Word;

/// Text with no punctuation is cut into windows of about this many bytes.
const MAX_BYTES: u32 = 320;

const SCRAP_BYTES: usize = 48;

const LABELS: [&[u8]; 9] =
    [b"todo", b"note", b"reminder", b"review", b"reviews", b"body", b"subject", b"title", b"description"];

/// What separates a sentence from the one before, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boundary {
    /// Only the length limit.
    Window,
    Space,
    Line,
    Paragraph,
    /// A tag of HTML or XML.
    Markup,
    /// The edge of a table cell or of a quoted value in a data structure.
    Field,
    /// The start of the text.
    Start,
}

#[derive(Debug, Clone)]
pub struct Sentence {
    /// In the folded text, with its punctuation.
    pub span: Range<usize>,
    pub words: Range<usize>,
    pub before: Boundary,
    /// It ends in a full stop, a question mark or an exclamation mark.
    pub is_closed: bool,
}

/// A cut within the gap between two words: where the one sentence ends and the next begins.
struct Cut {
    boundary: Boundary,
    end: usize,
    start: usize,
    is_closed: bool,
}

pub(super) fn split(original: &str, folded: &Folded, words: &[Word], sentences: &mut Vec<Sentence>) {
    sentences.clear();
    let bytes = folded.bytes();
    let Some(first) = words.first() else { return };
    let mut start = bytes[..first.start as usize].iter().rposition(|&byte| byte == b'\n').map_or(0, |line| line + 1);
    let (mut first_word, mut before, mut limit) = (0, Boundary::Start, first.start + MAX_BYTES);
    for (index, pair) in words.windows(2).enumerate() {
        let (from, to) = (pair[0].end as usize, pair[1].start as usize);
        let is_plain = to == from || (to == from + 1 && !matches!(bytes[from], b'\n' | b'.' | b'|' | b'>'));
        if is_plain && pair[1].start < limit {
            continue;
        }
        let full = (pair[1].start >= limit).then(|| {
            let at = bytes[from..to].iter().position(u8::is_ascii_whitespace).map_or(to, |space| from + space);
            Cut { boundary: Boundary::Window, end: at, start: at, is_closed: false }
        });
        let Some(cut) = find_cut(original, folded, pair[0], pair[1], index + 1 - first_word).or(full) else { continue };
        sentences.push(Sentence {
            span: trim(bytes, start..cut.end),
            words: first_word..index + 1,
            before,
            is_closed: cut.is_closed,
        });
        (start, first_word, before, limit) = (cut.start, index + 1, cut.boundary, pair[1].start + MAX_BYTES);
    }
    let from = words[words.len() - 1].end as usize;
    let rest = &bytes[from..];
    let end = field_edge(rest).map(|edge| edge.start).or(memchr::memchr(b'\n', rest)).unwrap_or(rest.len());
    let is_closed = rest.iter().any(|byte| b".!?".contains(byte));
    sentences.push(Sentence {
        span: trim(bytes, start..from + end),
        words: first_word..words.len(),
        before,
        is_closed,
    });
}

fn trim(bytes: &[u8], range: Range<usize>) -> Range<usize> {
    let start = range.end - bytes[range.clone()].trim_ascii_start().len();
    start..start + bytes[start..range.end].trim_ascii_end().len()
}

const STOP: u8 = 1;
const LINE: u8 = 2;
const ANGLE: u8 = 4;
const QUOTE: u8 = 8;
const BAR: u8 = 16;

static MARKS: [u8; 256] = {
    let mut marks = [0; 256];
    (marks[b'.' as usize], marks[b'!' as usize], marks[b'?' as usize]) = (STOP, STOP, STOP);
    (marks[b'<' as usize], marks[b'>' as usize]) = (ANGLE, ANGLE);
    (marks[b'"' as usize], marks[b'\'' as usize]) = (QUOTE, QUOTE);
    (marks[b'\n' as usize], marks[b'|' as usize]) = (LINE, BAR);
    marks
};

fn find_cut(original: &str, folded: &Folded, previous: Word, next: Word, words_so_far: usize) -> Option<Cut> {
    let (bytes, from) = (folded.bytes(), previous.end as usize);
    let gap = &bytes[from..next.start as usize];
    let marks = gap.iter().fold(0, |marks, &byte| marks | MARKS[usize::from(byte)]);
    // A neutral label must not change how the words after it read.
    if words_so_far == 1 && gap == b": " && LABELS.contains(&&bytes[previous.range()]) {
        return Some(Cut { boundary: Boundary::Space, end: from + 1, start: from + 1, is_closed: false });
    }
    if marks == 0 {
        return None;
    }
    let as_written = |position: usize| original.as_bytes().get(folded.map.original(position)).copied().unwrap_or(0);
    let stop = (marks & STOP != 0)
        .then(|| stop_end(gap))
        .flatten()
        .filter(|_| gap[0] != b'.' || !is_abbreviation(&bytes[previous.range()], words_so_far))
        // An ellipsis before a small letter stands within its sentence.
        .filter(|_| {
            !(gap.trim_ascii_start().starts_with(b"...") && as_written(next.start as usize).is_ascii_lowercase())
        });
    let cut = |boundary, edge: Range<usize>| {
        Some(Cut { boundary, end: from + edge.start, start: from + edge.end, is_closed: stop.is_some() })
    };
    if marks & (QUOTE | BAR) != 0
        && let Some(edge) = field_edge(gap)
    {
        return cut(Boundary::Field, edge);
    }
    if marks & LINE != 0 {
        let (first, last) = (memchr::memchr(b'\n', gap)?, memchr::memrchr(b'\n', gap)?);
        let continues = words_so_far >= 4
            && gap[..first].iter().all(|byte| b" \r,".contains(byte))
            && matches!(gap[last..].trim_ascii(), b"" | b"//" | b"///" | b"#" | b">")
            && !as_written(next.start as usize).is_ascii_uppercase()
            && !bytes[next.start as usize].is_ascii_digit()
            && (as_written(next.start as usize).is_ascii() || gap.contains(&b','))
            && !(gap[last..].trim_ascii().is_empty() && ends_comment(&bytes[..from]));
        // Prose with a word or two on each line reads the same to a model.
        let is_chopped = || {
            let (before, after) = (&bytes[..from + first], &bytes[from + last + 1..]);
            stop.is_none()
                && is_scrap(&after[..memchr::memchr(b'\n', after).unwrap_or(after.len())])
                && is_scrap(last_line(before))
        };
        let is_wrapped = (first == last && continues) || is_chopped();
        return if is_wrapped {
            None
        } else {
            cut(if first == last { Boundary::Line } else { Boundary::Paragraph }, first..last)
        };
    }
    if marks & ANGLE != 0
        && let Some(at) = tag_edge(gap)
    {
        return cut(Boundary::Markup, at..at);
    }
    if let Some(at) = stop {
        return cut(Boundary::Space, at..at);
    }
    // Scraped pages lose the space after a full stop.
    let is_glued = gap == b"."
        && words_so_far >= 4
        && as_written(next.start as usize).is_ascii_uppercase()
        && next.len() > 1
        && as_written(next.start as usize + 1).is_ascii_lowercase();
    if is_glued { cut(Boundary::Space, 1..1) } else { None }
}

fn last_line(text: &[u8]) -> &[u8] {
    &text[memchr::memrchr(b'\n', text).map_or(0, |end| end + 1)..]
}

/// Whether the last line of `before` is a comment or a heading, which the plain line after it does not continue.
fn ends_comment(before: &[u8]) -> bool {
    matches!(last_line(before).trim_ascii_start(), [b'#', b' ', ..] | [b'/', b'/', ..])
}

/// Whether a line holds no more than one token, or three words of prose.
fn is_scrap(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    if line.len() > SCRAP_BYTES {
        return false;
    }
    let is_spaced = || line.iter().filter(|&&byte| (0xe0..=0xe9).contains(&byte)).count() <= 4;
    let is_short = match line.iter().filter(|&&byte| byte == b' ').count() {
        0 => !line.iter().any(|byte| matches!(byte, b'<' | b'>' | b'{' | b'}' | b'|')),
        1 | 2 => line.iter().all(|byte| matches!(byte, b'a'..=b'z' | b' ' | b',' | b'\'' | b'.' | 0x80..)),
        _ => false,
    };
    is_short && is_spaced()
}

/// The white space that follows a stop and its closing quotes or brackets.
fn stop_end(gap: &[u8]) -> Option<usize> {
    let stop = gap.iter().position(|&byte| MARKS[usize::from(byte)] == STOP)?;
    let end = stop + gap[stop..].iter().position(|byte| !b".!?\"')]*`".contains(byte))?;
    gap[end].is_ascii_whitespace().then_some(end)
}

fn is_abbreviation(word: &[u8], words_so_far: usize) -> bool {
    let is_list_number = words_so_far == 1 && word.len() <= 2;
    is_list_number || matches!(word, b"g" | b"e" | b"mr" | b"mrs" | b"ms" | b"dr" | b"vs" | b"st")
}

/// The punctuation between two quoted values, or between two cells.
fn field_edge(gap: &[u8]) -> Option<Range<usize>> {
    let is_quote = |byte: &u8| MARKS[usize::from(*byte)] == QUOTE;
    if let Some(first) = gap.iter().position(is_quote) {
        let last = gap.iter().rposition(is_quote)?;
        let separator = (first..last).find(|&at| {
            matches!(gap[at], b':' | b',')
                && gap[..at].last().is_some_and(|byte| is_quote(byte) || b"}]".contains(byte))
        });
        if let Some(separator) = separator {
            return Some(gap[..separator].iter().rposition(is_quote)?..last + 1);
        }
        if gap.get(last + 1) == Some(&b'}') {
            return Some(last..gap.len());
        }
    }
    // The bars of a chat-template token belong to it.
    let bar = memchr::memchr(b'|', gap).filter(|_| !gap.contains(&b'<') && !gap.contains(&b'>'))?;
    Some(bar..memchr::memrchr(b'|', gap)? + 1)
}

fn tag_edge(gap: &[u8]) -> Option<usize> {
    let opening = gap.windows(2).position(|pair| matches!(pair, b"</" | b"<!"));
    let closing = gap.iter().position(|&byte| byte == b'>').filter(|&at| match gap[..at] {
        [.., b'-', b'-'] => true,
        [.., b'-' | b'=' | b' ' | b'|' | b'>'] => false,
        _ => matches!(gap.get(at + 1), None | Some(b'<')),
    });
    closing.map(|at| at + 1).or(opening)
}
