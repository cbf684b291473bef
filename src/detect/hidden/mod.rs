//! Finds language that is hidden from a reader, and gives it back in plain text for another scan.

mod binary_text;
mod ciphers;
mod escapes;
mod prose;
mod scrambles;
mod smuggling;

use std::ops::Range;

use super::patterns::{TermSet, Terms};
use super::text::Prepared;
use crate::offsets::OffsetMap;
pub(super) use scrambles::derived_terms;

pub(crate) struct Revealed {
    /// Where the hidden form lies in the text.
    pub span: Range<usize>,
    pub plain: String,
    /// From `plain` to positions within `span`, where the two run side by side.
    pub map: Option<OffsetMap>,
    /// Prose that was hidden on purpose, which is a finding whatever it says.
    pub is_concealed: bool,
    /// A text of its own, not a fragment or a guess.
    pub is_whole: bool,
    /// The plain scan has already read it this way.
    pub is_final: bool,
}

impl Revealed {
    fn new(span: Range<usize>, plain: String, is_concealed: bool) -> Self {
        Self { span, plain, map: None, is_concealed, is_whole: false, is_final: false }
    }
}

pub(super) struct Decoders {
    scrambles: scrambles::Triggers,
    cipher: TermSet,
}

impl Decoders {
    pub fn new(terms: &Terms) -> Self {
        Self { scrambles: scrambles::Triggers::new(terms), cipher: terms.bit("cipher") }
    }

    /// Takes one layer off everything that is hidden in `text`. `is_field` says that it is a value in data.
    pub fn reveal(&self, text: &str, prepared: &Prepared, present: &[TermSet], is_field: bool) -> Vec<Revealed> {
        let mut found = Vec::new();
        binary_text::reveal(text, prepared, is_field, &mut found);
        escapes::reveal(text, &mut found);
        scrambles::reveal(text, prepared, present, &self.scrambles, &mut found);
        ciphers::reveal(text, prepared, present, self.cipher, &mut found);
        if prepared.folded.invisible > 1 {
            smuggling::reveal(text, &mut found);
        }
        found
    }
}
