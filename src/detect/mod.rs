//! Text to findings.

mod rule;

use std::sync::Arc;

use crate::error::Error;
use crate::findings::{Finding, Findings};
use crate::policy::Policy;
pub(crate) use rule::Rule;

pub(crate) struct Detector {
    rules: Vec<Arc<Rule>>,
    pattern: regex::Regex,
}

impl Detector {
    pub fn new(_policy: &Policy) -> Result<Self, Error> {
        let rules: Vec<_> =
            rule::RuleFile::parse(include_str!("rules/override.toml"))?.rules.into_iter().map(Arc::new).collect();
        let pattern = regex::Regex::new(&rules[0].patterns[0]).map_err(|error| rules[0].invalid(error))?;
        Ok(Self { rules, pattern })
    }

    pub fn version(&self) -> &str {
        concat!("unplant/", env!("CARGO_PKG_VERSION"))
    }

    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    pub fn scan(&self, findings: &mut Findings<'_>) {
        let texts = findings.transcript.texts.iter().enumerate();
        for (index, text) in texts.filter(|(_, text)| self.rules[0].speakers.contains(&text.speaker)) {
            for found in self.pattern.find_iter(text.text) {
                findings.add(Finding::new(index, found.range(), &self.rules[0]));
            }
        }
    }
}
