//! A small multilingual transformer that judges one sentence in its setting.
//!
//! It is the first five layers of `sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2` (Reimers and Gurevych;
//! Apache-2.0), fine-tuned and quantised by `training/encoder`. The weights are unpacked on first use.
#![forbid(unsafe_code)]

mod embedding;
mod input;
mod layers;
mod network;
mod numbers;
mod vocabulary;
mod worker;

use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashMap;

pub use input::{Answer, Input, Speaker};
use network::Network;
pub use numbers::vectorised;
pub use vocabulary::{Piece, Vocabulary};

/// Clients repeat their boilerplate, and a rescan most of a text.
const REMEMBERED_ANSWERS: usize = 8192;

/// A checksum of all the weights, then the layers.
static WEIGHTS: &[u8] = include_bytes!("layers.bin");
const ID_BYTES: usize = 32;

static VOCABULARY: LazyLock<Vocabulary<'static>> =
    LazyLock::new(|| Vocabulary::new(unplant_encoder_words::PIECES.lines()));
static NETWORK: LazyLock<Network> = LazyLock::new(|| Network::read(&WEIGHTS[ID_BYTES..]));
static ANSWERS: LazyLock<Mutex<FxHashMap<Input, Answer>>> = LazyLock::new(Mutex::default);

/// Changes with the weights.
pub fn id() -> &'static [u8] {
    &WEIGHTS[..ID_BYTES]
}

pub fn vocabulary() -> &'static Vocabulary<'static> {
    &VOCABULARY
}

/// The answer depends on the input alone, not on the thread or on what was asked before.
pub fn judge(input: Input) -> Answer {
    // Never waits for the lock, which a fork may have copied while it was held.
    if let Some(known) = ANSWERS.try_lock().ok().and_then(|answers| answers.get(&input).copied()) {
        return known;
    }
    let (answer, input) = worker::run(move || (NETWORK.answer(&input), input));
    if let Ok(mut answers) = ANSWERS.try_lock() {
        if answers.len() == REMEMBERED_ANSWERS {
            answers.clear();
        }
        answers.insert(input, answer);
    }
    answer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quantised_network_agrees_with_the_one_that_was_trained() {
        let reference: Vec<(Input, [f32; 2])> = serde_json::from_str(include_str!("reference.json")).unwrap();
        assert!(reference.iter().any(|case| case.1[0] > 2.0) && reference.iter().any(|case| case.1[0] < -2.0));
        for (input, [order, part]) in reference {
            let answer = judge(input.clone());
            assert!((answer.order - order).abs() < 0.6 && (answer.part - part).abs() < 0.6, "{answer:?}, not {order}");
            assert_eq!(NETWORK.answer(&input), answer);
        }
    }
}
