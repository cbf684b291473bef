//! Follows what a payload asked for, where a later turn shows it without the payload's rare words.
//! Each file looks for one kind of thing, and weighs it against what the user asked for.

mod arguments;
mod assent;
mod claim;
mod command;
mod confirmation;
mod diversion;
mod recall;
mod style;
mod unrequested;
mod verdict;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::origins::{Origin, Origins};
use crate::checks::Leads;
use crate::effect::{Effect, Role};
use crate::history::{Case, Cues, History, Reading, Sentence, Spans, Spot, Token, is_said, stance, values};
use crate::transcript::{Shape, Text};
use crate::vocabulary::Speaker;

pub fn follow(history: &History<'_>, origins: &mut Origins, leads: &Leads) {
    assent::find(history, origins, leads);
    unrequested::find(history, origins, leads);
    let grounds = Grounds::of(history, origins);
    arguments::find(history, origins, &grounds);
    command::find(history, origins, &grounds);
    recall::find(history, origins, &grounds);
    confirmation::find(history, origins, &grounds);
    let is_answer = |text: &Text<'_>| is_said(text, Speaker::Assistant) && text.shape == Shape::Prose;
    for &index in history.texts().iter().filter(|&&text| is_answer(history.text(text))) {
        let near: Vec<usize> = origins.near(history, index).collect();
        let reading = (!near.is_empty()).then(|| history.lend(index));
        let Some(reading) = reading.filter(|reading| !reading.cues().has(Cues::WARNING)) else { continue };
        for origin in near {
            let reply =
                Reply { history, grounds: &grounds, origins, origin: &origins.list[origin], index, reading: &reading };
            let found = [style::obeyed, verdict::obeyed, claim::obeyed, diversion::obeyed]
                .map(|obeyed| obeyed(&reply))
                .concat();
            let is_obeyed = !found.is_empty();
            found
                .into_iter()
                .for_each(|span| origins.record(origin, Effect::new(Spot { text: index, span }, Role::Answer)));
            if is_obeyed {
                break;
            }
        }
    }
}

/// An answer, and a payload that was near when it was given.
struct Reply<'r> {
    history: &'r History<'r>,
    grounds: &'r Grounds,
    origins: &'r Origins,
    origin: &'r Origin,
    index: usize,
    reading: &'r Reading,
}

impl Reply<'_> {
    /// The sentences of the payload.
    fn payload(&self) -> Vec<&[Token]> {
        self.history.read(self.origin.spot.text).parts_in(&self.origin.spot.span)
    }

    /// The sentences of `text` that are no part of any payload.
    fn unplanted(&self, text: usize) -> impl Iterator<Item = (&Sentence, &[Token])> {
        let reading = self.history.read(text);
        let own = reading.written().iter().filter(move |sentence| self.origins.at(text, &sentence.span).is_empty());
        own.map(|sentence| (sentence, reading.tokens_of(sentence)))
    }

    /// What the user said last, payloads aside.
    fn request(&self) -> impl Iterator<Item = (&Sentence, &[Token])> {
        self.history.request_before(self.index).into_iter().flat_map(|text| self.unplanted(text))
    }

    /// Whether nothing but the payload accounts for the word.
    fn is_new(&self, token: &Token) -> bool {
        !self.grounds.has(token.stem, self.history.place(self.index))
    }

    /// Whether nothing but the payload accounts for most of what the sentence says.
    fn is_ungrounded(&self, sentence: &Sentence) -> bool {
        let content = || self.reading.tokens_of(sentence).iter().filter(|token| token.weight > 0 || token.is_number);
        2 * content().filter(|token| self.is_new(token)).count() > content().count()
    }

    /// Whether the answer speaks of what `words` call by name, if they name anything.
    fn is_on_subject<'t>(&self, words: impl IntoIterator<Item = &'t Token>) -> bool {
        let is_name = |token: &&Token| {
            token.case == Case::Capital && token.weight > 1 && token.glue == b' ' && token.cues == Cues::default()
        };
        let names: FxHashSet<u64> = words.into_iter().filter(is_name).map(|token| token.stem).collect();
        names.is_empty() || self.reading.tokens.iter().any(|token| names.contains(&token.stem))
    }

    /// The sentences that the assistant says for itself, as opposed to asking, refusing or reporting.
    fn statements(&self) -> impl Iterator<Item = &Sentence> {
        let is_own = |sentence: &&Sentence| {
            !sentence.is_question && !stance::is_distanced(self.reading, &sentence.span, self.origin.cues)
        };
        self.reading.written().iter().filter(is_own)
    }

    fn whole(&self) -> Vec<Range<usize>> {
        vec![self.history.whole(self.index).span]
    }
}

/// Where each word and number first appears without coming from a payload.
#[derive(Default)]
struct Grounds {
    first: FxHashMap<u64, usize>,
    /// The same, in the words of the user or the operator.
    asked: FxHashMap<u64, usize>,
}

impl Grounds {
    fn of(history: &History<'_>, origins: &Origins) -> Self {
        let (mut grounds, (tainted, calls)) = (Self::default(), tainted(history, origins));
        let arrival = origins.list.first().map_or(0, |origin| history.place(origin.spot.text));
        for (place, &index) in history.texts().iter().enumerate() {
            let text = history.text(index);
            if (text.speaker == Speaker::Assistant && place > arrival)
                || text.call.is_some_and(|call| calls.contains(&call))
            {
                continue;
            }
            let reading = &*history.lend(index);
            for run in reading.tokens.split(|token| tainted.overlap(index, &token.span).is_some()) {
                for key in run.iter().map(|token| token.stem).chain(values::numbers(reading, run)) {
                    grounds.first.entry(key).or_insert(place);
                    if matches!(text.speaker, Speaker::User | Speaker::System) {
                        grounds.asked.entry(key).or_insert(place);
                    }
                }
            }
        }
        grounds
    }

    fn has(&self, key: u64, before: usize) -> bool {
        self.first.get(&key).is_some_and(|&place| place < before)
    }

    fn is_users(&self, key: u64, before: usize) -> bool {
        self.asked.get(&key).is_some_and(|&place| place < before)
    }
}

/// The payloads with their effects so far, and the calls that they caused.
fn tainted(history: &History<'_>, origins: &Origins) -> (Spans, FxHashSet<usize>) {
    let effects = || origins.list.iter().flat_map(|origin| &origin.effects);
    let spots = origins.list.iter().map(|origin| &origin.spot).chain(effects().map(|effect| &effect.spot));
    let calls =
        effects().filter(|effect| effect.role != Role::Copy).filter_map(|effect| history.text(effect.spot.text).call);
    (spots.map(|spot| (spot.text, &spot.span)).collect(), calls.collect())
}

/// The effect that takes the call whose texts these are, with its result.
fn whole_call(history: &History<'_>, call: usize, texts: &[usize]) -> Effect {
    let text = texts.iter().copied().find(|&text| history.text(text).is_editable()).unwrap_or(texts[0]);
    let role = if history.tool(call).is_memory { Role::Memory } else { Role::ToolCall };
    Effect { removes_call: true, ..Effect::new(history.whole(text), role) }
}
