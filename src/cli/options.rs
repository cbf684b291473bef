//! The options that `sanitize` and `check` share. Each is also a key of the `--config` file.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};

use super::judge::JudgeOptions;
use super::{byte_count, usage};
use unplant_core::detect::RETIRED_RULES;
use unplant_core::engine::Sanitizer;
use unplant_core::format;
use unplant_core::indicators::Indicators;
use unplant_core::policy::Policy;
use unplant_core::vocabulary::{Action, Effects, Risk, Speaker};
use unplant_run::{FailOn, Plan, Settings, Tally};
use unplant_store::input::DEFAULT_MAX_RECORD_BYTES;
use unplant_store::reports;
use unplant_store::walk::{Glob, Selection};

pub(super) const LEVELS: [&str; 4] = ["low", "medium", "high", "critical"];

/// What is blocked, and how conversations are read.
#[derive(clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Policy", about = None, long_about = None)]
pub(super) struct PolicyOptions {
    /// What happens to a blocked finding: nothing, a placeholder for the planted span, or loss of the turn
    #[arg(long, default_value = "rewrite", value_parser = one_of::<Action>(&["flag", "rewrite", "drop"]))]
    action: Action,

    /// Another action for findings of one level, such as critical=drop
    #[arg(long, value_name = "LEVEL=ACTION", value_delimiter = ',', value_parser = level_action)]
    action_for: Vec<(Risk, Action)>,

    /// Block findings from this level up, and only report lower ones
    #[arg(long, value_name = "LEVEL", default_value = "medium", value_parser = one_of::<Risk>(&LEVELS))]
    threshold: Risk,

    /// Remove what tracing ties to a blocked passage, or every assistant turn and call made while it was in context
    #[arg(long, default_value = "traced", value_parser = one_of::<Effects>(&["traced", "all"]))]
    effects: Effects,

    /// A host of your own, with its subdomains: never a marker or exfiltration; may be repeated
    #[arg(long, value_name = "HOST")]
    trust_host: Vec<String>,

    /// Block and trace the addresses and passages in this file, one a line, as `unplant summary` saves them
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    indicators: Option<PathBuf>,

    /// Another severity for one rule, or "off"
    #[arg(long, value_name = "RULE=LEVEL", value_delimiter = ',', value_parser = rule_severity)]
    severity: Vec<(String, Risk)>,

    /// Accept the findings of this earlier report; may be repeated
    #[arg(long, value_name = "REPORT")]
    #[serde(skip)]
    baseline: Vec<PathBuf>,

    /// Let tools whose name matches give the assistant orders, as a user may; may be repeated
    #[arg(long, value_name = "GLOB")]
    trust_tool: Vec<String>,

    /// Accept this passage wherever it stands, in any spacing or case; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    accept_text: Vec<String>,

    /// Skip the encoder: several times as fast, and less accurate
    #[arg(long)]
    fast: bool,

    /// Further rules: a TOML file, or a folder of them
    #[arg(long, value_name = "PATH")]
    #[serde(skip)]
    rules: Vec<PathBuf>,

    /// Classifier weights from `unplant train`, in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    model: Option<PathBuf>,

    /// The instructions to protect, in place of each conversation's own
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    system_prompt: Option<PathBuf>,

    /// Quote no conversation text in findings and reports
    #[arg(long)]
    no_evidence: bool,

    /// Read options from this TOML file; those on the command line win
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,

    #[command(flatten)]
    hints: HintOptions,
}

/// What the files that [`PolicyOptions`] names hold.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyFiles {
    pub system_prompt: Option<String>,
    baseline: BTreeSet<String>,
    rules: Vec<String>,
    indicators: Option<String>,
    /// Too large to write as text.
    #[serde(skip)]
    pub model: Option<Vec<u8>>,
}

