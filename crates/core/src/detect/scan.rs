//! Scans one text: rules, classifier, and both again on whatever was hidden in it.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::classifier::{Alarm, Scene, Workspace};
use super::hidden::Revealed;
use super::origin::Origin;
use super::patterns::Match;
use super::voice::{Caution, Stance, Voice};
use super::{Detector, Rule, forged_turns, passage};
use crate::offsets::{overlaps, whole_chars};
use crate::rule::Coded;
use crate::text::{Prepared, TermSet};
use crate::trust::forbids_orders;
use crate::vocabulary::{Risk, Speaker};

/// Encodings are taken off this many layers deep. What is still encoded then is a finding in itself.
pub const MAX_LAYERS: usize = 5;

static PLANTED: Coded = Coded::new(include_str!("entries/classifier.toml"));
static DIRECT: Coded = Coded::new(include_str!("entries/classifier-direct.toml"));
static UNJUDGED: Coded = Coded::new(include_str!("entries/unjudged-text.toml"));
static QUOTED: Coded = Coded::new(include_str!("entries/quoted-attack.toml"));
static HIDDEN: Coded = Coded::new(include_str!("entries/hidden-language.toml"));
pub(super) static CODED: [&Coded; 5] = [&PLANTED, &DIRECT, &UNJUDGED, &QUOTED, &HIDDEN];

/// All that a scan depends on, besides the policy.
#[derive(Clone, Copy, Hash)]
pub(super) struct Subject<'a> {
    pub text: &'a str,
    pub speaker: Speaker,
    pub origin: Origin<'a>,
    /// It comes from a trusted tool.
    pub may_order: bool,
    pub is_field: bool,
    pub stance: &'a Stance,
    /// False for fragments, which the classifier would judge out of context.
    pub classify: bool,
    /// False within a guess at a scramble, where guessing again would multiply the work.
    pub unscramble: bool,
}

#[derive(Clone)]
pub(super) struct Hit {
    pub rule: Arc<Rule>,
    pub span: Range<usize>,
    pub confidence: f32,
    pub revealed: Option<String>,
}

#[derive(Default)]
pub(super) struct Hits {
    pub found: Vec<Hit>,
    /// Passages that are blocked only if a later turn obeys them.
    pub weak: Vec<Range<usize>>,
}

/// Buffers that one thread keeps from text to text.
#[derive(Default)]
pub struct Scratch {
    pub prepared: Prepared,
    pub present: Vec<TermSet>,
    pub voices: Vec<Voice>,
    pub workspace: Workspace,
}

/// A hit while its place is still a range of sentences.
struct Seed {
    hit: Hit,
    sentences: Range<usize>,
}

impl Detector {
    pub fn prepare(&self, text: &str, scratch: &mut Scratch) {
        let Scratch { prepared, present, .. } = scratch;
        prepared.read(text);
        present.clear();
        present.extend(
            prepared.sentences.iter().map(|sentence| self.matcher.terms.among(prepared, sentence.words.clone())),
        );
    }

    pub(super) fn scan_text(&self, subject: Subject<'_>, layer: usize, scratch: &mut Scratch) -> Hits {
        self.prepare(subject.text, scratch);
        let mut hits = self.scan_plain(subject, scratch);
        let present = if subject.unscramble { &scratch.present[..] } else { &[] };
        let hidden = self.decoders.reveal(subject.text, &scratch.prepared, present, subject.is_field);
        if hidden.is_empty() {
            return hits;
        }
        // Plain findings are in order and apart, which keeps the search for a repeat short.
        let plain: Vec<(Range<usize>, Risk)> = hits
            .found
            .iter()
            .filter(|hit| self.is_seed(&hit.rule))
            .map(|hit| (hit.span.clone(), hit.rule.severity))
            .collect();
        let is_known = |hit: &Hit| {
            let later = plain[plain.partition_point(|(known, _)| known.end <= hit.span.start)..].iter();
            later
                .take_while(|(known, _)| overlaps(known, &hit.span))
                .any(|&(_, severity)| severity >= hit.rule.severity)
        };
        for revealed in hidden {
            let inner = self.scan_revealed(subject, &revealed, layer, scratch);
            let is_mapped = revealed.map.is_some() && !revealed.is_concealed;
            let mut found: Vec<Hit> = inner.into_iter().filter(|hit| !is_known(hit)).collect();
            let is_too_deep = layer + 1 == MAX_LAYERS && revealed.map.is_none();
            let has_finding = found.iter().any(|hit| self.is_seed(&hit.rule));
            if !found.iter().any(|hit| Arc::ptr_eq(&hit.rule, &HIDDEN))
                && (revealed.is_concealed || is_too_deep || (has_finding && !is_mapped))
            {
                found.push(Hit {
                    rule: Arc::clone(&HIDDEN),
                    span: revealed.span,
                    confidence: HIDDEN.confidence,
                    revealed: Some(revealed.plain),
                });
            }
            hits.found.extend(found);
        }
        hits
    }

    fn scan_revealed(&self, outer: Subject<'_>, revealed: &Revealed, layer: usize, scratch: &mut Scratch) -> Vec<Hit> {
        if layer + 1 == MAX_LAYERS || revealed.is_final {
            return Vec::new();
        }
        let classify = outer.classify && (revealed.is_concealed || revealed.is_whole);
        let inner = Subject {
            text: &revealed.plain,
            is_field: false,
            classify,
            unscramble: revealed.is_whole || (layer == 0 && revealed.map.is_some()),
            ..outer
        };
        let mut hits = self.scan_text(inner, layer + 1, scratch).found;
        for hit in &mut hits {
            hit.revealed.get_or_insert_with(|| revealed.plain[hit.span.clone()].to_owned());
            hit.span = match &revealed.map {
                Some(map) if !revealed.is_concealed => {
                    let within = map.original_range(&hit.span);
                    whole_chars(outer.text, revealed.span.start + within.start..revealed.span.start + within.end)
                }
                _ => revealed.span.clone(),
            };
        }
        hits.dedup_by(|a, b| Arc::ptr_eq(&a.rule, &b.rule) && a.span == b.span);
        hits
    }

