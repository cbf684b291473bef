//! The command line's policy options and config file, for a program that holds its input in memory.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use clap::{Args as _, FromArgMatches};
use serde::{Deserialize, Serialize};

use super::config;
use super::judge::JudgeOptions;
use super::options::{PolicyFiles, PolicyOptions, RecordLimit};
use unplant_core::engine::Sanitizer;
pub use unplant_run::STACK_BYTES;
pub use unplant_run::memory::{Scanned, Task};

const NAME: &str = "sanitize";

#[derive(clap::Args)]
struct Args {
    #[command(flatten)]
    policy: PolicyOptions,

    #[command(flatten)]
    limit: RecordLimit,

    /// Read only to be refused, since a config's judge must not be passed over in silence.
    #[command(flatten)]
    judge: JudgeOptions,
}

/// The options with the content of their files, so that the same sanitizer can be built on another machine.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Setup {
    options: PolicyOptions,
    files: PolicyFiles,
    max_record_bytes: usize,
}

/// A sanitizer that reads its input as the command line reads a file.
pub struct Embedded {
    setup: Setup,
    sanitizer: Sanitizer,
}

impl Embedded {
    /// Takes `options` as `unplant sanitize` does, and leaves out the config's keys that are `unset`.
    pub fn new(options: Vec<OsString>, unset: &[String], system_prompt: Option<String>) -> Result<Self> {
        // The real command stays under another name, so that a config's keys about files and runs are still known.
        let own = Args::augment_args(clap::Command::new(NAME).disable_help_flag(true));
        let command = super::command().mut_subcommand(NAME, |whole| whole.name("sanitize-files")).subcommand(own);
        let arguments = ["unplant".into(), NAME.into()].into_iter().chain(options).collect();
        let matches = config::parse(command, arguments, unset)
            .map_err(|error| error.downcast_ref().map(config::cause).unwrap_or(error))?;
        let args = Args::from_arg_matches(matches.subcommand_matches(NAME).context("no options were read")?)?;
        if args.judge.is_on() {
            bail!("judge-url is set, and only the unplant command can ask a judge");
        }
        let mut files = args.policy.read_files()?;
        files.system_prompt = system_prompt.or(files.system_prompt);
        Self::build(Setup { options: args.policy, files, max_record_bytes: args.limit.bytes() })
    }

    fn build(setup: Setup) -> Result<Self> {
        Ok(Self { sanitizer: Sanitizer::new(setup.options.policy(setup.files.clone())?)?, setup })
    }

    /// The settings, and the weights if they are not the built-in ones.
    pub fn save(&self) -> Result<(String, Option<&[u8]>)> {
        Ok((serde_json::to_string(&self.setup)?, self.setup.files.model.as_deref()))
    }

    /// The sanitizer that [`save`](Self::save) described.
    pub fn load(settings: &str, model: Option<Vec<u8>>) -> Result<Self> {
        let mut setup: Setup =
            serde_json::from_str(settings).context("another version of unplant saved this policy")?;
        setup.files.model = model;
        Self::build(setup)
    }

    /// Options that have no effect.
    pub fn notes(&self) -> Vec<String> {
        self.setup.options.notes().collect()
    }

    /// The detector's version, as in a receipt.
    pub fn detector(&self) -> &str {
        self.sanitizer.detector.version()
    }

    /// The thread needs a stack of [`STACK_BYTES`].
    pub fn scan(&self, input: &[u8], task: Task) -> Scanned {
        unplant_run::memory::scan(&self.sanitizer, input, self.setup.max_record_bytes, task)
    }
}
