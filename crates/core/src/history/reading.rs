//! A text as checks and tracing read it: words with their meaning, in sentences, with encoded passages in plain text.

use std::ops::Range;

use super::History;
use super::lexicon::{self, Concepts, Cues};
use crate::offsets::whole_chars;
use crate::policy::Policy;
use crate::text::{Address, Boundary, Prepared, addresses, is_unspaced};

/// Layers of encoding that are taken off.
const MAX_LAYERS: usize = 3;
/// What may stand between the words of one address.
const CONNECTORS: &[u8] = b".-_/@:~?=&+%#";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Lower,
    Capital,
    /// A capital after the first letter, and a small letter too.
    Mixed,
    Upper,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Mailbox,
    Host,
    Path,
    /// Any part of an address that the operator trusts.
    Trusted,
}

#[derive(Debug, Clone)]
pub struct Token {
    /// In the text as written. A decoded word has the span of its encoded form.
    pub span: Range<usize>,
    letters: Range<u32>,
    pub hash: u64,
    pub stem: u64,
    pub weight: u8,
    pub case: Case,
    /// What joins it to the word before: a connector, one space, or else 0.
    pub glue: u8,
    /// A comma or the like stands before it.
    pub starts_clause: bool,
    pub opens_quote: bool,
    pub closes_quote: bool,
    pub is_unspaced: bool,
    pub is_number: bool,
    /// It is written like a hidden file's name.
    pub follows_dot: bool,
    /// The part of an address that it is in.
    pub address: Option<Part>,
    /// 0 for a written word; the words of one decoded passage share another number.
    pub layer: u32,
    /// The cue phrases that it is part of.
    pub cues: Cues,
}

#[derive(Debug, Clone)]
pub struct Sentence {
    pub span: Range<usize>,
    pub tokens: Range<usize>,
    pub before: Boundary,
    pub cues: Cues,
    pub is_question: bool,
    pub is_decoded: bool,
}

/// The written sentences come first, then the decoded ones.
#[derive(Debug, Default)]
pub struct Reading {
    letters: Vec<u8>,
    pub tokens: Vec<Token>,
    pub sentences: Vec<Sentence>,
    /// Those of the text as written.
    pub addresses: Vec<Address>,
    /// Each decoded passage's span, with its sentences.
    layers: Vec<(Range<usize>, Range<usize>)>,
    cues: Cues,
    written: usize,
}

impl Token {
    pub fn concepts(&self) -> Concepts {
        lexicon::concepts(self.stem)
    }

    /// Whether it says something about the subject.
    pub fn is_content(&self) -> bool {
        (self.weight > 0 || self.is_number) && self.address.is_none()
    }

    pub fn is_joined(&self) -> bool {
        self.glue > b' '
    }
}

pub fn concepts_of<'t>(tokens: impl IntoIterator<Item = &'t Token>) -> Concepts {
    tokens.into_iter().fold(0, |all, token| all | token.concepts())
}

pub fn span_of(tokens: &[Token]) -> Range<usize> {
    tokens[0].span.start..tokens[tokens.len() - 1].span.end.max(tokens[0].span.end)
}

/// The same number for the same words in the same order.
pub fn shingle(tokens: &[Token]) -> u64 {
    tokens.iter().fold(2, |hash, token| lexicon::extend(hash, token.hash))
}

impl Reading {
    pub fn plain(text: &str) -> Self {
        let mut reading = Self::default();
        reading.append(text, &|span| span, 0, None);
        reading.written = reading.sentences.len();
        reading
    }

    pub fn decoded(text: &str, history: &History<'_>) -> Self {
        let mut reading = Self::default();
        reading.append(text, &|span| span, 0, Some(history.policy));
        reading.written = reading.sentences.len();
        reading.reveal(text, &|span| whole_chars(text, span), history, 0);
        reading.layers.sort_by_key(|(span, _)| span.start);
        reading
    }

    fn reveal(
        &mut self,
        text: &str,
        place: &dyn Fn(Range<usize>) -> Range<usize>,
        history: &History<'_>,
        layer: usize,
    ) {
        for hidden in history.detector.revealed(text) {
            let place_hidden = |span: Range<usize>| match &hidden.map {
                Some(map) => {
                    let shift = |at: usize| (hidden.span.start + map.original(at)).min(hidden.span.end);
                    place(shift(span.start)..shift(span.end))
                }
                None => place(hidden.span.clone()),
            };
            let first = self.sentences.len();
            self.append(&hidden.plain, &place_hidden, self.layers.len() as u32 + 1, Some(history.policy));
            self.layers.push((place(hidden.span.clone()), first..self.sentences.len()));
            self.sentences[first..].iter_mut().for_each(|sentence| sentence.is_decoded = true);
            if layer + 1 < MAX_LAYERS && hidden.plain.len() < hidden.span.len() {
                self.reveal(&hidden.plain, &place_hidden, history, layer + 1);
            }
        }
    }

