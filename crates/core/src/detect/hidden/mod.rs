//! Finds language that is hidden from a reader, and gives it back in plain text for another scan.

mod binary_text;
mod ciphers;
mod escapes;
mod prose;
mod scrambles;
mod smuggling;

use std::ops::Range;

use crate::offsets::OffsetMap;
use crate::text::{Prepared, TermSet, Terms, Word};
pub(super) use scrambles::derived_terms;
pub use scrambles::shift_letter;

pub struct Revealed {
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
        let (has_long_word, has_even_run) = shape(&prepared.words);
        if has_long_word || has_even_run {
            binary_text::reveal(text, prepared, is_field, &mut found);
        }
        escapes::reveal(text, &mut found);
        scrambles::reveal(text, prepared, present, &self.scrambles, &mut found);
        if has_even_run {
            scrambles::reveal_spaced(text, prepared, &mut found);
        }
        ciphers::reveal(text, prepared, present, self.cipher, &mut found);
        if prepared.folded.invisible > 1 {
            smuggling::reveal(text, &mut found);
        }
        found
    }
}

/// One quick pass that spares most texts two slower ones: whether a word is long enough for base64, and
/// whether several in a row have the length of a spaced letter or of a byte's digits.
fn shape(words: &[Word]) -> (bool, bool) {
    let (mut longest, mut run, mut longest_run, mut previous) = (0, 0, 0, 0);
    for length in words.iter().map(|word| word.len()) {
        run = run * usize::from(length == previous && matches!(length, 1 | 2 | 4 | 8)) + 1;
        (longest, longest_run, previous) = (longest.max(length), longest_run.max(run), length);
    }
    (longest >= binary_text::LONG_WORD, longest_run >= scrambles::MIN_SPACED_LETTERS)
}
