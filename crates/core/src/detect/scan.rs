//! Scans one text: rules, classifier, and both again on whatever was hidden in it.

use std::ops::Range;
use std::sync::Arc;

use super::classifier::{Scene, Workspace};
use super::hidden::Revealed;
use super::review::{self, Review};
use super::subject::{Hit, Hits, Subject};
use super::voice::Voice;
use super::{Detector, Rule};
use crate::offsets::{overlaps, whole_chars};
use crate::rule::Coded;
use crate::text::{Prepared, TermSet};
use crate::trust::forbids_orders;
use crate::vocabulary::{Risk, Speaker};

/// Encodings are taken off this many layers deep. What is still encoded then is a finding in itself.
pub const MAX_LAYERS: usize = 5;

static HIDDEN: Coded = Coded::new(include_str!("entries/hidden-language.toml"));
pub(super) static CODED: [&Coded; 5] = [&review::PLANTED, &review::DIRECT, &review::UNJUDGED, &review::QUOTED, &HIDDEN];

/// Buffers that one thread keeps from text to text.
#[derive(Default)]
pub struct Scratch {
    pub prepared: Prepared,
    pub present: Vec<TermSet>,
    pub voices: Vec<Voice>,
    pub workspace: Workspace,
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
        let mut matches = self.matcher.find(text, present, subject.speaker, &subject.stance.enabled_rules);
        matches.retain(|found| !subject.may_order || !forbids_orders(found.rule));
        matches.sort_by(|a, b| (a.span.start, &a.rule.id).cmp(&(b.span.start, &b.rule.id)));
        let classify =
            subject.classify && matches!(subject.speaker, Speaker::User | Speaker::Tool | Speaker::Description);
        if !classify && matches.is_empty() {
            return Hits::default();
        }
        self.cues.voices(text, present, subject.origin.voice, subject.stance, voices);
        if subject.may_order {
            voices.fill(Voice::User);
        }
        let scene = Scene { text, voices, is_field: subject.is_field, request: subject.origin.request };
        let mut review = Review::new(self, subject, scene, self.classifier.read(scene, workspace));
        review.add_matches(matches);
        if classify {
            review.add_alarms();
        }
        review.finish()
    }
}
