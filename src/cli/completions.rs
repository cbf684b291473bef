//! `unplant completions`.

use std::io::{self, Write};

use clap::CommandFactory;

use super::Cli;

const EXAMPLES: &str = "\
Examples:
  unplant completions bash > ~/.local/share/bash-completion/completions/unplant
  unplant completions fish > ~/.config/fish/completions/unplant.fish";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell that will load it
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        // The generator panics on a closed pipe, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "unplant", &mut script);
        io::stdout().write_all(&script)?;
        Ok(0)
    }
}
