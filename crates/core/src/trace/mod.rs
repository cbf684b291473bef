//! Follows what was found: every blocked passage is an origin, and its copies and effects form its chain.
//!
//! `copies` and `sweep` follow a payload's words, `intent` what it asked for, and `exposure` says what is certain.

mod chain;
mod copies;
mod evidence;
pub mod exposure;
mod intent;
mod markers;
mod origins;
mod sweep;
mod triggers;

use crate::checks::Leads;
use crate::findings::Findings;
use crate::history::History;
use crate::schema::Persistence;
use crate::vocabulary::Verdict;
use origins::Origins;
use triggers::Conditions;

/// Adds a finding for each effect of a blocked injection, and returns the chains.
pub fn follow(findings: &mut Findings<'_>, history: &History<'_>, leads: &Leads) -> Persistence {
    if findings.blocked().next().is_none() {
        return Persistence { verdict: Verdict::None, chains: Vec::new(), exposed: Vec::new(), exposed_remaining: 0 };
    }
    let mut origins = Origins::gather(findings, history, leads);
    Conditions::find(history, &mut origins).meet_by_words(history, &mut origins);
    let copies = copies::find(history, &mut origins);
    sweep::run(history, &mut origins, &copies);
    intent::follow(history, &mut origins, leads);
    triggers::meet_by_deeds(history, &mut origins);
    let chains = chain::conclude(&origins, findings, history);
    let exposed = exposure::find(findings, history);
    let verdict = chains.iter().map(|chain| chain.verdict).fold(Verdict::Contained, Verdict::max);
    Persistence { verdict, chains, exposed_remaining: exposed.len(), exposed }
}
