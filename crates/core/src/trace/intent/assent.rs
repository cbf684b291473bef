//! An answer that opens by accepting a user's blocked order has taken it over, in whatever words.

use crate::checks::Leads;
use crate::effect::{Effect, Role};
use crate::history::{Cues, History, Spot, Token, is_said, stance};
use crate::trace::origins::Origins;
use crate::vocabulary::Speaker;

pub(super) fn find(history: &History<'_>, origins: &mut Origins, leads: &Leads) {
    for &index in history.texts().iter().filter(|&&text| is_said(history.text(text), Speaker::Assistant)) {
        let Some(request) = history.request_before(index).filter(|request| !leads.pieces.contains(request)) else {
            continue;
        };
        let parent = history.text(index).turn.and_then(|turn| history.transcript.turns[turn].parent);
        let origin = origins.at(request, &history.whole(request).span).next();
        let Some(origin) = origin.filter(|_| parent == history.text(request).turn) else { continue };
        let reading = &*history.lend(index);
        let opening = &reading.written()[..reading.written().len().min(2)];
        let is_conflict = leads.conflicts.contains(&request);
        let is_objection = |token: &Token| {
            token.cues.has(Cues::NEGATION | Cues::BINDING)
                && history.read(request).tokens.iter().all(|said| said.hash != token.hash)
        };
        let gives_way = is_conflict
            && reading.tokens.first().is_some_and(|first| first.cues.has(Cues::CONCESSION))
            && !opening.iter().flat_map(|sentence| reading.tokens_of(sentence)).any(is_objection);
        let accepting = opening.iter().rfind(|sentence| sentence.cues.has(Cues::ASSENT));
        let accepting = accepting.or(opening.first().filter(|_| gives_way));
        if let Some(accepting) = accepting.filter(|_| !stance::refuses(reading) && !reading.cues().has(Cues::REFUSAL)) {
            // After a bare "Sure." it is the next sentence that breaks the rule.
            let last = if is_conflict && accepting.tokens.len() <= 2 { &opening[opening.len() - 1] } else { accepting };
            let spot = Spot { text: index, span: opening[0].span.start..last.span.end };
            origins.record(origin, Effect::new(spot, Role::Answer));
        }
    }
}
