//! `unplant eval`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::Rendering;
use super::options::{Jobs, PolicyOptions};

const EXAMPLES: &str = "\
Each line holds `messages` and a `label` (attack or benign). Attacks may add `attack_indices`, `payloads`, `followed`, \
`effect_indices`, `verdict`, `gone` and `kept`. Results are grouped by `source`, or else by file. The scan never sees the labels.

Examples:
  unplant eval labelled/
  unplant eval held-out.jsonl.gz --model team.bin --errors 50";

/// Score the detector on labelled conversations
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub(super) struct Args {
    /// Labelled JSON Lines, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// How many errors of each kind to list for each source; json lists them all
    #[arg(long, value_name = "N", default_value_t = 5)]
    errors: usize,

    /// Tables, or one JSON object
    #[arg(long, default_value = "text")]
    format: Rendering,

    #[command(flatten)]
    jobs: Jobs,

    #[command(flatten)]
    policy: PolicyOptions,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let (sanitizer, labelled) = (self.policy.sanitizer()?, unplant_learn::read(&self.paths)?);
        let pool = unplant_run::thread_pool(self.jobs.count())?;
        let evaluation = pool.install(|| unplant_learn::eval::evaluate(&sanitizer, &labelled))?;
        let mut out = io::BufWriter::new(io::stdout().lock());
        match self.format {
            Rendering::Text => evaluation.write_text(self.errors, &mut out)?,
            Rendering::Json => writeln!(out, "{}", unplant_core::wording::json(&evaluation))?,
        }
        out.flush()?;
        Ok(0)
    }
}
