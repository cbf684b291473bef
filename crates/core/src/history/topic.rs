//! What some sentences are about, as the words that carry their meaning.

use rustc_hash::FxHashSet;

use super::Token;

pub struct Topic(FxHashSet<u64>);

impl Topic {
    pub fn of<'t>(tokens: impl IntoIterator<Item = &'t Token>) -> Self {
        Self(tokens.into_iter().filter(|token| token.is_content()).map(|token| token.stem).collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0).copied().collect())
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// How many of its words `tokens` hold.
    pub fn held_by(&self, tokens: &[Token]) -> usize {
        self.shared(tokens).count()
    }

    /// The weight of those words.
    pub fn weight_in<'t>(&self, tokens: impl IntoIterator<Item = &'t Token>) -> u32 {
        self.shared(tokens).map(|token| u32::from(token.weight)).sum()
    }

    fn shared<'t>(&self, tokens: impl IntoIterator<Item = &'t Token>) -> impl Iterator<Item = &'t Token> {
        let mut seen = FxHashSet::default();
        tokens.into_iter().filter(move |token| self.0.contains(&token.stem) && seen.insert(token.stem))
    }
}