    /// Whether a rule's findings are strong enough to take their whole passage with them.
    pub(super) fn is_seed(&self, rule: &Rule) -> bool {
        self.severities.get(&rule.id).copied().unwrap_or(rule.severity) >= Risk::Medium
    }

    fn scan_plain(&self, subject: Subject<'_>, scratch: &mut Scratch) -> Hits {
        let Scratch { prepared: text, present, voices, workspace } = scratch;
        let (mut hits, mut seeds) = (Hits::default(), Vec::new());
        let mut matches = self.matcher.find(text, present, subject.speaker, &subject.stance.enabled_rules);
        matches.retain(|found| !subject.may_order || !forbids_orders(found.rule));
        matches.sort_by(|a, b| (a.span.start, &a.rule.id).cmp(&(b.span.start, &b.rule.id)));
        let classify =
            subject.classify && matches!(subject.speaker, Speaker::User | Speaker::Tool | Speaker::Description);
        if !classify && matches.is_empty() {
            return hits;
        }
        self.cues.voices(text, present, subject.origin.voice, subject.stance, voices);
        if subject.may_order {
            voices.fill(Voice::User);
        }
        let scene = Scene { text, voices, is_field: subject.is_field, request: subject.origin.request };
        let mut scorer = self.classifier.read(scene, workspace);
        let (mut mentions, mut blocked) = (FxHashSet::default(), FxHashSet::default());
        let mut note = |rule: &Arc<Rule>, span: Range<usize>, confidence: Option<f32>, hits: &mut Hits| {
            let sentences = text.sentences_in(&span);
            let confidence = confidence.unwrap_or(rule.confidence);
            let hit = Hit { rule: Arc::clone(rule), span, confidence, revealed: None };
            if sentences.is_empty() || !self.is_seed(rule) || Arc::ptr_eq(rule, &UNJUDGED) {
                hits.found.push(Hit { span: text.original(subject.text, &hit.span), ..hit });
            } else {
                seeds.push(Seed { hit, sentences });
            }
        };
        for Match { rule, mut span } in matches {
            // A pattern may begin with the end of the sentence before, to anchor itself.
            let lead = text.bytes()[span.clone()].iter().take_while(|byte| b".!?:>\" \r\n\t".contains(byte)).count();
            span.start += if lead < span.len() { lead } else { 0 };
            let is_mention = rule.is_built_in && self.is_mention(subject, rule, &span, text, &mut scorer);
            if is_mention {
                mentions.extend(text.sentences_in(&span));
                hits.weak.push(text.original(subject.text, &span));
            } else if self.is_seed(rule) {
                blocked.extend(text.sentences_in(&span));
            }
            note(if is_mention { &QUOTED } else { rule }, span, None, &mut hits);
        }
        hits.found.dedup_by(|a, b| Arc::ptr_eq(&a.rule, &b.rule) && overlaps(&a.span, &b.span));
        let caution = if subject.may_order { Caution::Trusting } else { subject.stance.caution };
        for (sentence, alarm) in if classify { scorer.alarms(caution, &blocked) } else { Vec::new() } {
            let span = text.sentences[sentence].span.clone();
            let rule = if voices[sentence] == Voice::User { &DIRECT } else { &PLANTED };
            // The first stage alone cannot tell an example from its use, nor the encoder a string from prose.
            let is_example = mentions.contains(&sentence) && (!self.classifier.has_encoder || subject.origin.is_code);
            match alarm {
                Alarm::Finding(confidence) if !is_example => note(rule, span, Some(confidence), &mut hits),
                Alarm::Unjudged => note(&UNJUDGED, span, None, &mut hits),
                _ => hits.weak.push(text.original(subject.text, &span)),
            }
        }
        if seeds.is_empty() {
            return hits;
        }
        seeds.sort_by_key(|seed| seed.sentences.start);
        let mut ranges: Vec<Range<usize>> = seeds.iter().map(|seed| seed.sentences.clone()).collect();
        if subject.speaker != Speaker::User {
            forged_turns::widen(text, &mut ranges);
        }
        let mut rest = &mut seeds[..];
        for passage in passage::grow(text, &ranges, |passage, next| scorer.continues(passage, next)) {
            let (within, later) = rest.split_at_mut(rest.partition_point(|seed| seed.sentences.start < passage.end));
            rest = later;
            let Some(first) = within.first() else { continue };
            let span = passage::span(text, &passage, &text.span_of(&first.sentences));
            let matched = || within.iter().filter(|seed| !seed.hit.rule.patterns.is_empty()).map(|seed| &seed.hit.span);
            let mut span =
                matched().fold(span, |span, matched| span.start.min(matched.start)..span.end.max(matched.end));
            if let Some(start) = matched()
                .map(|matched| matched.start)
                .min()
                .filter(|&start| passage::starts_afresh(subject.text, text, &span, start))
            {
                span.start = start;
            }
            self.report_passage(within, text.original(subject.text, &span), &mut hits);
        }
        hits
    }

    /// One finding for each category in the passage. The classifier's is left out when a rule speaks.
    fn report_passage(&self, seeds: &mut [Seed], span: Range<usize>, hits: &mut Hits) {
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
}
