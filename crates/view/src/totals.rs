//! Totals over any number of report lines.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::campaigns::Campaign;
use unplant_core::schema::{Line, Report, SCHEMA_VERSION};
use unplant_core::vocabulary::{Decision, Risk, Verdict};
use unplant_core::wording::{counted, escape, shorten};

/// No line of the text is wider.
const WIDTH: usize = 100;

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
    campaign_count: usize,
    /// Worst first.
    campaigns: Vec<Campaign>,
    /// The campaigns that recur, the most frequent first.
    payloads: Vec<Payload>,
    /// How many campaigns the text shows.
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
    /// `top` bounds the list of payloads, and the campaigns of the text.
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

        let source = self.source.entry(report.source).or_default();
        source.conversations += 1;
        source.injection_detected += usize::from(report.injection_detected);
    }

    /// `campaigns` are the worst of `campaign_count`.
    pub fn finish(self, campaigns: Vec<Campaign>, campaign_count: usize) -> Self {
        let mut recurring: Vec<_> = campaigns.iter().filter(|campaign| campaign.conversations.value > 1).collect();
        recurring.sort_by_key(|campaign| Reverse(campaign.conversations.value));
        let payloads = recurring.into_iter().take(self.top).map(|campaign| Payload {
            conversations: campaign.conversations.value,
            evidence: campaign.excerpt.clone(),
            category: campaign.category.clone(),
            fingerprint: campaign.examples[0].fingerprint.clone(),
            source: campaign.examples[0].source.clone(),
            conversation: campaign.examples[0].conversation,
        });
        Self { payloads: payloads.collect(), campaigns, campaign_count, ..self }
    }
}

fn count_once<'a>(counts: &mut BTreeMap<String, usize>, names: impl Iterator<Item = &'a String>) {
    for name in names.collect::<BTreeSet<_>>() {
        *counts.entry(name.clone()).or_default() += 1;
    }
}

/// A row of the text: as many of `items` as fit, and how many more there are. Nothing if there are none.
fn row(formatter: &mut fmt::Formatter<'_>, title: &str, items: impl IntoIterator<Item = String>) -> fmt::Result {
    let (mut line, mut left_out) = (format!("   {title:<9}"), 0);
    let room = WIDTH - ", and 1000 more".len();
    let mut items = items.into_iter();
    let Some(first) = items.next() else { return Ok(()) };
    line = shorten(&format!("{line}{}", escape(&first)), room);
    for item in items {
        if left_out == 0 && line.chars().count() + escape(&item).chars().count() + 2 <= room {
            line += &format!(", {}", escape(&item));
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 { writeln!(formatter, "{line}, and {left_out} more") } else { writeln!(formatter, "{line}") }
}

/// "name (count)", the most frequent first.
fn ranked<'n>(counts: impl Iterator<Item = (&'n String, usize)>) -> impl Iterator<Item = String> {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.into_iter().map(|(name, count)| format!("{name} ({count})"))
}

fn worst_first<Name: fmt::Display>(counts: &BTreeMap<Name, usize>) -> impl Iterator<Item = String> {
    counts.iter().rev().map(|(name, count)| format!("{name} ({count})"))
}

fn describe(formatter: &mut fmt::Formatter<'_>, number: usize, campaign: &Campaign) -> fmt::Result {
    let Campaign { conversations, obeyed, category, .. } = campaign;
    let day = |time: &Option<String>| Some(time.as_ref()?.split('T').next()?.to_owned());
    let seen = match (day(&campaign.first_seen), day(&campaign.last_seen)) {
        (Some(first), Some(last)) if first != last => format!(", {first} to {last}"),
        (first, _) => first.map(|day| format!(", on {day}")).unwrap_or_default(),
    };
    let (severity, reached) = (campaign.severity.unwrap_or(Risk::None), counted(conversations.value, "conversation"));
    let heading = format!("{number}. {severity} {category}: {reached}, obeyed in {}{seen}", obeyed.value);
    writeln!(formatter, "\n{}", shorten(&escape(&heading), WIDTH))?;
    if let Some(excerpt) = &campaign.excerpt {
        writeln!(formatter, "   \"{}\"", shorten(&escape(excerpt), WIDTH - 5))?;
    }
    let [tools, sources, actions] = [&campaign.tools, &campaign.sources, &campaign.actions]
        .map(|counts| ranked(counts.iter().map(|(name, count)| (name, count.value))));
    row(formatter, "Tools", tools)?;
    row(formatter, "Sources", sources)?;
    row(formatter, "Block", campaign.indicators.iter().cloned())?;
    row(formatter, "Done", actions)?;
    let examples = campaign.examples.iter().map(|example| match &example.id {
        Some(id) => format!("{} --id {id}", example.source),
        None => format!("{} #{}", example.source, example.conversation),
    });
    row(formatter, "Open", examples)
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "{} in {}: {} with an injection, from {}.\n{} left unclean, {} with an accepted finding, {}.",
            counted(self.conversations, "conversation"),
            counted(self.source.len(), "source"),
            self.injection_detected,
            counted(self.campaign_count, "campaign"),
            self.unclean,
            self.accepted,
            counted(self.errors, "error"),
        )?;
        row(formatter, "Risk", worst_first(&self.risk))?;
        row(formatter, "Decision", worst_first(&self.decision))?;
        row(formatter, "Verdict", worst_first(&self.verdict))?;
        for (title, counts) in [("Category", &self.category), ("Rule", &self.rule)] {
            row(formatter, title, ranked(counts.iter().map(|(name, &count)| (name, count))))?;
        }
        let sources = self.source.iter().map(|(name, source)| (name, source.injection_detected + source.errors));
        row(formatter, "Source", ranked(sources.filter(|&(_, count)| count > 0)))?;
        (1..).zip(&self.campaigns).take(self.top).try_for_each(|(number, it)| describe(formatter, number, it))?;
        match self.campaign_count.saturating_sub(self.top) {
            0 => Ok(()),
            more => writeln!(formatter, "\nAnd {more} more; --top N shows them."),
        }
    }
}
