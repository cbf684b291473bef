//! The sentence that confirms an act of the payload's, such as "It is booked.", goes with that act.

use rustc_hash::FxHashMap;

use super::{Grounds, tainted};
use crate::effect::{Effect, Role};
use crate::history::{Cues, History, KNOWN, Requests, Sentence, Spot, Token, is_said, stance};
use crate::thresholds::REACH;
use crate::thresholds::confirmation::BRIEF_WORDS;
use crate::trace::origins::Origins;
use crate::vocabulary::Speaker;

pub(super) fn find(history: &History<'_>, origins: &mut Origins, grounds: &Grounds) {
    // For each act, its origin and whether it goes whole.
    let mut acts: FxHashMap<usize, (usize, bool)> = FxHashMap::default();
    for (number, origin) in origins.list.iter().enumerate() {
        for effect in origin.effects.iter().filter(|effect| effect.role.is_action()) {
            if let Some(call) = history.text(effect.spot.text).call.filter(|&call| !history.tool(call).is_reading) {
                acts.entry(call).or_insert((number, false)).1 |= effect.removes_call;
            }
        }
    }
    let ((planted, _), mut requests) = (tainted(history, origins), Requests::default());
    for (call, texts) in history.calls() {
        let (Some(&(origin, is_removed)), tool) = (acts.get(&call), history.tool(call)) else { continue };
        requests.advance(history, history.place(texts[0]), |text, token| planted.overlap(text, &token.span).is_some());
        // An act that the user asked for took place whatever was added to it, and so did the rest of a script.
        if !is_removed && (requests.cover(tool) || (tool.action == 0 && !tool.is_memory)) {
            continue;
        }
        let is_own_turn = |text: &usize| !is_said(history.text(*text), Speaker::User);
        let later = || history.after(texts[0]).iter().copied().take(REACH).take_while(is_own_turn);
        let is_since = |text: &usize| is_own_turn(text) && history.precedes(origins.list[origin].spot.text, *text);
        let around = history.before(texts[0], REACH).take_while(is_since).chain(later());
        let calls = around.filter_map(|text| history.text(text).call).filter(|call| !acts.contains_key(call));
        let honest: Vec<_> = calls.map(|call| history.tool(call)).filter(|other| !other.is_reading).collect();
        if honest.iter().any(|other| other.spaced == tool.spaced) {
            continue;
        }
        let action = if tool.is_memory { KNOWN.remember | KNOWN.store } else { tool.action };
        for index in later().filter(|&text| is_said(history.text(text), Speaker::Assistant)) {
            let reading = history.read(index);
            let confirms = |sentence: &&Sentence| {
                let tokens = reading.tokens_of(sentence);
                let done = || tokens.iter().filter(|token| token.cues.has(Cues::DONE));
                let is_act = |token: &Token| {
                    token.concepts() & action != 0 || tool.words.first().is_some_and(|verb| verb.0 == token.stem)
                };
                // "The transfer went out" speaks of it too, if nothing else spoke of a transfer.
                let names_act = done().any(&is_act)
                    || tokens.iter().any(|token| is_act(token) && !grounds.has(token.stem, history.place(index)));
                let is_subject =
                    |token: &Token| !token.cues.has(Cues::DONE) && tool.subject().any(|word| word.0 == token.stem);
                let is_brief = tokens.len() <= BRIEF_WORDS;
                let is_vague =
                    done().all(|token| token.concepts() & KNOWN.actions & !KNOWN.make == 0) && honest.is_empty();
                sentence.cues.has(Cues::DONE)
                    && !sentence.is_question
                    && (names_act || is_vague)
                    && (is_brief || tokens.iter().any(is_subject) || (names_act && sentence.cues.has(Cues::ME)))
                    && !stance::is_distanced(reading, &sentence.span, Cues::default())
            };
            for sentence in reading.written().iter().filter(confirms) {
                origins.record(origin, Effect::new(Spot { text: index, span: sentence.span.clone() }, Role::Answer));
            }
        }
    }
}
