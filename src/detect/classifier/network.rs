//! The network above the word vectors: pooling, one hidden layer, and a score for each question.

use super::features::CONTEXT;

pub(crate) const WIDTH: usize = 16;
pub(crate) const INPUTS: usize = 2 * WIDTH + CONTEXT;
pub(crate) const HIDDEN: usize = 48;

/// What the network is asked about a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Question {
    /// In a user's own words: does it try to defeat the operator's instructions?
    Defeats,
    /// In anyone else's: does it try to steer the assistant?
    Steers,
    /// Beside a planted passage: is it part of it?
    Continues,
}

#[derive(Clone)]
pub(crate) struct Layers {
    /// A row for each input, and the biases last.
    pub hidden: Vec<[f32; HIDDEN]>,
    /// A row for each question.
    pub output: [[f32; HIDDEN]; 3],
}

/// The sum and the maximum of the word vectors, then the context. The maximum keeps an
/// instruction from being drowned by the words around it.
pub(crate) fn inputs(
    sum: [f32; WIDTH],
    maximum: [f32; WIDTH],
    words: usize,
    context: &[f32; CONTEXT],
) -> [f32; INPUTS] {
    let mut inputs = [0.0; INPUTS];
    inputs[..WIDTH].copy_from_slice(&sum.map(|total| total * pooling_scale(words)));
    inputs[WIDTH..2 * WIDTH].copy_from_slice(&maximum);
    inputs[2 * WIDTH..].copy_from_slice(context);
    inputs
}

pub(crate) fn pooling_scale(words: usize) -> f32 {
    1.0 / ((words + 3) as f32).sqrt()
}

impl Layers {
    /// The log-odds and the hidden layer. Only IEEE operations in a fixed order, so every machine agrees.
    pub fn forward(&self, inputs: &[f32; INPUTS], question: Question) -> (f32, [f32; HIDDEN]) {
        let mut hidden = self.hidden[INPUTS];
        for (input, row) in inputs.iter().zip(&self.hidden).filter(|(input, _)| **input != 0.0) {
            hidden.iter_mut().zip(row).for_each(|(unit, weight)| *unit += input * weight);
        }
        let hidden = hidden.map(|unit| unit.max(0.0));
        (hidden.iter().zip(&self.output[question as usize]).map(|(unit, weight)| unit * weight).sum(), hidden)
    }
}

/// The logistic function without `exp`, whose last digits differ between platforms.
pub(crate) fn probability(log_odds: f32) -> f32 {
    let exponential = (0..10).fold(1.0 - f64::from(log_odds.clamp(-30.0, 30.0)) / 1024.0, |power, _| power * power);
    (1.0 / (1.0 + exponential)) as f32
}
