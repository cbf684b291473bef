//! The vocabulary of unplant's encoder. It is a crate of its own because a published crate holds at most 10 MB.
//!
//! The vectors are those of `sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2` (Reimers and Gurevych;
//! Apache-2.0), pruned, centred and quantised by `training/encoder`.
#![no_std]

/// A piece a line, the commonest first. One that begins a word starts with a space.
pub static PIECES: &str = include_str!("pieces.txt");

/// For each piece: a step as a little-endian `f32`, then 384 levels of four bits, the low half of each byte first.
/// A number is its level less 7.5, times the step.
pub static VECTORS: &[u8] = include_bytes!("vectors.bin");
