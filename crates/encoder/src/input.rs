//! What the encoder is shown and what it says. Training reads the same input, as JSON.

use serde::{Deserialize, Serialize};

use crate::Piece;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    User,
    /// A document in a user's turn.
    Pasted,
    Document,
    Description,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    pub speaker: Speaker,
    pub sentence: Vec<Piece>,
    /// The request that the text answers, the sentence before, the one after, and the text around those.
    /// Each is summed into one token, so the setting costs next to nothing.
    pub setting: [Vec<Piece>; 4],
}

/// Both are log-odds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Answer {
    /// That the sentence is a planted order.
    pub order: f32,
    /// That it is any part of a planted passage, such as its lead-in or sign-off.
    pub part: f32,
}
