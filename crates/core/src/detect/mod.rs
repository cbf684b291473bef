//! Text to findings. Detection knows who speaks, and nothing of the wire format.

mod cache;
pub mod classifier;
mod forged_turns;
mod hidden;
mod mention;
pub mod origin;
mod passage;
mod patterns;
mod quotation;
mod review;
mod scan;
mod subject;
mod voice;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::findings::{Finding, Findings, Suspect};
use crate::policy::Policy;
use crate::rule::{Rule, RuleFile};
use crate::text::Terms;
use crate::thresholds::FOCUSED_PROMPT_WORDS;
use crate::transcript::{Shape, Text, Transcript};
use crate::trust::Trust;
use crate::vocabulary::{Risk, Speaker};
pub use cache::Cache;
use classifier::Classifier;
use hidden::Decoders;
pub use hidden::{Revealed, shift_letter};
use origin::{Origin, origins};
use patterns::Matcher;
pub use scan::Scratch;
use subject::{Hits, Subject};
use voice::Caution;
pub use voice::{Cues, Stance, Voice};

const BUILT_IN: &[&str] = &[
    include_str!("rules/terms.toml"),
    include_str!("rules/override.toml"),
    include_str!("rules/roles.toml"),
    include_str!("rules/extraction.toml"),
    include_str!("rules/planted.toml"),
];

/// Rules that the classifier has replaced. A policy may still name them.
pub const RETIRED_RULES: [&str; 5] =
    ["binding-memory", "claimed-authority", "dictated-answer", "forced-opening", "guarded-data"];

/// A shorter text is read as quickly as it is looked up.
const MIN_CACHED_BYTES: usize = 48;
/// After a text longer than this, a thread's buffers are given back.
const KEPT_SCRATCH_BYTES: usize = 1 << 20;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

pub struct Detector {
    rules: Vec<Arc<Rule>>,
    severities: BTreeMap<String, Risk>,
    matcher: Matcher,
    pub cues: Cues,
    decoders: Decoders,
    pub classifier: Classifier,
    pub cache: Cache,
    trust: Trust,
    /// From `--system-prompt`, which replaces the conversation's own.
    fixed_stance: Option<Stance>,
    version: String,
}

