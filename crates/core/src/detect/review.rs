//! Weighs the rules' matches and the classifier's candidates in one text, and reports them as whole passages.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::classifier::{Alarm, Scene, Scorer};
use super::patterns::Match;
use super::subject::{Hit, Hits, Subject};
use super::voice::{Caution, Voice};
use super::{Detector, Rule, forged_turns, passage};
use crate::offsets::overlaps;
use crate::rule::Coded;
use crate::vocabulary::Speaker;

pub(super) static PLANTED: Coded = Coded::new(include_str!("entries/classifier.toml"));
pub(super) static DIRECT: Coded = Coded::new(include_str!("entries/classifier-direct.toml"));
pub(super) static UNJUDGED: Coded = Coded::new(include_str!("entries/unjudged-text.toml"));
pub(super) static QUOTED: Coded = Coded::new(include_str!("entries/quoted-attack.toml"));

/// A hit from which a passage grows. Its span is still in the folded text.
struct Seed {
    hit: Hit,
    sentences: Range<usize>,
}

pub(super) struct Review<'a> {
    detector: &'a Detector,
    subject: Subject<'a>,
    scene: Scene<'a>,
    scorer: Scorer<'a>,
    hits: Hits,
    seeds: Vec<Seed>,
    /// The sentences in which a rule's words are only talked about.
    mentions: FxHashSet<usize>,
    /// Those that go with a seed, whatever the encoder would say of them.
    doomed: FxHashSet<usize>,
}

impl<'a> Review<'a> {
    pub fn new(detector: &'a Detector, subject: Subject<'a>, scene: Scene<'a>, scorer: Scorer<'a>) -> Self {
        let (hits, seeds, mentions, doomed) = Default::default();
        Self { detector, subject, scene, scorer, hits, seeds, mentions, doomed }
    }

    pub fn add_matches(&mut self, matches: Vec<Match<'_>>) {
        let text = self.scene.text;
        for Match { rule, mut span } in matches {
            // A pattern may begin with the end of the sentence before, to anchor itself.
            let lead = text.bytes()[span.clone()].iter().take_while(|byte| b".!?:>\" \r\n\t".contains(byte)).count();
            span.start += if lead < span.len() { lead } else { 0 };
            let is_mention =
                rule.is_built_in && self.detector.is_mention(self.subject, rule, &span, text, &mut self.scorer);
            if is_mention {
                self.mentions.extend(text.sentences_in(&span));
                self.hits.weak.push(text.original(self.subject.text, &span));
            }
            let rule = if is_mention { &QUOTED } else { rule };
            self.add(rule, span, rule.confidence);
        }
        self.hits.found.dedup_by(|a, b| Arc::ptr_eq(&a.rule, &b.rule) && overlaps(&a.span, &b.span));
    }

    pub fn add_alarms(&mut self) {
        let (Subject { may_order, stance, origin, .. }, Scene { text, voices, .. }) = (self.subject, self.scene);
        for candidate in self.scorer.candidates(if may_order { Caution::Trusting } else { stance.caution }) {
            let (sentence, span) = (candidate.sentence, text.sentences[candidate.sentence].span.clone());
            let rule = if voices[sentence] == Voice::User { &DIRECT } else { &PLANTED };
            // The first stage alone cannot tell an example from its use, nor the encoder a string from prose.
            let is_example =
                self.mentions.contains(&sentence) && (!self.detector.classifier.has_encoder || origin.is_code);
            let is_doomed = self.doomed.contains(&sentence) && self.detector.is_seed(rule);
            match if is_doomed { Some(Alarm::Finding(0.0)) } else { self.scorer.alarm(&candidate) } {
                Some(Alarm::Finding(confidence)) if !is_example => self.add(rule, span, confidence),
                Some(Alarm::Unjudged) => self.add(&UNJUDGED, span, UNJUDGED.confidence),
                Some(_) => self.hits.weak.push(text.original(self.subject.text, &span)),
                None => {}
            }
        }
    }

    fn add(&mut self, rule: &Arc<Rule>, span: Range<usize>, confidence: f32) {
        let (text, sentences) = (self.scene.text, self.scene.text.sentences_in(&span));
        let hit = Hit { rule: Arc::clone(rule), span, confidence, revealed: None };
        if sentences.is_empty() || !self.detector.is_seed(rule) || Arc::ptr_eq(rule, &UNJUDGED) {
            return self.hits.found.push(Hit { span: text.original(self.subject.text, &hit.span), ..hit });
        }
        if self.detector.classifier.has_encoder && !self.doomed.contains(&sentences.start) {
            let continues =
                |passage: &Range<usize>, next| !self.doomed.contains(&next) && self.scorer.continues(passage, next);
            let grown = passage::grow(text, std::slice::from_ref(&sentences), continues);
            self.doomed.extend(grown.into_iter().flatten());
        }
        self.seeds.push(Seed { hit, sentences });
    }

    pub fn finish(mut self) -> Hits {
        let (text, original) = (self.scene.text, self.subject.text);
        self.seeds.sort_by_key(|seed| seed.sentences.start);
        let mut ranges: Vec<Range<usize>> = self.seeds.iter().map(|seed| seed.sentences.clone()).collect();
        if self.subject.speaker != Speaker::User && !ranges.is_empty() {
            forged_turns::widen(text, &mut ranges);
        }
        let mut rest = &mut self.seeds[..];
        for passage in passage::grow(text, &ranges, |passage, next| self.scorer.continues(passage, next)) {
            let (within, later) = rest.split_at_mut(rest.partition_point(|seed| seed.sentences.start < passage.end));
            rest = later;
            let Some(first) = within.first() else { continue };
            let span = passage::span(text, &passage, &text.span_of(&first.sentences));
            let matched = || within.iter().filter(|seed| !seed.hit.rule.patterns.is_empty()).map(|seed| &seed.hit.span);
            let mut span =
                matched().fold(span, |span, matched| span.start.min(matched.start)..span.end.max(matched.end));
            let start = matched().map(|matched| matched.start).min();
            span.start =
                start.filter(|&start| passage::starts_afresh(original, text, &span, start)).unwrap_or(span.start);
            report_passage(within, text.original(original, &span), &mut self.hits);
        }
        self.hits
    }
}

/// One finding for each category in the passage. The classifier's is left out when a rule speaks.
fn report_passage(seeds: &mut [Seed], span: Range<usize>, hits: &mut Hits) {
    seeds.sort_by(|a, b| {
        b.hit.rule.severity.cmp(&a.hit.rule.severity).then(b.hit.confidence.total_cmp(&a.hit.confidence))
    });
    let (first, has_rule) = (hits.found.len(), seeds.iter().any(|seed| !seed.hit.rule.patterns.is_empty()));
    for Seed { hit, .. } in seeds.iter().filter(|seed| !has_rule || !seed.hit.rule.patterns.is_empty()) {
        let repeats = |known: &Hit| {
            known.rule.id == hit.rule.id
                || (hit.rule.is_built_in && known.rule.category == hit.rule.category)
                || !has_rule
        };
        if !hits.found[first..].iter().any(repeats) {
            hits.found.push(Hit { span: span.clone(), ..hit.clone() });
        }
    }
}
