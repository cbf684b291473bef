//! `unplant summary`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::{Rendering, usage};
use unplant_core::schema::Line;
use unplant_core::text::is_domain;
use unplant_core::wording::{self, counted, escape};
use unplant_run::{Content, Reads, Staged, print_error};
use unplant_store::reports;
use unplant_view::campaigns::Collector;
use unplant_view::totals::Totals;

/// How many campaigns JSON lists, unless --top asks for more.
const LISTED: usize = 10_000;

const EXAMPLES: &str = "\
Examples:
  unplant summary clean/
  unplant check dumps/ --format json | unplant summary - --save-indicators known.txt

Exit codes:
  0  Every report was read, whatever risk it shows
  1  A report could not be read to its end; the totals cover the rest, and no indicators are saved
  2  Wrong usage";

/// Add up reports, and group their findings into campaigns, worst first
///
/// A campaign is the same passage despite small changes, or the same attacker's address.
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub(super) struct Args {
    /// Reports, plain or compressed; folders to search for *.risk.jsonl; or - for stdin
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,

    /// How the totals are printed
    #[arg(long, default_value = "text")]
    format: Rendering,

    /// How many campaigns the text shows [default: 4], or how many payloads JSON lists [default: 10]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Write the attackers' addresses and passages here, one a line, for --indicators
    #[arg(long, value_name = "FILE")]
    save_indicators: Option<PathBuf>,

    /// A host of your own, with its subdomains: never an indicator; may be repeated
    #[arg(long, value_name = "HOST")]
    trust_host: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let files: Vec<_> = self.reports.iter().flat_map(|path| reports::files(path)).collect();
        if let Some(path) = &self.save_indicators {
            Reads::new(files.iter().flatten()).admit(path, Content::Indicators).map_err(usage)?;
        }
        if let Some(host) = self.trust_host.iter().find(|host| !is_domain(host)) {
            return Err(usage(anyhow!("cannot trust {host:?}: expected a host such as example.com")));
        }
        let is_text = self.format == Rendering::Text;
        let top = self.top.unwrap_or(if is_text { 4 } else { 10 });
        let (mut totals, mut collector, mut code) = (Totals::new(top), Collector::new(self.trust_host), 0);
        let mut spooled = Ok(());
        let mut add = |line| {
            if let (Line::Report(report), Ok(())) = (&line, &spooled) {
                spooled = collector.add(report);
            }
            totals.add(line);
            Ok(())
        };
        for report in files {
            if let Err(error) = report.and_then(|report| reports::read(&report, &mut add)) {
                print_error(format_args!("{error:#}"));
                code = 1;
            }
        }
        let mut campaigns = spooled.and_then(|()| collector.finish()).context("cannot write a temporary file")?;
        match self.save_indicators {
            // The unread part may show an address to be the victim's.
            Some(_) if code != 0 => print_error("no indicators were saved"),
            Some(path) => {
                let mut file = Staged::new(path.clone(), Content::Indicators);
                let [addresses, passages] = campaigns.write_indicators(&mut file)?;
                file.commit(None)?;
                let addresses = format!("{addresses} address{}", if addresses == 1 { "" } else { "es" });
                let name = path.to_string_lossy();
                let _ =
                    writeln!(io::stderr(), "Wrote {}: {addresses}, {}.", escape(&name), counted(passages, "passage"));
            }
            None => {}
        }
        let totals = totals.finish(campaigns.worst(if is_text { top } else { top.max(LISTED) })?, campaigns.count);
        let text = if is_text { totals.to_string() } else { wording::json(&totals) + "\n" };
        io::stdout().write_all(text.as_bytes())?;
        Ok(code)
    }
}
