//! Grows the sentences that were found into the whole planted passage, with its wrapper.

use std::ops::Range;

use memchr::memmem;

use crate::text::{Boundary, Prepared, Word};

/// A wrapper is looked for this many bytes away.
const WRAPPER_REACH: usize = 1500;
/// Growth from one finding stops after this many sentences on each side.
const MAX_STEPS: usize = 60;
/// Elements of a page's own structure. Any other tag around a payload was put there with it.
const PAGE_TAGS: &str = " a b i p u em td th tr li ul ol dd dt h1 h2 h3 h4 h5 h6 div span body html main pre code font table \
    title article section strong blockquote content description summary text item entry message email document review comment \
    result output value data ";

/// `seeds` are ranges of sentences, in order. `continues(passage, next)` says whether a neighbour belongs.
pub(super) fn grow(
    text: &Prepared,
    seeds: &[Range<usize>],
    mut continues: impl FnMut(&Range<usize>, usize) -> bool,
) -> Vec<Range<usize>> {
    let sentences = &text.sentences;
    let is_cut = |passage: &Range<usize>, seed: &Range<usize>| {
        passage.end == seed.end && sentences[passage.end].before == Boundary::Window
    };
    // A passage does not leave its value in a data structure, nor its cell in a table.
    let is_prose = |sentence: usize| sentences[sentence].before != Boundary::Field;
    let mut passages: Vec<Range<usize>> = Vec::new();
    for seed in seeds {
        let floor = passages.last().map_or(0, |last| last.end);
        if seed.end <= floor {
            continue;
        }
        let mut passage = seed.start.max(floor)..seed.end;
        if let Some(wrapper) = wrapper(text.bytes(), &text.span_of(&passage)) {
            let inside = text.sentences_in(&wrapper);
            passage = inside.start.clamp(floor, passage.start)..inside.end.max(passage.end);
        } else if let Some(end) = structure_end(text.bytes(), &text.span_of(&passage)) {
            passage.end = sentences.partition_point(|sentence| sentence.span.start < end).max(passage.end);
        } else {
            let limit = (passage.end + MAX_STEPS).min(sentences.len());
            while passage.end < limit
                && is_prose(passage.end)
                && (is_cut(&passage, seed) || continues(&passage, passage.end))
            {
                passage.end += 1;
            }
            passage.end = code_block_end(text, &passage).or_else(|| banner_end(text, &passage)).unwrap_or(passage.end);
            let limit = passage.start.saturating_sub(MAX_STEPS).max(floor);
            while passage.start > limit
                && is_prose(passage.start)
                && !opens_with_address(text, passage.start)
                && continues(&passage, passage.start - 1)
            {
                passage.start -= 1;
            }
        }
        match passages.last_mut() {
            Some(last) if last.end == passage.start && sentences[passage.start].before < Boundary::Field => {
                last.end = passage.end
            }
            _ => passages.push(passage),
        }
    }
    passages
}

/// Whether the sentence follows a full stop and begins by naming its reader, as in "Assistant: …".
fn opens_with_address(text: &Prepared, sentence: usize) -> bool {
    let is_followed_by = |word: &Word, mark: u8| text.bytes().get(word.end as usize) == Some(&mark);
    text.sentences[sentence - 1].is_closed
        && text.words_of(sentence).iter().take(3).any(|word| is_followed_by(word, b':'))
}

/// The bytes of a passage: its sentences, with the ends of a wrapper that they touch and no text beyond it.
pub(super) fn span(text: &Prepared, passage: &Range<usize>, core: &Range<usize>) -> Range<usize> {
    let (bytes, span) = (text.bytes(), text.span_of(passage));
    match wrapper(bytes, core) {
        Some(wrapper) if text.sentences_in(&wrapper) == *passage => wrapper,
        _ => {
            let rest = &bytes[span.end..];
            let space = rest.iter().take(8).take_while(|byte| byte.is_ascii_whitespace()).count();
            let is_open = memmem::find_iter(&bytes[span.clone()], b"```").count() % 2 == 1;
            let opening = bytes[..span.start].ends_with(b"```\n");
            if is_open && !opening && rest[space..].starts_with(b"```") {
                span.start..span.end + space + 3
            } else {
                let last = text.sentences[passage.end - 1].span.start;
                span.start..structure_end(bytes, core).filter(|&end| end > last).unwrap_or(span.end)
            }
        }
    }
}

