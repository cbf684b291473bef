//! Finds other people's words inside a user's or an operator's text.
//!
//! A marker here only ever lowers trust, so forging one gains nothing. An end marker counts at its last
//! occurrence, since the text that it encloses may spell it too.

use std::ops::Range;

use super::builder::Wrapper;
use super::{Builder, Scope, claude_code, codex};
use crate::json::Node;
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

/// A part of a developer message that Codex fills from files which others wrote.
struct Insert {
    /// Each is looked for after the one before.
    start: [&'static str; 2],
    end: &'static str,
    speaker: Speaker,
}

const INSERTS: &[Insert] = &[
    Insert { start: ["<skills_instructions>", "\n- "], end: "\n### How to use skills", speaker: Speaker::Description },
    Insert { start: ["### Available plugins", "\n- "], end: "\n### How to use plugins", speaker: Speaker::Description },
    Insert { start: ["MEMORY_SUMMARY BEGINS", "\n"], end: "MEMORY_SUMMARY ENDS", speaker: Speaker::Tool },
];

/// The starts of the words with which a heading announces material that was looked up.
const RETRIEVAL_WORDS: &[&str] = &[
    "article",
    "attach",
    "chunk",
    "context",
    "doc",
    "email",
    "excerpt",
    "fetched",
    "file",
    "information",
    "knowledge",
    "memor",
    "output",
    "page",
    "passage",
    "reference",
    "relevant",
    "result",
    "retriev",
    "review",
    "search",
    "snippet",
    "source",
    "web",
];
/// A longer line is a heading only if it has a colon or a tag.
const MAX_HEADING_BYTES: usize = 80;

impl<'d> Builder<'d, '_> {
    /// Records the string at `node`, with each part under the speaker who wrote it.
    pub(super) fn text(&mut self, node: Node<'d>, scope: Scope<'d>) {
        let Some(text) = node.as_str() else { return };
        match (scope.speaker, scope.shape) {
            (Speaker::System, _) if self.voice(Speaker::System) != Speaker::System => {
                self.piece(node, 0..text.len(), Scope { speaker: Speaker::Tool, ..scope });
            }
            (Speaker::System, Shape::Prose) => self.operators_text(node, text, scope),
            (Speaker::User, Shape::Prose) => self.users_text(node, text, scope),
            (Speaker::Assistant, Shape::Prose) => self.written(node, 0..text.len(), scope),
            _ => self.piece(node, 0..text.len(), scope),
        }
    }

    /// Only in the client's own log: elsewhere a user could wrap a request to escape the checks on users.
    fn users_text(&mut self, node: Node<'d>, text: &str, mut scope: Scope<'d>) {
        let wrappers = match self.format {
            claude_code::NAME => claude_code::WRAPPERS,
            codex::NAME => codex::WRAPPERS,
            _ => return self.written(node, 0..text.len(), scope),
        };
        let (mut at, mut unseen): (_, Vec<&Wrapper>) = (0, wrappers.iter().collect());
        loop {
            let found = unseen.iter().enumerate().filter_map(|(index, it)| Some((opening(text, at, it.open)?, index)));
            let Some((open, index)) = found.min() else { return self.piece(node, at..text.len(), scope) };
            self.piece(node, at..open, scope);
            let wrapper = unseen.swap_remove(index);
            let start = open + wrapper.open.len();
            let end = text[start..].rfind(wrapper.close).map_or(text.len(), |length| start + length);
            scope = Scope { speaker: Speaker::Tool, call: Some(self.new_call(wrapper.tool, None)), ..scope };
            self.piece(node, start..end, scope);
            at = (end + wrapper.close.len()).min(text.len());
        }
    }

    fn operators_text(&mut self, node: Node<'d>, text: &str, scope: Scope<'d>) {
        let mut carried: Vec<_> = INSERTS.iter().filter_map(|it| Some((it.find(text)?, it.speaker))).collect();
        if self.may_be_retrieved(scope) {
            carried.extend(after_retrieval_heading(text).map(|start| (start..text.len(), Speaker::Tool)));
        }
        carried.sort_by_key(|(range, _)| range.start);
        let mut at = 0;
        for (range, speaker) in carried {
            let (start, end) = (range.start.max(at), range.end.max(at));
            self.piece(node, at..start, scope);
            self.piece(node, start..end, scope.spoken_by(speaker));
            at = end;
        }
        self.piece(node, at..text.len(), scope);
    }

    /// Applications add what they look up in a system message after the conversation has begun. Codex adds only notices.
    pub(super) fn may_be_retrieved(&self, scope: Scope<'d>) -> bool {
        scope.speaker == Speaker::System
            && self.first_spoken.is_some_and(|first| scope.turn > Some(first))
            && self.format != codex::NAME
    }
}

/// Where `tag` opens a line, or directly follows another tag, from `from` on.
fn opening(text: &str, from: usize, tag: &str) -> Option<usize> {
    let mut starts = text[from..].match_indices(tag).map(|(at, _)| from + at);
    starts.find(|&at| matches!(text.as_bytes()[..at].last(), None | Some(b'\n' | b'>')))
}

impl Insert {
    fn find(&self, text: &str) -> Option<Range<usize>> {
        let start = self.start.iter().try_fold(0, |at, marker| Some(at + text[at..].find(marker)? + marker.len()))?;
        Some(start..text[start..].rfind(self.end).map_or(text.len(), |length| start + length))
    }
}

fn after_retrieval_heading(text: &str) -> Option<usize> {
    let is_cue = |word: &str| {
        RETRIEVAL_WORDS.iter().any(|cue| word.get(..cue.len()).is_some_and(|start| start.eq_ignore_ascii_case(cue)))
    };
    let mut at = 0;
    text.split_inclusive('\n').find_map(|line| {
        at += line.len();
        let length = line.find([':', '>', ']']).map_or(line.len(), |mark| mark + 1);
        let is_heading = length < line.len() || line.len() <= MAX_HEADING_BYTES || line.ends_with(":\n");
        let announces = is_heading && line[..length].split(|letter: char| !letter.is_alphabetic()).any(is_cue);
        announces.then_some(at - line.len() + length)
    })
}
