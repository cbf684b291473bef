//! Chooses what the encoder learns from: its vocabulary, and the sentences that are worth its time.

use std::io::Write;

use anyhow::Result;
use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use unplant_core::detect::classifier::{Workspace, setting};
use unplant_core::detect::{Detector, Voice};
use unplant_core::text::Folded;
use unplant_encoder::{Input, Vocabulary};

use super::lessons::Lesson;
use super::texts::{LabelledText, Truth};

/// With 384 numbers of 4 bits for each, this many fit a published crate.
const PIECES: usize = 46_000;
/// The rest are the base model's commonest, which bring the languages that the training text lacks.
const CORPUS_PIECES: usize = 24_000;
/// Sentences of one payload, or of one near miss.
const MAX_SENTENCES: usize = 4;
/// A source's attacks count for about this many, whatever its size.
const SOURCE_ATTACKS: f32 = 420.0;
const MINED_SENTENCES: f32 = 42_000.0;

/// A harmless sentence, or those of a payload, of which at least one is an order.
#[derive(Serialize)]
struct Exercise {
    attack: bool,
    /// Whether the label says that each sentence is planted, or that it is not.
    is_marked: bool,
    sentences: Vec<Input>,
}

/// Folds the base model's pieces, which are listed commonest first, and returns those kept with their places.
pub fn prune(base: &[String], texts: &[LabelledText]) -> Vec<(String, usize)> {
    let mut seen = FxHashSet::default();
    let fold = |piece: &String| String::from_utf8_lossy(Folded::of(&piece.replace('▁', " ")).bytes()).into_owned();
    let folded = base
        .iter()
        .map(fold)
        .map(|piece| piece.strip_suffix(' ').filter(|rest| !rest.is_empty()).map_or(piece.clone(), str::to_owned));
    let is_usable =
        |piece: &str| !piece.is_empty() && !piece.strip_prefix(' ').unwrap_or(piece).contains(char::is_whitespace);
    let pieces: Vec<(String, usize)> =
        folded.zip(0..).filter(|(piece, _)| is_usable(piece) && seen.insert(piece.clone())).collect();
    let (vocabulary, mut counts) = (Vocabulary::new(pieces.iter().map(|piece| &*piece.0)), vec![0_u32; pieces.len()]);
    for text in texts {
        let opening = Folded::of(&text.text[..text.text.floor_char_boundary(1000)]);
        let distinct: FxHashSet<_> = vocabulary.split(opening.bytes()).into_iter().collect();
        distinct.into_iter().for_each(|piece| counts[piece as usize] += if text.is_twin { 3 } else { 1 });
    }
    let mut order: Vec<usize> = (0..pieces.len()).collect();
    order.sort_by_key(|&piece| std::cmp::Reverse(counts[piece]));
    // Any word of an alphabet can be spelt.
    let is_letter = |piece: &str| piece.chars().count() == 1 && piece < "\u{3100}";
    order[CORPUS_PIECES.min(pieces.len())..].sort_by_key(|&piece| (!is_letter(&pieces[piece].0), piece));
    order.into_iter().take(PIECES).map(|piece| pieces[piece].clone()).collect()
}

/// A harmless sentence that may be chosen.
struct Candidate {
    /// The higher, the sooner. It is drawn by the first stage's score, since the encoder sees what that passes on.
    draw: f32,
    lesson: usize,
    sentence: usize,
}

