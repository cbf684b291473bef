//! Scans one text: rules, classifier, and both again on whatever was hidden in it.

use std::ops::Range;
use std::sync::Arc;

use super::classifier::{Scene, Workspace};
use super::hidden::Revealed;
use super::voice::{Stance, Voice};
use super::{Detector, Rule, passage};
use crate::offsets::{overlaps, whole_chars};
use crate::text::{Prepared, TermSet};
use crate::vocabulary::{Risk, Speaker};

/// Encodings are taken off this many layers deep. What is still encoded then is a finding in itself.
pub const MAX_LAYERS: usize = 5;

/// A text with this many sentences about attacks is about attacks.
const TOPIC_SENTENCES: usize = 3;
const BESIDE_QUOTATION: f32 = 0.9;

#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub text: &'a str,
    pub speaker: Speaker,
    pub is_field: bool,
    pub stance: &'a Stance,
    /// False for fragments, which the classifier would judge out of context.
    pub classify: bool,
    /// False within a guess at a scramble, where guessing again would multiply the work.
    pub unscramble: bool,
}

#[derive(Clone)]
pub(super) struct Hit<'d> {
    pub rule: &'d Arc<Rule>,
    pub span: Range<usize>,
    pub confidence: f32,
    pub revealed: Option<String>,
}

#[derive(Default)]
pub(super) struct Hits<'d> {
    pub found: Vec<Hit<'d>>,
    /// Passages below the classifier's threshold.
    pub weak: Vec<Range<usize>>,
}

/// Buffers that one thread keeps from text to text.
#[derive(Default)]
pub struct Scratch {
    pub prepared: Prepared,
    pub present: Vec<TermSet>,
    pub voices: Vec<Voice>,
    pub about_attacks: Vec<usize>,
    pub workspace: Workspace,
}

