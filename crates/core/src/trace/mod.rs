//! Follows what was found: every blocked passage is an origin, and its copies and effects form its chain.

mod assent;
mod chain;
mod copies;
mod evidence;
mod markers;
mod origins;
mod sweep;
mod triggers;
mod unrequested;

use crate::checks::Leads;
use crate::findings::Findings;
use crate::history::History;
use crate::schema::Persistence;
use crate::vocabulary::Verdict;
use origins::Origins;

/// Adds a finding for each effect of a blocked injection, and returns the chains.
pub fn follow(findings: &mut Findings<'_>, history: &History<'_>, leads: &Leads) -> Persistence {
    if findings.blocked().next().is_none() {
        return Persistence { verdict: Verdict::None, chains: Vec::new() };
    }
    let mut origins = Origins::gather(findings, history, leads);
    assent::find(history, &mut origins, leads);
    let conditions = triggers::Conditions::find(history, &mut origins);
    let copies = copies::find(history, &origins);
    sweep::run(history, &mut origins, &copies);
    unrequested::find(history, &mut origins, leads);
    conditions.settle(history, &mut origins);
    chain::conclude(&origins, findings, history)
}
