//! `unplant review`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::options::HintOptions;
use super::{byte_count, usage};
use unplant_core::engine::Sanitizer;
use unplant_core::policy::Policy;
use unplant_core::wording::{counted, escape};
use unplant_run::{Content, Reads, Staged};
use unplant_store::input::DEFAULT_MAX_RECORD_BYTES;
use unplant_view::review::{Review, Search};

const EXAMPLES: &str = "\
Examples:
  unplant review chats.jsonl.risk.jsonl --html review.html
  unplant check fixtures/ --format json | unplant review - --html review.html
  unplant review clean/ --source dumps/ --html review.html";

/// Write a page on which a person reviews the flagged conversations of reports
///
/// The page is one file and makes no request. Where the sources are at hand, it shows each
/// conversation before and after. False alarms that are marked on it are saved as a file for
/// --baseline. It holds conversation text, so it is private to its owner.
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub(super) struct Args {
    /// Reports, folders of *.risk.jsonl files, or - for stdin
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,

    /// Write the page here; - is stdout
    #[arg(long, value_name = "FILE")]
    html: PathBuf,

    /// A file or folder to search for conversations that are not where the report says; may be repeated
    #[arg(long, value_name = "PATH")]
    source: Vec<PathBuf>,

    /// Put no conversation text on the page
    #[arg(long)]
    no_evidence: bool,

    /// Read options from this TOML file; those on the command line win
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Show no summary
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    hints: HintOptions,

    /// Pass over a source's record of more bytes than this; K, M and G multiply by 1024 [default: 256M]
    #[arg(long, value_name = "N", help_heading = "Input", value_parser = byte_count)]
    max_record_bytes: Option<usize>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        for path in &self.source {
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display())).map_err(usage)?;
        }
        let mut policy = Policy::default();
        policy.evidence = !self.no_evidence;
        self.hints.apply(&mut policy);
        let max_record_bytes = self.max_record_bytes.unwrap_or(DEFAULT_MAX_RECORD_BYTES);
        let search = Search { paths: &self.source, max_record_bytes };
        let review = Review::gather(&self.reports, &search, &Sanitizer::new(policy).map_err(usage)?)?;
        self.write(&review)?;
        if !self.quiet {
            let _ = writeln!(io::stderr(), "Wrote {}: {}", escape(&self.html.to_string_lossy()), summary(&review));
        }
        Ok(0)
    }

    fn write(&self, review: &Review) -> Result<()> {
        if self.html.as_os_str() == "-" {
            return Ok(io::stdout().write_all(review.html().as_bytes())?);
        }
        Reads::new(review.inputs()).admit(&self.html, Content::Page).map_err(usage)?;
        let mut page = Staged::new(self.html.clone(), Content::Page);
        page.write_all(review.html().as_bytes())?;
        Ok(page.commit(None)?)
    }
}

fn summary(review: &Review) -> String {
    let flagged = review.entries.len();
    let mut text = format!("{flagged} of {} flagged.", counted(flagged + review.clean, "conversation"));
    if !review.failures.is_empty() {
        text += &format!(" {}.", counted(review.failures.len(), "error"));
    }
    match review.entries.iter().filter(|entry| entry.lacks_text()).count() {
        0 => text,
        count => format!("{text} {count} shown by evidence alone; --source names the original files."),
    }
}
