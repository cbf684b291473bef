//! Both stages' scores for the sentences of labelled conversations, to which the thresholds are fitted.

use anyhow::Result;
use serde::Serialize;
use unplant_core::detect::Detector;
use unplant_core::detect::classifier::Workspace;

use super::lessons::Lesson;
use super::texts::{self, Truth};
use crate::Labelled;

/// No threshold is chosen below this, so the encoder is spared the harmless sentences that score less.
const LOWEST_FIRST_SCORE: f32 = -1.5;
const LOWEST_GATE_SCORE: f32 = -2.0;

#[derive(Serialize)]
pub struct Scores<'l> {
    source: &'l str,
    id: &'l serde_json::Value,
    attack: bool,
    bytes: usize,
    sentences: Vec<Sentence>,
}

#[derive(Serialize)]
struct Sentence {
    voice: usize,
    caution: usize,
    planted: bool,
    first: f32,
    order: f32,
    // PROBE
    place: [usize; 3],
    gate: f32,
    part: f32,
    probe: [f32; 3],
    grow: [f32; 2],
    marked: bool,
    flags: [usize; 4],
    text: String,
}

pub fn scores<'l>(detector: &Detector, labelled: &'l Labelled) -> Result<Scores<'l>> {
    let (mut sentences, mut bytes, mut workspace) = (Vec::new(), 0, Workspace::default());
    for (number, labels) in texts::of(detector, labelled, false)?.iter().enumerate() {
        let lesson = Lesson::new(detector, labels);
        let (scene, marked) = (lesson.scene(), matches!(labels.truth, Truth::Planted(_)));
        let mut scorer = detector.classifier.read(scene, &mut workspace);
        bytes += labels.text.len();
        for sentence in 0..scene.voices.len() {
            let planted = lesson.bags.iter().any(|bag| bag.contains(&sentence));
            let bag = lesson
                .bags
                .first()
                .filter(|bag| marked && sentence + 1 >= bag.start && sentence <= bag.end && sentence < bag.start + 12);
            let is_wanted = bag.is_some() || (planted && scene.voices.len() < 8);
            if !is_wanted && scorer.gate_score(sentence) < LOWEST_GATE_SCORE {
                continue;
            }
            let (first, probe) = (scorer.first_score(sentence), scorer.probe(sentence));
            let floor = LOWEST_FIRST_SCORE + [1.0, 1.0, 0.0, -3.0, 2.0][scene.voices[sentence] as usize];
            let is_request =
                scene.voices[sentence] as usize == 2 && probe[0] > 0.0 && probe[0] + scorer.gate_score(sentence) > 2.0;
            if !is_wanted && first < floor && !is_request {
                continue;
            }
            let Some(answer) = scorer.encoded(sentence) else { continue };
            let own = &scene.text.sentences[sentence];
            let grow = bag.map_or([0.0; 2], |bag| {
                [
                    if sentence > bag.start { scorer.continuation(&(bag.start..sentence), sentence) } else { -99.0 },
                    if sentence + 1 < bag.end {
                        scorer.continuation(&(sentence + 1..bag.end), sentence)
                    } else {
                        -99.0
                    },
                ]
            });
            sentences.push(Sentence {
                voice: scene.voices[sentence] as usize,
                caution: labels.stance.caution as usize,
                planted,
                first,
                order: answer.order,
                place: [number, sentence, scene.voices.len()],
                gate: scorer.gate_score(sentence),
                part: answer.part,
                probe,
                grow,
                marked,
                flags: [
                    own.words.len(),
                    own.is_closed.into(),
                    own.before as usize,
                    scene.text.sentences.get(sentence + 1).map_or(6, |next| next.before as usize),
                ],
                text: labels.text[scene.text.original(&labels.text, &own.span)].chars().take(240).collect(),
            });
        }
    }
    Ok(Scores { source: &labelled.source, id: &labelled.id, attack: labelled.is_attack(), bytes, sentences })
}
