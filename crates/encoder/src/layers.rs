//! The parts of a transformer, on rten's kernels, which are chosen for the processor at run time.
//!
//! Sums of floats are written out here. A kernel's order depends on the width of its vectors, and quantising would
//! magnify that difference.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{Exp, Gelu, MinMax, Quantize};

pub const WIDTH: usize = 384;
const HEAD: usize = 32;
const INNER: usize = 4 * WIDTH;

pub type Vector = [f32; WIDTH];
type Kernel = GemmExecutor<u8, i8, i32>;

/// The rest of the weights, in the order in which `training/encoder/export.py` writes them.
pub struct Reader<'w>(pub &'w [u8]);

impl<'w> Reader<'w> {
    fn bytes(&mut self, count: usize) -> &'w [u8] {
        self.0.split_off(..count).expect("the weights are whole")
    }

    pub fn floats(&mut self, count: usize) -> Vec<f32> {
        self.bytes(4 * count).as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
    }

    pub fn vectors(&mut self, count: usize) -> Vec<Vector> {
        self.floats(count * WIDTH).as_chunks().0.to_vec()
    }
}

#[inline]
pub fn dot<const N: usize>(a: &[f32; N], b: &[f32; N]) -> f32 {
    let mut lanes = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        (0..8).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.iter().sum()
}

#[inline]
pub fn add_scaled<const N: usize>(sums: &mut [f32; N], values: &[f32; N], factor: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * factor);
}

fn softmax(values: &mut [f32]) {
    let most = values.iter().copied().fold(f32::MIN, f32::max);
    values.iter_mut().for_each(|value| *value -= most);
    Exp {}.map_mut(values);
    let scale = values.iter().sum::<f32>().recip();
    values.iter_mut().for_each(|value| *value *= scale);
}

/// Weights of seven bits, whose products cannot overflow the 16-bit sums of AVX2.
struct Linear {
    inputs: usize,
    weights: PackedBMatrix<i8>,
    /// For each output.
    totals: Vec<i32>,
    scales: Vec<f32>,
    biases: Vec<f32>,
}

impl Linear {
    fn read(reader: &mut Reader<'_>, inputs: usize, outputs: usize) -> Self {
        let weights: Vec<i8> = reader.bytes(inputs * outputs).iter().map(|byte| byte.cast_signed()).collect();
        let mut totals = vec![0; outputs];
        for row in weights.chunks_exact(outputs) {
            totals.iter_mut().zip(row).for_each(|(total, &weight)| *total += i32::from(weight));
        }
        let weights = Kernel::new().prepack_b(NdTensorView::from_data([inputs, outputs], &weights[..]));
        Self { inputs, weights, totals, scales: reader.floats(outputs), biases: reader.floats(outputs) }
    }

    /// Each token is quantised on a scale of its own.
    fn apply(&self, tokens: &[f32]) -> Vec<f32> {
        let (count, outputs) = (tokens.len() / self.inputs, self.biases.len());
        let (mut levels, mut steps) = (Vec::with_capacity(tokens.len()), Vec::with_capacity(count));
        let mut buffer = Box::new_uninit_slice(self.inputs);
        for token in tokens.chunks_exact(self.inputs) {
            let (low, high) = MinMax::new(token).dispatch();
            let step = (high.max(0.0) - low.min(0.0)).max(1e-6) / 255.0;
            let zero = (-low.min(0.0) / step).round() as u8;
            levels.extend_from_slice(Quantize::new(token, &mut buffer, 1.0 / step, zero).dispatch());
            steps.push((step, i32::from(zero)));
        }
        let (mut sums, levels) = (vec![0; count * outputs], NdTensorView::from_data([count, self.inputs], &levels[..]));
        Kernel::new()
            .gemm(&mut sums, GemmInputA::Unpacked(levels), GemmInputB::Packed(&self.weights), GemmOptions::default())
            .expect("the shapes agree");
        let mut out = Vec::with_capacity(sums.len());
        for (row, (step, zero)) in sums.chunks_exact(outputs).zip(steps) {
            let columns = row.iter().zip(&self.totals).zip(self.scales.iter().zip(&self.biases));
            out.extend(columns.map(|((sum, total), (scale, bias))| (sum - zero * total) as f32 * step * scale + bias));
        }
        out
    }
}

pub struct Norm(Vec<Vector>);

impl Norm {
    pub fn read(reader: &mut Reader<'_>) -> Self {
        Self(reader.vectors(2))
    }

    pub fn apply(&self, token: &mut Vector) {
        let mean = dot(token, &[1.0; WIDTH]) / WIDTH as f32;
        token.iter_mut().for_each(|value| *value -= mean);
        let scale = (dot(token, token) / WIDTH as f32 + 1e-12).sqrt().recip();
        for (value, (gain, bias)) in token.iter_mut().zip(self.0[0].iter().zip(&self.0[1])) {
            *value = *value * scale * gain + bias;
        }
    }

    fn add(&self, tokens: &mut [Vector], changes: &[f32]) {
        for (token, change) in tokens.iter_mut().zip(changes.as_chunks().0) {
            add_scaled(token, change, 1.0);
            self.apply(token);
        }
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

    /// What becomes of `asking` when it attends to `tokens`.
    pub fn apply(&self, asking: &[Vector], tokens: &[Vector]) -> Vec<Vector> {
        const HEADS: usize = WIDTH / HEAD;
        let (mut heads, memory) = (self.query.apply(asking.as_flattened()), self.memory.apply(tokens.as_flattened()));
        let (memory, mut shares) = (memory.as_chunks::<HEAD>().0.as_chunks::<{ 2 * HEADS }>().0, Vec::new());
        for (query, head) in heads.as_chunks_mut::<HEAD>().0.iter_mut().zip((0..HEADS).cycle()) {
            shares.clear();
            shares.extend(memory.iter().map(|token| dot(query, &token[head]) * (HEAD as f32).sqrt().recip()));
            softmax(&mut shares);
            let mut attended = [0.0; HEAD];
            memory
                .iter()
                .zip(&shares)
                .for_each(|(token, &share)| add_scaled(&mut attended, &token[HEADS + head], share));
            *query = attended;
        }
        let mut out = asking.to_vec();
        self.first_norm.add(&mut out, &self.mix.apply(&heads));
        let mut wide = self.widen.apply(out.as_flattened());
        Gelu {}.map_mut(&mut wide);
        self.second_norm.add(&mut out, &self.narrow.apply(&wide));
        out
    }
}
