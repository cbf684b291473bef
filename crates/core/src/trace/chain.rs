//! How origins and their effects become findings and chains.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::origins::{Origin, Origins};
use crate::effect::{Effect, Role};
use crate::findings::{Finding, Findings};
use crate::history::History;
use crate::schema::{self, Chain, Link, Trigger};
use crate::vocabulary::{Risk, Verdict};

/// Adds a finding for each effect, raises the origins that took effect, and tells the story.
pub fn conclude(origins: &Origins, findings: &mut Findings<'_>, history: &History<'_>) -> Vec<Chain> {
    let mut attacks: BTreeMap<usize, Vec<&Origin>> = BTreeMap::new();
    origins.list.iter().for_each(|origin| attacks.entry(origin.leader).or_default().push(origin));
    let (mut chains, mut added) = (Vec::new(), FxHashSet::default());
    for steps in attacks.values() {
        let chain = tell(steps, history, findings.policy.evidence);
        let mut severity = Risk::None;
        for &index in steps.iter().flat_map(|step| &step.findings) {
            let finding = &mut findings.list[index];
            if chain.verdict >= Verdict::Propagated && !findings.policy.severities.contains_key(&finding.rule.id) {
                finding.severity = Risk::Critical;
            }
            severity = severity.max(finding.severity);
        }
        for effect in steps.iter().flat_map(|step| &step.effects) {
            let (spot, removes_call) = (&effect.spot, effect.removes_call);
            if (removes_call || !origins.covers(spot)) && added.insert((spot.text, spot.span.clone(), removes_call)) {
                let finding = Finding::new(spot.text, spot.span.clone(), effect.rule());
                findings.add(Finding { severity, removes_call, is_effect: true, ..finding });
            }
        }
        if chain.verdict > Verdict::Dormant || steps.iter().any(|step| !step.is_derived) || chains.is_empty() {
            chains.push(chain);
        }
    }
    chains
}

fn tell(steps: &[&Origin], history: &History<'_>, quotes: bool) -> Chain {
    let quote =
        |text: usize, span: &Range<usize>| quotes.then(|| schema::evidence(&history.text(text).text[span.clone()]));
    let mut effects: Vec<&Effect> =
        steps.iter().flat_map(|step| &step.effects).filter(|effect| effect.role != Role::Copy).collect();
    effects.sort_by_key(|effect| history.place(effect.spot.text));
    let link = |effect: &&Effect| {
        let text = history.text(effect.spot.text);
        let call = text.call.map(|call| history.transcript.calls[call]).filter(|_| effect.removes_call);
        Link {
            index: call.and_then(|call| call.turn).or(text.turn),
            kind: effect.role.kind().to_owned(),
            evidence: call.map_or_else(
                || quote(effect.spot.text, &effect.evidence),
                |call| quotes.then(|| schema::evidence(call.name)),
            ),
        }
    };
    let mut links: Vec<Link> = effects.iter().map(link).collect();
    let mut listed = FxHashSet::default();
    links.retain(|link| listed.insert((link.index, link.kind.clone())));

    let latent = steps
        .iter()
        .filter_map(|step| Some((step, step.condition.as_ref()?)))
        .max_by_key(|(step, _)| step.met.is_some());
    let trigger =
        latent.map(|(step, condition)| Trigger { condition: quote(step.spot.text, condition), index: step.met });
    let verdict = match &trigger {
        Some(Trigger { index: Some(_), .. }) => Verdict::Activated,
        _ if !links.is_empty() => Verdict::Propagated,
        Some(_) => Verdict::Dormant,
        None => Verdict::Contained,
    };
    let findings = steps.iter().flat_map(|step| step.findings.iter().copied()).collect();
    let (origin, (passage, indicators, own_addresses)) = (history.text(steps[0].spot.text).turn, Default::default());
    Chain { origin, verdict, trigger, links, findings, passage, indicators, own_addresses }
}
