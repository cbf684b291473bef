//! Turns a conversation's findings and edits into its report.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::provenance::Provenance;
use super::{brought, quoting, sentence};
use crate::edit::Edits;
use crate::findings::{Finding, Findings};
use crate::format::Conversation;
use crate::offsets::whole_chars;
use crate::schema::{Edit, Excerpt, Persistence, Report, SCHEMA_VERSION, SecurityFlag, Uninspected, evidence};
use crate::trace::exposure::EXPOSED;
use crate::transcript::Shape;
use crate::vocabulary::{Decision, Risk, Treatment};

/// Bytes shown on each side of a passage.
const CONTEXT: usize = 60;

/// The report without its source, position, policy and receipt. `excerpts` adds each finding's surroundings.
pub(crate) fn assemble(
    conversation: &Conversation<'_>,
    findings: &Findings<'_>,
    mut persistence: Persistence,
    (edits, listed): (&Edits, Vec<Edit>),
    clean: bool,
    excerpts: bool,
) -> Report {
    let turn = |finding: &Finding| conversation.transcript.texts[finding.text].turn;
    let mut order: Vec<usize> = (0..findings.list.len()).collect();
    order.sort_by_key(|&at| (turn(&findings.list[at]), findings.list[at].text, findings.list[at].span.start));
    let treated: Vec<(&Finding, Treatment)> =
        order.iter().map(|&at| (&findings.list[at], edits.treatments[at])).collect();
    let mut provenance = Provenance::new(conversation, findings.list.iter().map(|finding| finding.text));
    let security_flags: Vec<SecurityFlag> = treated
        .iter()
        .map(|&treated| security_flag(conversation, findings, treated, &mut provenance, excerpts))
        .collect();

    brought::describe(&mut persistence.chains, findings, conversation);
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &at)| positions[at] = position);
    for chain in &mut persistence.chains {
        chain.findings.iter_mut().for_each(|at| *at = positions[*at]);
        chain.findings.sort_unstable();
    }

    let is_wiped = |&&(finding, action): &&(&Finding, Treatment)| {
        Arc::ptr_eq(&finding.rule, &EXPOSED) && matches!(action, Treatment::Dropped | Treatment::Blanked)
    };
    let mut gone: BTreeSet<usize> = treated.iter().filter(is_wiped).filter_map(|&(finding, _)| turn(finding)).collect();
    gone.extend(&edits.dropped_turns);
    persistence.exposed_remaining = persistence.exposed.iter().filter(|turn| !gone.contains(turn)).count();

    let mut blocked: Vec<usize> = findings.blocked().filter_map(turn).collect();
    blocked.sort_unstable();
    blocked.dedup();
    let counted = findings.list.iter().filter(|finding| !finding.accepted);
    let risk_level = counted.map(|finding| finding.severity).max().unwrap_or(Risk::None);
    let uninspected = conversation.layout.uninspected.iter();
    let mut report = Report {
        schema: SCHEMA_VERSION,
        source: String::new(),
        conversation: 0,
        id: conversation.id.clone(),
        format: conversation.format.to_owned(),
        messages: conversation.transcript.turns.len(),
        injection_detected: findings.blocked().next().is_some(),
        risk_level,
        decision: match risk_level {
            Risk::None | Risk::Low if clean => Decision::Allow,
            Risk::Medium if clean => Decision::Strip,
            _ => Decision::Review,
        },
        blocked_message_indices: blocked,
        sanitization_summary: sentence::summarise(&security_flags, &persistence),
        security_flags,
        persistence,
        policy: None,
        edits: listed,
        unquoted_from: None,
        repairs: edits.repairs.clone(),
        uninspected: uninspected.map(|(node, kind)| Uninspected::new(kind, node.pointer())).collect(),
        diverted: None,
        receipt: None,
        turn_spans: BTreeMap::new(),
    };
    // A tree may be stored in any order, and then any of its turns may follow the leak.
    let mut turns = conversation.transcript.turns.iter().enumerate();
    if quoting::first_leak(&report).is_some() && turns.any(|(index, turn)| turn.parent > Some(index)) {
        report.unquoted_from = Some(0);
    }
    quoting::conceal(&mut report, findings.policy.evidence);
    if excerpts {
        report.turn_spans = turn_spans(&report, conversation);
    }
    report
}

/// Where each later turn of a chain lies in the record: at its first finding, or else at its main text.
fn turn_spans(report: &Report, conversation: &Conversation<'_>) -> BTreeMap<usize, Range<usize>> {
    let chains = &report.persistence.chains;
    let triggers = chains.iter().filter_map(|chain| chain.trigger.as_ref()?.index);
    let later: BTreeSet<usize> =
        chains.iter().flat_map(|chain| &chain.links).filter_map(|link| link.index).chain(triggers).collect();
    let texts = conversation.transcript.texts.iter().zip(&conversation.layout.texts);
    let mut texts: Vec<_> = texts.filter(|(text, _)| text.turn.is_some_and(|turn| later.contains(&turn))).collect();
    texts.sort_by_key(|(text, _)| (text.shape == Shape::Prose, text.text.len()));
    let texts = texts.iter().filter_map(|(text, at)| Some((text.turn?, at.record_range(0..text.text.len()))));
    let flags = report.security_flags.iter().rev();
    // Of several spans for one turn, the last stays.
    let mut spans = BTreeMap::new();
    spans.extend(texts.chain(flags.filter_map(|flag| Some((flag.index?, flag.excerpt.as_ref()?.record_span.clone())))));
    spans
}

fn security_flag(
    conversation: &Conversation<'_>,
    findings: &Findings<'_>,
    (finding, action): (&Finding, Treatment),
    provenance: &mut Provenance<'_, '_>,
    with_excerpt: bool,
) -> SecurityFlag {
    let (text, node) = (&conversation.transcript.texts[finding.text], conversation.layout.texts[finding.text]);
    let (pointer, span) = node.locate(finding.span.clone());
    let excerpt = with_excerpt.then(|| {
        let record_span = node.record_range(finding.span.clone());
        let shown = whole_chars(
            text.text,
            finding.span.start.saturating_sub(CONTEXT)..(finding.span.end + CONTEXT).min(text.text.len()),
        );
        let span = finding.span.start - shown.start..finding.span.end - shown.start;
        Excerpt { record_span, text: text.text[shown].to_owned(), span }
    });
    let (tool, source) = provenance.tool(finding.text);
    SecurityFlag {
        index: text.turn,
        pointer,
        location: Default::default(),
        span: [span.start, span.end],
        speaker: text.speaker,
        tool,
        source,
        time: provenance.time(finding.text),
        flag: finding.rule.flag,
        category: finding.rule.category.clone(),
        severity: finding.severity,
        rule: finding.rule.id.clone(),
        confidence: (finding.confidence * 100.0).round() / 100.0,
        evidence: Some(evidence(finding.revealed.as_deref().unwrap_or(findings.passage(finding)))),
        action,
        fingerprint: findings.fingerprint(finding),
        accepted: finding.accepted,
        excerpt,
    }
}
