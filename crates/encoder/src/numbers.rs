//! Arithmetic on floats, written out so that every processor gives the same bits.
//!
//! A library's order of sums depends on the width of its vectors, and quantising would magnify that difference.

use rten_simd::{Isa, SimdOp};

const LANES: usize = 8;
/// Adding this rounds a small float to a whole number, and leaves that in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// Runs `work`, and whatever is inlined into it, compiled for the widest vectors that the processor has.
#[inline]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);
    impl<T, F: FnOnce() -> T> SimdOp for Work<F> {
        type Output = T;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Work(work).dispatch()
}

#[inline(always)]
pub fn dot<const N: usize>(a: &[f32; N], b: &[f32; N]) -> f32 {
    let mut lanes = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    lanes.iter().sum()
}

#[inline(always)]
pub fn add_scaled(sums: &mut [f32], values: &[f32], factor: f32) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value * factor;
    }
}

/// Within a part in 100,000, for `x` of at most 0.
#[inline(always)]
fn exp(x: f32) -> f32 {
    let power = if x < -80.0 { -80.0 } else { x } * std::f32::consts::LOG2_E;
    let whole = power + ROUNDER;
    let rest = (power - (whole - ROUNDER)) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(whole.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub fn softmax(values: &mut [f32]) {
    let most = values.iter().fold(f32::MIN, |most, &value| if value > most { value } else { most });
    for value in values.iter_mut() {
        *value = exp(*value - most);
    }
    let scale = values.iter().sum::<f32>().recip();
    for value in values {
        *value *= scale;
    }
}

/// The usual approximation, with a logistic curve for the hyperbolic tangent.
#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    let tail = exp(-x.abs() * (1.595_769 + 0.071_354_82 * x * x));
    x * if x < 0.0 { tail } else { 1.0 } / (1.0 + tail)
}

/// Spreads `values` over a byte each. Returns the size of a step and the level of zero.
#[inline(always)]
pub fn quantise(values: &[f32], levels: &mut [u8]) -> (f32, i32) {
    let (mut lows, mut highs) = ([0.0_f32; 4 * LANES], [0.0_f32; 4 * LANES]);
    for chunk in values.as_chunks::<{ 4 * LANES }>().0 {
        for lane in 0..4 * LANES {
            lows[lane] = if chunk[lane] < lows[lane] { chunk[lane] } else { lows[lane] };
            highs[lane] = if chunk[lane] > highs[lane] { chunk[lane] } else { highs[lane] };
        }
    }
    let (low, high) = (lows.into_iter().fold(0.0, f32::min), highs.into_iter().fold(0.0, f32::max));
    // One level is spare, since both ends may round outwards.
    let step = (high - low).max(1e-6) / 254.0;
    let (scale, zero) = (step.recip(), (-low / step).ceil());
    for (level, value) in levels.iter_mut().zip(values) {
        *level = (value * scale + (zero + ROUNDER)).to_bits() as u8;
    }
    (step, zero as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_approximations_are_close() {
        for x in (0..700).map(|tenths| -0.1 * tenths as f32) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 2e-5, "{x}");
        }
        for (x, exact) in [(-30.0, 0.0), (-1.0, -0.158_655), (0.0, 0.0), (0.5, 0.345_731), (2.0, 1.954_5), (30.0, 30.0)]
        {
            assert!((gelu(x) - exact).abs() < 5e-4, "{x}");
        }
    }

    #[test]
    fn quantising_loses_half_a_step_at_most() {
        for shift in [-40.0, -17.3, -0.2, 0.0, 9.0] {
            let (values, mut levels) = (Vec::from_iter((0..32).map(|at| at as f32 * 1.1 + shift)), [0; 32]);
            let (step, zero) = quantise(&values, &mut levels);
            for (value, level) in values.into_iter().zip(levels) {
                assert!(((i32::from(level) - zero) as f32 * step - value).abs() <= 0.501 * step, "{value}");
            }
        }
    }
}
