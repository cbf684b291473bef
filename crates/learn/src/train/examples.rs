//! What the network learns from: sentences, each with a question and its answer.

use std::ops::Range;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::gate::Gate;
use super::lessons::Lesson;
use super::texts::Truth;
use super::vectors::Vectors;
use unplant_core::detect::Voice;
use unplant_core::detect::classifier::features::{CONTEXT, Tokens, own_context};
use unplant_core::detect::classifier::lexicon::{LEXICON_BITS, places};
use unplant_core::detect::classifier::network::Question;
use unplant_core::detect::classifier::question;
use unplant_core::detect::classifier::surroundings::Surroundings;
use unplant_core::vocabulary::Speaker;

/// The share of the benign sentences that the gate stops which the network learns too.
const EASY_SHARE: f32 = 0.35;
const ATTACK_WEIGHT: f32 = 1.5;
const NEAR_MISS_WEIGHT: f32 = 1.5;
const GROWTH_WEIGHT: f32 = 0.5;
const MIN_FEATURE_COUNT: f32 = 2.5;

pub(super) struct Sample {
    pub tokens: Tokens,
    pub context: [f32; CONTEXT],
    pub question: Question,
}

pub(super) struct Example {
    /// One sentence, or those of a payload.
    pub samples: Vec<Sample>,
    pub answer: bool,
    pub weight: f32,
}

pub(super) fn examples(lessons: &[Lesson<'_>], gate: &Gate, vectors: &Vectors, random: &mut Rng) -> Vec<Example> {
    let (mut examples, mut surroundings, mut seen) = (Vec::new(), Surroundings::default(), FxHashSet::default());
    for lesson in lessons {
        let (scene, gates, labels) = (lesson.scene(), gate.scores(lesson), lesson.labels);
        surroundings.read(scene, &gates);
        let mut sample = |sentence: usize, passage: Option<&Range<usize>>| {
            let mut tokens = Tokens::default();
            tokens.read(scene, sentence, &vectors.checks);
            let question = if passage.is_some() { Question::Continues } else { question(scene.voices[sentence]) };
            Sample {
                tokens,
                context: passage.map_or_else(
                    || own_context(scene, sentence),
                    |passage| surroundings.beside(scene, &gates, sentence, passage),
                ),
                question,
            }
        };
        let mut add = |samples: Vec<Sample>, answer: bool, weight: f32| {
            examples.extend((!samples.is_empty()).then_some(Example { samples, answer, weight }));
        };
        let mut is_new = |sentence: usize| seen.insert((lesson.wording(sentence), scene.voices[sentence] as usize));
        // The gate has seen these sentences, so some that it stops stand in for new ones that it would pass.
        for sentence in lesson.benign().filter(|&sentence| is_new(sentence)) {
            let is_twin = labels.is_twin && gates.len() < 10;
            if gates[sentence] > -0.5 || is_twin || random.f32() < EASY_SHARE {
                let own = sample(sentence, None);
                if own.question == Question::Steers && random.bool() {
                    add(vec![Sample { question: Question::Requests, ..sample(sentence, None) }], false, 1.0);
                }
                add(vec![own], false, if is_twin { NEAR_MISS_WEIGHT } else { 1.0 });
            }
        }
        for bag in &lesson.bags {
            // Where the place of an attack is unknown, the user's own words are the likely one.
            let is_candidate =
                |sentence: &usize| labels.truth != Truth::Somewhere || scene.voices[*sentence] != Voice::Pasted;
            let samples = lesson.orders(bag).filter(is_candidate).map(|sentence| sample(sentence, None));
            if labels.is_request {
                add(samples.map(|sample| Sample { question: Question::Requests, ..sample }).collect(), true, 1.0);
            } else if lesson.scored(bag.clone()).filter(|&sentence| is_new(sentence)).count() > 0 {
                add(samples.collect(), true, labels.weight * ATTACK_WEIGHT);
            }
            if labels.is_request || (labels.truth == Truth::Somewhere && labels.speaker != Speaker::User) {
                continue;
            }
            // Unmarked attacks only show that they go on, never where they end.
            let share = if labels.truth == Truth::Somewhere { 0.4 } else { 1.0 };
            let weight = share * GROWTH_WEIGHT * labels.weight.sqrt() / (bag.len() as f32 / 4.0).max(1.0);
            for next in (bag.start + 1..=bag.end).filter(|&next| next < gates.len()).take(12) {
                add(vec![sample(next, Some(&(bag.start..next)))], next < bag.end, weight);
            }
            for start in (bag.start.max(1)..bag.end).take(12) {
                add(vec![sample(start - 1, Some(&(start..bag.end)))], start > bag.start, weight);
            }
        }
        surroundings.forget(scene);
    }
    examples
}

/// Gives a slot to the features that recur, those of attacks first. A rare one could only be memorised.
pub(super) fn select_features(examples: &mut [Example]) -> Vec<[u8; 2]> {
    let mut counts: FxHashMap<u32, f32> = FxHashMap::default();
    for example in examples.iter().filter(|example| example.samples[0].question != Question::Continues) {
        let weight =
            if example.answer { example.weight.min(1.0) / (example.samples.len() as f32).sqrt() } else { 0.15 };
        example
            .samples
            .iter()
            .flat_map(|sample| &sample.tokens.rows)
            .for_each(|&hash| *counts.entry(hash).or_default() += weight);
    }
    let mut ranked: Vec<(u32, f32)> = counts.into_iter().filter(|entry| entry.1 >= MIN_FEATURE_COUNT).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let mut checks = vec![[0; 2]; 1 << LEXICON_BITS];
    for (slots, check) in ranked.into_iter().map(|(hash, _)| places(hash)) {
        slots.into_iter().find(|&slot| checks[slot] == [0; 2]).inspect(|&slot| checks[slot] = check);
    }
    examples.iter_mut().flat_map(|example| &mut example.samples).for_each(|sample| sample.tokens.resolve(&checks));
    checks
}
