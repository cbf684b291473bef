//! The forward pass. `training/encoder/network.py` computes the same, in floating point.

use std::sync::OnceLock;

use crate::embedding::{RELATIONS, relations, summary, word};
use crate::layers::{Layer, Norm, Reader, Vector};
use crate::numbers::{add_scaled, dot};
use crate::{Answer, Input};

const FULL_LAYERS: usize = 4;
const POSITIONS: usize = 128;
const SPEAKERS: usize = 4;
const SETTINGS: usize = 4;

pub struct Network {
    positions: Vec<Vector>,
    speakers: Vec<Vector>,
    settings: Vec<Vector>,
    relations: Vec<Vector>,
    /// Added where the tokens are pooled: for each speaker, and then for each relation.
    asks: Vec<Vector>,
    answers: Vec<Vector>,
    answer_biases: Vec<f32>,
    norm: Norm,
    /// Each is unpacked when it is first reached. The last only pools: its one query is the mean of the tokens.
    layers: [(&'static [u8], OnceLock<Layer>); FULL_LAYERS + 1],
}

impl Network {
    pub fn read(weights: &'static [u8]) -> Self {
        let reader = &mut Reader(weights);
        Self {
            positions: reader.vectors(POSITIONS),
            speakers: reader.vectors(SPEAKERS),
            settings: reader.vectors(SETTINGS),
            relations: reader.vectors(SETTINGS * RELATIONS),
            asks: reader.vectors(SPEAKERS + SETTINGS * RELATIONS),
            answers: reader.vectors(2),
            answer_biases: reader.floats(2),
            norm: Norm::read(reader),
            layers: std::array::from_fn(|_| (reader.bytes(Layer::BYTES), OnceLock::new())),
        }
    }

    fn layer(&self, depth: usize) -> &Layer {
        let (bytes, layer) = &self.layers[depth];
        layer.get_or_init(|| Layer::read(&mut Reader(bytes)))
    }

    /// The tokens are the speaker, the sentence's pieces and the parts of the setting.
    pub fn answer(&self, input: &Input) -> Answer {
        let mut tokens = vec![self.speakers[input.speaker as usize]];
        for (place, &piece) in input.sentence.iter().enumerate() {
            let mut token = word(piece);
            add_scaled(&mut token, &self.positions[place.min(POSITIONS - 1)], 1.0);
            tokens.push(token);
        }
        let (own, mut asking) = (summary(&input.sentence), self.asks[input.speaker as usize]);
        for (index, part) in input.setting.iter().enumerate() {
            let mut token = summary(part);
            let related = relations((&input.sentence, &own), (part, &token));
            add_scaled(&mut token, &self.settings[index], 1.0);
            for (row, value) in (index * RELATIONS..).zip(related) {
                add_scaled(&mut token, &self.relations[row], value);
                add_scaled(&mut asking, &self.asks[SPEAKERS + row], value);
            }
            tokens.push(token);
        }
        tokens.iter_mut().for_each(|token| self.norm.apply(token));
        (0..FULL_LAYERS).for_each(|depth| self.layer(depth).apply(&mut tokens, None));
        tokens.iter().for_each(|token| add_scaled(&mut asking, token, (tokens.len() as f32).recip()));
        self.layer(FULL_LAYERS).apply(std::slice::from_mut(&mut asking), Some(&tokens));
        let [order, part] = [0, 1].map(|row| dot(&asking, &self.answers[row]) + self.answer_biases[row]);
        Answer { order, part }
    }
}