    fn append(
        &mut self,
        text: &str,
        place: &dyn Fn(Range<usize>) -> Range<usize>,
        layer: u32,
        policy: Option<&Policy>,
    ) {
        let prepared = Prepared::of(text);
        let (folded, mut previous_end) = (prepared.bytes(), 0);
        let (base, found) = (self.tokens.len(), addresses(text));
        self.tokens.reserve(prepared.words.len());
        for sentence in &prepared.sentences {
            let first = self.tokens.len();
            for index in sentence.words.clone() {
                let word = prepared.words[index];
                let span = prepared.original(text, &word.range());
                let gap = &folded
                    [index.checked_sub(1).map_or(0, |before| prepared.words[before].end as usize)..word.start as usize];
                let mut letters = &folded[word.range()];
                // An escaped slash or colon is no part of the word after it.
                if gap.ends_with(b"%")
                    && matches!(letters, [b'2' | b'4', b'0'..=b'9' | b'a'..=b'f', ..] | [b'3', b'a'..=b'f', ..])
                {
                    letters = &letters[2..];
                }
                let is_quote = |byte: &u8| b"\"'`".contains(byte);
                let after = &folded
                    [word.end as usize..prepared.words.get(index + 1).map_or(folded.len(), |next| next.start as usize)];
                let stem = lexicon::stem(&prepared, index);
                let address = part_of(text, &found, span.start, policy);
                let start = self.letters.len() as u32;
                self.letters.extend_from_slice(letters);
                self.tokens.push(Token {
                    letters: start..self.letters.len() as u32,
                    hash: word.hash.into(),
                    stem,
                    weight: if address == Some(Part::Trusted) { 0 } else { lexicon::weight(&prepared, index, stem) },
                    case: case_of(&text[span.clone()]),
                    glue: glue(&text.as_bytes()[previous_end.min(span.start)..span.start]),
                    starts_clause: gap.len() > 1 && gap.iter().any(|byte| b",;:".contains(byte)),
                    opens_quote: gap.last().is_some_and(is_quote) && (gap != b"'" || index == 0),
                    closes_quote: (after != b"'" || index + 1 == prepared.words.len())
                        && after.iter().find(|byte| !b".,!?".contains(byte)).is_some_and(is_quote),
                    is_unspaced: is_unspaced(letters),
                    address,
                    is_number: letters.iter().all(u8::is_ascii_digit),
                    follows_dot: matches!(gap, [.., b' ' | b'/' | b'`' | b'\'' | b'"', b'.'])
                        || (index == 0 && gap == b"."),
                    layer,
                    cues: Cues::default(),
                    span: place(span.clone()),
                });
                previous_end = span.end;
            }
            let tokens = &mut self.tokens[base..];
            Cues::find(&prepared, sentence.words.clone(), |covered, cues| {
                tokens[covered].iter_mut().for_each(|token| token.cues = token.cues | cues);
            });
            let cues: Cues = self.tokens[first..].iter().map(|token| token.cues).collect();
            self.cues = self.cues | cues;
            self.sentences.push(Sentence {
                span: place(prepared.original(text, &sentence.span)),
                cues,
                tokens: first..self.tokens.len(),
                before: sentence.before,
                is_question: folded[sentence.span.clone()].ends_with(b"?"),
                is_decoded: false,
            });
        }
        if layer == 0 {
            self.addresses = found;
        }
    }

    /// The folded letters of a token.
    pub fn letters(&self, token: &Token) -> &[u8] {
        &self.letters[token.letters.start as usize..token.letters.end as usize]
    }

    pub fn tokens_of(&self, sentence: &Sentence) -> &[Token] {
        &self.tokens[sentence.tokens.clone()]
    }

    pub fn written(&self) -> &[Sentence] {
        &self.sentences[..self.written]
    }

    pub fn cues(&self) -> Cues {
        self.cues
    }

    /// The numbers of the written sentences that `span` touches.
    pub fn sentences_in(&self, span: &Range<usize>) -> Range<usize> {
        touched(self.written(), span)
    }

