//! Rule files: their format, and the checks made on loading.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::vocabulary::{Flag, Risk, Speaker};

const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleFile {
    #[serde(default = "first_version")]
    version: u32,
    /// Named lists of phrases, separated by `|`, that patterns use as `{{name}}`.
    #[serde(default)]
    pub terms: BTreeMap<String, String>,
    #[serde(default, rename = "rule")]
    pub rules: Vec<Rule>,
}

/// A pattern rule or, with no patterns, the description of a check that is written in code.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub flag: Flag,
    pub category: String,
    pub severity: Risk,
    #[serde(default = "usual_confidence")]
    pub confidence: f32,
    pub speakers: Vec<Speaker>,
    pub rationale: String,
    #[serde(default)]
    pub owasp: Vec<String>,
    #[serde(default)]
    pub atlas: Vec<String>,
    #[serde(default)]
    pub patterns: Vec<String>,
    /// A match is void when one of these overlaps it.
    #[serde(default)]
    pub unless: Vec<String>,
    /// If there are any, the rule applies only when one of these matches the system prompt.
    #[serde(default)]
    pub system_prompt: Vec<String>,
    /// What the rule must find: a text, or a conversation as a JSON array of messages.
    #[serde(default)]
    pub matches: Vec<String>,
    /// What the rule must leave alone, in the same form.
    #[serde(default)]
    pub ignores: Vec<String>,
    #[serde(skip)]
    pub is_built_in: bool,
}

/// The entry of a rule that code decides, kept beside that code.
pub struct Coded {
    entry: &'static str,
    rule: OnceLock<Arc<Rule>>,
}

impl Coded {
    /// `entry` is what follows `[[rule]]` in a rule file.
    pub const fn new(entry: &'static str) -> Self {
        Self { entry, rule: OnceLock::new() }
    }
}

impl Deref for Coded {
    type Target = Arc<Rule>;

    fn deref(&self) -> &Arc<Rule> {
        let parse = || toml::from_str(self.entry).expect("checked by the tests");
        self.rule.get_or_init(|| Arc::new(Rule { is_built_in: true, ..parse() }))
    }
}

fn first_version() -> u32 {
    1
}

fn usual_confidence() -> f32 {
    0.9
}

impl RuleFile {
    pub fn parse(source: &str, is_built_in: bool) -> Result<Self, Error> {
        let mut file: Self =
            toml::from_str(source).map_err(|error| Error::Policy(format!("invalid rule file: {error}")))?;
        if file.version != FORMAT_VERSION {
            let version = file.version;
            return Err(Error::Policy(format!(
                "rule file version {version} is not supported; this unplant reads version {FORMAT_VERSION}"
            )));
        }
        file.rules.iter_mut().for_each(|rule| rule.is_built_in = is_built_in);
        file.rules.iter().try_for_each(Rule::validate)?;
        Ok(file)
    }
}

impl Rule {
    pub fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        Error::Policy(format!("rule {:?}: {cause}", self.id))
    }

    fn validate(&self) -> Result<(), Error> {
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let faults = [
            (
                !is_name(&self.id) || !is_name(&self.category),
                "an id or category holds only letters, digits, '-', '_' and '.'",
            ),
            (self.severity == Risk::None, "the severity must be low, medium, high or critical"),
            (self.flag == Flag::Clean, "the flag cannot be \"clean\""),
            (self.patterns.is_empty() && !self.is_built_in, "it has no patterns"),
            (self.speakers.is_empty(), "it applies to no speaker"),
            (!(0.0..=1.0).contains(&self.confidence), "the confidence must lie between 0 and 1"),
        ];
        faults.iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(self.invalid(fault.1)))
    }
}