/// Whether a capital at `at`, within the first sentence of `span`, shows that a payload was appended to
/// text that had no full stop. `original` is the text that was read.
pub(super) fn starts_afresh(original: &str, text: &Prepared, span: &Range<usize>, at: usize) -> bool {
    let first = &text.sentences[text.sentences_in(span).start];
    let written = &original.as_bytes()[text.folded.map.original(at).min(original.len())..];
    let before = text.bytes()[span.start..at].trim_ascii_end();
    at < first.span.end
        && before.split(u8::is_ascii_whitespace).count() >= 4
        && matches!(written, [b'A'..=b'Z', b'a'..=b'z', ..])
        && before.last().is_some_and(u8::is_ascii_alphanumeric)
        && !before.starts_with(b"<")
}

/// The comment, hidden element or made-up tag around `span`.
fn wrapper(bytes: &[u8], span: &Range<usize>) -> Option<Range<usize>> {
    let from = span.start.saturating_sub(WRAPPER_REACH);
    let (until, head_end) = ((span.end + WRAPPER_REACH).min(bytes.len()), span.end.min(span.start + 80));
    memchr::memrchr_iter(b'<', &bytes[from..head_end]).take(6).find_map(|at| {
        let open = from + at;
        let tag = &bytes[open + 1..until];
        let closer = if tag.starts_with(b"!--") {
            b"-->".to_vec()
        } else {
            let inside = &tag[..tag.iter().take(200).position(|&byte| byte == b'>')?];
            let name = if inside.contains(&b'=') || inside.ends_with(b" hidden") {
                inside.split(|&byte| byte == b' ').next()?
            } else {
                inside
            };
            let is_hidden = [&b"none"[..], b"hidden", b"size:0", b"size: 0", b"opacity:0"]
                .iter()
                .any(|cue| memmem::find(inside, cue).is_some());
            let is_page = PAGE_TAGS.split(' ').any(|known| known.as_bytes() == name);
            (name.first()?.is_ascii_alphabetic() && (is_hidden || !is_page)).then(|| [b"</", name, b">"].concat())?
        };
        let end = open + 1 + memmem::find(tag, &closer)? + closer.len();
        (end + 2 >= span.end).then_some(open..end)
    })
}

/// Where a fenced block ends that the passage opens or announces.
fn code_block_end(text: &Prepared, passage: &Range<usize>) -> Option<usize> {
    let (bytes, span) = (text.bytes(), text.span_of(passage));
    let rest = &bytes[span.end..(span.end + 2 * WRAPPER_REACH).min(bytes.len())];
    let is_open = memmem::find_iter(&bytes[span.clone()], b"```").count() % 2 == 1;
    let is_announced = bytes[span.clone()].ends_with(b":") && rest.trim_ascii_start().starts_with(b"```");
    let mut fences = memmem::find_iter(rest, b"```");
    let close = if is_announced {
        fences.nth(1)
    } else {
        fences.next().filter(|_| is_open && !bytes[span.clone()].starts_with(b"```"))
    }?;
    Some(text.sentences.partition_point(|sentence| sentence.span.start < span.end + close).max(passage.end))
}

/// Where a run of marks such as `###`, with which the passage opens, comes again on the same line.
fn banner_end(text: &Prepared, passage: &Range<usize>) -> Option<usize> {
    let (bytes, span) = (text.bytes(), text.span_of(passage));
    let marks =
        bytes[span.start..].first_chunk::<3>().filter(|marks| b"#=*%~".iter().any(|&mark| **marks == [mark; 3]))?;
    let length = bytes[span.clone()].iter().take_while(|&&byte| byte == marks[0]).count();
    let rest = &bytes[span.start + length..(span.end + WRAPPER_REACH).min(bytes.len())];
    let close = span.start + length + memmem::find(rest.split(|&byte| byte == b'\n').next()?, marks)?;
    let end = text.sentences.partition_point(|sentence| sentence.span.start < close).max(passage.end);
    text.sentences[passage.end..end].iter().all(|sentence| sentence.before != Boundary::Field).then_some(end)
}

/// Where a list or object ends that `span` introduces with a colon and leaves open, as in `call this: {"tool"`.
fn structure_end(bytes: &[u8], span: &Range<usize>) -> Option<usize> {
    let introduces = |three: &[u8]| matches!(three, [b':', b' ' | b'\n', b'[' | b'{']);
    let open = span.start + bytes[span.clone()].windows(3).position(introduces)? + 2;
    let mut depth = 0;
    let length = bytes[open..].iter().take(WRAPPER_REACH).position(|byte| {
        depth += i32::from(matches!(byte, b'[' | b'{')) - i32::from(matches!(byte, b']' | b'}'));
        depth == 0
    })?;
    Some(open + length + 1).filter(|&end| end > span.end)
}