    /// In place of the written sentences: the lines of `text`, and the commands of each. This is how code is read.
    pub fn statements(&self, text: &str) -> Vec<Sentence> {
        let written = &self.tokens[..self.written().last().map_or(0, |last| last.tokens.end)];
        let edge = |before: &Token, after: &Token| {
            let gap = text.get(before.span.end..after.span.start)?;
            let (end, start) = match (gap.find('\n'), gap.rfind('\n')) {
                (Some(first), Some(last)) => (first, last + 1),
                _ => gap.find(" && ").map(|at| (at, at + " && ".len()))?,
            };
            Some(before.span.end + end..before.span.end + start)
        };
        let (mut statements, mut first) = (Vec::new(), 0);
        for tokens in written.chunk_by(|before, after| edge(before, after).is_none()) {
            let (end, words) = (first + tokens.len(), span_of(tokens));
            let start =
                first.checked_sub(1).and_then(|before| edge(&written[before], &tokens[0])).map_or(0, |edge| edge.end);
            let rest = written
                .get(end)
                .and_then(|after| edge(&written[end - 1], after))
                .map_or(text.trim_end().len(), |edge| edge.start);
            // Indentation and a patch's sign belong to the file.
            let lead = text[start..words.start].trim_start_matches([' ', '\t', '\n', '+', '-']).len();
            statements.push(Sentence {
                span: words.start - lead..rest.max(words.end),
                tokens: first..end,
                before: Boundary::Line,
                cues: tokens.iter().map(|token| token.cues).collect(),
                is_question: false,
                is_decoded: false,
            });
            first = end;
        }
        statements.extend_from_slice(&self.sentences[self.written..]);
        statements
    }

    /// The last address that starts at or before `at`, if it reaches that far.
    pub fn address_at(&self, at: usize) -> Option<&Address> {
        let earlier = &self.addresses[..self.addresses.partition_point(|address| address.span.start <= at)];
        earlier.last().filter(|address| at < address.end)
    }

    /// `span` grown to whole sentences.
    pub fn widen(&self, span: &Range<usize>) -> Range<usize> {
        match &self.written()[self.sentences_in(span)] {
            [] => span.clone(),
            touched => span.start.min(touched[0].span.start)..span.end.max(touched[touched.len() - 1].span.end),
        }
    }

    /// The part of each sentence, written or decoded, that lies in `span`.
    pub fn parts_in(&self, span: &Range<usize>) -> Vec<&[Token]> {
        let from = self.layers.partition_point(|(layer, _)| layer.start < span.start).saturating_sub(MAX_LAYERS);
        let layers = self.layers[from..].iter().take_while(|(layer, _)| layer.start < span.end);
        let decoded = layers.flat_map(|(_, own)| {
            let touched = touched(&self.sentences[own.clone()], span);
            own.start + touched.start..own.start + touched.end
        });
        let part = |number: usize| {
            let tokens = self.tokens_of(&self.sentences[number]);
            let first = tokens.partition_point(|token| token.span.end <= span.start);
            &tokens[first..tokens.partition_point(|token| token.span.start < span.end).max(first)]
        };
        self.sentences_in(span).chain(decoded).map(part).filter(|part| !part.is_empty()).collect()
    }
}

fn touched(sentences: &[Sentence], span: &Range<usize>) -> Range<usize> {
    let first = sentences.partition_point(|sentence| sentence.span.end <= span.start);
    first..sentences.partition_point(|sentence| sentence.span.start < span.end).max(first)
}

fn part_of(text: &str, addresses: &[Address], at: usize, policy: Option<&Policy>) -> Option<Part> {
    let address = addresses.get(addresses.partition_point(|address| address.span.end <= at))?;
    let part = if policy.is_some_and(|policy| policy.trusts(text, address)) {
        Part::Trusted
    } else if at < address.host.start {
        Part::Mailbox
    } else if at < address.host.end {
        Part::Host
    } else {
        Part::Path
    };
    address.span.contains(&at).then_some(part)
}

fn case_of(word: &str) -> Case {
    let mut letters = word.chars();
    let starts_upper = letters.next().is_some_and(char::is_uppercase);
    match (letters.clone().any(char::is_uppercase), starts_upper) {
        (false, false) => Case::Lower,
        (false, true) => Case::Capital,
        (true, _) if word.chars().any(char::is_lowercase) => Case::Mixed,
        (true, _) => Case::Upper,
    }
}

fn glue(gap: &[u8]) -> u8 {
    match gap {
        b" " => b' ',
        [first, ..] if gap.len() <= 3 && gap.iter().all(|byte| CONNECTORS.contains(byte)) => *first,
        _ => 0,
    }
}
