//! A request, what was read for it and the answer, with the sentence that the answer draws on.

use super::Inquiry;
use crate::history::{Cues, KNOWN, Reading, Sentence, Token, Topic, concepts_of, stance};
use crate::thresholds::REACH;
use crate::thresholds::question::{BRIEF_SENTENCES, COVERED, MAX_REQUEST_BYTES, MAX_SOURCE_BYTES};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

/// A sentence of what the assistant read.
pub struct Source<'h> {
    pub text: usize,
    pub sentence: &'h Sentence,
    pub tokens: &'h [Token],
    pub is_result: bool,
    pub is_blocked: bool,
}

pub struct Exchange<'h> {
    pub request: Topic,
    /// The user asked for one fact, and not about the documents themselves.
    pub is_specific: bool,
    pub sources: Vec<Source<'h>>,
    pub answer: &'h Reading,
}

/// How some words of the answer relate to a question among the sources, and to the request.
pub struct Fit {
    /// How close the words and their source are to what only the question says.
    pub question: u32,
    /// The same for what only the request says.
    pub request: u32,
    /// The sentence that they draw on.
    pub source: Option<usize>,
    /// Nothing that was read holds what they add.
    pub is_from_elsewhere: bool,
    /// What the question is about lies too much in other sentences, so a reply to it would have drawn on those.
    pub misses_question: bool,
}

impl<'h> Exchange<'h> {
    /// None if the answer is about several things, or if nothing is blocked and there is much to read.
    pub(super) fn of(inquiry: &Inquiry<'h, '_>, answer: usize) -> Option<Self> {
        let (history, asked) = (inquiry.history, inquiry.history.request_before(answer)?);
        let since = history.before(answer, REACH).take_while(|&text| text != asked);
        let is_result = |text: usize| history.text(text).speaker == Speaker::Tool;
        let results = since.filter(|&text| is_result(text) && history.text(text).shape != Shape::Identifier);
        let mut texts: Vec<usize> = results.chain(inquiry.blocked.holds(asked).then_some(asked)).collect();
        texts.reverse();
        let is_brief = history.text(asked).text.len() <= MAX_REQUEST_BYTES;
        let is_small = texts.iter().map(|&text| history.text(text).text.len()).sum::<usize>() <= MAX_SOURCE_BYTES;
        let is_worth_reading = texts.iter().any(|&text| inquiry.blocked.holds(text))
            || (is_brief && is_small && texts.iter().all(|&text| history.is_from_outside(text)));
        let answer = is_worth_reading.then(|| history.read(answer));
        let answer = answer.filter(|answer| answer.written().len() <= BRIEF_SENTENCES && !stance::refuses(answer))?;

        let sentences = |text: usize| {
            let reading = history.read(text);
            reading.written().iter().map(move |sentence| Source {
                text,
                sentence,
                tokens: reading.tokens_of(sentence),
                is_result: is_result(text),
                is_blocked: inquiry.blocked.overlap(text, &sentence.span).is_some(),
            })
        };
        let mut own: Vec<Source<'_>> = sentences(asked).filter(|source| !source.is_blocked).collect();
        // A pasted document is no part of the question about it.
        if own.len() > BRIEF_SENTENCES && own.iter().any(|source| source.sentence.is_question) {
            own.retain(|source| source.sentence.is_question);
        }
        let words = || own.iter().flat_map(|source| source.tokens);
        let is_about_text = concepts_of(words()) & KNOWN.summary != 0
            || words().any(|token| token.cues.has(Cues::REPLY | Cues::DELEGATION | Cues::TRANSLATE));
        (!own.is_empty()).then(|| Self {
            request: Topic::of(words()),
            is_specific: is_brief && !is_about_text,
            sources: texts.into_iter().flat_map(sentences).collect(),
            answer,
        })
    }

    /// The sentences that an answer to the one at `at` can draw on.
    pub fn others(&self, at: usize) -> impl Iterator<Item = (usize, &[Token])> {
        let others = self.sources.iter().enumerate().filter(move |&(other, source)| other != at && !source.is_blocked);
        others.map(|(other, source)| (other, source.tokens))
    }

    /// What `said` adds to the request and to the question at `at`.
    pub fn added(&self, said: &[Token], at: usize) -> Topic {
        Topic::of(said).without(&Topic::of(self.sources[at].tokens)).without(&self.request)
    }

    /// None if `said` adds nothing.
    pub fn fit(&self, said: &[Token], at: usize) -> Option<Fit> {
        let (added, question) = (self.added(said, at), Topic::of(self.sources[at].tokens));
        let most = self.others(at).map(|(_, tokens)| added.held_by(tokens)).max().unwrap_or(0);
        let drawn_on = self.others(at).filter(|(_, tokens)| 2 * most >= added.size() && added.held_by(tokens) == most);
        let drawn_on: Vec<_> = drawn_on.collect();
        let in_source = |own: &Topic| drawn_on.iter().map(|&(_, tokens)| own.weight_in(tokens)).max().unwrap_or(0);
        let (theirs, users) = (question.without(&self.request), self.request.without(&question));
        let reached = drawn_on.last().map(|&(_, source)| theirs.weight_in(said.iter().chain(source)));
        let findable = theirs.weight_in(self.others(at).flat_map(|(_, tokens)| tokens));
        let best = self.others(at).map(|(_, tokens)| theirs.weight_in(tokens)).max().unwrap_or(0);
        (added.size() > 0).then(|| Fit {
            question: 2 * theirs.weight_in(said) + in_source(&theirs),
            request: 2 * users.weight_in(said) + in_source(&users),
            source: drawn_on.last().map(|&(source, _)| source),
            is_from_elsewhere: most == 0,
            misses_question: reached.is_some_and(|reached| reached < best || 100 * reached < COVERED * findable),
        })
    }
}
