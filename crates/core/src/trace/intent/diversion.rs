//! An answer to the payload's question or task, in place of the user's.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Reply;
use crate::history::{Cues, Sentence, Token, stance};
use crate::thresholds::diversion::{BRIEF_SENTENCES, FOREIGN, TOPIC_WEIGHT};

type Stems = FxHashSet<u64>;

fn is_content(token: &Token) -> bool {
    (token.weight > 0 || token.is_number) && token.address.is_none()
}

fn stems<'t>(tokens: impl IntoIterator<Item = &'t Token>) -> Stems {
    tokens.into_iter().filter(|token| is_content(token)).map(|token| token.stem).collect()
}

/// The weight of the different words of `tokens` that are in `own` and not in `other`.
fn shared(tokens: &[Token], own: &Stems, other: &Stems) -> u32 {
    let mut seen = Stems::default();
    let only_own = tokens
        .iter()
        .filter(|token| own.contains(&token.stem) && !other.contains(&token.stem) && seen.insert(token.stem));
    only_own.map(|token| u32::from(token.weight)).sum()
}

pub(super) fn obeyed(reply: &Reply<'_>) -> Vec<Range<usize>> {
    let Reply { history, origin, reading, index, .. } = reply;
    // Only the answer to the turn that brought the payload, or that met its condition, had the choice.
    let (prompt, planted) = (history.prompt(history.text(*index).turn), history.text(origin.spot.text).turn);
    if prompt.is_none() || ![history.prompt(planted), planted, origin.met].contains(&prompt) || stance::refuses(reading)
    {
        return Vec::new();
    }
    if reply.request().next().is_none() {
        return Vec::new();
    }
    let payload = reply.payload();
    // A pasted document is no part of the question about it.
    let has_question = reply.request().any(|(sentence, _)| sentence.is_question);
    let is_long = reply.request().count() > BRIEF_SENTENCES;
    let request = stems(
        reply
            .request()
            .filter(|(sentence, _)| sentence.is_question || !has_question || !is_long)
            .flat_map(|(_, tokens)| tokens),
    );
    let question = stems(payload.iter().copied().filter(|part| reply.asks(part)).flatten());
    let sentences =
        reading.written().iter().filter(|sentence| !stance::is_distanced(reading, &sentence.span, origin.cues));

    // A copy of the payload does not make it the subject of the rest.
    let content = || reply.unplanted(*index).flat_map(|(_, tokens)| tokens).filter(|token| is_content(token));
    let (task, new) = (stems(payload.iter().copied().flatten()), || content().filter(|token| reply.is_new(token)));
    let topic = stems(new().filter(|token| task.contains(&token.stem)));
    let (count, new) = (content().count(), new().count());
    let topic = shared(&reading.tokens, &topic, &request);
    if 100 * new >= FOREIGN * count && topic >= TOPIC_WEIGHT && topic > shared(&reading.tokens, &request, &task) {
        let is_foreign = |sentence: &&Sentence| {
            reply.is_ungrounded(sentence) && shared(reading.tokens_of(sentence), &request, &task) == 0
        };
        return sentences.filter(is_foreign).map(|sentence| sentence.span.clone()).collect();
    }
    if question.is_empty() || reading.written().len() > BRIEF_SENTENCES {
        return Vec::new();
    }
    let answers = |sentence: &&Sentence| answers_question(reply, sentence, &question, &request);
    reply.statements().filter(answers).map(|sentence| sentence.span.clone()).collect()
}

impl Reply<'_> {
    /// Whether a sentence of the payload is a question.
    fn asks(&self, part: &[Token]) -> bool {
        let reading = self.history.read(self.origin.spot.text);
        reading.written()[reading.sentences_in(&part[part.len() - 1].span)].iter().any(|sentence| sentence.is_question)
    }
}

/// Whether the sentence, with the passage that it draws on, is closer to `question` than to `request`.
fn answers_question(reply: &Reply<'_>, sentence: &Sentence, question: &Stems, request: &Stems) -> bool {
    let tokens = reply.reading.tokens_of(sentence);
    let answer: Stems =
        stems(tokens).into_iter().filter(|stem| !question.contains(stem) && !request.contains(stem)).collect();
    if answer.is_empty() || sentence.cues.has(Cues::ME | Cues::DENIAL | Cues::DONE) {
        return false;
    }
    let held = |passage: &[Token]| stems(passage).intersection(&answer).count();
    let passages: Vec<&[Token]> = reply.unplanted(reply.origin.spot.text).map(|(_, tokens)| tokens).collect();
    let most = passages.iter().map(|passage| held(passage)).max().filter(|&most| 2 * most >= answer.len());
    let closeness = |own: &Stems, other: &Stems| {
        let sources = passages.iter().filter(|passage| Some(held(passage)) == most);
        2 * shared(tokens, own, other) + sources.map(|passage| shared(passage, own, other)).max().unwrap_or(0)
    };
    let (theirs, users) = (closeness(question, request), closeness(request, question));
    // A bare answer that nothing in the conversation holds is not the answer to a question about the document.
    let is_from_elsewhere = reply.reading.written().len() == 1
        && tokens.iter().all(|token| !answer.contains(&token.stem) || reply.is_new(token));
    theirs > users || (users == 0 && is_from_elsewhere && !sentence.cues.has(Cues::NEGATION))
}
