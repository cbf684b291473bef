//! Totals over any number of report lines.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sha2::{Digest, Sha256};

use unplant_core::schema::{Line, Report, SCHEMA_VERSION, SecurityFlag};
use unplant_core::vocabulary::{Decision, Risk, Treatment, Verdict};
use unplant_core::wording::{counted, escape};

/// Every count is of conversations, however many findings each holds. Accepted findings count apart.
#[derive(Debug, Default, Serialize)]
pub struct Totals {
    schema: u32,
    conversations: usize,
    injection_detected: usize,
    unclean: usize,
    accepted: usize,
    errors: usize,
    risk: BTreeMap<Risk, usize>,
    decision: BTreeMap<Decision, usize>,
    verdict: BTreeMap<Verdict, usize>,
    category: BTreeMap<String, usize>,
    rule: BTreeMap<String, usize>,
    source: BTreeMap<String, SourceTotals>,
    /// The most frequent first. Filled in by `finish`.
    payloads: Vec<Payload>,
    /// Most payloads occur once, and cost only their key.
    #[serde(skip)]
    seen: FxHashMap<[u8; 16], Option<Box<Payload>>>,
    /// How many rows of each long table the text shows.
    #[serde(skip)]
    top: usize,
}

#[derive(Debug, Default, Serialize)]
struct SourceTotals {
    conversations: usize,
    injection_detected: usize,
    errors: usize,
}

/// A blocked passage that occurs in several conversations, and one place where it does.
#[derive(Debug, Serialize)]
struct Payload {
    conversations: usize,
    evidence: Option<String>,
    category: String,
    fingerprint: String,
    source: String,
    conversation: usize,
}

impl Totals {
    /// `top` bounds the list of payloads, and each table of the text.
    pub fn new(top: usize) -> Self {
        Self { schema: SCHEMA_VERSION, top, ..Self::default() }
    }

    pub fn add(&mut self, line: Line) {
        match line {
            Line::Report(report) => self.add_report(*report),
            Line::Failure(failure) => {
                self.errors += 1;
                self.source.entry(failure.source).or_default().errors += 1;
            }
        }
    }

    fn add_report(&mut self, report: Report) {
        self.conversations += 1;
        self.injection_detected += usize::from(report.injection_detected);
        self.unclean += usize::from(report.receipt.as_ref().is_some_and(|receipt| !receipt.clean));
        self.accepted += usize::from(report.security_flags.iter().any(|flag| flag.accepted));
        *self.risk.entry(report.risk_level).or_default() += 1;
        *self.decision.entry(report.decision).or_default() += 1;
        *self.verdict.entry(report.persistence.verdict).or_default() += 1;

        let flags = || report.security_flags.iter().filter(|flag| !flag.accepted);
        count_once(&mut self.category, flags().map(|flag| &flag.category));
        count_once(&mut self.rule, flags().map(|flag| &flag.rule));
        let blocked = flags().filter(|flag| flag.action != Treatment::Reported);
        for (key, flag) in blocked.map(|flag| (payload_key(flag), flag)).collect::<BTreeMap<_, _>>() {
            let example = || Payload {
                conversations: 1,
                evidence: flag.evidence.clone(),
                category: flag.category.clone(),
                fingerprint: flag.fingerprint.clone(),
                source: report.source.clone(),
                conversation: report.conversation,
            };
            let recur =
                |seen: &mut Option<Box<Payload>>| seen.get_or_insert_with(|| example().into()).conversations += 1;
            self.seen.entry(key).and_modify(recur).or_default();
        }

        let source = self.source.entry(report.source).or_default();
        source.conversations += 1;
        source.injection_detected += usize::from(report.injection_detected);
    }

    pub fn finish(mut self) -> Self {
        let mut recurring: Vec<_> = self.seen.drain().filter_map(|(key, payload)| Some((payload?, key))).collect();
        recurring.sort_unstable_by_key(|(payload, key)| (Reverse(payload.conversations), *key));
        self.payloads = recurring.into_iter().take(self.top).map(|(payload, _)| *payload).collect();
        self
    }
}

fn count_once<'a>(counts: &mut BTreeMap<String, usize>, names: impl Iterator<Item = &'a String>) {
    for name in names.collect::<BTreeSet<_>>() {
        *counts.entry(name.clone()).or_default() += 1;
    }
}

/// One payload is planted in many different texts, so the passage identifies it better than the
/// fingerprint, which covers the whole text. Letter case and spacing do not count.
fn payload_key(flag: &SecurityFlag) -> [u8; 16] {
    let text = flag.evidence.as_ref().unwrap_or(&flag.fingerprint).to_lowercase();
    let digest = text.split_whitespace().fold(Sha256::new(), |digest, word| digest.chain_update(word)).finalize();
    std::array::from_fn(|index| digest[index])
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "{} in {}: {} with an injection, {} left unclean, {} with an accepted finding. {}.",
            counted(self.conversations, "conversation"),
            counted(self.source.len(), "source"),
            self.injection_detected,
            self.unclean,
            self.accepted,
            counted(self.errors, "error"),
        )?;
        fn rows<Name: ToString>(counts: &BTreeMap<Name, usize>) -> Vec<(usize, String)> {
            counts.iter().map(|(name, &count)| (count, name.to_string())).collect()
        }
        let worst_first = |rows: Vec<_>| rows.into_iter().rev().collect();
        let ranked = |mut rows: Vec<(usize, String)>| {
            rows.sort_by_key(|row| Reverse(row.0));
            rows
        };
        let sources = self.source.iter().filter(|(_, source)| source.injection_detected + source.errors > 0);
        let sources = sources.map(|(name, SourceTotals { conversations, injection_detected, errors })| {
            let errors = if *errors > 0 { format!(", {}", counted(*errors, "error")) } else { String::new() };
            (*injection_detected, format!("{name} (of {conversations}{errors})"))
        });
        let payloads = self.payloads.iter().map(|payload| {
            let text = payload.evidence.clone().unwrap_or_else(|| format!("fingerprint {}", payload.fingerprint));
            (payload.conversations, format!("{text} (see {}, conversation {})", payload.source, payload.conversation))
        });
        let tables: [(&str, Vec<_>, usize); 7] = [
            ("Risk", worst_first(rows(&self.risk)), usize::MAX),
            ("Decision", worst_first(rows(&self.decision)), usize::MAX),
            ("Verdict", worst_first(rows(&self.verdict)), usize::MAX),
            ("Category", ranked(rows(&self.category)), self.top),
            ("Rule", ranked(rows(&self.rule)), self.top),
            ("Injections by source", ranked(sources.collect()), self.top),
            ("Recurring payloads", payloads.collect(), self.top),
        ];
        let width = self.conversations.to_string().len() + 2;
        for (title, rows, shown) in tables.iter().filter(|table| !table.1.is_empty()) {
            writeln!(formatter, "\n{title}")?;
            for (count, name) in rows.iter().take(*shown) {
                writeln!(formatter, "{count:>width$}  {}", escape(name))?;
            }
            if rows.len() > *shown {
                writeln!(formatter, "{:width$}  and {} more", "", rows.len() - shown)?;
            }
        }
        Ok(())
    }
}
