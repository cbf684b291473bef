//! `unplant summary`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::Rendering;
use unplant_core::wording;
use unplant_run::print_error;
use unplant_store::reports;
use unplant_view::totals::Totals;

const EXAMPLES: &str = "\
Examples:
  unplant summary clean/
  unplant check dumps/ --format json | unplant summary - --format json

Exit codes:
  0  Every report was read, whatever risk it shows
  1  A report could not be read to its end; the totals cover the rest
  2  Wrong usage";

/// Add up reports by risk, verdict, category, rule and source, and show payloads that recur
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub(super) struct Args {
    /// Reports, plain or compressed; folders to search for *.risk.jsonl; or - for stdin
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,

    /// How the totals are printed
    #[arg(long, default_value = "text")]
    format: Rendering,

    /// How many recurring payloads to list, and how many rows each table of the text has
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let (mut totals, mut code) = (Totals::new(self.top), 0);
        let mut add = |line| {
            totals.add(line);
            Ok(())
        };
        for path in &self.reports {
            for report in reports::files(path) {
                if let Err(error) = report.and_then(|report| reports::read(&report, &mut add)) {
                    print_error(format_args!("{error:#}"));
                    code = 1;
                }
            }
        }
        let text = match self.format {
            Rendering::Text => totals.finish().to_string(),
            Rendering::Json => wording::json(&totals.finish()) + "\n",
        };
        io::stdout().write_all(text.as_bytes())?;
        Ok(code)
    }
}