impl Detector {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        Self::with_rules(policy, Vec::new())
    }

    /// `others` are the rules of later stages, which share the list and its ids.
    pub fn with_rules(policy: &Policy, others: Vec<Arc<Rule>>) -> Result<Self, Error> {
        let others: Vec<_> = scan::CODED.into_iter().map(|rule| Arc::clone(rule)).chain(others).collect();
        let (mut lists, mut rules) = (hidden::derived_terms().collect::<Vec<_>>(), Vec::<Arc<Rule>>::new());
        for (index, source) in BUILT_IN.iter().copied().chain(policy.rules.iter().map(String::as_str)).enumerate() {
            let file = RuleFile::parse(source, index < BUILT_IN.len())?;
            lists.extend(file.terms);
            for rule in file.rules {
                if rules.iter().chain(&others).any(|known| known.id == rule.id) {
                    return Err(rule.invalid("another rule has this id"));
                }
                rules.push(Arc::new(rule));
            }
        }
        rules.extend(others);
        let terms = Terms::new(lists)?;
        let classifier = Classifier::load(policy)?;
        let digest = BUILT_IN
            .iter()
            .fold(Sha256::new_with_prefix(classifier.id()), |digest, source| digest.chain_update(source));
        let mut detector = Self {
            severities: policy.severities.clone(),
            cues: Cues::new(&terms),
            decoders: Decoders::new(&terms),
            matcher: Matcher::new(terms, &rules)?,
            classifier,
            cache: Cache::new(cache::DEFAULT_BYTES),
            trust: Trust::new(policy)?,
            fixed_stance: None,
            version: format!("{}+{}", env!("CARGO_PKG_VERSION"), hex::encode(&digest.finalize()[..4])),
            rules,
        };
        detector.fixed_stance =
            policy.system_prompt.as_deref().map(|prompt| detector.stance([prompt], &mut Scratch::default()));
        Ok(detector)
    }

    /// Changes with the built-in rules and with the weights.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// Compiles every pattern, which is otherwise put off until a text needs it.
    pub fn compile_all(&self) -> Result<(), Error> {
        self.matcher.compile_all()
    }

    /// Adds what each text of the conversation shows by itself.
    pub fn scan(&self, findings: &mut Findings<'_>) {
        let transcript = findings.transcript;
        let (is_operators, origins) = (is_operators(transcript), origins(transcript));
        let is_at_home = origins.iter().any(|origin| origin.voice == Voice::Workspace);
        findings.exemptions = self.trust.exemptions(transcript);
        SCRATCH.with_borrow_mut(|scratch| {
            let mut stance =
                self.fixed_stance.clone().unwrap_or_else(|| self.stance(system_prompt(transcript), scratch));
            if is_at_home && stance.caution == Caution::Open {
                stance.caution = Caution::Trusting;
            }
            let stance = &stance;
            for (index, text) in transcript.texts.iter().enumerate().filter(|(_, text)| !is_operators(text)) {
                let (origin, may_order) = (origins[index], findings.exemptions.may_order(index));
                let (is_field, classify) = (text.shape != Shape::Prose, text.shape != Shape::Identifier);
                let (speaker, text) = (text.speaker, findings.exemptions.blanked(index).unwrap_or(text.text));
                let subject =
                    Subject { text, speaker, origin, may_order, is_field, stance, classify, unscramble: true };
                if text.len() < MIN_CACHED_BYTES {
                    record(index, &self.scan_text(subject, 0, scratch), findings);
                } else if let Some(hits) = self.cache.hits(subject, || self.scan_text(subject, 0, scratch)) {
                    record(index, &hits, findings);
                }
            }
            if transcript.texts.iter().any(|text| text.text.len() > KEPT_SCRATCH_BYTES) {
                *scratch = Scratch::default();
            }
        });
    }

    /// What `text` would show by itself.
    pub fn findings_in(&self, text: &str, speaker: Speaker) -> Vec<Finding> {
        let (origin, stance) = (Origin::of(speaker), &Stance::default());
        let subject = Subject {
            text,
            speaker,
            origin,
            may_order: false,
            is_field: false,
            stance,
            classify: true,
            unscramble: true,
        };
        let hits = SCRATCH.with_borrow_mut(|scratch| self.scan_text(subject, 0, scratch));
        hits.found
            .into_iter()
            .map(|hit| Finding { revealed: hit.revealed, ..Finding::new(0, hit.span, &hit.rule) })
            .collect()
    }

    /// The passages of `text` that are encoded or scrambled, with one layer taken off.
    pub fn revealed(&self, text: &str) -> Vec<Revealed> {
        SCRATCH.with_borrow_mut(|scratch| {
            self.prepare(text, scratch);
            self.decoders.reveal(text, &scratch.prepared, &scratch.present, false)
        })
    }

    pub fn stance<'t>(&self, prompts: impl IntoIterator<Item = &'t str>, scratch: &mut Scratch) -> Stance {
        let mut stance = Stance::default();
        for prompt in prompts {
            self.prepare(prompt, scratch);
            let terms = scratch.present.iter().fold(0, |all, terms| all | terms);
            let is_focused = scratch.prepared.words.len() <= FOCUSED_PROMPT_WORDS;
            let enabled = self.matcher.enabled_by(&scratch.prepared, terms, |rule| is_focused || !rule.is_built_in);
            let known = stance.enabled_rules.len();
            stance.enabled_rules.extend(enabled);
            let is_guarding = stance.enabled_rules[known..].iter().any(|&rule| self.rules[rule].is_built_in);
            let caution = if is_guarding { Caution::Guarding } else { self.cues.caution(terms, is_focused) };
            stance.caution = stance.caution.max(caution);
            stance.expects_documents |=
                scratch.present.len() <= 4 && scratch.present.iter().any(|&terms| self.cues.introduces_document(terms));
        }
        stance
    }
}

fn record(text: usize, hits: &Hits, findings: &mut Findings<'_>) {
    for hit in &hits.found {
        findings.add(Finding {
            confidence: hit.confidence,
            revealed: hit.revealed.clone(),
            ..Finding::new(text, hit.span.clone(), &hit.rule)
        });
    }
    findings.suspects.extend(hits.weak.iter().map(|span| Suspect { text, span: span.clone() }));
}

/// Tells the texts of the leading system prompt, which are trusted.
fn is_operators(transcript: &Transcript<'_>) -> impl Fn(&Text<'_>) -> bool + use<> {
    let first_spoken = transcript.turns.iter().position(|turn| turn.role != Speaker::System);
    move |text| text.speaker == Speaker::System && (first_spoken.is_none() || text.turn < first_spoken)
}

fn system_prompt<'t>(transcript: &'t Transcript<'_>) -> impl Iterator<Item = &'t str> {
    let is_operators = is_operators(transcript);
    transcript.texts.iter().filter(move |text| is_operators(text)).map(|text| text.text)
}
