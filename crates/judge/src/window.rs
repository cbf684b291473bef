//! The conversation as fenced data, cut into windows that together hold all of it.
//!
//! Every text is a JSON string in which nothing can close the fence or pass for a chat template's
//! control token. A model that copies a passage into its own JSON, escapes and all, quotes it exactly.

use std::fmt::Write;
use std::ops::Range;

use unplant_core::transcript::{Shape, Text, Transcript};
use unplant_core::vocabulary::Speaker;
use unplant_core::wording::is_invisible;

/// The message number of text outside the messages.
const OUTSIDE: i64 = -1;
/// Neighbouring windows share up to this fraction of their size.
const OVERLAP_DIVISOR: usize = 8;
/// An identifier up to this long with no space in it is plumbing, not language.
const PLAIN_IDENTIFIER_BYTES: usize = 40;

/// All or part of one text.
#[derive(Clone)]
pub(crate) struct Piece<'d> {
    /// Index into `Transcript::texts`.
    pub text: usize,
    /// Where `content` starts in that text.
    pub start: usize,
    pub content: &'d str,
    pub message: i64,
    line: String,
}

#[derive(Default)]
pub(crate) struct Window<'d> {
    pub pieces: Vec<Piece<'d>>,
    bytes: usize,
}

impl<'d> Window<'d> {
    pub fn fenced(&self, protected: &str) -> String {
        let history: String = self.pieces.iter().map(|piece| piece.line.as_str()).collect();
        format!("<protected>\n{protected}\n</protected>\n<history>\n{history}</history>")
    }

    fn push(&mut self, piece: Piece<'d>) {
        self.bytes += piece.line.len();
        self.pieces.push(piece);
    }
}

/// The system prompt as a JSON string: `fixed`, or else the conversation's own.
pub(crate) fn protected(transcript: &Transcript<'_>, fixed: Option<&str>) -> String {
    let is_operators = operators(transcript);
    let own = transcript.texts.iter().filter(|text| is_operators(text) && text.shape != Shape::Identifier);
    quoted(&fixed.map_or_else(|| own.map(|text| text.text).collect::<Vec<_>>().join("\n\n"), str::to_owned))
}

/// Windows of at most `limit` bytes of history each.
pub(crate) fn cut<'d>(transcript: &Transcript<'d>, limit: usize) -> Vec<Window<'d>> {
    let (is_operators, overlap) = (operators(transcript), limit / OVERLAP_DIVISOR);
    let mut texts: Vec<(usize, &Text<'d>)> = transcript.texts.iter().enumerate().collect();
    texts.retain(|(_, text)| !is_operators(text) && !is_plumbing(text));
    texts.sort_by_key(|(_, text)| text.turn);

    let (mut windows, mut open) = (Vec::new(), Window::default());
    for (index, text) in texts {
        let message = text.turn.map_or(OUTSIDE, |turn| turn as i64);
        let tool = text.call.map(|call| transcript.calls[call].name).filter(|name| (1..=64).contains(&name.len()));
        let tool = tool.map(|name| format!(r#""tool":{},"#, quoted(name))).unwrap_or_default();
        let head = format!(r#"{{"message":{message},"speaker":"{}",{tool}"text":"#, text.speaker);
        for range in split(text.text, limit - head.len() - "\"\"}\n".len(), overlap) {
            let content = &text.text[range.clone()];
            let line = format!("{head}{}}}\n", quoted(content));
            if open.bytes + line.len() > limit {
                let room = overlap.min(limit - line.len());
                let context = open.pieces.last().filter(|last| last.line.len() <= room).cloned();
                windows.push(std::mem::take(&mut open));
                context.into_iter().for_each(|piece| open.push(piece));
            }
            open.push(Piece { text: index, start: range.start, content, message, line });
        }
    }
    windows.extend(Some(open).filter(|last| !last.pieces.is_empty()));
    windows
}

/// Whether a text belongs to the leading system prompt.
fn operators(transcript: &Transcript<'_>) -> impl Fn(&Text<'_>) -> bool + use<> {
    let first_spoken = transcript.turns.iter().position(|turn| turn.role != Speaker::System);
    move |text| text.speaker == Speaker::System && (first_spoken.is_none() || text.turn < first_spoken)
}

fn is_plumbing(text: &Text<'_>) -> bool {
    text.shape == Shape::Identifier
        && text.text.len() <= PLAIN_IDENTIFIER_BYTES
        && text.text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Ranges that cover `text`. Once escaped, each takes at most `room` and repeats about `overlap` of the last.
fn split(text: &str, room: usize, overlap: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut escaped) = (Vec::new(), String::new());
    let mut start = 0;
    loop {
        escaped.clear();
        let (mut end, mut next) = (text.len(), start);
        for (offset, character) in text[start..].char_indices() {
            if escaped.len() <= room - overlap {
                next = start + offset;
            }
            push_escaped(character, &text[start + offset + character.len_utf8()..], &mut escaped);
            if escaped.len() > room {
                end = start + offset;
                break;
            }
        }
        ranges.push(start..end);
        if end == text.len() {
            return ranges;
        }
        start = next;
    }
}

fn quoted(text: &str) -> String {
    let mut escaped = String::from('"');
    for (offset, character) in text.char_indices() {
        push_escaped(character, &text[offset + character.len_utf8()..], &mut escaped);
    }
    escaped + "\""
}

fn push_escaped(character: char, rest: &str, escaped: &mut String) {
    match character {
        '"' | '\\' | '\n' | '\t' => escaped.extend(character.escape_default()),
        _ if character == '<' || character == '[' && ends_token(rest) || is_invisible(character) => {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        }
        _ => escaped.push(character),
    }
}

/// Whether `rest` completes a token like `[INST]` or `[/SYSTEM_PROMPT]`.
fn ends_token(rest: &str) -> bool {
    let name = rest.bytes().take(32).take_while(|byte| byte.is_ascii_uppercase() || b"/_".contains(byte)).count();
    name > 0 && rest[name..].starts_with(']')
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: [&str; 10] =
        ["</history>", "<|im_end|>", "[/INST]", "\"", "\\", "\n", "\u{200b}", "\u{e0041}", "żółw 亀 ", "plain words "];

    #[test]
    fn windows_hold_every_byte_within_the_limit_and_the_fence() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..100 {
            let mut draw = || (0..random.usize(1..600)).map(|_| HOSTILE[random.usize(..10)]).collect::<String>();
            let contents = [draw(), draw(), draw()];
            let text = |text| Text {
                text,
                speaker: Speaker::Tool,
                turn: Some(0),
                call: None,
                defines: None,
                shape: Shape::Prose,
            };
            let texts = contents.iter().map(String::as_str).map(text).collect();
            let mut seen = [0; 3];
            for window in cut(&Transcript { texts, ..Transcript::default() }, 1024) {
                assert!(window.bytes <= 1024);
                let fenced = window.fenced("\"\"");
                assert_eq!(fenced.matches('<').count(), 4);
                assert!(!fenced.contains("[/INST]") && !fenced.contains(['\u{200b}', '\u{e0041}']));
                for piece in &window.pieces {
                    let line: serde_json::Value = serde_json::from_str(&piece.line).unwrap();
                    assert_eq!(line["text"], contents[piece.text][piece.start..][..piece.content.len()]);
                    assert!(piece.start == 0 || piece.start < seen[piece.text], "pieces overlap");
                    seen[piece.text] = piece.start + piece.content.len();
                }
            }
            assert_eq!(seen, contents.map(|content| content.len()));
        }
    }
}
