//! Findings, and the one place where the policy decides which of them are blocked.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use crate::policy::Policy;
use crate::rule::Rule;
use crate::transcript::Transcript;
use crate::trust::Exemptions;
use crate::vocabulary::{Risk, Speaker};

#[derive(Debug, Clone)]
pub struct Finding {
    /// Index into `Transcript::texts`.
    pub text: usize,
    pub span: Range<usize>,
    pub rule: Arc<Rule>,
    pub severity: Risk,
    pub confidence: f32,
    /// The passage in plain language, when it was hidden.
    pub revealed: Option<String>,
    /// The text's whole call goes with its result, under `rewrite` too.
    pub removes_call: bool,
    /// It follows from another finding, and only that one can be accepted.
    pub is_effect: bool,
    /// In the baseline. Set by [`Findings::add`].
    pub accepted: bool,
}

impl Finding {
    pub fn new(text: usize, span: Range<usize>, rule: &Arc<Rule>) -> Self {
        Self {
            text,
            span,
            rule: Arc::clone(rule),
            severity: rule.severity,
            confidence: rule.confidence,
            revealed: None,
            removes_call: false,
            is_effect: false,
            accepted: false,
        }
    }
}

/// A passage too weak to report, unless a later turn does what it says.
#[derive(Debug, Clone)]
pub struct Suspect {
    pub text: usize,
    pub span: Range<usize>,
}

/// The findings of one conversation.
#[derive(Clone)]
pub struct Findings<'a> {
    pub transcript: &'a Transcript<'a>,
    pub policy: &'a Policy,
    pub list: Vec<Finding>,
    pub suspects: Vec<Suspect>,
    pub exemptions: Exemptions,
    /// How many findings came from rules that are switched off.
    pub suppressed: usize,
    /// A long text may hold many findings; it is hashed once.
    text_hashes: RefCell<FxHashMap<usize, [u8; 32]>>,
}

impl<'a> Findings<'a> {
    pub fn new(transcript: &'a Transcript<'a>, policy: &'a Policy) -> Self {
        Self {
            transcript,
            policy,
            list: Vec::new(),
            suspects: Vec::new(),
            exemptions: Exemptions::default(),
            suppressed: 0,
            text_hashes: RefCell::default(),
        }
    }

    /// Applies the policy to `finding` and keeps it. Returns whether it is blocked.
    pub fn add(&mut self, mut finding: Finding) -> bool {
        if self.exemptions.covers(finding.text, &finding.span, &finding.rule) {
            return false;
        }
        match self.policy.severities.get(&finding.rule.id) {
            Some(Risk::None) => {
                self.suppressed += 1;
                return false;
            }
            Some(&severity) => finding.severity = severity,
            None => {}
        }
        let baseline = &self.policy.baseline;
        finding.accepted = !finding.is_effect && !baseline.is_empty() && baseline.contains(&self.fingerprint(&finding));
        let blocked = self.is_blocked(&finding);
        self.list.push(finding);
        blocked
    }

    pub fn is_blocked(&self, finding: &Finding) -> bool {
        finding.severity >= self.policy.threshold && !finding.accepted
    }

    pub fn blocked(&self) -> impl Iterator<Item = &Finding> {
        self.list.iter().filter(|finding| self.is_blocked(finding))
    }

    /// The passage as it stands in the conversation.
    pub fn passage(&self, finding: &Finding) -> &'a str {
        &self.transcript.texts[finding.text].text[finding.span.clone()]
    }

    /// Covers the category, the speaker and the whole string, so it survives a move but no change.
    pub fn fingerprint(&self, finding: &Finding) -> String {
        let text = &self.transcript.texts[finding.text];
        let mut hashes = self.text_hashes.borrow_mut();
        let text_hash = hashes.entry(finding.text).or_insert_with(|| Sha256::digest(text.text).into());
        fingerprint(&finding.rule.category, text.speaker, text_hash)
    }
}

pub fn fingerprint(category: &str, speaker: Speaker, text_hash: &[u8; 32]) -> String {
    hex::encode(&Sha256::new_with_prefix(format!("{category}\0{speaker}\0")).chain_update(text_hash).finalize()[..16])
}
