//! Pieces as vectors, and how a sentence relates to its setting.

use unplant_encoder_words::VECTORS;

use crate::Piece;
use crate::layers::{Vector, WIDTH};
use crate::numbers::{add_scaled, dot};

pub const RELATIONS: usize = 3;
const ROW_BYTES: usize = 4 + WIDTH / 2;

pub fn word(piece: Piece) -> Vector {
    let row = &VECTORS.as_chunks::<ROW_BYTES>().0[piece as usize];
    let step = f32::from_le_bytes([row[0], row[1], row[2], row[3]]);
    let mut vector = [0.0; WIDTH];
    for (pair, &byte) in vector.as_chunks_mut().0.iter_mut().zip(&row[4..]) {
        *pair = [byte & 15, byte >> 4].map(|level| (f32::from(level) - 7.5) * step);
    }
    vector
}

/// The commonest pieces say least about the subject.
fn rarity(piece: Piece) -> f32 {
    ((piece + 1) as f32 / 32.0).ln_1p().powi(2)
}

/// The weighted mean of the pieces, at unit length.
pub fn summary(pieces: &[Piece]) -> Vector {
    let mut sum = [0.0; WIDTH];
    pieces.iter().for_each(|&piece| add_scaled(&mut sum, &word(piece), rarity(piece)));
    let length = dot(&sum, &sum).sqrt().max(1e-12);
    sum.map(|value| value / length)
}

/// How like the sentence a part of its setting is, how much of the sentence it repeats, and whether it is there.
pub fn relations(sentence: (&[Piece], &Vector), part: (&[Piece], &Vector)) -> [f32; RELATIONS] {
    let weights = || sentence.0.iter().map(|piece| (rarity(*piece), piece));
    let repeated: f32 = weights().filter(|(_, piece)| part.0.contains(piece)).map(|(weight, _)| weight).sum();
    let all: f32 = weights().map(|(weight, _)| weight).sum();
    [dot(sentence.1, part.1), repeated / (all + 1.0), f32::from(u8::from(!part.0.is_empty()))]
}
