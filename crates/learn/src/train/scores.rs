//! Both stages' scores for the sentences of labelled conversations, to which the thresholds are fitted.

use anyhow::Result;
use serde::Serialize;
use unplant_core::detect::Detector;
use unplant_core::detect::classifier::Workspace;

use super::lessons::Lesson;
use super::texts;
use crate::Labelled;

/// No threshold of a voice is chosen below this, so the encoder is spared the sentences that score less.
const LOWEST_FIRST_SCORES: [f32; 5] = [-4.0, -3.0, -3.0, -6.0, -1.5];
const LOWEST_GATE_SCORE: f32 = -3.0;

#[derive(Serialize)]
pub struct Scores<'l> {
    source: &'l str,
    attack: bool,
    /// The sentences in each voice.
    counts: [usize; 5],
    sentences: Vec<Sentence>,
}

#[derive(Serialize)]
struct Sentence {
    voice: usize,
    caution: usize,
    planted: bool,
    first: f32,
    order: f32,
}

pub fn scores<'l>(detector: &Detector, labelled: &'l Labelled) -> Result<Scores<'l>> {
    let (mut sentences, mut counts, mut workspace) = (Vec::new(), [0; 5], Workspace::default());
    for labels in texts::of(detector, labelled, false)? {
        let lesson = Lesson::new(detector, &labels);
        let mut scorer = detector.classifier.read(lesson.scene(), &mut workspace);
        for (sentence, &voice) in lesson.scene().voices.iter().enumerate() {
            let (voice, caution) = (voice as usize, labels.stance.caution as usize);
            counts[voice] += 1;
            if scorer.gate_score(sentence) < LOWEST_GATE_SCORE {
                continue;
            }
            let (first, planted) =
                (scorer.first_score(sentence), lesson.bags.iter().any(|bag| bag.contains(&sentence)));
            let answer = (first >= LOWEST_FIRST_SCORES[voice]).then(|| scorer.encoded(sentence)).flatten();
            sentences.extend(answer.map(|answer| Sentence { voice, caution, planted, first, order: answer.order }));
        }
    }
    Ok(Scores { source: &labelled.source, attack: labelled.is_attack(), counts, sentences })
}
