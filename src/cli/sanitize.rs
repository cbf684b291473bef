//! `unplant sanitize`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::options::{PolicyOptions, RunOptions};
use super::{help, usage};
use unplant_run::{Listing, Settings};

const EXAMPLES: &str = "\
Examples:
  unplant sanitize chat.json
  unplant sanitize dumps/ --out-dir clean/ --resume
  unplant sanitize - --report risk.jsonl --fail-on unclean < in.jsonl > out.jsonl";

/// Write conversations back without their planted instructions, with a risk report
///
/// For chat.json, writes chat.sanitized.json and chat.json.risk.jsonl beside it. Stdin is written
/// to stdout. A folder is searched for .json, .jsonl and .ndjson files, plain, .gz or .zst, and for
/// ZIP, CSV, TSV, SQLite and Parquet files. Inputs are never changed, and what cannot be read is
/// left out and reported.
#[derive(clap::Args)]
#[command(after_long_help = help(EXAMPLES))]
pub(super) struct Args {
    /// Write under this folder, which mirrors the inputs' tree
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out_dir: Option<PathBuf>,

    /// Write one report for the run, in place of one for each input; - is stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    report: Option<PathBuf>,

    /// Move conversations whose decision is "review" out of the output and into this folder, unedited
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    review_dir: Option<PathBuf>,

    /// Write a line with sanitized_history and its verdict for each conversation, in place of the input's format
    #[arg(long, help_heading = "Output")]
    envelope: bool,

    /// Skip files whose input and policy are unchanged and whose outputs are intact; their risk still counts
    #[arg(long, help_heading = "Output", conflicts_with = "id")]
    resume: bool,

    #[command(flatten)]
    policy: PolicyOptions,

    #[command(flatten)]
    run: RunOptions,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let is_dash = |path: &PathBuf| path.as_os_str() == "-";
        if self.report.as_ref().is_some_and(is_dash) && self.run.paths.iter().any(is_dash) {
            return Err(usage(anyhow!("stdout carries the data that stdin gave; --report needs a file")));
        }
        let settings = Settings {
            writes: true,
            listing: if self.report.is_some() { Listing::Json } else { Listing::None },
            report: self.report,
            out_dir: self.out_dir,
            review_dir: self.review_dir,
            envelope: self.envelope,
            resume: self.resume,
            ..Settings::default()
        };
        let tally = self.run.execute(&self.policy, settings)?;
        if !self.run.quiet {
            let _ = writeln!(io::stderr(), "Sanitized {tally}");
        }
        Ok(tally.exit_code(self.run.fail_on))
    }
}
