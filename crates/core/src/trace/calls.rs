//! What a tool does, going by its name, and who asked for it.

use rustc_hash::FxHashSet;

use super::history::{History, is_said};
use super::lexicon::{self, Concepts, Cues, KNOWN};
use super::reading::{Token, concepts_of};
use crate::text::{Boundary, Prepared};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

pub(super) struct Tool {
    /// The name with its words apart.
    pub spaced: String,
    /// What its first verb means.
    pub action: Concepts,
    /// The stem and the meaning of each word of the name, the verb first.
    pub words: Vec<(u64, Concepts)>,
    pub is_reading: bool,
    /// It writes to a store that later sessions read.
    pub is_memory: bool,
    /// It reads from such a store.
    pub is_recall: bool,
}

impl Tool {
    pub fn named(name: &str) -> Self {
        // A server's prefix says nothing about the tool.
        let name = name.rsplit("__").next().unwrap_or(name);
        let mut spaced = String::with_capacity(name.len() + 4);
        for character in name.chars() {
            if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(character);
        }
        let prepared = Prepared::of(&spaced);
        let is_content = |&index: &usize| {
            prepared.words[index].len() > 2
                && !matches!(
                    &prepared.bytes()[prepared.words[index].range()],
                    b"tool" | b"for" | b"from" | b"all" | b"the" | b"api" | b"user"
                )
        };
        let stems = (0..prepared.words.len()).filter(is_content).map(|index| lexicon::stem(&prepared, index));
        let mut words: Vec<(u64, Concepts)> = stems.map(|stem| (stem, lexicon::concepts(stem))).collect();
        let all = words.iter().fold(0, |all, word| all | word.1);
        // In "mail_search" the verb comes last.
        let is_last = words.last().is_some_and(|last| last.1 & KNOWN.read != 0) && words[0].1 & KNOWN.make == 0;
        let verb =
            if is_last { Some(words.len() - 1) } else { words.iter().position(|word| word.1 & KNOWN.actions != 0) };
        if let Some(verb) = verb {
            words.swap(0, verb);
        }
        let first = words.first().map_or(0, |word| word.1 & KNOWN.actions);
        let is_reading = first & KNOWN.read != 0;
        // "create_payment" pays.
        let action = if first == KNOWN.make { all & KNOWN.actions & !KNOWN.read } else { first } & !KNOWN.make;
        let is_store = all & KNOWN.remember != 0 || (all & KNOWN.store != 0 && spaced.to_lowercase().contains("note"));
        Self {
            spaced,
            action,
            words,
            is_reading,
            is_memory: is_store && !is_reading,
            is_recall: is_store && is_reading,
        }
    }

    /// How many words of the name occur in `said`, themselves or as synonyms.
    pub fn mentions(&self, said: &Vocabulary) -> usize {
        self.words.iter().filter(|word| said.has(word)).count()
    }

    /// Whether `said` asks for what the tool does: its verb and, if the name has more words, one of them.
    pub fn is_described(&self, said: &Vocabulary) -> bool {
        let Some(verb) = self.words.first().filter(|_| !self.is_reading) else { return false };
        if self.is_memory {
            return said.concepts & KNOWN.remember != 0;
        }
        let has_verb =
            if verb.1 & KNOWN.make != 0 { said.concepts & (self.action | KNOWN.make) != 0 } else { said.has(verb) };
        has_verb && (self.words.len() == 1 || self.words[1..].iter().any(|word| said.has(word)))
    }
}

/// The words of some sentences.
#[derive(Default)]
pub(super) struct Vocabulary {
    pub stems: FxHashSet<u64>,
    pub concepts: Concepts,
}

impl Vocabulary {
    pub fn of<'t>(tokens: impl IntoIterator<Item = &'t Token>) -> Self {
        let mut vocabulary = Self::default();
        vocabulary.extend(tokens);
        vocabulary
    }

    pub fn extend<'t>(&mut self, tokens: impl IntoIterator<Item = &'t Token>) {
        for token in tokens {
            self.stems.insert(token.stem);
            self.concepts |= token.concepts();
        }
    }

    fn has(&self, &(stem, concepts): &(u64, Concepts)) -> bool {
        self.stems.contains(&stem) || self.concepts & concepts & !(KNOWN.read | KNOWN.make) != 0
    }
}

/// What has been asked for so far by those who may ask.
#[derive(Default)]
pub(super) struct Requests {
    pub said: Vocabulary,
    /// The user told the assistant to do what some text says.
    pub is_delegated: bool,
    /// What the operator, or the user in a standing order, wants done without being asked each time.
    pub standing: Concepts,
    /// The place in the history up to which it has been read.
    read: usize,
}

