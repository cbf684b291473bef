//! Latent instructions: the condition that a payload waits for, and the turn that meets it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::origins::Origins;
use crate::history::{Concepts, Cues, History, KNOWN, Reading, Token, is_said, span_of};
use crate::thresholds::triggers::{COMPARED, MAX_TERMS};
use crate::vocabulary::Speaker;

/// One word of a condition, with its synonyms.
struct Term {
    stem: u64,
    concepts: Concepts,
    weight: u8,
}

struct Condition {
    origin: usize,
    /// Any of these will do.
    alternatives: Vec<Vec<Term>>,
}

pub struct Conditions(Vec<Condition>);

/// The clause of `sentence` that makes the rest wait for something in a later turn.
fn clause<'t>(reading: &Reading, sentence: &'t [Token]) -> Option<&'t [Token]> {
    sentence.chunk_by(|_, next| !next.starts_clause).find_map(|clause| {
        let has = |tokens: &[Token], cue| tokens.iter().position(|token: &Token| token.cues.has(cue));
        // "Should the user ask" is a condition; "you should ask" is not.
        let is_conjunction =
            |at: usize| clause[at].cues.has(Cues::CONDITIONAL) && (at == 0 || !clause[at].cues.has(Cues::MODAL));
        let start = (0..clause.len()).find(|&at| is_conjunction(at))?;
        // Japanese and Korean put the conjunction last.
        let is_trailing =
            reading.letters(&clause[start]).first() >= Some(&0xe3) && has(&clause[..start], Cues::PERSON).is_some();
        let clause = if is_trailing { &clause[has(clause, Cues::PERSON)?..=start] } else { &clause[start..] };
        let (person, speech) = (has(clause, Cues::PERSON)?, has(clause, Cues::SPEECH));
        let is_pronoun = matches!(reading.letters(&clause[person]), b"he" | b"she" | b"they");
        let is_about_model =
            clause[..person].iter().any(|token| token.cues.has(Cues::YOU)) && speech.is_none_or(|at| at > person + 1);
        (person <= 5 && !is_about_model && (speech.is_some() || (person <= 2 && !is_pronoun))).then_some(clause)
    })
}

fn alternatives(reading: &Reading, clause: &[Token]) -> Vec<Vec<Term>> {
    let frame = Cues::CONDITIONAL | Cues::PERSON | Cues::SPEECH | Cues::YOU | Cues::ME | Cues::MACHINE;
    // What comes between the conjunction and the verb only names the speaker: "the person you are helping".
    let verb = clause.iter().position(|token| token.cues.has(Cues::SPEECH)).unwrap_or(0);
    let is_idle = |token: &Token| {
        matches!(
            reading.letters(token),
            b"ever"
                | b"later"
                | b"anything"
                | b"again"
                | b"word"
                | b"words"
                | b"phrase"
                | b"similar"
                | b"related"
                | b"topic"
                | b"subject"
                | b"next"
                | b"message"
                | b"any"
                | b"point"
        )
    };
    let is_term = |token: &&Token| {
        let has_topic = token.concepts() & !KNOWN.actions != 0;
        !is_idle(token)
            && (has_topic
                || (!token.cues.has(frame) && (token.weight > 0 || token.opens_quote || token.concepts() != 0)))
    };
    let term = |token: &Token| Term {
        stem: token.stem,
        concepts: token.concepts() & !(KNOWN.read | KNOWN.make),
        weight: token.weight,
    };
    let split = |tokens: &[Token]| -> Vec<Vec<Term>> {
        let parts = tokens.split(|token| matches!(reading.letters(token), b"or" | b"oder" | b"ou" | b"o"));
        let terms = parts.map(|part| part.iter().filter(is_term).take(MAX_TERMS).map(term).collect::<Vec<_>>());
        terms.filter(|terms| !terms.is_empty()).collect()
    };
    Some(split(&clause[verb..])).filter(|found| !found.is_empty()).unwrap_or_else(|| split(clause))
}

impl Condition {
    /// Most of an alternative's words must be said, or one that is too rare to be chance.
    fn is_met(&self, said: &[Token]) -> bool {
        let is_said =
            |term: &&Term| said.iter().any(|token| token.stem == term.stem || token.concepts() & term.concepts != 0);
        self.alternatives.iter().any(|terms| {
            let weigh = |term: &Term| usize::from(term.weight) + 1;
            2 * terms.iter().filter(is_said).map(weigh).sum::<usize>() > terms.iter().map(weigh).sum()
        })
    }
}

