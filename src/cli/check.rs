//! `unplant check`.

use std::io::{self, Write};

use anyhow::Result;

use super::help;
use super::options::{PolicyOptions, RunOptions};
use unplant_run::{Listing, Settings};

const EXAMPLES: &str = "\
Examples:
  unplant check chat.json
  unplant check fixtures/ --fail-on high
  unplant check dump.jsonl.gz --format json > risk.jsonl
  unplant check fixtures/ --baseline accepted.jsonl --format sarif > unplant.sarif";

/// Show the planted instructions in conversations, and write no file
///
/// Runs the same analysis as `sanitize`. A folder is searched for .json, .jsonl and .ndjson files,
/// plain, .gz or .zst, and for ZIP, CSV, TSV, SQLite and Parquet files, sanitized ones included.
#[derive(clap::Args)]
#[command(after_long_help = help(EXAMPLES))]
pub(super) struct Args {
    /// How findings are printed
    #[arg(long, default_value = "text", help_heading = "Output")]
    format: Format,

    /// Show what `sanitize` would change, in place of the findings
    #[arg(long, help_heading = "Output", conflicts_with = "format")]
    diff: bool,

    #[command(flatten)]
    policy: PolicyOptions,

    #[command(flatten)]
    run: RunOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Each finding with its excerpt, then a summary
    Text,
    /// The report: a line of JSON for each conversation
    Json,
    /// A SARIF 2.1.0 log, for code scanning
    Sarif,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let listing = match self.format {
            _ if self.diff => Listing::Diff,
            Format::Text => Listing::Text,
            Format::Json => Listing::Json,
            Format::Sarif => Listing::Sarif,
        };
        let tally = self.run.execute(&self.policy, Settings { listing, ..Settings::default() })?;
        match listing {
            _ if self.run.quiet => {}
            Listing::Text => writeln!(io::stdout(), "Checked {tally}")?,
            Listing::Sarif | Listing::Diff => drop(writeln!(io::stderr(), "Checked {tally}")),
            Listing::Json | Listing::None => {
                tally.passed_over.iter().for_each(|line| drop(writeln!(io::stderr(), "{line}")))
            }
        }
        Ok(tally.exit_code(self.run.fail_on))
    }
}
