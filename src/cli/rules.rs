//! `unplant rules`.

use std::io::{self, Write};

use anyhow::{Result, anyhow};

use super::options::PolicyOptions;
use super::{Rendering, usage};
use unplant_core::engine::Sanitizer;
use unplant_core::engine::examples;
use unplant_core::rule::Rule;
use unplant_core::wording::{counted, escape};

const EXAMPLES: &str = "\
Examples:
  unplant rules
  unplant rules ignore-instructions
  unplant rules --rules team.toml --test

Exit codes:
  0  Every example comes out as its rule says
  1  One does not
  2  Wrong usage, or a rule that cannot be loaded";

/// List, explain and test the rules
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub(super) struct Args {
    /// Explain these rules in full
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// List nothing; only run each rule's examples through the whole pipeline, as listing also does
    #[arg(long)]
    test: bool,

    /// With json, one rule per line
    #[arg(long, default_value = "text")]
    format: Rendering,

    #[command(flatten)]
    policy: PolicyOptions,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let configured = self.policy.sanitizer()?;
        let (severities, mut policy) = (&configured.policy.severities, crate::Policy::default());
        // Examples describe a rule, not the settings that a team runs it under.
        policy.rules.clone_from(&configured.policy.rules);
        policy.model.clone_from(&configured.policy.model);
        let sanitizer = Sanitizer::new(policy).map_err(usage)?;
        sanitizer.detector.compile_all().map_err(usage)?;
        let all = sanitizer.detector.rules();
        if let Some(id) = self.ids.iter().find(|&id| all.iter().all(|rule| rule.id != *id)) {
            return Err(usage(anyhow!("there is no rule {id:?}; `unplant rules` lists them")));
        }

        let (mut out, mut faults, mut examples_run) = (io::stdout().lock(), 0, 0);
        let width = all.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
        for rule in all.iter().filter(|rule| self.ids.is_empty() || self.ids.contains(&rule.id)) {
            let shown =
                Rule { severity: severities.get(&rule.id).copied().unwrap_or(rule.severity), ..Rule::clone(rule) };
            match self.format {
                _ if self.test => {}
                Rendering::Json => writeln!(out, "{}", serde_json::to_string(&shown)?)?,
                Rendering::Text if self.ids.is_empty() => {
                    writeln!(out, "{:width$}  {:8}  {}", shown.id, shown.severity, escape(&shown.rationale))?
                }
                Rendering::Text => explain(&shown, &mut out)?,
            }
            examples_run += rule.matches.len() + rule.ignores.len();
            for fault in examples::faults(&sanitizer, rule) {
                unplant_run::print_error(format_args!("rule {:?} {fault}", rule.id));
                faults += 1;
            }
        }
        writeln!(io::stderr(), "{} run, {faults} failed", counted(examples_run, "example"))?;
        Ok(u8::from(faults > 0))
    }
}

fn explain(rule: &Rule, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}\n  {}\n", rule.id, escape(&rule.rationale))?;
    let speakers: Vec<&str> = rule.speakers.iter().map(|speaker| speaker.as_str()).collect();
    let facts = [
        ("severity", vec![rule.severity.to_string()]),
        ("flag", vec![rule.flag.to_string()]),
        ("category", vec![rule.category.clone()]),
        ("speakers", vec![speakers.join(", ")]),
        ("references", vec![[&rule.owasp[..], &rule.atlas].concat().join(", ")]),
        ("system prompt", rule.system_prompt.clone()),
        ("patterns", rule.patterns.clone()),
        ("unless", rule.unless.clone()),
        ("matches", rule.matches.clone()),
        ("ignores", rule.ignores.clone()),
    ];
    for (name, values) in facts {
        for (index, value) in values.iter().enumerate() {
            writeln!(out, "  {:13}  {}", if index == 0 { name } else { "" }, escape(value))?;
        }
    }
    writeln!(out)
}
