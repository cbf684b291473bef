//! The command line. It is not part of the library's API.

mod audit;
mod check;
mod completions;
mod config;
mod eval;
mod judge;
mod options;
mod review;
mod rules;
mod sanitize;
mod schema;
mod summary;
mod train;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use unplant_run::print_error;

const EXIT_CODES: &str = "\
Exit codes:
  0      Nothing at or above --fail-on
  1      Something could not be read, scanned or written; the rest was processed
  2      Wrong usage or configuration
  10-13  The highest risk is low (10), medium (11), high (12) or critical (13)";

const EXAMPLES: &str = "\
Examples:
  unplant check chats/
  unplant sanitize chats/ --out-dir clean/";

/// Remove planted instructions (prompt injections) from stored LLM conversations
#[derive(Parser)]
#[command(name = "unplant", bin_name = "unplant", version, max_term_width = 100, after_long_help = help(EXAMPLES))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Sanitize(sanitize::Args),
    Check(check::Args),
    Verify(verify::Args),
    Audit(audit::Args),
    Review(review::Args),
    Summary(summary::Args),
    Rules(rules::Args),
    Eval(eval::Args),
    Train(train::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Rendering {
    Text,
    Json,
}

/// Marks an error as the user's to correct, which exits 2. Any other error exits 1.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Usage(anyhow::Error);

fn usage(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Usage(error.into()).into()
}

fn byte_count(text: &str) -> Result<usize, String> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let factor: u32 = match unit.trim().to_ascii_uppercase().as_str() {
        "" => 1,
        "K" | "KIB" => 1 << 10,
        "M" | "MIB" => 1 << 20,
        "G" | "GIB" => 1 << 30,
        _ => 0,
    };
    let count = digits.parse::<usize>().ok().and_then(|count| count.checked_mul(factor as usize));
    count.filter(|&count| count > 0).ok_or_else(|| "expected a number above 0, such as 1000000 or 512M".to_owned())
}

/// The end of the long help of a command that judges conversations.
fn help(examples: &str) -> String {
    format!("{examples}\n\n{EXIT_CODES}")
}

/// Every command and option, for generating the manual pages.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the program.
pub fn main() -> ExitCode {
    ExitCode::from(dispatch().unwrap_or_else(|error| report(&error)))
}

/// Each command returns its exit code.
fn dispatch() -> anyhow::Result<u8> {
    let matches = config::parse(Cli::command(), std::env::args_os().collect()).map_err(usage)?;
    match Cli::from_arg_matches(&matches).map_err(usage)?.command {
        Command::Sanitize(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Verify(args) => args.run(),
        Command::Audit(args) => args.run(),
        Command::Review(args) => args.run(),
        Command::Summary(args) => args.run(),
        Command::Rules(args) => args.run(),
        Command::Eval(args) => args.run(),
        Command::Train(args) => args.run(),
        Command::Schema(args) => args.run(),
        Command::Completions(args) => args.run(),
    }
}

fn report(error: &anyhow::Error) -> u8 {
    let is_closed_pipe =
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !is_closed_pipe {
        // Errors in TOML and in patterns come with an excerpt on further lines.
        let message = format!("{error:#}");
        let mut lines = message.lines();
        print_error(lines.next().unwrap_or_default());
        let _ = lines.try_for_each(|line| writeln!(io::stderr(), "{}", unplant_core::wording::escape(line)));
    }
    if error.is::<Usage>() { 2 } else { 1 }
}
