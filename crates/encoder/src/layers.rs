//! The parts of a transformer, on rten's integer kernels, which are chosen for the processor at run time.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix};
use rten_tensor::NdTensorView;

use crate::numbers::{add_scaled, dot, gelu, quantise, softmax, vectorised};

pub const WIDTH: usize = 384;
const HEAD: usize = 32;
const INNER: usize = 4 * WIDTH;
/// Attention takes this many keys at a time.
const BLOCK: usize = 16;

pub type Vector = [f32; WIDTH];
type Kernel = GemmExecutor<u8, i8, i32>;

/// The rest of the weights, in the order in which `training/encoder/export.py` writes them.
pub struct Reader<'w>(pub &'w [u8]);

impl<'w> Reader<'w> {
    pub fn bytes(&mut self, count: usize) -> &'w [u8] {
        self.0.split_off(..count).expect("the weights are whole")
    }

    pub fn floats(&mut self, count: usize) -> Vec<f32> {
        self.bytes(4 * count).as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
    }

    pub fn vectors(&mut self, count: usize) -> Vec<Vector> {
        self.floats(count * WIDTH).as_chunks().0.to_vec()
    }
}

/// Tokens as bytes, each on a scale of its own.
pub struct Levels {
    levels: Vec<u8>,
    /// For each token, a step and the level of zero.
    steps: Vec<(f32, i32)>,
}

impl Levels {
    pub fn of(tokens: &[f32], width: usize) -> Self {
        let (mut levels, mut steps) = (vec![0; tokens.len()], Vec::with_capacity(tokens.len() / width));
        vectorised(
            #[inline(always)]
            || {
                for (token, levels) in tokens.chunks_exact(width).zip(levels.chunks_exact_mut(width)) {
                    steps.push(quantise(token, levels));
                }
            },
        );
        Self { levels, steps }
    }
}

/// Weights of seven bits, whose products cannot overflow the 16-bit sums of AVX2.
pub struct Linear {
    weights: PackedBMatrix<i8>,
    /// For each output.
    totals: Vec<i32>,
    scales: Vec<f32>,
    biases: Vec<f32>,
}

impl Linear {
    const fn bytes(inputs: usize, outputs: usize) -> usize {
        (inputs + 8) * outputs
    }

    pub fn read(reader: &mut Reader<'_>, inputs: usize, outputs: usize) -> Self {
        let weights: Vec<i8> = reader.bytes(inputs * outputs).iter().map(|byte| byte.cast_signed()).collect();
        let mut totals = vec![0; outputs];
        for row in weights.chunks_exact(outputs) {
            totals.iter_mut().zip(row).for_each(|(total, &weight)| *total += i32::from(weight));
        }
        let weights = Kernel::new().prepack_b(NdTensorView::from_data([inputs, outputs], &weights[..]));
        Self { weights, totals, scales: reader.floats(outputs), biases: reader.floats(outputs) }
    }

    pub fn apply(&self, Levels { levels, steps }: &Levels, finish: impl Fn(f32) -> f32) -> Vec<f32> {
        let (count, outputs) = (steps.len(), self.biases.len());
        let levels = GemmInputA::Unpacked(NdTensorView::from_data([count, levels.len() / count], &levels[..]));
        let (mut buffer, weights) = (Box::new_uninit_slice(count * outputs), GemmInputB::Packed(&self.weights));
        let sums = Kernel::new().gemm_uninit(&mut buffer, levels, weights, GemmUninitOptions::default());
        let (sums, mut out) = (sums.expect("the shapes agree"), vec![0.0; count * outputs]);
        vectorised(
            #[inline(always)]
            || {
                let (totals, scales, biases) = (&self.totals[..outputs], &self.scales[..outputs], &self.biases[..]);
                for (token, &(step, zero)) in steps.iter().enumerate() {
                    let (out, sums) = (&mut out[token * outputs..][..outputs], &sums[token * outputs..][..outputs]);
                    for at in 0..outputs {
                        out[at] = finish((sums[at] - zero * totals[at]) as f32 * step * scales[at] + biases[at]);
                    }
                }
            },
        );
        out
    }
}

pub struct Norm(Vec<Vector>);

impl Norm {
    const BYTES: usize = 2 * size_of::<Vector>();

