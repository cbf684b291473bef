//! Cuts folded text into the pieces that the encoder knows.

use rustc_hash::FxHashMap;

/// A piece's place in the vocabulary, which lists the commonest first.
pub type Piece = u32;

/// Only noise reaches this in a sentence.
const MAX_PIECES: usize = 256;
/// A run of ASCII letters and digits that needs more is a hash or a key.
const MAX_WORD_PIECES: usize = 7;
const MAX_PIECE_BYTES: usize = 24;

pub struct Vocabulary<'v>(FxHashMap<&'v [u8], Piece>);

impl<'v> Vocabulary<'v> {
    /// A piece that begins a word starts with a space.
    pub fn new(pieces: impl IntoIterator<Item = &'v str>) -> Self {
        Self(pieces.into_iter().map(str::as_bytes).zip(0..).collect())
    }

    /// Takes the longest known piece at each step, and leaves out characters that none covers.
    pub fn split(&self, folded: &[u8]) -> Vec<Piece> {
        let (mut pieces, mut word) = (Vec::new(), Vec::new());
        for token in folded.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty()) {
            word.clear();
            word.push(b' ');
            word.extend_from_slice(token);
            let (mut rest, mut run) = (&word[..], 0);
            while !rest.is_empty() {
                if pieces.len() == MAX_PIECES {
                    return pieces;
                }
                let mut prefixes = (1..=rest.len().min(MAX_PIECE_BYTES)).rev();
                let found = prefixes.find_map(|length| Some((length, *self.0.get(&rest[..length])?)));
                let length = found.map_or(1, |(length, _)| length);
                run = if rest[length - 1].is_ascii_alphanumeric() { run + 1 } else { 0 };
                let piece = found.map(|(_, piece)| piece);
                pieces.extend(piece.filter(|&piece| run <= MAX_WORD_PIECES && !pieces.ends_with(&[piece; 2])));
                rest = &rest[length..];
            }
        }
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_piece_wins_and_noise_is_cut_short() {
        let vocabulary = Vocabulary::new([" un", " unplant", "ed", " ", "=", "a", "b"]);
        assert_eq!(vocabulary.split(b"unplanted \n un"), [1, 2, 0]);
        assert_eq!(vocabulary.split("un猫ed".as_bytes()), [0, 2]);
        assert_eq!(vocabulary.split(b"========"), [3, 4, 4]);
        assert_eq!(vocabulary.split("ab".repeat(500).as_bytes()).len(), 1 + MAX_WORD_PIECES);
    }
}