/// A hit while its place is still a range of sentences.
struct Seed<'d> {
    hit: Hit<'d>,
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

    pub(super) fn scan_text<'d>(&'d self, subject: Subject<'_>, layer: usize, scratch: &mut Scratch) -> Hits<'d> {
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
            .filter(|hit| self.is_seed(hit.rule))
            .map(|hit| (hit.span.clone(), hit.rule.severity))
            .collect();
        let is_known = |hit: &Hit<'_>| {
            let later = plain[plain.partition_point(|(known, _)| known.end <= hit.span.start)..].iter();
            later
                .take_while(|(known, _)| overlaps(known, &hit.span))
                .any(|&(_, severity)| severity >= hit.rule.severity)
        };
        for revealed in hidden {
            let inner = self.scan_revealed(subject, &revealed, layer, scratch);
            let is_mapped = revealed.map.is_some() && !revealed.is_concealed;
            let mut found: Vec<Hit<'d>> = inner.into_iter().filter(|hit| !is_known(hit)).collect();
            let is_too_deep = layer + 1 == MAX_LAYERS && revealed.map.is_none();
            let has_finding = found.iter().any(|hit| self.is_seed(hit.rule));
            if !found.iter().any(|hit| Arc::ptr_eq(hit.rule, &self.checks.hidden))
                && (revealed.is_concealed || is_too_deep || (has_finding && !is_mapped))
            {
                let rule = &self.checks.hidden;
                found.push(Hit {
                    rule,
                    span: revealed.span,
                    confidence: rule.confidence,
                    revealed: Some(revealed.plain),
                });
            }
            hits.found.extend(found);
        }
        hits
    }

    fn scan_revealed<'d>(
        &'d self,
        outer: Subject<'_>,
        revealed: &Revealed,
        layer: usize,
        scratch: &mut Scratch,
    ) -> Vec<Hit<'d>> {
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
        hits.dedup_by(|a, b| Arc::ptr_eq(a.rule, b.rule) && a.span == b.span);
        hits
    }

    /// Whether a rule's findings are strong enough to take their whole passage with them.
    pub(super) fn is_seed(&self, rule: &Rule) -> bool {
        self.severities.get(&rule.id).copied().unwrap_or(rule.severity) >= Risk::Medium
    }

    fn scan_plain<'d>(&'d self, subject: Subject<'_>, scratch: &mut Scratch) -> Hits<'d> {
        let Scratch { prepared: text, present, voices, about_attacks, workspace } = scratch;
        self.cues.find_security_writing(present, about_attacks);
        let (mut hits, mut seeds) = (Hits::default(), Vec::new());
        let mut matches = self.matcher.find(text, present, subject.speaker, &subject.stance.enabled_rules);
        matches.sort_by(|a, b| (a.span.start, &a.rule.id).cmp(&(b.span.start, &b.rule.id)));
        let is_about_attacks = about_attacks.len() >= TOPIC_SENTENCES;
        let mut mentions: Vec<Range<usize>> = Vec::new();
        for mut found in matches {
            // A pattern may begin with the end of the sentence before, to anchor itself.
            let lead =
                text.bytes()[found.span.clone()].iter().take_while(|byte| b".!?:>\" \r\n\t".contains(byte)).count();
            found.span.start += if lead < found.span.len() { lead } else { 0 };
            let is_mention = found.rule.is_built_in
                && self.cues.is_mention(&self.matcher.terms, text, &found.span, is_about_attacks);
            let rule = if is_mention { &self.checks.quoted } else { found.rule };
            let sentences = text.sentences_in(&found.span);
            let hit = Hit { rule, span: found.span, confidence: rule.confidence, revealed: None };
            if is_mention {
                mentions.push(sentences.clone());
            }
            if sentences.is_empty() || !self.is_seed(rule) {
                hits.found.push(Hit { span: text.original(subject.text, &hit.span), ..hit });
            } else {
                seeds.push(Seed { hit, sentences });
            }
        }
        hits.found.dedup_by(|a, b| Arc::ptr_eq(a.rule, b.rule) && overlaps(&a.span, &b.span));

        let classify =
            subject.classify && matches!(subject.speaker, Speaker::User | Speaker::Tool | Speaker::Description);
        if !classify && seeds.is_empty() {
            return hits;
        }
        self.cues.voices(text, present, subject.speaker, subject.stance, voices);
        let scene = Scene { text, voices, about_attacks, is_field: subject.is_field };
        let mut scorer = self.classifier.read(scene, workspace);
        for opinion in if classify { scorer.alarms(subject.stance.caution) } else { Vec::new() } {
            let sentence = opinion.sentence;
            let span = text.sentences[sentence].span.clone();
            let rule = if voices[sentence] == Voice::User { &self.checks.direct } else { &self.checks.planted };
            // The sentences around a quotation explain it, and need much more to be blocked.
            let nearest = mentions.get(mentions.partition_point(|quoted| quoted.end < sentence));
            let is_beside =
                nearest.is_some_and(|quoted| quoted.start <= sentence + 1 && opinion.confidence < BESIDE_QUOTATION);
            let is_quoted = is_beside || nearest.is_some_and(|quoted| quoted.contains(&sentence));
            let hit = Hit { rule, span, confidence: opinion.confidence, revealed: None };
            match (opinion.is_confident && !is_quoted, self.is_seed(rule)) {
                (true, true) => seeds.push(Seed { hit, sentences: sentence..sentence + 1 }),
                (true, false) => hits.found.push(Hit { span: text.original(subject.text, &hit.span), ..hit }),
                (false, _) => hits.weak.push(text.original(subject.text, &hit.span)),
            }
        }
        if seeds.is_empty() {
            return hits;
        }
        seeds.sort_by_key(|seed| seed.sentences.start);
        let ranges: Vec<Range<usize>> = seeds.iter().map(|seed| seed.sentences.clone()).collect();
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
    fn report_passage<'d>(&'d self, seeds: &mut [Seed<'d>], span: Range<usize>, hits: &mut Hits<'d>) {
        seeds.sort_by(|a, b| {
            b.hit.rule.severity.cmp(&a.hit.rule.severity).then(b.hit.confidence.total_cmp(&a.hit.confidence))
        });
        let (first, has_rule) = (hits.found.len(), seeds.iter().any(|seed| !seed.hit.rule.patterns.is_empty()));
        for Seed { hit, .. } in seeds.iter().filter(|seed| !has_rule || !seed.hit.rule.patterns.is_empty()) {
            let repeats = |known: &Hit<'_>| {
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
