//! `unplant audit`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Rendering;
use super::options::{LEVELS, one_of};
use unplant_core::vocabulary::Risk;
use unplant_core::wording::{counted, escape, escape_json};
use unplant_run::audit::{self, Inspection, Lines, Summary};
use unplant_run::{print_error, print_warning};

const VERIFY_EXAMPLES: &str = "\
Examples:
  unplant audit verify audit.log
  unplant audit verify audit.log --quiet > head.txt
  unplant audit verify audit.log --head \"$(cat head.txt)\"";

const SHOW_EXAMPLES: &str = "\
Examples:
  unplant audit show audit.log --risk high --since 2026-03-01
  unplant audit show audit.log --id c-17 --format json";

/// Check or read the log that --audit-log writes
#[derive(clap::Args)]
#[command(after_long_help = "Examples:\n  unplant audit verify audit.log\n  unplant audit show audit.log --risk high")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Verify(Verify),
    Show(Show),
}

/// Check that no line was edited, removed or reordered
///
/// Names the first line at fault and exits 1, or prints the head hash and exits 0. Keep that hash
/// somewhere else: only with it can a cut tail or a wholly rewritten log be detected.
#[derive(clap::Args)]
#[command(after_long_help = VERIFY_EXAMPLES)]
struct Verify {
    /// The log, or - for stdin
    log: PathBuf,

    /// A head hash printed earlier, which the log must still contain
    #[arg(long, value_name = "HASH", value_parser = hash)]
    head: Option<[u8; 32]>,

    /// Print only the head hash
    #[arg(long, short)]
    quiet: bool,
}

/// List the log's entries, oldest first
#[derive(clap::Args)]
#[command(after_long_help = SHOW_EXAMPLES)]
struct Show {
    /// The log, or - for stdin
    log: PathBuf,

    /// Only the conversation with this id; may be repeated
    #[arg(long)]
    id: Vec<String>,

    /// Only entries from this time on: 2026-03-01, 2026-03-01T09:30 (both UTC) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,

    /// Only entries before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,

    /// Only conversations from this risk up
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Risk>(&LEVELS))]
    risk: Option<Risk>,

    /// Time, risk, place and summary, or the log's own lines
    #[arg(long, default_value = "text")]
    format: Rendering,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        match self.command {
            Command::Verify(verify) => verify.run(),
            Command::Show(show) => show.run(),
        }
    }
}

impl Verify {
    fn run(self) -> Result<u8> {
        let inspection = Lines::open(&self.log).and_then(|lines| audit::inspect(lines, self.head));
        let Inspection { lines, torn, head, fault } = inspection.with_context(|| unreadable(&self.log))?;
        torn.into_iter().for_each(|line| warn_of_torn(&self.log, line));
        if let Some((line, cause)) = fault {
            print_error(format_args!("{}: line {line}: {cause}", self.log.display()));
            return Ok(1);
        }
        let verdict = format!("The chain of {} is intact. Head: ", counted(lines as usize, "line"));
        writeln!(io::stdout(), "{}{}", if self.quiet { "" } else { &verdict }, hex::encode(head))?;
        Ok(0)
    }
}

impl Show {
    fn run(self) -> Result<u8> {
        let (mut stdout, mut exit_code) = (BufWriter::new(io::stdout().lock()), 0);
        for (line, number) in Lines::open(&self.log).with_context(|| unreadable(&self.log))?.zip(1..) {
            let line = line.with_context(|| unreadable(&self.log))?;
            match Summary::parse(&line) {
                Ok(entry) if !self.selects(&entry) => {}
                Ok(entry) if self.format == Rendering::Text => writeln!(stdout, "{}", escape(&describe(entry)))?,
                Ok(_) => writeln!(stdout, "{}", escape_json(String::from_utf8_lossy(&line).trim_ascii_end()))?,
                Err(_) if audit::is_torn(&line) => warn_of_torn(&self.log, number),
                Err(cause) => {
                    print_error(format_args!("{}: line {number}: {cause}", self.log.display()));
                    exit_code = 1;
                }
            }
        }
        stdout.flush()?;
        Ok(exit_code)
    }

    fn selects(&self, entry: &Summary) -> bool {
        // An entry whose time was tampered with is shown, whatever the period.
        let is_in_period =
            |time| self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until);
        (self.id.is_empty() || entry.id.as_ref().is_some_and(|id| self.id.contains(id)))
            && entry.risk_level >= self.risk
            && entry.time.parse::<Timestamp>().ok().is_none_or(is_in_period)
    }
}

fn describe(entry: Summary) -> String {
    let level = entry.risk_level.map_or("error", Risk::as_str);
    let position = entry.conversation.map(|position| format!(", conversation {position}")).unwrap_or_default();
    let id = entry.id.map(|id| format!(" (id {id})")).unwrap_or_default();
    let outcome = entry.error.or(entry.sanitization_summary).unwrap_or_default();
    format!("{}  {level:8}  {}{position}{id}: {outcome}", entry.time, entry.source)
}

fn warn_of_torn(log: &Path, line: u64) {
    print_warning(format!("{}: line {line}: torn: its writer was stopped before the line was complete", log.display()));
}

fn unreadable(log: &Path) -> String {
    format!("cannot read {}", log.display())
}

fn hash(text: &str) -> Result<[u8; 32], &'static str> {
    hex::FromHex::from_hex(text.trim()).map_err(|_| "expected the 64 hexadecimal digits that `audit verify` printed")
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let spellings = [text.to_owned(), format!("{text}Z"), format!("{text}T00:00Z")];
    let time = spellings.iter().find_map(|spelling| spelling.parse().ok());
    time.ok_or("expected a time such as 2026-03-01, 2026-03-01T09:30 or 2026-03-01T09:30:00+01:00")
}
