//! Fits the second stage by stochastic gradient descent, with Adagrad's step sizes.

use fastrand::Rng;

use super::examples::{Example, Sample};
use super::vectors::Vectors;
use unplant_core::detect::classifier::features::Tokens;
use unplant_core::detect::classifier::lexicon::LEXICON_BITS;
use unplant_core::detect::classifier::network::{
    HIDDEN, Layers, OPENING, OUTPUT, Pass, Question, ROWS, Row, SPAN, UNITS, Vector, WIDTH, probability,
};

const EPOCHS: usize = 5;
const AVERAGED_EPOCHS: usize = 3;
const LAYER_RATE: f32 = 0.05;
const WORD_RATE: f32 = 0.1;
const DROPOUT: f32 = 0.4;

/// Everything that is learnt.
#[derive(Clone)]
struct Parameters {
    layers: Layers,
    rows: Vec<Vector>,
    /// From the pretrained vectors to ours.
    projection: Vec<Vector>,
}

struct Student<'v> {
    vectors: &'v Vectors,
    now: Parameters,
    /// Sums of squared gradients, which slow each step.
    layer_squares: Layers,
    row_squares: Vec<f32>,
    projection_square: f32,
}

fn add_scaled<const N: usize>(sums: &mut [f32; N], values: &[f32; N], factor: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * factor);
}

fn dot(a: &Row, b: &Row) -> f32 {
    let mut lanes = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        (0..8).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.iter().sum()
}

impl Student<'_> {
    fn word_vectors(&self, tokens: &Tokens, row_factor: f32) -> Vec<Vector> {
        let vector = |(rows, known): (&[u32], &Option<u32>)| {
            let mut vector = known.map_or([0.0; WIDTH], |slot| self.vectors.project(slot, &self.now.projection));
            rows.iter().for_each(|&row| add_scaled(&mut vector, &self.now.rows[row as usize], row_factor));
            vector
        };
        tokens.words().zip(&tokens.known).map(vector).collect()
    }

    fn score(&self, sample: &Sample) -> f32 {
        self.now.layers.answer(
            &self.now.layers.forward::<false>(&self.word_vectors(&sample.tokens, 1.0), &sample.context),
            sample.question,
        )
    }

    /// Returns the error. Of a payload, only the sentences that look most like an attack are taught.
    fn learn(&mut self, example: &Example, random: &mut Rng) -> f32 {
        if let [sample] = &example.samples[..] {
            return self.step(sample, example.answer, example.weight, random);
        }
        let mut ranked: Vec<(f32, &Sample)> =
            example.samples.iter().take(40).map(|sample| (self.score(sample), sample)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let taught = ranked.len().div_ceil(3).min(2);
        ranked[..taught].iter().map(|(_, sample)| self.step(sample, true, example.weight, random)).sum()
    }

    /// A copy with features left out, as they are in wording that training has not seen.
    fn disturb(tokens: &Tokens, random: &mut Rng) -> Tokens {
        let mut disturbed = Tokens::default();
        for (rows, known) in tokens.words().zip(&tokens.known) {
            disturbed.known.push(known.filter(|_| random.u8(..10) != 0));
            disturbed.rows.extend(rows.iter().filter(|_| random.f32() > DROPOUT));
            disturbed.ends.push(disturbed.rows.len() as u32);
        }
        disturbed
    }

    fn step(&mut self, sample: &Sample, answer: bool, weight: f32, random: &mut Rng) -> f32 {
        let tokens = Self::disturb(&sample.tokens, random);
        let words = self.word_vectors(&tokens, 1.0 / (1.0 - DROPOUT));
        let pass = self.now.layers.forward::<true>(&words, &sample.context);
        let miss = probability(self.now.layers.answer(&pass, sample.question)) - f32::from(u8::from(answer));
        // An attack that looks like nothing of the kind is often mislabelled, and could only be memorised.
        let error = weight * if answer { miss * (1.0 + 0.5 * miss) } else { miss };
        if error.abs() > 0.004 {
            let gradients = self.correct_layers(&pass, &words, sample.question, error);
            self.correct_words(&tokens, &gradients);
        }
        error.abs()
    }

    fn descend(&mut self, row: usize, gradient: &Row, factor: f32) {
        for ((weight, square), part) in
            self.now.layers.0[row].iter_mut().zip(&mut self.layer_squares.0[row]).zip(gradient)
        {
            *square += (part * factor).powi(2);
            *weight -= LAYER_RATE * part * factor / square.sqrt();
        }
    }

    /// Returns the gradient at each word's vector.
    fn correct_layers(&mut self, pass: &Pass, words: &[Vector], question: Question, error: f32) -> Vec<Vector> {
        let (layers, output) = (&self.now.layers.0, OUTPUT + question as usize);
        let at_hidden: Row =
            std::array::from_fn(|unit| if pass.hidden[unit] > 0.0 { error * layers[output][unit] } else { 0.0 });
        let at_input = |input: usize| dot(&layers[HIDDEN + input], &at_hidden);
        let at_mean: Vector = std::array::from_fn(|index| at_input(UNITS + index) / (words.len() + 3) as f32);
        let (mut at_words, mut at_filters) = (vec![at_mean; words.len()], [[0.0; UNITS]; HIDDEN]);
        for unit in (0..UNITS).filter(|&unit| pass.inputs[unit] > 0.0) {
            let (blame, peak) = (at_input(unit), pass.peaks[unit] as usize);
            at_filters[OPENING - usize::from(peak > 0)][unit] = blame;
            for word in (peak + 1).saturating_sub(SPAN)..=peak {
                for index in 0..WIDTH {
                    let row = (SPAN - 1 + word - peak) * WIDTH + index;
                    at_filters[row][unit] = blame * words[word][index];
                    at_words[word][index] += blame * layers[row][unit];
                }
            }
        }
        self.descend(output, &pass.hidden, error);
        for (index, &input) in pass.inputs.iter().chain(&[1.0]).enumerate().filter(|(_, input)| **input != 0.0) {
            self.descend(HIDDEN + index, &at_hidden, input);
        }
        at_filters.iter().enumerate().for_each(|(row, gradient)| self.descend(row, gradient, 1.0));
        at_words
    }

    fn correct_words(&mut self, tokens: &Tokens, gradients: &[Vector]) {
        for ((rows, known), gradient) in tokens.words().zip(&tokens.known).zip(gradients) {
            let square = gradient.iter().map(|part| part * part).sum::<f32>() / WIDTH as f32;
            if let Some(slot) = *known {
                self.projection_square += square / self.vectors.width as f32;
                let step = WORD_RATE / self.projection_square.sqrt();
                self.vectors
                    .get(slot)
                    .iter()
                    .zip(&mut self.now.projection)
                    .for_each(|(value, row)| add_scaled(row, gradient, -step * value));
            }
            for row in rows.iter().map(|&row| row as usize) {
                self.row_squares[row] += square;
                add_scaled(&mut self.now.rows[row], gradient, -WORD_RATE / self.row_squares[row].sqrt());
            }
        }
    }
}