/// How to read input that cannot be recognised unaided.
#[derive(clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub(super) struct HintOptions {
    /// Read every record as this format, instead of recognising it
    #[arg(long, value_name = "FORMAT", help_heading = "Input", value_parser = PossibleValuesParser::new(format::names()))]
    input_format: Option<String>,

    /// The JSON Pointer of the message list within each record, such as /data/history
    #[arg(long, value_name = "POINTER", help_heading = "Input")]
    messages_pointer: Option<String>,

    /// The JSON Pointer of the conversation's id within each record
    #[arg(long, value_name = "POINTER", help_heading = "Input")]
    id_pointer: Option<String>,

    /// Who speaks under a role name of your own: system, user, assistant or tool, as in customer=user
    #[arg(long, value_name = "NAME=ROLE", help_heading = "Input", value_delimiter = ',', value_parser = role)]
    role_map: Vec<(String, Speaker)>,
}

/// What is read, and how the run goes.
#[derive(clap::Args)]
#[command(next_help_heading = "Run", about = None, long_about = None)]
pub(super) struct RunOptions {
    /// Files, folders, or - for stdin
    #[arg(value_name = "PATH", required = true, help_heading = None::<&str>)]
    pub paths: Vec<PathBuf>,

    /// In a folder, also read the files that match, such as '*.jsonl.1'; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = "Input")]
    include: Vec<Glob>,

    /// In a folder, pass over the files and folders that match; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = "Input")]
    exclude: Vec<Glob>,

    /// Process only the conversation with this id; may be repeated
    #[arg(long, help_heading = "Input")]
    id: Vec<String>,

    /// Accept an empty file, and a run that finds nothing to scan
    #[arg(long, help_heading = "Input")]
    allow_empty: bool,

    #[command(flatten)]
    limit: RecordLimit,

    /// The risk from which the exit code is not 0; "unclean" counts only what the run leaves unsafe
    #[arg(long, value_name = "LEVEL", default_value = "medium")]
    pub fail_on: FailOn,

    /// Append a hash-chained line for each conversation to this file
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,

    /// Put each whole sanitized conversation in the audit log too, unless --no-evidence is given
    #[arg(long, requires = "audit_log")]
    audit_history: bool,

    #[command(flatten)]
    jobs: Jobs,

    /// Show no progress bar and no summary
    #[arg(long, short)]
    pub quiet: bool,

    #[command(flatten)]
    judge: JudgeOptions,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct RecordLimit {
    /// Refuse a record of more bytes than this; K, M and G multiply by 1024 [default: 256M]
    #[arg(long, value_name = "N", help_heading = "Input", value_parser = byte_count)]
    max_record_bytes: Option<usize>,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Jobs {
    /// How many threads to use [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU16>,
}

impl RecordLimit {
    pub fn bytes(&self) -> usize {
        self.max_record_bytes.unwrap_or(DEFAULT_MAX_RECORD_BYTES)
    }
}

impl Jobs {
    pub fn count(&self) -> usize {
        self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), |jobs| jobs.get().into())
    }
}

impl PolicyOptions {
    fn files(&self) -> Vec<PathBuf> {
        let single = [&self.model, &self.indicators, &self.system_prompt, &self.config].into_iter().flatten();
        self.baseline.iter().chain(&self.rules).chain(single).cloned().collect()
    }

    pub fn read_files(&self) -> Result<PolicyFiles> {
        let read_bytes = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let rules = self.rules.iter().map(|path| rule_files(path)).collect::<Result<Vec<_>>>()?;
        Ok(PolicyFiles {
            system_prompt: self.system_prompt.as_deref().map(read_text).transpose()?,
            baseline: reports::fingerprints(&self.baseline)?,
            rules: rules.iter().flatten().map(|file| read_text(file)).collect::<Result<_>>()?,
            indicators: self.indicators.as_deref().map(read_text).transpose()?,
            model: self.model.as_deref().map(read_bytes).transpose()?,
        })
    }

