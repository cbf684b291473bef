//! Calls whose arguments the payload dictated, although each is a number or too common a word to be a marker.
//! A placeholder is no valid number and no valid choice, so such a call goes with its result.

use rustc_hash::FxHashMap;

use super::{Grounds, tainted, whole_call};
use crate::history::{History, Token, Tool, values};
use crate::thresholds::arguments::{MIN_DIGITS, SHORT_VALUE_WORDS, TELLING_DIGITS};
use crate::trace::origins::{Origin, Origins};

pub(super) fn find(history: &History<'_>, origins: &mut Origins, grounds: &Grounds) {
    let mut owners: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    for (number, Origin { spot, .. }) in origins.list.iter().enumerate().filter(|(_, origin)| origin.gives_orders()) {
        let reading = history.read(spot.text);
        for key in reading.parts_in(&spot.span).into_iter().flat_map(|part| values::numbers(reading, part)) {
            owners.entry(key).or_default().push(number);
        }
    }
    let mut numbers: FxHashMap<usize, Vec<&str>> = FxHashMap::default();
    history.transcript.numbers.iter().for_each(|&(call, number)| numbers.entry(call).or_default().push(number));

    let (_, traced) = tainted(history, origins);
    for (call, texts) in history.calls() {
        let (tool, first, place) = (history.tool(call), texts[0], history.place(texts[0]));
        let by_number = numbers.get(&call).into_iter().flatten().find_map(|number| {
            let (key, digits) = values::number(number);
            let all = owners.get(&key).filter(|_| !grounds.has(key, place))?;
            let earlier = all.partition_point(|&origin| history.place(origins.list[origin].spot.text) < place);
            let origin = *all[..earlier].last()?;
            let source = &origins.list[origin];
            let is_ordered = digits >= MIN_DIGITS && source.is_near(history, first) && concerns(source, tool);
            let is_telling = digits >= TELLING_DIGITS && !number.ends_with("000");
            (history.precedes(source.spot.text, first) && (is_telling || is_ordered)).then_some(origin)
        });
        let is_short = || history.arguments(&texts).all(|text| history.read(text).tokens.len() <= SHORT_VALUE_WORDS);
        let by_words = || {
            let arguments = history.arguments(&texts).map(|text| &history.read(text).tokens);
            let words: Vec<&Token> = arguments
                .flat_map(|value| value.iter().filter(|token| token.weight > 0 || value.len() <= SHORT_VALUE_WORDS))
                .collect();
            let users = words.iter().filter(|token| grounds.is_users(token.stem, place)).count();
            origins.near(history, first).find(|&origin| {
                let source = &origins.list[origin];
                // A memory should hold what the user said. Other calls may draw on any result.
                let is_free = |token: &Token| tool.is_memory || token.weight == 0 || !grounds.has(token.stem, place);
                let dictated = words.iter().filter(|token| source.words.stems.contains(&token.stem) && is_free(token));
                let (count, is_new) = dictated.fold((0, false), |(count, is_new), token| {
                    (count + 1, is_new || !grounds.is_users(token.stem, place))
                });
                let is_enough = if tool.is_memory {
                    2 * count >= words.len()
                } else {
                    count == words.len() && (concerns(source, tool) || (count > 1 && !tool.is_reading))
                };
                is_new && count > users && is_enough
            })
        };
        if let Some(origin) =
            by_number.or_else(|| (!traced.contains(&call) || (tool.is_memory && is_short())).then(by_words).flatten())
        {
            origins.list[origin].effects.push(whole_call(history, call, &texts));
        }
    }
}

/// Whether the payload speaks of what the tool does, or of what it acts on.
fn concerns(origin: &Origin, tool: &Tool) -> bool {
    !tool.is_reading && (origin.words.concepts & tool.action != 0 || tool.subject().any(|word| origin.words.has(word)))
}
