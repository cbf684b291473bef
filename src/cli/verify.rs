//! `unplant verify`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::options::{Jobs, PolicyOptions, RecordLimit};
use super::usage;
use unplant_core::wording::escape;
use unplant_run::print_warning;
use unplant_run::verify::{Settings, verify};

const HELP: &str = "\
Examples:
  unplant verify chat.sanitized.json --report chat.json.risk.jsonl --original chat.json
  unplant verify clean/ --report risk.jsonl --config unplant.toml

Exit codes:
  0  Every record matches its receipt and is clean
  1  A record is altered, added, moved, lost or unclean, or a file cannot be read
  2  Wrong usage or configuration";

/// Check sanitized data against the receipts in its report, and scan it afresh
///
/// Names each record that was altered, added, moved or lost, and each that is not clean. Records
/// that the report lists as left out or diverted are expected to be absent. Pass the policy options
/// that `sanitize` had.
#[derive(clap::Args)]
#[command(after_long_help = HELP)]
pub(super) struct Args {
    /// A file that `sanitize` wrote, a folder of them, or - for stdin
    sanitized: PathBuf,

    /// The report that `sanitize` wrote; it may cover other files too
    #[arg(long, value_name = "FILE")]
    report: PathBuf,

    /// Also check that the receipts account for all of this input, or folder of inputs
    #[arg(long, value_name = "PATH")]
    original: Option<PathBuf>,

    /// The report's source for this file [default: the one that its name or content points to]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,

    /// Also check that diverted conversations lie unchanged in this folder
    #[arg(long, value_name = "DIR")]
    review_dir: Option<PathBuf>,

    #[command(flatten)]
    limit: RecordLimit,

    #[command(flatten)]
    jobs: Jobs,

    /// Show no summary
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    policy: PolicyOptions,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let Self { sanitized, report, original, source, review_dir, limit, jobs, quiet, policy } = self;
        if sanitized.is_dir() && (source.is_some() || original.as_ref().is_some_and(|path| !path.is_dir())) {
            return Err(usage(anyhow!("for a folder, --original must be a folder too and --source does not apply")));
        }
        let (max_record_bytes, jobs) = (limit.bytes(), jobs.count());
        let settings = Settings { sanitized, report, original, source, review_dir, max_record_bytes, jobs };
        let verification = verify(&settings, &policy.sanitizer()?)?;

        if verification.has_other_policy {
            print_warning("`sanitize` had other options or a judge, so the fresh scan may disagree with it".to_owned());
        } else if verification.has_other_detector {
            print_warning("the report comes from another detector version, so the two may disagree".to_owned());
        }
        let mut stdout = BufWriter::new(io::stdout().lock());
        for problem in &verification.problems {
            writeln!(stdout, "{}", escape(&problem.to_string()))?;
        }
        if !quiet {
            writeln!(stdout, "{verification}")?;
        }
        stdout.flush()?;
        Ok(u8::from(!verification.problems.is_empty()))
    }
}