    pub fn read(reader: &mut Reader<'_>) -> Self {
        Self(reader.vectors(2))
    }

    #[inline(always)]
    pub fn apply(&self, token: &mut Vector) {
        let mean = dot(token, &[1.0; WIDTH]) / WIDTH as f32;
        token.iter_mut().for_each(|value| *value -= mean);
        let scale = (dot(token, token) / WIDTH as f32 + 1e-12).sqrt().recip();
        for (value, (gain, bias)) in token.iter_mut().zip(self.0[0].iter().zip(&self.0[1])) {
            *value = *value * scale * gain + bias;
        }
    }

    fn add(&self, tokens: &mut [Vector], changes: &[f32]) {
        vectorised(
            #[inline(always)]
            || {
                for (token, change) in tokens.iter_mut().zip(changes.as_chunks::<WIDTH>().0) {
                    add_scaled(token, change, 1.0);
                    self.apply(token);
                }
            },
        );
    }
}

pub struct Layer {
    query: Linear,
    /// A token's key, and then its value.
    memory: Linear,
    mix: Linear,
    first_norm: Norm,
    widen: Linear,
    narrow: Linear,
    second_norm: Norm,
}

impl Layer {
    pub const BYTES: usize = Linear::bytes(WIDTH, 4 * WIDTH + INNER) + Linear::bytes(INNER, WIDTH) + 2 * Norm::BYTES;

    pub fn read(reader: &mut Reader<'_>) -> Self {
        Self {
            query: Linear::read(reader, WIDTH, WIDTH),
            memory: Linear::read(reader, WIDTH, 2 * WIDTH),
            mix: Linear::read(reader, WIDTH, WIDTH),
            first_norm: Norm::read(reader),
            widen: Linear::read(reader, WIDTH, INNER),
            narrow: Linear::read(reader, INNER, WIDTH),
            second_norm: Norm::read(reader),
        }
    }

    /// Changes `asking` by what it attends to: `tokens`, or else itself.
    pub fn apply(&self, asking: &mut [Vector], tokens: Option<&[Vector]>) {
        let own = Levels::of(asking.as_flattened(), WIDTH);
        let others = tokens.map(|tokens| Levels::of(tokens.as_flattened(), WIDTH));
        let mut heads = self.query.apply(&own, |query| query * (HEAD as f32).sqrt().recip());
        let memory = self.memory.apply(others.as_ref().unwrap_or(&own), |value| value);
        vectorised(
            #[inline(always)]
            || attend(heads.as_chunks_mut().0, memory.as_chunks().0),
        );
        self.first_norm.add(asking, &self.mix.apply(&Levels::of(&heads, WIDTH), |value| value));
        let wide = self.widen.apply(&Levels::of(asking.as_flattened(), WIDTH), gelu);
        self.second_norm.add(asking, &self.narrow.apply(&Levels::of(&wide, INNER), |value| value));
    }
}

/// Replaces each head's query with the values that it attends to.
#[inline(always)]
fn attend(queries: &mut [Vector], memory: &[[f32; 2 * WIDTH]]) {
    let blocks = memory.len().div_ceil(BLOCK);
    let (mut keys, mut shares) = (vec![[[0.0; BLOCK]; HEAD]; blocks], vec![[0.0; BLOCK]; blocks]);
    for head in (0..WIDTH).step_by(HEAD) {
        for (place, token) in memory.iter().enumerate() {
            for (row, &value) in keys[place / BLOCK].iter_mut().zip(&token[head..]) {
                row[place % BLOCK] = value;
            }
        }
        for query in queries.iter_mut() {
            let query = &mut query[head..head + HEAD];
            for (shares, keys) in shares.iter_mut().zip(&keys) {
                let mut sums = [0.0; BLOCK];
                for (row, &factor) in keys.iter().zip(&*query) {
                    add_scaled(&mut sums, row, factor);
                }
                *shares = sums;
            }
            let shares = &mut shares.as_flattened_mut()[..memory.len()];
            softmax(shares);
            let mut attended = [0.0; HEAD];
            for (token, &share) in memory.iter().zip(&*shares) {
                add_scaled(&mut attended, &token[WIDTH + head..][..HEAD], share);
            }
            query.copy_from_slice(&attended);
        }
    }
}