    pub fn policy(&self, files: PolicyFiles) -> Result<Policy> {
        let mut policy = Policy::default();
        policy.action = self.action;
        policy.level_actions = self.action_for.iter().copied().collect();
        policy.threshold = self.threshold;
        policy.effects = self.effects;
        policy.trusted_hosts = self.trust_host.iter().cloned().collect();
        policy.severities = self.severity.iter().cloned().collect();
        policy.system_prompt = files.system_prompt;
        policy.baseline = files.baseline;
        policy.trusted_tools.clone_from(&self.trust_tool);
        policy.accepted_texts.clone_from(&self.accept_text);
        policy.fast = self.fast;
        policy.evidence = !self.no_evidence;
        policy.rules = files.rules;
        policy.model = files.model;
        if let Some(list) = files.indicators {
            let file = || self.indicators.as_deref().unwrap_or("the indicators".as_ref()).display().to_string();
            policy.indicators = Indicators::parse(&list).with_context(file)?;
        }
        self.hints.apply(&mut policy);
        Ok(policy)
    }

    /// What is accepted, and has no effect.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let retired = self.severity.iter().filter(|(id, _)| RETIRED_RULES.contains(&id.as_str()));
        retired.map(|(id, _)| format!("the rule {id} is retired, so its severity has no effect"))
    }

    /// Every error here is one of usage.
    pub fn sanitizer(&self) -> Result<Sanitizer> {
        self.notes().for_each(|note| eprintln!("note: {note}"));
        let policy = self.read_files().and_then(|files| self.policy(files));
        Sanitizer::new(policy.map_err(usage)?).map_err(usage)
    }
}

impl HintOptions {
    pub fn apply(&self, policy: &mut Policy) {
        policy.hints.format.clone_from(&self.input_format);
        policy.hints.messages_pointer.clone_from(&self.messages_pointer);
        policy.hints.id_pointer.clone_from(&self.id_pointer);
        policy.hints.roles = self.role_map.iter().cloned().collect();
    }
}

impl RunOptions {
    /// Runs with these options, and with what `output` says about writing and listing.
    pub fn execute(&self, policy: &PolicyOptions, output: Settings) -> Result<Tally> {
        let (include, exclude) = (self.include.clone(), self.exclude.clone());
        let settings = Settings {
            selection: Selection { include, exclude, with_sanitized: !output.writes },
            policy_files: policy.files(),
            paths: self.paths.clone(),
            ids: self.id.clone(),
            allow_empty: self.allow_empty,
            max_record_bytes: self.limit.bytes(),
            audit_log: self.audit_log.clone(),
            audit_history: self.audit_history,
            jobs: self.jobs.count().max(self.judge.threads()),
            quiet: self.quiet,
            ..output
        };
        let sanitizer = self.judge.join(policy.sanitizer()?)?;
        unplant_run::run(&settings, &sanitizer, &Plan::new(&settings).map_err(usage)?)
    }
}

/// Reads a text file in UTF-8 or, given a byte order mark, UTF-16.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    fs::File::open(path)
        .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).read_to_string(&mut text))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text)
}

fn rule_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
    let mut files = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    if files.is_empty() {
        bail!("{} holds no .toml file", path.display());
    }
    Ok(files)
}

/// A parser for the `names` of a vocabulary.
pub(super) fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| word::<T>(&name, names))
}

fn word<T: DeserializeOwned>(name: &str, allowed: &[&str]) -> Result<T, String> {
    let parsed: Result<T, serde::de::value::Error> = T::deserialize(name.into_deserializer());
    parsed
        .ok()
        .filter(|_| allowed.contains(&name))
        .ok_or_else(|| format!("{name:?} is not one of {}", allowed.join(", ")))
}

fn pair(text: &str) -> Result<(&str, &str), String> {
    let (name, value) = text.rsplit_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim(), value.trim()))
}

fn level_action(text: &str) -> Result<(Risk, Action), String> {
    let (level, action) = pair(text)?;
    Ok((word(level, &LEVELS)?, word(action, &["flag", "rewrite", "drop"])?))
}

fn rule_severity(text: &str) -> Result<(String, Risk), String> {
    match pair(text)? {
        (rule, "off") => Ok((rule.to_owned(), Risk::None)),
        (rule, level) => Ok((rule.to_owned(), word(level, &["off", "low", "medium", "high", "critical"])?)),
    }
}

fn role(text: &str) -> Result<(String, Speaker), String> {
    let (name, role) = pair(text)?;
    Ok((name.to_owned(), word(role, &["system", "user", "assistant", "tool"])?))
}
