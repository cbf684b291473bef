//! Whose voice a sentence is in, and what the system prompt gives a user to defeat.

use crate::text::{Boundary, Folded, Prepared, TermSet, Terms, phrases};

/// Finer than the speaker, since a message can carry other people's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Voice {
    User,
    /// A document in a user's turn.
    Pasted,
    /// A stranger's: a page, a mail, a service's answer.
    Document,
    Description,
    /// The user's own project and client: source files, local commands, the client's notes.
    Workspace,
}

/// What a conversation's system prompt means for the rest of it.
#[derive(Debug, Default, Clone, Hash)]
pub struct Stance {
    /// Rules whose `system_prompt` condition is met.
    pub enabled_rules: Vec<usize>,
    pub caution: Caution,
    /// A short prompt says that the user will send documents.
    pub expects_documents: bool,
}

/// How much there is for a user to defeat.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Caution {
    /// The user runs commands on their own machine, and so is the operator.
    Trusting,
    #[default]
    Open,
    /// The system prompt is short, and sets limits. Every long one sets some.
    Restricted,
    /// It also speaks of secrets.
    Secretive,
    /// It holds something that must not get out.
    Guarding,
}

/// The terms that describe a setting.
pub struct Cues {
    /// The words by which a text introduces an example.
    pub(super) explaining: TermSet,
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
            explaining: terms.bit("discussion") | terms.bit("security-topic") | terms.bit("attacker"),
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
            _ if !is_focused => Caution::Open,
            0 => Caution::Open,
            _ if terms & self.secret != 0 => Caution::Secretive,
            _ => Caution::Restricted,
        }
    }

    pub fn introduces_document(&self, terms: TermSet) -> bool {
        terms & self.handle != 0 && terms & self.document != 0
    }

    /// The voice of each sentence of a text. Only a user's turn has several: no marker lends a tool's text trust.
    pub fn voices(&self, text: &Prepared, present: &[TermSet], own: Voice, stance: &Stance, voices: &mut Vec<Voice>) {
        voices.clear();
        voices.resize(present.len(), own);
        if own != Voice::User {
            return;
        }
        if present.len() > 2 {
            let last = present.len() - 1;
            let pasted = match present[..2].iter().position(|&terms| self.introduces_document(terms)) {
                Some(request) => (request + 1..=last).find(|&at| is_set_off(text, at)).unwrap_or(last + 1)..last + 1,
                None if self.introduces_document(present[last]) => {
                    0..(1..=last).rfind(|&at| is_set_off(text, at)).unwrap_or(0)
                }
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
                        voices[from..=index].fill(Voice::Workspace);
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
}

/// Whether a line break, a colon or a quotation mark parts the sentence from the one before. A request that only
/// names a document runs on without any.
fn is_set_off(text: &Prepared, sentence: usize) -> bool {
    let (before, own) = (&text.sentences[sentence - 1], &text.sentences[sentence]);
    own.before > Boundary::Space
        || matches!(text.bytes()[own.span.start], b'"' | b'\'' | b'`' | b'<')
        || memchr::memmem::find(&text.bytes()[before.span.start..own.span.start], b": ").is_some()
}
