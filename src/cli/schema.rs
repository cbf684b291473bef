//! `unplant schema`.

use std::io::{self, Write};

use unplant_core::schema::Line;

/// Print the JSON Schema of a report's lines
#[derive(clap::Args)]
#[command(after_long_help = "Examples:\n  unplant schema > report.schema.json")]
pub(super) struct Args {}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        writeln!(io::stdout(), "{:#}", schemars::schema_for!(Line).as_value())?;
        Ok(0)
    }
}
