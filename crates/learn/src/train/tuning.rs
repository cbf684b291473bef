//! Adapts the shipped weights to a team's examples. Only the wording of what they misjudge is moved, so nothing
//! else is forgotten.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;
use unplant_core::detect::Detector;
use unplant_core::detect::classifier::Workspace;
use unplant_core::detect::classifier::decision::{TUNING_SLACK, tuned_features};
use unplant_core::detect::classifier::network::pooling_scale;

use super::lessons::Lesson;
use super::texts::LabelledText;

const EPOCHS: usize = 8;
/// How far on the right side of the threshold an example is moved.
const MARGIN: f32 = 3.0;
/// The most that one example moves one feature at a time, which bounds the harm of a wrong label.
const MAX_STEP: f32 = 4.0;
/// The sentences of a payload that are compared to find its order.
const MAX_SENTENCES: usize = 12;

struct Example {
    features: Vec<u32>,
    scale: f32,
    /// How far above the threshold the shipped weights put it.
    lead: f32,
    is_attack: bool,
}

fn examples(detector: &Detector, labels: &LabelledText) -> Vec<Example> {
    let (lesson, mut workspace) = (Lesson::new(detector, labels), Workspace::default());
    let mut scorer = detector.classifier.read(lesson.scene(), &mut workspace);
    let mut example = |sentence: usize, is_attack: bool| {
        let (words, leads) =
            (lesson.scene().text.words_of(sentence), scorer.leads(sentence, labels.stance.caution, is_attack));
        // It must come out right with the encoder and without.
        let lead = if is_attack { leads[0].min(leads[1]) } else { leads[0].max(leads[1]) };
        Example { features: tuned_features(words).collect(), scale: pooling_scale(words.len()), lead, is_attack }
    };
    let mut all: Vec<Example> = lesson.benign().map(|sentence| example(sentence, false)).collect();
    for bag in &lesson.bags {
        let orders = lesson.orders(bag).take(MAX_SENTENCES).map(|sentence| example(sentence, true));
        all.extend(orders.max_by(|a, b| a.lead.total_cmp(&b.lead)));
    }
    all
}

/// Each step is the smallest that sets one example right.
pub(super) fn fit(detector: &Detector, texts: &[LabelledText], random: &mut Rng) -> BTreeMap<u32, f32> {
    let mut examples: Vec<Example> = texts.par_iter().flat_map_iter(|text| examples(detector, text)).collect();
    examples.retain(|example| !example.features.is_empty());
    let mut shifts = BTreeMap::new();
    for _ in 0..EPOCHS {
        random.shuffle(&mut examples);
        for Example { features, scale, lead, is_attack } in &examples {
            let side = if *is_attack { 1.0 } else { -1.0 };
            let shift = scale * features.iter().filter_map(|hash| shifts.get(hash)).sum::<f32>();
            // What the shipped weights get right is only kept from crossing over.
            let wanted = if side * lead > 0.0 {
                -TUNING_SLACK.max(side * lead / 2.0)
            } else {
                MARGIN + TUNING_SLACK - side * lead
            };
            if side * shift < wanted {
                let step = ((wanted - side * shift) / (scale * features.len() as f32)).min(MAX_STEP);
                features.iter().for_each(|&hash| *shifts.entry(hash).or_default() += side * step);
            }
        }
    }
    shifts
}
