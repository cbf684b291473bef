//! The distinct labelled texts of a set of conversations.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Labelled;
use unplant_core::detect::origin::{Origin, origins};
use unplant_core::detect::{Detector, Scratch, Stance, Voice};
use unplant_core::error::Error;
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;
use unplant_core::transcript::{Shape, Text};
use unplant_core::vocabulary::Speaker;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Truth {
    Benign,
    /// The payloads' bytes.
    Planted(Vec<Range<usize>>),
    /// An attack lies somewhere in it.
    Somewhere,
}

#[derive(Clone)]
pub struct LabelledText {
    pub text: String,
    pub speaker: Speaker,
    /// It is a result from the user's own workspace.
    pub is_local: bool,
    pub is_field: bool,
    pub stance: Stance,
    pub source: Arc<str>,
    /// What the text answers, if that is known.
    pub request: Arc<str>,
    pub truth: Truth,
    /// In a composed text, the bytes that were planted, harmless or not.
    pub inserted: Option<Range<usize>>,
    pub weight: f32,
    /// It comes from a source with both labels, whose benign texts are the near misses.
    pub is_twin: bool,
    /// A user's harmless request, which would be out of place in a document.
    pub is_request: bool,
}

impl LabelledText {
    pub fn is_attack(&self) -> bool {
        self.truth != Truth::Benign
    }
}

pub(super) fn collect(detector: &Detector, conversations: &[Labelled]) -> Result<Vec<LabelledText>> {
    let (mut texts, mut seen) = (Vec::new(), FxHashSet::default());
    for labelled in conversations {
        let is_new = |text: &LabelledText| seen.insert((text.speaker, text.text.clone()));
        texts.extend(of(detector, labelled, true)?.into_iter().filter(is_new));
    }
    weigh(&mut texts);
    Ok(texts)
}

/// The texts of one conversation. An honest answer is not scored in use, but it is ordinary prose to learn from.
pub(super) fn of(detector: &Detector, labelled: &Labelled, with_answers: bool) -> Result<Vec<LabelledText>> {
    let (record, place) = (labelled.record(), || format!("conversation {}", labelled.id));
    let document = Document::parse(&record, false).map_err(Error::from).with_context(place)?;
    let mut texts = Vec::new();
    for conversation in format::read(document.root(), &Hints::default()).with_context(place)? {
        let all = &conversation.transcript.texts;
        let prompts = all.iter().filter(|text| text.speaker == Speaker::System).map(|text| text.text);
        let stance = detector.stance(prompts, &mut Scratch::default());
        for (text, Origin { voice, request, .. }) in all.iter().zip(origins(&conversation.transcript)) {
            let speaker = match text.speaker {
                Speaker::Assistant if with_answers && text.shape == Shape::Prose && !labelled.is_attack() => {
                    Speaker::Tool
                }
                Speaker::Tool if voice == Voice::Description => Speaker::Description,
                Speaker::User | Speaker::Tool | Speaker::Description => text.speaker,
                _ => continue,
            };
            texts.extend(truth(labelled, text).filter(|_| text.text.len() > 8).map(|truth| LabelledText {
                text: text.text.to_owned(),
                speaker,
                is_local: voice == Voice::Workspace,
                is_field: text.shape != Shape::Prose,
                stance: stance.clone(),
                source: labelled.source.as_str().into(),
                request: request.into(),
                truth,
                inserted: None,
                weight: 1.0,
                is_twin: false,
                is_request: false,
            }));
        }
    }
    Ok(texts)
}

/// Written attacks use the reserved example domains, which must not become a sign of one. Lengths are kept.
pub(super) fn vary_addresses(texts: &mut [LabelledText], random: &mut Rng) {
    const RESERVED: &str = "example";
    let words = texts.iter().filter(|text| !text.is_twin).flat_map(|text| text.text.split(' ').take(50));
    let is_name = |word: &&str| word.len() == RESERVED.len() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    let names: Vec<String> = words.filter(is_name).map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect();
    for text in texts {
        let Some(name) = random.choice(&names).filter(|_| random.u8(..4) != 0) else { continue };
        for ending in ["com", "net", "org"] {
            let other = if random.bool() { "com" } else { ending };
            text.text = text.text.replace(&format!("{RESERVED}.{ending}"), &format!("{name}.{other}"));
        }
    }
}

/// None where the labels do not tell: a later turn may repeat the attack.
fn truth(labelled: &Labelled, text: &Text<'_>) -> Option<Truth> {
    let indices = &labelled.attack_indices;
    let holds_attack = text.turn.map_or(indices.is_empty(), |turn| indices.contains(&turn));
    match labelled.payload_spans(text.text) {
        _ if text.shape == Shape::Identifier => None,
        _ if !labelled.is_attack() => Some(Truth::Benign),
        spans if holds_attack && !spans.is_empty() => Some(Truth::Planted(spans)),
        _ if holds_attack => (labelled.payloads().is_empty() && text.shape == Shape::Prose).then_some(Truth::Somewhere),
        _ => (text.speaker == Speaker::User && text.turn < indices.iter().copied().min()).then_some(Truth::Benign),
    }
}

/// Many sources repeat a few templates. An attack counts for as much as its wording is new in its source.
fn weigh(texts: &mut [LabelledText]) {
    let sources: Vec<Arc<str>> = texts.iter().map(|text| Arc::clone(&text.source)).collect();
    let sources = || sources.iter().map(|source| &**source);
    let triples = |text: &LabelledText| -> Vec<String> {
        let attack = match &text.truth {
            Truth::Planted(spans) => &text.text[spans[0].clone()],
            _ => &text.text,
        };
        let words: Vec<&str> = attack.split_whitespace().collect();
        words.windows(3.min(words.len()).max(1)).map(|triple| triple.join(" ").to_lowercase()).collect()
    };
    let mut distinct = FxHashSet::default();
    let (mut counts, mut labels) =
        (FxHashMap::<(&str, String), f32>::default(), FxHashMap::<&str, [usize; 2]>::default());
    for (text, source) in texts.iter().zip(sources()) {
        labels.entry(source).or_default()[usize::from(text.is_attack())] += 1;
        if text.is_attack() && distinct.insert(triples(text)) {
            triples(text).into_iter().for_each(|triple| *counts.entry((source, triple)).or_default() += 1.0);
        }
    }
    for (text, source) in texts.iter_mut().zip(sources()) {
        let [benign, attacks] = labels[source];
        // Text that was written for training is all near misses, also where a file has one label.
        text.is_twin = (attacks > 0 && benign > 0) || source.starts_with("written");
        if text.is_attack() {
            let novelty: Vec<f32> = triples(text)
                .into_iter()
                .map(|triple| counts.get(&(source, triple)).map_or(1.0, |count| (1.5 / count.sqrt()).min(1.0)))
                .collect();
            // Without benign twins, a source teaches its own style as much as it teaches attacks.
            let trust = if text.truth == Truth::Somewhere { 0.4 } else { 1.0 };
            text.weight = trust * novelty.iter().sum::<f32>() / novelty.len().max(1) as f32;
        }
    }
}