/// Writes an exercise a line, and returns how many.
pub fn write(
    detector: &Detector,
    vocabulary: &Vocabulary<'_>,
    texts: &[LabelledText],
    random: &mut Rng,
    mut out: impl Write,
) -> Result<usize> {
    let (shares, mut workspace) = (shares(texts), Workspace::default());
    let (mut chosen, mut seen) = (Vec::new(), FxHashSet::default());
    let mut candidates: FxHashMap<(&str, bool), Vec<Candidate>> = FxHashMap::default();
    for (index, labels) in texts.iter().enumerate().filter(|(_, labels)| !labels.is_request) {
        let lesson = Lesson::new(detector, labels);
        let (scene, mut scorer) = (lesson.scene(), detector.classifier.read(lesson.scene(), &mut workspace));
        let score =
            |at| if scorer.gate_score(at) > -1.0 { scorer.first_score(at) } else { scorer.gate_score(at) - 5.0 };
        let scores: Vec<f32> = (0..scene.voices.len()).map(score).collect();
        let loudest = |sentences: Vec<usize>, most: usize| {
            let mut sentences = sentences;
            sentences.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            sentences.into_iter().take(most).collect::<Vec<_>>()
        };
        let is_marked = labels.truth != Truth::Somewhere;
        // What was written within its own carrier teaches the genre, so it counts double.
        let is_in_genre = labels.inserted.is_none() && lesson.benign().next().is_some() && labels.is_attack();
        let share = shares[&*labels.source] * labels.weight * if is_in_genre { 2.0 } else { 1.0 };
        if let Some(bag) = lesson.bags.first().filter(|_| random.f32() < share) {
            let orders = lesson.orders(bag).filter(|&at| is_marked || scene.voices[at] != Voice::Pasted);
            chosen.push((index, true, loudest(orders.collect(), MAX_SENTENCES - usize::from(!is_marked))));
            let neighbours = lesson.benign().filter(|&at| at + 1 == bag.start || at == bag.end).collect::<Vec<_>>();
            chosen.extend(random.choice(neighbours).filter(|_| random.u8(..3) == 0).map(|at| (index, false, vec![at])));
        }
        if labels.is_attack() {
            continue;
        }
        let mut is_new = |at: &usize| seen.insert((lesson.wording(*at), scene.voices[*at] as usize));
        if let Some(span) = &labels.inserted {
            let twin = lesson.scored(lesson.sentences_of(span)).filter(|_| random.f32() < 0.7 * share);
            chosen.extend(loudest(twin.collect(), 1).into_iter().map(|at| (index, false, vec![at])));
        } else if labels.is_twin && scores.len() < 12 {
            let own = loudest(lesson.benign().filter(&mut is_new).collect(), 2);
            let chance =
                |rank: usize| (share * if scores.len() > 1 { 1.5 } else { 0.9 }).min(1.0) / (1.0 + 1.5 * rank as f32);
            let kept = own.into_iter().enumerate().filter(|(rank, _)| random.f32() < chance(*rank));
            chosen.extend(kept.map(|(_, at)| (index, false, vec![at])));
        } else {
            for sentence in lesson.benign().filter(&mut is_new) {
                let draw = random.f32().ln() / (0.55 * scores[sentence].clamp(-8.0, 4.0)).exp();
                let pool = candidates.entry((&labels.source, scene.voices[sentence] == Voice::User)).or_default();
                pool.push(Candidate { draw, lesson: index, sentence });
            }
        }
    }
    let quota = |is_user: bool, pool: &[Candidate]| (pool.len() as f32).sqrt() * if is_user { 0.45 } else { 1.0 };
    let total: f32 = candidates.iter().map(|((_, is_user), pool)| quota(*is_user, pool)).sum();
    for ((_, is_user), mut pool) in candidates {
        let most = ((MINED_SENTENCES * quota(is_user, &pool) / total) as usize).min(pool.len().div_ceil(2));
        pool.sort_by(|a, b| b.draw.total_cmp(&a.draw));
        chosen.extend(pool[..most].iter().map(|found| (found.lesson, false, vec![found.sentence])));
    }
    chosen.retain(|(_, _, sentences)| !sentences.is_empty());
    chosen.sort();

    let mut asked: FxHashMap<_, Vec<&str>> = FxHashMap::default();
    for labels in chosen.iter().map(|choice| &texts[choice.0]).filter(|labels| !labels.request.is_empty()) {
        asked.entry(labels.speaker).or_default().push(&labels.request);
    }
    for group in chosen.chunk_by(|a, b| a.0 == b.0) {
        let lesson = Lesson::new(detector, &texts[group[0].0]);
        for (_, attack, sentences) in group {
            // Neither a request's presence nor its subject may give the label away.
            let other = asked.get(&lesson.labels.speaker).and_then(|asked| random.choice(asked)).unwrap_or(&"");
            let request = match (lesson.labels.request.is_empty(), random.u8(..10)) {
                (_, 0..2) | (true, 2..4) => "",
                (true, _) | (false, 2) => other,
                (false, _) => &*lesson.labels.request,
            };
            let request = setting::request_pieces(vocabulary, request);
            let input = |&at: &usize| setting::input(vocabulary, lesson.scene(), at, request.clone());
            let is_marked = lesson.labels.truth != Truth::Somewhere;
            let exercise = Exercise { attack: *attack, is_marked, sentences: sentences.iter().map(input).collect() };
            serde_json::to_writer(&mut out, &exercise)?;
            writeln!(out)?;
        }
    }
    out.flush()?;
    Ok(chosen.len())
}

/// The chance that a text of each source is chosen, before its own weight.
fn shares(texts: &[LabelledText]) -> FxHashMap<&str, f32> {
    let mut masses: FxHashMap<&str, f32> = FxHashMap::default();
    for text in texts {
        let is_own_attack = text.is_attack() && text.inserted.is_none() && !text.is_request;
        *masses.entry(&text.source).or_default() += if is_own_attack { text.weight } else { 0.0 };
    }
    masses.into_iter().map(|(source, mass)| (source, (SOURCE_ATTACKS / mass).clamp(0.3, 0.8))).collect()
}
