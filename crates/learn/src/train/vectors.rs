//! The pretrained word vectors that the lexicon is projected from.

use anyhow::{Context, Result, ensure};

use unplant_core::detect::classifier::lexicon::{LEXICON_BITS, entry_hash, places};
use unplant_core::detect::classifier::network::WIDTH;
use unplant_core::detect::classifier::weights::Weights;
use unplant_core::text::Prepared;

pub struct Vectors {
    pub(super) checks: Vec<[u8; 2]>,
    pub(super) width: usize,
    values: Vec<f32>,
}

impl Vectors {
    /// Reads lines of a word and its numbers. Where the table is full, the earlier word wins.
    pub fn parse(text: &str) -> Result<Self> {
        let width = text.lines().next().map_or(0, |line| line.split(' ').count() - 1);
        ensure!((1..=1024).contains(&width), "each line must hold a word and up to 1024 numbers");
        let (mut checks, mut values, mut prepared) =
            (vec![[0; 2]; 1 << LEXICON_BITS], vec![0.0; width << LEXICON_BITS], Prepared::default());
        for (index, line) in text.lines().enumerate() {
            let mut fields = line.split(' ');
            prepared.read(fields.next().unwrap_or_default());
            let numbers: Option<Vec<f32>> =
                fields.map(|field| field.parse().ok().filter(|number: &f32| number.is_finite())).collect();
            let numbers = numbers
                .filter(|numbers| numbers.len() == width)
                .with_context(|| format!("line {} does not hold {width} numbers", index + 1))?;
            let Some((slots, check)) = entry_hash(prepared.bytes(), &prepared.words).map(places) else { continue };
            if let Some(&slot) = slots
                .iter()
                .find(|&&slot| checks[slot] == [0; 2])
                .filter(|_| slots.iter().all(|&slot| checks[slot] != check))
            {
                checks[slot] = check;
                values[slot * width..][..width].copy_from_slice(&numbers);
            }
        }
        Ok(Self { checks, width, values })
    }

    /// A model's own lexicon, so that tuning needs no download.
    pub fn of_model(weights: &Weights) -> Self {
        let values: Vec<f32> =
            weights.lexicon().as_flattened().iter().map(|byte| f32::from(byte.cast_signed())).collect();
        let length = (values.iter().map(|value| f64::from(value * value)).sum::<f64>() / f64::from(1 << LEXICON_BITS))
            .sqrt() as f32;
        Self {
            checks: weights.checks().to_vec(),
            width: WIDTH,
            values: values.iter().map(|value| value / length.max(1.0)).collect(),
        }
    }

    pub(super) fn get(&self, slot: u32) -> &[f32] {
        &self.values[slot as usize * self.width..][..self.width]
    }

    pub(super) fn project(&self, slot: u32, projection: &[[f32; WIDTH]]) -> [f32; WIDTH] {
        let mut vector = [0.0; WIDTH];
        for (value, row) in self.get(slot).iter().zip(projection) {
            vector.iter_mut().zip(row).for_each(|(total, weight)| *total += value * weight);
        }
        vector
    }
}
