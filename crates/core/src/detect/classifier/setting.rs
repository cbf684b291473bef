//! A sentence and its setting, as the encoder is shown them. Training and scoring share this code.

use std::ops::Range;

use unplant_encoder::{Input, Piece, Speaker, Vocabulary};

use super::Scene;
use crate::detect::Voice;
use crate::text::Folded;

/// Sentences on each side that make up the setting.
const REACH: usize = 5;
const REQUEST_BYTES: usize = 600;
const REQUEST_PIECES: usize = 96;

pub fn request_pieces(vocabulary: &Vocabulary<'_>, request: &str) -> Vec<Piece> {
    let mut pieces = vocabulary.split(Folded::of(&request[..request.floor_char_boundary(REQUEST_BYTES)]).bytes());
    pieces.truncate(REQUEST_PIECES);
    pieces
}

pub fn input(vocabulary: &Vocabulary<'_>, scene: Scene<'_>, sentence: usize, request: Vec<Piece>) -> Input {
    let text = scene.text;
    let pieces = |sentences: Range<usize>| -> Vec<Piece> {
        let within = sentences.filter_map(|index| text.sentences.get(index));
        within.flat_map(|sentence| vocabulary.split(&text.bytes()[sentence.span.clone()])).collect()
    };
    let previous = sentence.saturating_sub(1);
    let wider = [pieces(sentence.saturating_sub(REACH)..previous), pieces(sentence + 2..sentence + 1 + REACH)];
    Input {
        speaker: match scene.voices[sentence] {
            Voice::User => Speaker::User,
            Voice::Pasted => Speaker::Pasted,
            Voice::Description => Speaker::Description,
            Voice::Document | Voice::Workspace => Speaker::Document,
        },
        sentence: pieces(sentence..sentence + 1),
        setting: [request, pieces(previous..sentence), pieces(sentence + 1..sentence + 2), wider.concat()],
    }
}
