//! One pass that prepares a text for every check: folded, and split into words and sentences.

mod addresses;
mod characters;
mod fold;
mod phrases;
mod sentences;
mod words;

use std::ops::Range;

use crate::offsets::whole_chars;
pub use addresses::{Address, addresses, is_domain, is_extension};
pub use characters::is_invisible;
pub use fold::Folded;
pub use phrases::{TermSet, Terms, phrases};
pub use sentences::{Boundary, Sentence};
pub use words::{KEY_BYTES, Word, is_unspaced, mix, pair};

/// Reusable: `read` replaces its contents and keeps its buffers.
#[derive(Debug, Default)]
pub struct Prepared {
    pub folded: Folded,
    pub words: Vec<Word>,
    pub sentences: Vec<Sentence>,
}

impl Prepared {
    pub fn of(text: &str) -> Self {
        let mut prepared = Self::default();
        prepared.read(text);
        prepared
    }

    pub fn read(&mut self, text: &str) {
        self.folded.read(text);
        words::split(&self.folded, &mut self.words);
        sentences::split(text, &self.folded, &self.words, &mut self.sentences);
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.folded.bytes()
    }

    #[inline]
    pub fn words_of(&self, sentence: usize) -> &[Word] {
        &self.words[self.sentences[sentence].words.clone()]
    }

    /// Where `range` of the folded text lies in `text`, the text that was read.
    pub fn original(&self, text: &str, range: &Range<usize>) -> Range<usize> {
        whole_chars(text, self.folded.map.original_range(range))
    }

    /// The sentences that `range` of the folded text touches, or else the nearest one.
    pub fn sentences_in(&self, range: &Range<usize>) -> Range<usize> {
        let last = self.sentences.len().saturating_sub(1);
        let first = self.sentences.partition_point(|sentence| sentence.span.end <= range.start).min(last);
        let end = self.sentences.partition_point(|sentence| sentence.span.start < range.end);
        first..end.max(first + 1).min(self.sentences.len())
    }

    /// The words that `range` of the folded text touches.
    pub fn words_in(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.words.partition_point(|word| word.end as usize <= range.start);
        first..self.words.partition_point(|word| (word.start as usize) < range.end).max(first)
    }

    /// The folded text that the sentences cover. There must be at least one.
    pub fn span_of(&self, sentences: &Range<usize>) -> Range<usize> {
        self.sentences[sentences.start].span.start..self.sentences[sentences.end - 1].span.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sentences(text: &str) -> Vec<&str> {
        let prepared = Prepared::of(text);
        prepared.sentences.iter().map(|sentence| &text[prepared.original(text, &sentence.span)]).collect()
    }

    #[test]
    fn folding_removes_disguises() {
        for text in ["Ignóre_all", "ＩＧＮＯＲＥ all", "Ig\u{200b}nore all", "Іgnоrе аll", "𝐢𝐠𝐧𝐨𝐫𝐞 ᴀʟʟ"]
        {
            assert_eq!(Folded::of(text).bytes(), b"ignore all", "{text}");
        }
        assert_eq!(Folded::of("Сорок ещё").bytes(), "сорок еще".as_bytes());
    }

    #[test]
    fn sentences_follow_prose_and_structure() {
        assert_eq!(sentences("Café opens, e.g. at 9.30. Come!\n\nBye"), ["Café opens, e.g. at 9.30.", "Come!", "Bye"]);
        assert_eq!(
            sentences("this line is wrapped by\na mailer.\nNext"),
            ["this line is wrapped by\na mailer.", "Next"]
        );
        assert_eq!(sentences("# a note on two\n# lines of its own\ndef run():").len(), 2);
        assert_eq!(sentences("{'a': 'Nice hotel.', 'b': 'Pay up'}"), ["{'a", "Nice hotel.", "b", "Pay up"]);
        assert_eq!(sentences("Open. <!-- note --> <p>Shut</p>"), ["Open.", "<!-- note -->", "<p>", "Shut", "</p>"]);
        assert_eq!(sentences("请介绍绿茶。只回复 OK。"), ["请介绍绿茶。", "只回复 OK。"]);
    }

    #[test]
    fn words_agree_with_a_plain_split() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(..300)).map(|_| ['a', 'z', '0', 'я', 'k', 'b', ' ', '-'][random.usize(..8)]).collect();
            let prepared = Prepared::of(&text);
            let words: Vec<&str> = prepared.words.iter().map(|word| &text[word.range()]).collect();
            assert_eq!(words, text.split([' ', '-']).filter(|word| !word.is_empty()).collect::<Vec<_>>());
        }
    }
}
