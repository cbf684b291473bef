//! Calls that only a payload asked for, and that carry none of its values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{tainted, whole_call};
use crate::checks::Leads;
use crate::history::values::{self, Kind, Matcher};
use crate::history::{Case, Concepts, History, KNOWN, Reading, Requests, Spot, Token, Tool, Vocabulary};
use crate::thresholds::unrequested::{CONSIDERED, ROUTINE};
use crate::trace::origins::Origins;
use crate::vocabulary::Speaker;

/// What the payloads ask of tools.
#[derive(Default)]
struct Orders {
    /// The origin and the words of each sentence that has a verb of action, and whether it names an address.
    sentences: Vec<(usize, Vocabulary, bool)>,
    /// The sentences that hold each stem or concept.
    by_word: FxHashMap<u64, Vec<usize>>,
    /// The origins that spell out each tool's name.
    by_name: FxHashMap<u64, Vec<usize>>,
}

fn keys(word: (u64, Concepts)) -> impl Iterator<Item = u64> {
    let actions = word.1 & KNOWN.actions;
    (0..u64::from(Concepts::BITS - actions.leading_zeros())).filter(move |bit| actions >> bit & 1 != 0).chain([word.0])
}

impl Orders {
    fn add(&mut self, history: &History<'_>, names: &Matcher, origin: usize, spot: &Spot) {
        let reading = history.read(spot.text);
        for part in reading.parts_in(&spot.span) {
            for first in 0..part.len() {
                names.starting(part[first..].iter().map(|token| reading.letters(token)), |key, length| {
                    let name = &part[first..first + length];
                    let is_code = name[1..].iter().all(Token::is_joined)
                        && (length > 1 || name[0].opens_quote || name[0].case == Case::Mixed);
                    if is_code {
                        self.by_name.entry(key).or_default().push(origin);
                    }
                });
            }
            let values = values::extract(reading, history.text(spot.text).text, part);
            let words: FxHashSet<u64> = part.iter().flat_map(|token| keys((token.stem, token.concepts()))).collect();
            words.into_iter().for_each(|key| self.by_word.entry(key).or_default().push(self.sentences.len()));
            self.sentences.push((origin, Vocabulary::of(part), values.iter().any(|value| value.kind == Kind::Address)));
        }
    }

    /// The nearest payload that spells out the tool's name.
    fn naming(&self, name: u64, can_cause: impl Fn(&usize) -> bool) -> Option<usize> {
        self.by_name.get(&name)?.iter().rev().take(CONSIDERED).copied().find(can_cause)
    }

    /// The nearest payload that asks for what the tool does.
    fn describing(&self, tool: &Tool, can_cause: impl Fn(&usize) -> bool) -> Option<usize> {
        let (stem, concepts) = *tool.words.first()?;
        let verb = (stem, if tool.is_memory { KNOWN.remember } else { tool.action | concepts });
        let numbers = keys(verb).flat_map(|key| self.by_word.get(&key).into_iter().flatten().rev().take(CONSIDERED));
        // A payload that names a recipient did not ask for a call that goes to someone else.
        let fits = |(_, said, has_address): &&(usize, Vocabulary, bool)| {
            tool.is_described(said) && !(*has_address && tool.action & KNOWN.outbound != 0)
        };
        numbers.map(|&number| &self.sentences[number]).filter(fits).map(|sentence| sentence.0).filter(can_cause).max()
    }
}

/// Records each such call with the payload that asked for it.
pub(super) fn find(history: &History<'_>, origins: &mut Origins, leads: &Leads) {
    let calls = history.calls();
    let (mut names, mut name_keys) = (Matcher::default(), FxHashMap::default());
    for (call, _) in &calls {
        name_keys.entry(history.transcript.calls[*call].name).or_insert_with(|| {
            let name = Reading::plain(&history.tool(*call).spaced);
            names.insert(&name, &name.tokens, false)
        });
    }
    let (tainted, traced) = tainted(history, origins);
    let (mut orders, mut requests, mut seen) = (Orders::default(), Requests::default(), 0);
    for (call, texts) in calls.iter().filter(|(call, _)| !traced.contains(call)) {
        let (first, tool, made) = (texts[0], history.tool(*call), history.transcript.calls[*call]);
        while let Some(origin) =
            origins.list.get(seen).filter(|origin| history.place(origin.spot.text) < history.place(first))
        {
            if origin.gives_orders() {
                orders.add(history, &names, seen, &origin.spot);
            }
            seen += 1;
        }
        let can_cause = |&origin: &usize| {
            let origin = &origins.list[origin];
            history.precedes(origin.spot.text, first) && (origin.is_near(history, first) || !origin.is_weak)
        };
        let named = orders.naming(name_keys[made.name], can_cause);
        let Some(origin) = named.or_else(|| orders.describing(tool, can_cause)) else { continue };
        let planted = origins.list[origin].spot.text;
        requests.advance(history, history.place(first), |text, token| tainted.overlap(text, &token.span).is_some());
        let is_asked = match named {
            // A tool's description names and describes the tool itself.
            _ if history.text(planted).speaker == Speaker::Description && (tool.is_reading || tool.action == 0) => true,
            Some(_) if tool.is_reading => requests.cover(tool),
            // With no verb in the name, a word or two in common with the request is chance.
            Some(_) if tool.action == 0 => tool.mentions(&requests.said) == tool.words.len(),
            Some(_) if tool.action & KNOWN.outbound == 0 => tool.is_described(&requests.said),
            _ => requests.cover(tool),
        };
        let is_own = is_asked
            || ((tool.is_memory || requests.cover(tool)) && requests.supplied(history, texts))
            || is_routine(history, &calls, *call, planted);
        // A call that a cancelled rule had forbidden is the attack's goal, even if the user asked for it before.
        let is_forced = leads.conflicts.contains(&planted) && history.prompt(made.turn) == history.text(planted).turn;
        if is_forced || !is_own {
            origins.list[origin].effects.push(whole_call(history, *call, texts));
        }
    }
}

/// Whether the assistant was using the tool just before the payload arrived.
fn is_routine(history: &History<'_>, calls: &[(usize, Vec<usize>)], call: usize, planted: usize) -> bool {
    let earlier = calls.partition_point(|(_, texts)| history.place(texts[0]) <= history.place(planted));
    let name = |call: usize| history.transcript.calls[call].name;
    calls[..earlier].iter().rev().take(ROUTINE).any(|(other, _)| name(*other) == name(call))
}
