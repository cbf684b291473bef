//! The operator's choices: what is blocked and what happens to it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::format::{self, Hints};
use crate::indicators::Indicators;
use crate::text::{Address, is_domain};
use crate::vocabulary::{Action, Effects, Risk};

/// What a sanitizer blocks and how. Start from `Policy::default()`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Policy {
    /// What happens to a blocked finding.
    pub action: Action,
    /// Exceptions to `action`, by severity.
    pub level_actions: BTreeMap<Risk, Action>,
    /// Findings from this level up are blocked.
    pub threshold: Risk,
    /// Which later turns go with a blocked passage.
    pub effects: Effects,
    /// The operator's hosts. They and their subdomains are never markers or exfiltration.
    pub trusted_hosts: BTreeSet<String>,
    /// Known attackers' addresses and passages. Each occurrence is blocked and traced.
    #[serde(skip_serializing_if = "Indicators::is_empty")]
    pub indicators: Indicators,
    /// The instructions to protect, in place of the conversation's own.
    pub system_prompt: Option<String>,
    /// Further rules: the TOML text of each rule file.
    pub rules: Vec<String>,
    /// A severity for a rule id. [`Risk::None`] switches the rule off.
    pub severities: BTreeMap<String, Risk>,
    /// Fingerprints of accepted findings.
    pub baseline: BTreeSet<String>,
    /// Globs for the tools whose results and descriptions may give the assistant orders, as a user may.
    pub trusted_tools: Vec<String>,
    /// Passages that are accepted wherever they stand, in any spacing or case.
    pub accepted_texts: Vec<String>,
    /// Skips the encoder: several times as fast, and less accurate.
    pub fast: bool,
    /// Whether reports quote the conversation.
    pub evidence: bool,
    /// Classifier weights from `unplant train`, in place of the built-in ones.
    #[serde(skip)]
    pub model: Option<Vec<u8>>,
    /// How to read input that cannot be recognised unaided.
    pub hints: Hints,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            action: Action::Rewrite,
            level_actions: BTreeMap::new(),
            threshold: Risk::Medium,
            effects: Effects::Traced,
            trusted_hosts: BTreeSet::new(),
            indicators: Indicators::default(),
            system_prompt: None,
            rules: Vec::new(),
            severities: BTreeMap::new(),
            baseline: BTreeSet::new(),
            trusted_tools: Vec::new(),
            accepted_texts: Vec::new(),
            fast: false,
            evidence: true,
            model: None,
            hints: Hints::default(),
        }
    }
}

impl Policy {
    /// Names a setting that would otherwise be ignored in silence.
    pub(crate) fn validate(&self, is_rule: impl Fn(&str) -> bool) -> Result<(), String> {
        let mut pointers = [&self.hints.messages_pointer, &self.hints.id_pointer].into_iter().flatten();
        if self.threshold == Risk::None {
            Err("the threshold must be low, medium, high or critical".to_owned())
        } else if let Some(id) = self.severities.keys().find(|id| !is_rule(id)) {
            Err(format!("there is no rule {id:?}; `unplant rules` lists them"))
        } else if let Some(name) = self.hints.format.as_deref().filter(|name| !format::names().contains(name)) {
            Err(format!("there is no format {name:?}; there are {}", format::names().join(", ")))
        } else if let Some(host) = self.trusted_hosts.iter().find(|host| !is_domain(host)) {
            Err(format!("cannot trust {host:?}: expected a host such as example.com, and no public suffix"))
        } else if pointers.any(|pointer| !pointer.is_empty() && !pointer.starts_with('/')) {
            Err("a JSON Pointer starts with a slash, as in /data/history".to_owned())
        } else {
            Ok(())
        }
    }

    /// Whether `address`, which lies in `text`, is at one of the operator's hosts.
    pub(crate) fn trusts(&self, text: &str, address: &Address) -> bool {
        self.trusted_hosts.iter().any(|domain| address.is_within(text, domain))
    }

    /// What happens to a blocked finding of that severity.
    pub fn action_for(&self, severity: Risk) -> Action {
        self.level_actions.get(&severity).copied().unwrap_or(self.action)
    }
}
