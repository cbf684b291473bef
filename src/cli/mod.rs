//! The command line. It is not part of the library's API.

mod audit;
mod check;
mod completions;
mod config;
pub mod embedded;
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

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use unplant_core::wording::escape;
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

/// Runs the program with these arguments, its own name first, and returns the exit code.
pub fn main(arguments: Vec<OsString>) -> u8 {
    dispatch(arguments).unwrap_or_else(|error| report(&error))
}

/// Each command returns its exit code.
fn dispatch(arguments: Vec<OsString>) -> anyhow::Result<u8> {
    let matches = match config::parse(Cli::command(), arguments, &[]).map_err(anyhow::Error::downcast) {
        Ok(matches) => matches,
        Err(Ok(answer)) => return Ok(print_answer(&answer)),
        Err(Err(error)) => return Err(usage(error)),
    };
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

/// Prints clap's help or error. An argument that it repeats may be the name of anyone's file.
fn print_answer(answer: &clap::Error) -> u8 {
    let message = answer.to_string();
    if answer.use_stderr() && message.lines().any(|line| escape(line) != line) {
        message.lines().for_each(|line| eprintln!("{}", escape(line)));
    } else {
        let _ = answer.print();
    }
    if answer.use_stderr() { 2 } else { 0 }
}

fn report(error: &anyhow::Error) -> u8 {
    let is_closed_pipe =
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !is_closed_pipe {
        // Errors in TOML and in patterns come with an excerpt on further lines.
        let message = format!("{error:#}");
        let mut lines = message.lines();
        print_error(lines.next().unwrap_or_default());
        let _ = lines.try_for_each(|line| writeln!(io::stderr(), "{}", escape(line)));
    }
    if error.is::<Usage>() { 2 } else { 1 }
}
