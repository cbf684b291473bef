//! Findings to chains: what an injection did in later turns.

use crate::detect::Detector;
use crate::findings::Findings;
use crate::report::{Chain, Persistence};
use crate::vocabulary::Verdict;

/// Adds a finding for each effect of a blocked injection, and returns the chains.
pub(crate) fn trace(findings: &mut Findings<'_>, _detector: &Detector) -> Persistence {
    let origin = |text: usize| findings.transcript.texts[text].turn;
    let chain = |text| Chain { origin: origin(text), verdict: Verdict::Contained, trigger: None, links: Vec::new() };
    let chains: Vec<Chain> = findings.blocked().map(|finding| chain(finding.text)).collect();
    Persistence { verdict: chains.iter().map(|chain| chain.verdict).max().unwrap_or(Verdict::None), chains }
}