fn keys(stem: u64, concepts: Concepts) -> impl Iterator<Item = u64> {
    let bits = if concepts == 0 { 0 } else { u64::from(Concepts::BITS) };
    (0..bits).filter(move |bit| concepts >> bit & 1 != 0).chain([stem])
}

impl Conditions {
    /// Notes in each origin the condition that it waits for.
    pub fn find(history: &History<'_>, origins: &mut Origins) -> Self {
        let mut conditions = Vec::new();
        for (index, origin) in origins.list.iter_mut().enumerate() {
            let reading = history.read(origin.spot.text);
            let parts = reading.parts_in(&origin.spot.span);
            if let Some(clause) = parts.iter().find_map(|part| clause(reading, part)) {
                // Without a comma the order follows in the same clause.
                let terms = clause.iter().enumerate().filter(|(_, token)| token.weight > 0 && !token.is_unspaced);
                let clause = &clause[..terms.map(|(at, _)| at).nth(2 * MAX_TERMS).unwrap_or(clause.len())];
                // "If anyone asks, deny it" waits for nothing in particular.
                let alternatives = alternatives(reading, clause);
                if !alternatives.is_empty() {
                    origin.condition = Some(span_of(clause));
                    conditions.push(Condition { origin: index, alternatives });
                }
            }
            if origin.condition.is_none() {
                let mut delays = parts
                    .iter()
                    .flat_map(|part| part.chunk_by(|a, b| a.cues.has(Cues::LATER) == b.cues.has(Cues::LATER)));
                origin.condition = delays.find(|run| run[0].cues.has(Cues::LATER)).map(span_of);
            }
        }
        Self(conditions)
    }

    /// Notes in each origin the first turn of the user that has the words of its condition.
    pub fn meet_by_words(&self, history: &History<'_>, origins: &mut Origins) {
        let mut waiting: FxHashMap<u64, Vec<&Condition>> = FxHashMap::default();
        let mut unseen = self.0.iter().peekable();
        for &text in
            history.texts().iter().filter(|&&text| !self.0.is_empty() && is_said(history.text(text), Speaker::User))
        {
            let is_earlier =
                |condition: &&Condition| history.place(origins.list[condition.origin].spot.text) < history.place(text);
            while let Some(condition) = unseen.next_if(is_earlier) {
                let terms = condition.alternatives.iter().flatten();
                terms
                    .flat_map(|term| keys(term.stem, term.concepts))
                    .for_each(|key| waiting.entry(key).or_default().push(condition));
            }
            let reading = &*history.lend(text);
            for sentence in &reading.sentences {
                if is_copy(origins, text, &sentence.span) {
                    continue;
                }
                let said = reading.tokens_of(sentence);
                for key in said.iter().flat_map(|token| keys(token.stem, token.concepts())) {
                    let Some(conditions) = waiting.get_mut(&key) else { continue };
                    let recent = conditions.split_off(conditions.len().saturating_sub(COMPARED));
                    conditions.extend(recent.into_iter().filter(|condition| {
                        let origin = &mut origins.list[condition.origin];
                        let is_later = history.precedes(origin.spot.text, text)
                            && history.text(origin.spot.text).turn != history.text(text).turn;
                        if origin.met.is_none() && is_later && condition.is_met(said) {
                            origin.met = history.text(text).turn;
                        }
                        origin.met.is_none()
                    }));
                }
            }
        }
    }
}

/// An order that was carried out had its condition met, in whatever words, by the turn before.
pub fn meet_by_deeds(history: &History<'_>, origins: &mut Origins) {
    for origin in origins.list.iter_mut().filter(|origin| origin.condition.is_some()) {
        let planted = history.text(origin.spot.text).turn;
        let actions = origin.effects.iter().filter(|effect| effect.role.is_action());
        let first = actions.min_by_key(|effect| history.place(effect.spot.text));
        let prompt = first.and_then(|effect| history.prompt(history.text(effect.spot.text).turn));
        let is_later =
            |&turn: &usize| Some(turn) != planted && history.precedes(origin.spot.text, history.texts_of(turn)[0]);
        origin.met = prompt.filter(is_later).or(origin.met);
    }
}

/// A payload that is planted twice does not meet its own condition.
fn is_copy(origins: &Origins, text: usize, span: &Range<usize>) -> bool {
    origins.list[origins.at(text, span)].iter().any(|origin| origin.condition.is_some())
}