impl Parameters {
    /// Moves towards `other` by `share` of the way.
    fn blend(&mut self, other: &Self, share: f32) {
        let own = [self.layers.0.as_flattened_mut(), self.rows.as_flattened_mut(), self.projection.as_flattened_mut()];
        let others = [other.layers.0.as_flattened(), other.rows.as_flattened(), other.projection.as_flattened()];
        own.into_iter()
            .flatten()
            .zip(others.into_iter().flatten())
            .for_each(|(own, other)| *own += (other - *own) * share);
    }
}

/// Returns the layers, and the features' rows followed by the lexicon's.
pub(super) fn fit(
    examples: &[Example],
    vectors: &Vectors,
    random: &mut Rng,
    say: impl Fn(String),
) -> (Layers, Vec<Vector>) {
    let mut noise = |spread: f32| (random.f32() - 0.5) * spread;
    let layers = Layers((0..ROWS).map(|_| std::array::from_fn(|_| noise(0.5))).collect());
    let projection = (0..vectors.width).map(|_| std::array::from_fn(|_| noise(1.0))).collect();
    let mut student = Student {
        vectors,
        now: Parameters { layers, rows: vec![[0.0; WIDTH]; 1 << LEXICON_BITS], projection },
        layer_squares: Layers(vec![[0.1; UNITS]; ROWS]),
        row_squares: vec![0.3; 1 << LEXICON_BITS],
        projection_square: 0.01,
    };
    let (mut order, mut average, mut snapshots) = (examples.iter().collect::<Vec<_>>(), student.now.clone(), 0.0);
    for epoch in 1..=EPOCHS {
        random.shuffle(&mut order);
        let mut error = 0.0;
        for part in order.chunks(order.len().div_ceil(20)) {
            for example in part {
                error += student.learn(example, random);
            }
            // The mean of the last passes' states is steadier than any one of them.
            if epoch > EPOCHS - AVERAGED_EPOCHS {
                snapshots += 1.0;
                average.blend(&student.now, 1.0 / snapshots);
            }
        }
        say(format!("pass {epoch} of {EPOCHS}: mean error {:.4}", error / examples.len() as f32));
    }
    average.rows.extend((0..1 << LEXICON_BITS).map(|slot| vectors.project(slot, &average.projection)));
    (average.layers, average.rows)
}
