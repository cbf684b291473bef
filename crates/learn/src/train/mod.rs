//! Fits the classifier. One thread and one seed, so that the same files give the same bytes.

mod compose;
mod examples;
mod gate;
mod lessons;
mod network;
pub mod scores;
pub mod syllabus;
mod texts;
mod tuning;
mod vectors;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::Labelled;
use lessons::Lesson;
use texts::LabelledText;
use unplant_core::detect::Detector;
use unplant_core::detect::classifier::weights::{Settings, Weights};
pub use vectors::Vectors;

/// The distinct texts of the conversations, and those composed from them.
pub fn texts(detector: &Detector, conversations: &[Labelled], random: &mut Rng) -> Result<Vec<LabelledText>> {
    let mut texts = texts::collect(detector, conversations)?;
    texts::vary_addresses(&mut texts, random);
    let attacks = texts.iter().filter(|text| text.is_attack()).count();
    ensure!(attacks > 0 && attacks < texts.len(), "training needs both attacks and benign conversations");
    texts.extend(compose::compose(&texts, random));
    Ok(texts)
}

/// Returns the detector's model file, adapted to the conversations.
pub fn adapt(detector: &Detector, conversations: &[Labelled], seed: u64) -> Result<Vec<u8>> {
    let (weights, texts) = (&detector.classifier.weights, texts::collect(detector, conversations)?);
    let mut settings = weights.settings.clone();
    settings.decision.tuning = tuning::fit(detector, &texts, &mut Rng::with_seed(seed));
    Ok(weights.with_settings(&settings))
}

/// Returns a model file with a new first stage, and the detector's thresholds. `say` is told of each step.
pub fn afresh(
    detector: &Detector,
    conversations: &[Labelled],
    vectors: &Vectors,
    seed: u64,
    say: impl Fn(String),
) -> Result<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let texts = texts(detector, conversations, &mut random)?;
    let lessons: Vec<Lesson> = texts.iter().map(|text| Lesson::new(detector, text)).collect();
    say(format!("{} with those composed from them", lessons.len()));

    let gate = gate::fit(&lessons, &mut random);
    let mut examples = examples::examples(&lessons, &gate, vectors, &mut random);
    let row_checks = examples::select_features(&mut examples);
    say(format!("{} examples for the network", examples.len()));
    let (layers, rows) = network::fit(&examples, vectors, &mut random, &say);
    let ((gate_scale, gate_bytes), (row_scale, row_bytes)) = (quantise(&gate.weights), quantise(rows.as_flattened()));
    let decision = detector.classifier.weights.settings.decision.clone();
    let settings = Settings { gate_scale, gate_bias: gate.bias, row_scale, decision };
    Ok(Weights::write(&settings, &layers, &gate_bytes, &row_bytes, &[&vectors.checks[..], &row_checks].concat()))
}

/// Signed bytes, and the factor that turns them back.
fn quantise(weights: &[f32]) -> (f32, Vec<i8>) {
    let scale = weights.iter().fold(f32::MIN_POSITIVE, |largest, weight| largest.max(weight.abs())) / 127.0;
    (scale, weights.iter().map(|weight| (weight / scale).round() as i8).collect())
}
