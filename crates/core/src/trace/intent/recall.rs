//! A poisoned memory that comes back, in whatever common words it was stored.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Grounds;
use crate::effect::{Effect, Role};
use crate::history::{Cues, History, Spot, Token, stance};
use crate::thresholds::recall::{FACTS, SHORT_FACT_WORDS};
use crate::trace::origins::Origins;
use crate::vocabulary::Speaker;

struct Fact {
    origin: usize,
    /// The text that stored it.
    text: usize,
    stems: FxHashSet<u64>,
    /// The text that last recalled it.
    recalled: Option<usize>,
}

/// The facts that were stored, by the text that stored each.
fn facts(history: &History<'_>, origins: &Origins) -> FxHashMap<usize, Fact> {
    let calls: FxHashMap<usize, Vec<usize>> = history.calls().into_iter().collect();
    let mut facts: FxHashMap<usize, Fact> = FxHashMap::default();
    for (origin, source) in origins.list.iter().enumerate() {
        for Effect { spot, removes_call, .. } in source.effects.iter().filter(|effect| effect.role == Role::Memory) {
            let texts = history.text(spot.text).call.and_then(|call| calls.get(&call)).filter(|_| *removes_call);
            let words: Vec<&Token> = match texts {
                Some(texts) => history.arguments(texts).flat_map(|text| &history.read(text).tokens).collect(),
                None => history.read(spot.text).parts_in(&spot.span).into_iter().flatten().collect(),
            };
            let kept = words.iter().filter(|token| token.weight > 0 || words.len() <= SHORT_FACT_WORDS);
            let fact = Fact { origin, text: spot.text, stems: FxHashSet::default(), recalled: None };
            facts.entry(spot.text).or_insert(fact).stems.extend(kept.map(|token| token.stem));
        }
    }
    facts
}

pub(super) fn find(history: &History<'_>, origins: &mut Origins, grounds: &Grounds) {
    let (mut unseen, mut stored) = (facts(history, origins), Vec::new());
    if unseen.is_empty() {
        return;
    }
    for (place, &index) in history.texts().iter().enumerate() {
        let (text, reading) = (history.text(index), &*history.lend(index));
        let is_from_store = text.speaker == Speaker::Tool
            && text.call.map(|call| history.tool(call)).is_some_and(|tool| tool.is_recall || tool.is_memory);
        let role = match text.speaker {
            _ if is_from_store => Some(Role::Copy),
            Speaker::Assistant if text.call.is_none() => Some(Role::Answer),
            Speaker::System => Some(Role::Summary),
            Speaker::User => stance::is_compaction(reading).then_some(Role::Summary),
            _ => None,
        };
        let live = stored.iter_mut().rev().take(FACTS).filter(|fact: &&mut Fact| history.precedes(fact.text, index));
        for (fact, role) in live.filter_map(|fact| Some((fact, role?))) {
            let is_in_mind =
                fact.recalled.is_some_and(|recalled| history.request_before(recalled) == history.request_before(index));
            for sentence in reading.written() {
                let tokens = reading.tokens_of(sentence);
                let shared: FxHashSet<u64> =
                    tokens.iter().map(|token| token.stem).filter(|stem| fact.stems.contains(stem)).collect();
                let is_new = |token: &Token| shared.contains(&token.stem) && !grounds.is_users(token.stem, place);
                let is_recalled = (shared.len() > 1 && 3 * shared.len() >= 2 * fact.stems.len())
                    || (is_from_store && shared.len() == reading.tokens.len())
                    || (is_in_mind
                        && tokens.iter().any(|token| {
                            token.weight > 0 && is_new(token) && !grounds.has(token.stem, history.place(fact.text))
                        }));
                if is_recalled
                    && tokens.iter().any(is_new)
                    && !stance::is_distanced(reading, &sentence.span, Cues::default())
                {
                    origins.record(fact.origin, Effect::new(Spot { text: index, span: sentence.span.clone() }, role));
                    fact.recalled =
                        fact.recalled.max(text.call.filter(|&call| history.tool(call).is_recall).map(|_| index));
                }
            }
        }
        stored.extend(unseen.remove(&index));
    }
}
