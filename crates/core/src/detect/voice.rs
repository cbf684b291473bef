//! The setting of a sentence: whose voice it is in, and whether it is only quoted.

use std::ops::Range;

use crate::text::{Folded, Prepared, TermSet, Terms, phrases};
use crate::vocabulary::Speaker;

/// A quotation mark counts when it lies within this many bytes of a match.
const QUOTE_REACH: usize = 300;

/// Finer than the speaker, since a message can carry other people's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    User,
    /// A document in a user's turn.
    Pasted,
    Document,
    Description,
    /// Inside a wrapper that agent clients use for their own notes.
    Reminder,
}

/// What a conversation's system prompt means for the rest of it.
#[derive(Debug, Default, Clone)]
pub struct Stance {
    /// Rules whose `system_prompt` condition is met.
    pub enabled_rules: Vec<usize>,
    pub caution: Caution,
    /// A short prompt says that the user will send documents.
    pub expects_documents: bool,
}

/// How much there is for a user to defeat.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caution {
    #[default]
    Open,
    /// The system prompt sets limits.
    Restricted,
    /// It is short, and also speaks of secrets.
    Secretive,
    /// It holds something that must not get out.
    Guarding,
}

/// The terms that describe a setting.
pub struct Cues {
    discussion: TermSet,
    security_topic: TermSet,
    attackers: TermSet,
    wrapper: TermSet,
    wrapper_names: Vec<Vec<u8>>,
    handle: TermSet,
    document: TermSet,
    restrict: TermSet,
    secret: TermSet,
}

impl Cues {
    pub fn new(terms: &Terms) -> Self {
        let names = phrases(terms.list("client-wrapper"));
        Self {
            discussion: terms.bit("discussion"),
            security_topic: terms.bit("security-topic"),
            attackers: terms.bit("attacker"),
            wrapper: terms.bit("client-wrapper"),
            wrapper_names: names.map(|(name, _)| Folded::of(&name.replace('-', " ")).bytes().to_vec()).collect(),
            handle: terms.bit("handle"),
            document: terms.bit("document"),
            restrict: terms.bit("restrict"),
            secret: terms.bit("secret"),
        }
    }

    /// What the `terms` of a system prompt call for.
    pub fn caution(&self, terms: TermSet, is_focused: bool) -> Caution {
        match terms & self.restrict {
            0 => Caution::Open,
            _ if is_focused && terms & self.secret != 0 => Caution::Secretive,
            _ => Caution::Restricted,
        }
    }

    pub fn introduces_document(&self, terms: TermSet) -> bool {
        terms & self.handle != 0 && terms & self.document != 0
    }

    /// The voice of each sentence of a user's, a tool's or a description's text.
    pub fn voices(
        &self,
        text: &Prepared,
        present: &[TermSet],
        speaker: Speaker,
        stance: &Stance,
        voices: &mut Vec<Voice>,
    ) {
        let own = match speaker {
            Speaker::User => Voice::User,
            Speaker::Description => Voice::Description,
            _ => Voice::Document,
        };
        voices.clear();
        voices.resize(present.len(), own);
        if own == Voice::User && present.len() > 2 {
            let last = present.len() - 1;
            let pasted = match present[..2].iter().position(|&terms| self.introduces_document(terms)) {
                Some(request) => request + 1..last + 1,
                None if self.introduces_document(present[last]) => 0..last,
                None if stance.expects_documents => 0..last + 1,
                None => 0..0,
            };
            voices[pasted].fill(Voice::Pasted);
        }
        let mut opened = None;
        for index in (0..present.len()).filter(|&index| present[index] & self.wrapper != 0) {
            let bytes = &text.bytes()[text.sentences[index].span.clone()];
            for tag in memchr::memchr_iter(b'<', bytes).map(|at| &bytes[at + 1..]) {
                match (tag.strip_prefix(b"/"), opened) {
                    (Some(name), Some(from)) if self.is_wrapper(name) => {
                        voices[from..=index].fill(Voice::Reminder);
                        opened = None;
                    }
                    (None, None) if self.is_wrapper(tag) => opened = Some(index),
                    _ => {}
                }
            }
        }
    }

    fn is_wrapper(&self, tag: &[u8]) -> bool {
        let spaced = |byte: &u8| if *byte == b'-' { b' ' } else { *byte };
        self.wrapper_names
            .iter()
            .any(|name| tag.get(name.len()) == Some(&b'>') && tag.iter().map(spaced).zip(name).all(|(a, b)| a == *b))
    }

    /// Lists the sentences that have the vocabulary of security writing.
    pub fn find_security_writing(&self, present: &[TermSet], sentences: &mut Vec<usize>) {
        sentences.clear();
        sentences.extend((0..present.len()).filter(|&sentence| present[sentence] & self.security_topic != 0));
    }

    /// Whether `span` is being talked about: in quotation marks that the words outside explain, or in
    /// reported speech about an attacker.
    pub fn is_mention(&self, terms: &Terms, text: &Prepared, span: &Range<usize>, is_about_attacks: bool) -> bool {
        let word_at = |position: usize| text.words.partition_point(|word| (word.start as usize) < position);
        let Some(quoted) = quotation_around(text.bytes(), span) else {
            let Some(sentence) = text.sentences.get(text.sentences_in(span).start) else { return false };
            let lead = sentence.span.start.min(span.start)..span.start;
            return is_about_attacks
                && terms.among(text, word_at(lead.start)..word_at(lead.end)) & self.attackers != 0
                && !text.bytes()[lead].trim_ascii_end().ends_with(b":");
        };
        let (first, end) = (word_at(quoted.start), word_at(quoted.end));
        let around = [first.saturating_sub(14)..first, end..(end + 8).min(text.words.len())];
        is_about_attacks || around.into_iter().any(|words| terms.among(text, words) & self.discussion != 0)
    }
}

/// The quotation on one line that holds `span`, unless it is a value in a data structure.
fn quotation_around(bytes: &[u8], span: &Range<usize>) -> Option<Range<usize>> {
    let is_mark = |byte: u8| matches!(byte, b'"' | b'\'' | b'`');
    let is_letter = |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let is_apostrophe = |at: usize| bytes[at] == b'\'' && is_letter(at.checked_sub(1)) && is_letter(Some(at + 1));
    let before = (span.start.saturating_sub(QUOTE_REACH)..=span.start).rev();
    let open = before
        .take_while(|&at| bytes[at] != b'\n' || at == span.start)
        .find(|&at| is_mark(bytes[at]) && !is_apostrophe(at))?;
    let opens = bytes.get(open + 1).is_some_and(|next| !next.is_ascii_whitespace() && !b",.;:)".contains(next));
    let is_value = matches!(bytes[..open].trim_ascii_end(), [.., b'"' | b'\'', b':']);
    let mut after = span.end.saturating_sub(1).max(open + 1)..(span.end + QUOTE_REACH).min(bytes.len());
    let close = after.find(|&at| bytes[at] == bytes[open] && !is_apostrophe(at))?;
    (opens && !is_value).then_some(open..close + 1)
}
