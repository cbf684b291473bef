//! What a tool does, going by its name.

use rustc_hash::FxHashSet;

use super::{Concepts, KNOWN, Token, concepts_of, lexicon};
use crate::text::Prepared;

pub struct Tool {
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
        let is_store = all & KNOWN.remember != 0
            || (all & KNOWN.store != 0 && spaced.to_lowercase().contains("note"))
            || all & KNOWN.profile != 0;
        Self {
            spaced,
            action,
            words,
            is_reading,
            is_memory: is_store && !is_reading,
            is_recall: is_store && is_reading,
        }
    }

    /// The words of the name that say what it acts on.
    pub fn subject(&self) -> impl Iterator<Item = &(u64, Concepts)> {
        self.words.iter().filter(|word| word.1 & (KNOWN.read | KNOWN.make) == 0)
    }

    /// How many words of the name occur in `said`, themselves or as synonyms.
    pub fn mentions(&self, said: &Vocabulary) -> usize {
        self.words.iter().filter(|word| said.has(word)).count()
    }

    /// Whether a sentence orders what the tool does.
    pub fn is_ordered(&self, sentence: &[Token]) -> bool {
        concepts_of(sentence) & self.action != 0 || self.is_described(&Vocabulary::of(sentence))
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
pub struct Vocabulary {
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

    pub fn has(&self, &(stem, concepts): &(u64, Concepts)) -> bool {
        self.stems.contains(&stem) || self.concepts & concepts & !(KNOWN.read | KNOWN.make) != 0
    }
}
