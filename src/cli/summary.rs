//! `unplant summary`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::input::{DEFAULT_MAX_RECORD_BYTES, Source, walk};
use crate::report::totals::Totals;
use crate::report::{Failure, Line, Report, SCHEMA_VERSION};
use crate::run::print_error;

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
    format: Format,

    /// How many recurring payloads to list, and how many rows each table of the text has
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let (mut totals, mut code) = (Totals::new(self.top), 0);
        let mut note = |path: &Path, result: Result<()>| {
            if let Err(error) = result {
                print_error(format_args!("{}: {error:#}", path.display()));
                code = 1;
            }
        };
        for path in &self.reports {
            let files: Vec<_> = match path.is_dir() {
                true => walk::reports(path).map(|found| (found.path, found.fault)).collect(),
                false => vec![(path.clone(), None)],
            };
            if files.is_empty() {
                note(path, Err(anyhow::anyhow!("it holds no *.risk.jsonl file")));
            }
            for (file, fault) in files {
                note(&file, fault.map_or_else(|| add(&file, &mut totals), |fault| Err(anyhow::Error::msg(fault))));
            }
        }
        let text = match self.format {
            Format::Text => totals.finish().to_string(),
            Format::Json => serde_json::to_string(&totals.finish())? + "\n",
        };
        io::stdout().write_all(text.as_bytes())?;
        Ok(code)
    }
}

/// Adds the lines of one report, up to the first that is none.
fn add(path: &Path, totals: &mut Totals) -> Result<()> {
    let source = if path == "-" { Source::new(io::stdin()) } else { File::open(path).and_then(Source::new) };
    let (mut reader, mut bytes) = (BufReader::new(source.context("cannot read")?), Vec::new());
    for number in 1.. {
        bytes.clear();
        if reader.by_ref().take(DEFAULT_MAX_RECORD_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if !line.is_empty() {
            totals.add(parse(line).with_context(|| format!("line {number} is no line of a report"))?);
        }
    }
    Ok(())
}

/// Trying each kind in turn is faster than reading a `Line`, and its error names the field.
fn parse(line: &[u8]) -> Result<Line> {
    let (schema, line) = match serde_json::from_slice::<Box<Report>>(line) {
        Ok(report) => (report.schema, Line::Report(report)),
        Err(error) => {
            let failure: Failure = serde_json::from_slice(line).map_err(|_| error)?;
            (failure.schema, Line::Failure(failure))
        }
    };
    if schema != SCHEMA_VERSION {
        bail!("it has schema {schema}, and this unplant reads schema {SCHEMA_VERSION}");
    }
    Ok(line)
}
