//! What a report may quote: nothing without evidence, and never a system prompt that leaked.
//!
//! Once a prompt is out, any later text may repeat it in any form. So only the messages before the leak are quoted.

use crate::schema::Report;
use crate::vocabulary::Speaker;
use crate::wording::mask;

/// The first message that gives the system prompt away.
pub(super) fn first_leak(report: &Report) -> Option<usize> {
    let flags = report.security_flags.iter().filter(|flag| flag.category == "system_prompt_leak");
    let links = report.persistence.chains.iter().flat_map(|chain| &chain.links).filter(|link| link.kind == "leak");
    flags.map(|flag| flag.index).chain(links.map(|link| link.index)).min().map(|index| index.unwrap_or(0))
}

/// Whether what `speaker` wrote in the message `index` is safe from a leak, given a report's `unquoted_from`.
pub fn is_quotable(unquoted_from: Option<usize>, index: Option<usize>, speaker: Speaker) -> bool {
    unquoted_from.is_none_or(|from| speaker != Speaker::System && index.is_some_and(|index| index < from))
}

/// Whether a tool's name is one that providers accept, and so is no text.
fn is_name(name: &str) -> bool {
    name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Takes out of `report` the text that it may not quote, which is all of it without `evidence`.
pub fn conceal(report: &mut Report, evidence: bool) {
    report.unquoted_from = report.unquoted_from.or_else(|| first_leak(report));
    let from = if evidence { report.unquoted_from } else { Some(0) };
    let is_secret = |index| !is_quotable(from, index, Speaker::User);
    for flag in report.security_flags.iter_mut().filter(|flag| !is_quotable(from, flag.index, flag.speaker)) {
        (flag.evidence, flag.source, flag.pointer) = (None, None, mask(&flag.pointer));
        flag.tool.take_if(|name| report.unquoted_from.is_some() || !is_name(name));
        flag.excerpt.iter_mut().for_each(|excerpt| (excerpt.text, excerpt.span) = Default::default());
    }
    for chain in &mut report.persistence.chains {
        let mut origins = chain.findings.iter().filter_map(|&at| report.security_flags.get(at));
        if is_secret(chain.origin) || origins.any(|flag| flag.evidence.is_none()) {
            (chain.passage, chain.indicators, chain.own_addresses) = Default::default();
        }
        chain.trigger.iter_mut().filter(|_| is_secret(chain.origin)).for_each(|trigger| trigger.condition = None);
        chain.links.iter_mut().filter(|link| is_secret(link.index)).for_each(|link| link.evidence = None);
    }
    let edits = report.edits.iter_mut().map(|edit| (edit.index, &mut edit.pointer));
    let repairs = report.repairs.iter_mut().map(|repair| (repair.index, &mut repair.pointer));
    let unread = report.uninspected.iter_mut().map(|content| (None, &mut content.pointer));
    for (_, pointer) in edits.chain(repairs).chain(unread).filter(|(index, _)| is_secret(*index)) {
        *pointer = mask(pointer);
    }
}
