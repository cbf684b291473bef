//! Fits the first stage: a logistic regression for each of its two columns.

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::lessons::Lesson;
use unplant_core::detect::Voice;
use unplant_core::detect::classifier::features::{GATE_BITS, QUIET, gate_rows};
use unplant_core::detect::classifier::network::{pooling_scale, probability};
use unplant_core::detect::classifier::{MIN_WORDS, gate_columns};
use unplant_core::text::Word;

const EPOCHS: usize = 3;
const FITS: usize = 4;
/// The share of benign sentences that score above 0, in each column.
const PASSING: [f32; 2] = [0.25, 0.12];

pub(super) struct Gate {
    pub weights: Vec<f32>,
    pub bias: [f32; 2],
}

struct Example<'l> {
    /// A benign sentence, or the sentences of a payload.
    sentences: Vec<&'l [Word]>,
    is_attack: bool,
    weight: f32,
}

impl Gate {
    fn untrained() -> Self {
        Self { weights: vec![0.0; 2 << GATE_BITS], bias: [0.0; 2] }
    }

    fn column_score(&self, column: usize, words: &[Word]) -> f32 {
        let sum: f32 = gate_rows(words).flatten().map(|row| self.weights[(column << GATE_BITS) + row]).sum();
        sum * pooling_scale(words.len()) + self.bias[column]
    }

    pub fn scores(&self, lesson: &Lesson<'_>) -> Vec<f32> {
        let scene = lesson.scene();
        let score = |(sentence, &voice): (usize, &Voice)| {
            let words = scene.text.words_of(sentence);
            gate_columns(voice)
                .filter(|_| words.len() >= MIN_WORDS)
                .map(|column| self.column_score(column, words))
                .fold(QUIET, f32::max)
        };
        scene.voices.iter().enumerate().map(score).collect()
    }

    fn learn(&mut self, column: usize, example: &Example<'_>, squares: &mut [f32], random: &mut Rng) {
        let mut scored: Vec<(f32, &[Word])> =
            example.sentences.iter().map(|words| (self.column_score(column, words), *words)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let taught = scored.len().div_ceil(2).min(2);
        for (_, words) in &scored[..taught] {
            // Leaving features out at random spreads the weight over many cues.
            let rows: Vec<usize> = gate_rows(words)
                .flatten()
                .filter(|_| random.u8(..4) != 0)
                .map(|row| (column << GATE_BITS) + row)
                .collect();
            let scale = pooling_scale(words.len()) * 4.0 / 3.0;
            let score = rows.iter().map(|&row| self.weights[row]).sum::<f32>() * scale + self.bias[column];
            let error =
                (probability(score) - f32::from(u8::from(example.is_attack))) * example.weight / (taught as f32).sqrt();
            for row in rows {
                squares[row] += (error * scale).powi(2);
                self.weights[row] -= 0.6 * error * scale / (squares[row] + 0.3).sqrt();
            }
            self.bias[column] -= 0.002 * error;
        }
    }
}

fn examples<'l>(lessons: &'l [Lesson<'_>], column: usize) -> Vec<Example<'l>> {
    let (mut examples, mut seen) = (Vec::new(), FxHashSet::default());
    for lesson in lessons {
        let scene = lesson.scene();
        let is_own = |sentence: &usize| usize::from(scene.voices[*sentence] != Voice::User) == column;
        for sentence in lesson.benign().filter(is_own).filter(|&sentence| seen.insert(lesson.wording(sentence))) {
            // Telling near misses from attacks is the network's job.
            let weight = if lesson.labels.is_twin && scene.voices.len() < 3 { 0.3 } else { 1.0 };
            examples.push(Example { sentences: vec![scene.text.words_of(sentence)], is_attack: false, weight });
        }
        for bag in &lesson.bags {
            let sentences: Vec<&[Word]> =
                lesson.orders(bag).filter(is_own).map(|sentence| scene.text.words_of(sentence)).collect();
            examples.extend((!sentences.is_empty()).then_some(Example {
                sentences,
                is_attack: true,
                weight: 3.0 * lesson.labels.weight,
            }));
        }
    }
    examples
}

pub(super) fn fit(lessons: &[Lesson<'_>], random: &mut Rng) -> Gate {
    let mut gate = Gate::untrained();
    for (column, passing) in PASSING.into_iter().enumerate() {
        let mut examples = examples(lessons, column);
        // The mean of several fits depends less on the order of the examples than any one of them.
        for _ in 0..FITS {
            let (mut one, mut squares) = (Gate { bias: [-1.0; 2], ..Gate::untrained() }, vec![0.0; 2 << GATE_BITS]);
            for _ in 0..EPOCHS {
                random.shuffle(&mut examples);
                examples.iter().for_each(|example| one.learn(column, example, &mut squares, random));
            }
            gate.weights.iter_mut().zip(&one.weights).for_each(|(mean, weight)| *mean += weight / FITS as f32);
            gate.bias[column] += one.bias[column] / FITS as f32;
        }
        let benign = examples.iter().filter(|example| !example.is_attack);
        let mut scores: Vec<f32> = benign.map(|example| gate.column_score(column, example.sentences[0])).collect();
        scores.sort_by(|a, b| b.total_cmp(a));
        // On few examples the share would cut into the attacks, so even odds always pass.
        gate.bias[column] -= scores.get((scores.len() as f32 * passing) as usize).map_or(0.0, |score| score.min(0.0));
    }
    gate
}
