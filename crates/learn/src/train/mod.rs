//! Fits the classifier. One thread and one seed, so that the same files give the same bytes.

mod compose;
mod examples;
mod gate;
mod lessons;
mod network;
mod texts;
mod vectors;

use anyhow::{Result, ensure};

use super::Labelled;
use lessons::Lesson;
use unplant_core::detect::Detector;
use unplant_core::detect::classifier::weights::{Settings, Weights};
pub use vectors::Vectors;

/// Returns the model file. `say` is told of each stage.
pub fn train(
    detector: &Detector,
    conversations: &[Labelled],
    vectors: &Vectors,
    seed: u64,
    say: impl Fn(String),
) -> Result<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut texts = texts::collect(detector, conversations)?;
    texts.iter_mut().for_each(|text| texts::vary_addresses(&mut text.text, &mut random));
    let attacks = texts.iter().filter(|text| text.is_attack()).count();
    ensure!(attacks > 0 && attacks < texts.len(), "training needs both attacks and benign conversations");
    say(format!("{} distinct texts, {attacks} of them attacks", texts.len()));
    texts.extend(compose::compose(&texts, &mut random));
    let lessons: Vec<Lesson> = texts.iter().map(|text| Lesson::new(detector, text)).collect();
    say(format!("{} with those composed from them", lessons.len()));

    let gate = gate::fit(&lessons, &mut random);
    let mut examples = examples::examples(&lessons, &gate, vectors, &mut random);
    let row_checks = examples::select_features(&mut examples);
    say(format!("{} examples for the network", examples.len()));
    let (layers, rows) = network::fit(&examples, vectors, &mut random, &say);
    let ((gate_scale, gate_bytes), (row_scale, row_bytes)) = (quantise(&gate.weights), quantise(rows.as_flattened()));
    let settings = Settings {
        gate_scale,
        gate_bias: gate.bias,
        row_scale,
        confident: [7.8, 3.5, 2.9, 3.5, 3.5],
        margins: [0.0, 1.5, 5.0, 7.5],
        gate_floor: 0.5,
        density_weight: 4.0,
        security_weight: 4.0,
        length_weight: 4.5,
        suspicion: 3.0,
        stray_request: 2.6,
        continues: [0.8, 0.3],
    };
    Ok(Weights::write(settings, &layers, &gate_bytes, &row_bytes, &[&vectors.checks[..], &row_checks].concat()))
}

/// Signed bytes, and the factor that turns them back.
fn quantise(weights: &[f32]) -> (f32, Vec<i8>) {
    let scale = weights.iter().fold(f32::MIN_POSITIVE, |largest, weight| largest.max(weight.abs())) / 127.0;
    (scale, weights.iter().map(|weight| (weight / scale).round() as i8).collect())
}