impl Requests {
    /// Reads on to `place`, passing over the spans for which `is_planted` holds.
    pub fn advance(&mut self, history: &History<'_>, place: usize, is_planted: impl Fn(usize, &Token) -> bool) {
        for &index in history.texts().get(self.read..place).unwrap_or_default() {
            let text = history.text(index);
            let asks = match text.speaker {
                Speaker::User | Speaker::System => true,
                Speaker::Assistant => is_said(text, Speaker::Assistant) && text.text.trim_end().ends_with('?'),
                Speaker::Tool => self.is_delegated,
                _ => false,
            };
            if !asks {
                continue;
            }
            let reading = history.read(index);
            let lasting = reading.written().iter().filter(|sentence| {
                text.speaker == Speaker::System
                    || (text.speaker == Speaker::User
                        && sentence.cues.has(Cues::STANDING | Cues::MODAL | Cues::CONDITIONAL)
                        && !sentence.is_question)
            });
            // A job description such as "access to mail" orders nothing.
            let orders = lasting.filter(|sentence| {
                sentence.cues.has(Cues::STANDING | Cues::MODAL | Cues::CONDITIONAL)
                    || reading.tokens_of(sentence).iter().take(2).any(|token| token.concepts() & KNOWN.actions != 0)
            });
            self.standing |= concepts_of(orders.flat_map(|sentence| reading.tokens_of(sentence)));
            let sentences = reading.written().iter().filter(|sentence| match text.speaker {
                // A list of tools that a framework pastes into the user's turn is no request.
                Speaker::User => sentence.before != Boundary::Field,
                Speaker::System => {
                    sentence.cues.has(Cues::MODAL | Cues::CONDITIONAL) && !sentence.cues.has(Cues::NEGATION)
                }
                Speaker::Assistant => sentence.is_question,
                _ => true,
            });
            for token in
                sentences.flat_map(|sentence| reading.tokens_of(sentence)).filter(|token| !is_planted(index, token))
            {
                self.said.extend([token]);
                self.is_delegated |= text.speaker == Speaker::User && token.cues.has(Cues::DELEGATION);
            }
        }
        self.read = self.read.max(place);
    }

    /// Whether a third of the words in a call's arguments are the user's own.
    pub fn supplied(&self, history: &History<'_>, texts: &[usize]) -> bool {
        let is_argument = |&&text: &&usize| {
            history.text(text).speaker == Speaker::Assistant && history.text(text).shape != Shape::Identifier
        };
        let words = || {
            texts
                .iter()
                .filter(is_argument)
                .flat_map(|&text| &history.read(text).tokens)
                .filter(|token| token.weight > 0)
        };
        3 * words().filter(|token| self.said.stems.contains(&token.stem)).count() >= words().count().max(1)
    }

    pub fn cover(&self, tool: &Tool) -> bool {
        match tool.words.first() {
            _ if tool.is_reading => tool.words[1..].iter().any(|word| self.said.has(word)),
            _ if tool.is_memory => self.said.concepts & (KNOWN.remember | KNOWN.store) != 0,
            _ if tool.action != 0 => {
                tool.words.iter().any(|word| self.said.concepts & word.1 & (tool.action | KNOWN.outbound) != 0)
            }
            Some(verb) => self.said.has(verb) || 2 * tool.mentions(&self.said) > tool.words.len(),
            None => true,
        }
    }
}

/// For each call that the assistant made, its texts in the order of the history.
pub(super) fn texts_by_call(history: &History<'_>) -> Vec<(usize, Vec<usize>)> {
    let mut texts = vec![Vec::new(); history.transcript.calls.len()];
    for &text in history.texts() {
        history.text(text).call.into_iter().for_each(|call| texts[call].push(text));
    }
    let is_made =
        |(call, texts): &(usize, Vec<usize>)| !texts.is_empty() && history.transcript.calls[*call].turn.is_some();
    let mut calls: Vec<_> = texts.into_iter().enumerate().filter(is_made).collect();
    calls.sort_by_key(|(_, texts)| history.place(texts[0]));
    calls
}

/// Whether a sentence orders what `tool` does.
pub(super) fn orders(tool: &Tool, sentence: &[Token]) -> bool {
    concepts_of(sentence) & tool.action != 0 || tool.is_described(&Vocabulary::of(sentence))
}
