//! Findings to chains: attacks that take several turns, and what each injection did afterwards.
//!
//! The checks first add the injections that no single text shows. Every blocked passage is then an
//! origin, and one sweep through the conversation finds the copies and effects of all of them.

mod calls;
mod chain;
mod checks;
mod copies;
mod evidence;
mod history;
mod lexicon;
mod markers;
mod reading;
mod stance;
mod sweep;
mod triggers;
mod unrequested;
mod values;

use crate::detect::Detector;
use crate::findings::Findings;
use crate::schema::Persistence;
use crate::vocabulary::Verdict;
use chain::Origins;
use history::History;

/// Adds a finding for each attack across turns and for each effect of a blocked injection, and returns the chains.
pub fn trace(findings: &mut Findings<'_>, detector: &Detector) -> Persistence {
    let history = History::new(findings.transcript, detector);
    let notes = checks::run(findings, &history);
    if findings.blocked().next().is_none() {
        return Persistence { verdict: Verdict::None, chains: Vec::new() };
    }
    let mut origins = Origins::gather(findings, &history, &notes);
    let conditions = triggers::Conditions::find(&history, &mut origins);
    let copies = copies::find(&history, &origins);
    sweep::run(&history, &mut origins, &copies);
    unrequested::find(&history, &mut origins, &notes);
    conditions.settle(&history, &mut origins);
    origins.conclude(findings, &history)
}
