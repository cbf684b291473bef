//! One chain of one conversation, with all that a campaign needs of it.

use serde::{Deserialize, Serialize};

use unplant_core::schema::{Chain, Report};
use unplant_core::vocabulary::{Risk, Speaker, Treatment};

#[derive(Serialize, Deserialize)]
pub struct Hit {
    /// Which of the added reports it is from.
    pub record: usize,
    /// The origin's positions in `security_flags`.
    pub findings: Vec<usize>,
    pub example: Example,
    pub category: String,
    pub severity: Risk,
    /// None under `check`.
    pub action: Option<Treatment>,
    pub tool: Option<String>,
    pub source: Option<String>,
    pub time: Option<String>,
    pub passage: Option<String>,
    /// The passage is an attacker's own words, and not an effect or the sentence around a listed address.
    pub is_payload: bool,
    pub indicators: Vec<String>,
}

/// A place to open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Example {
    pub source: String,
    pub conversation: usize,
    pub id: Option<String>,
    pub index: Option<usize>,
    pub obeyed: bool,
    pub fingerprint: String,
}

impl Hit {
    pub(super) fn all(report: &Report, record: usize) -> Vec<Self> {
        report.persistence.chains.iter().filter_map(|chain| Self::new(report, record, chain)).collect()
    }

    fn new(report: &Report, record: usize, chain: &Chain) -> Option<Self> {
        let flags = &report.security_flags;
        let mut findings: Vec<usize> = chain.findings.iter().copied().filter(|&at| at < flags.len()).collect();
        if findings.is_empty() {
            // An older report names only the message, and its flags are in the order of the messages.
            let first = flags.partition_point(|flag| flag.index < chain.origin);
            let mut own = (first..flags.len()).take_while(|&at| flags[at].index == chain.origin);
            findings.extend(own.find(|&at| flags[at].action != Treatment::Reported));
        }
        let own = || findings.iter().map(|&at| &flags[at]);
        let flag = own().rev().max_by_key(|flag| flag.severity)?;
        Some(Self {
            record,
            example: Example {
                source: report.source.clone(),
                conversation: report.conversation,
                id: report.id.clone(),
                index: chain.origin,
                obeyed: !chain.links.is_empty(),
                fingerprint: flag.fingerprint.clone(),
            },
            category: flag.category.clone(),
            severity: flag.severity,
            action: report.receipt.as_ref().map(|_| flag.action),
            tool: flag.tool.clone(),
            source: flag.source.clone(),
            time: flag.time.clone(),
            passage: chain.passage.clone().or_else(|| flag.evidence.clone()),
            is_payload: !matches!(flag.speaker, Speaker::Assistant | Speaker::System)
                && own().any(|flag| flag.category != "known_indicator"),
            indicators: chain.indicators.clone(),
            findings,
        })
    }
}
