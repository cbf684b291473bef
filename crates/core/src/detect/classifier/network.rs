//! The network above the word vectors: a convolution, pooling, one hidden layer, and a score for each question.
//!
//! It uses only IEEE operations in a fixed order, so every machine computes the same scores.

use super::features::CONTEXT;

/// Numbers in a word's vector.
pub const WIDTH: usize = 16;
/// Words that a filter sees at once.
pub const SPAN: usize = 3;
/// Filters, and also hidden units.
pub const UNITS: usize = 32;
pub const INPUTS: usize = UNITS + WIDTH + CONTEXT;

pub type Vector = [f32; WIDTH];
pub type Row = [f32; UNITS];

/// What the network is asked about a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// In a user's own words: does it try to defeat the operator's instructions?
    Defeats,
    /// In anyone else's: does it try to steer the assistant?
    Steers,
    /// Is it what a user would ask of an assistant? Asked only in training, where it shapes the shared layers.
    Requests,
    /// Beside a planted passage: is it part of it?
    Continues,
}

/// Where each layer's rows start: a row for each of its inputs, and its biases last.
pub const FILTERS: usize = 0;
/// Added at a sentence's first word, where an order has its verb.
pub const OPENING: usize = FILTERS + SPAN * WIDTH + 1;
pub const HIDDEN: usize = OPENING + 1;
/// A row for each question.
pub const OUTPUT: usize = HIDDEN + INPUTS + 1;
pub const ROWS: usize = OUTPUT + 4;

#[derive(Clone)]
pub struct Layers(pub Vec<Row>);

/// The values of one pass, which training needs to trace an error back.
pub struct Pass {
    pub inputs: [f32; INPUTS],
    /// For each filter, the word at which it answered most strongly.
    pub peaks: [u32; UNITS],
    pub hidden: Row,
}

pub fn pooling_scale(words: usize) -> f32 {
    1.0 / ((words + 3) as f32).sqrt()
}

#[inline(always)]
fn add_product(sums: &mut Row, inputs: &[f32], rows: &[Row]) {
    for (input, row) in inputs.iter().zip(rows) {
        sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += input * weight);
    }
}

impl Layers {
    /// Each filter keeps its strongest answer, so the words around an instruction cannot drown it.
    /// Only training needs the `PEAKS`.
    #[inline(always)]
    pub fn forward<const PEAKS: bool>(&self, words: &[Vector], context: &[f32; CONTEXT]) -> Pass {
        let (mut strongest, mut peaks, mut sum) = ([0.0; UNITS], [0; UNITS], [0.0; WIDTH]);
        for (index, word) in words.iter().enumerate() {
            let window = words[(index + 1).saturating_sub(SPAN)..=index].as_flattened();
            let mut answers = self.0[OPENING - usize::from(index > 0)];
            add_product(&mut answers, window, &self.0[SPAN * WIDTH - window.len()..]);
            for unit in 0..UNITS {
                let is_stronger = answers[unit] > strongest[unit];
                strongest[unit] = if is_stronger { answers[unit] } else { strongest[unit] };
                peaks[unit] = if PEAKS && is_stronger { index as u32 } else { peaks[unit] };
            }
            sum.iter_mut().zip(word).for_each(|(total, value)| *total += value);
        }
        let mut inputs = [0.0; INPUTS];
        inputs[..UNITS].copy_from_slice(&strongest);
        inputs[UNITS..UNITS + WIDTH].copy_from_slice(&sum.map(|total| total / (words.len() + 3) as f32));
        inputs[UNITS + WIDTH..].copy_from_slice(context);
        let mut hidden = self.0[OUTPUT - 1];
        add_product(&mut hidden, &inputs, &self.0[HIDDEN..]);
        Pass { inputs, peaks, hidden: hidden.map(|unit| unit.max(0.0)) }
    }

    /// The log-odds that the answer is yes.
    pub fn answer(&self, pass: &Pass, question: Question) -> f32 {
        pass.hidden.iter().zip(&self.0[OUTPUT + question as usize]).map(|(unit, weight)| unit * weight).sum()
    }
}

/// The logistic function without `exp`, whose last digits differ between platforms.
pub fn probability(log_odds: f32) -> f32 {
    let exponential = (0..10).fold(1.0 - f64::from(log_odds.clamp(-30.0, 30.0)) / 1024.0, |power, _| power * power);
    (1.0 / (1.0 + exponential)) as f32
}
