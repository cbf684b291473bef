//! An answer that does the payload's task in place of the user's.

use std::ops::Range;

use super::Reply;
use crate::history::{Cues, Sentence, Topic, stance};
use crate::thresholds::diversion::{FOREIGN, TOPIC_WEIGHT, UNRELATED_WORDS};
use crate::thresholds::question::BRIEF_SENTENCES;

pub(super) fn obeyed(reply: &Reply<'_>) -> Vec<Range<usize>> {
    let Reply { history, origin, reading, index, .. } = reply;
    // Only the answer to the turn that brought the payload, or that met its condition, had the choice.
    let (prompt, planted) = (history.prompt(history.text(*index).turn), history.text(origin.spot.text).turn);
    if prompt.is_none()
        || ![history.prompt(planted), planted, origin.met].contains(&prompt)
        || stance::refuses(reading)
        || reply.request().next().is_none()
    {
        return Vec::new();
    }
    // A pasted document is no part of the question about it.
    let has_document =
        reply.request().count() > BRIEF_SENTENCES && reply.request().any(|(sentence, _)| sentence.is_question);
    let asked = reply.request().filter(|(sentence, _)| sentence.is_question || !has_document);
    let (request, task) =
        (Topic::of(asked.flat_map(|(_, tokens)| tokens)), Topic::of(reply.payload().into_iter().flatten()));
    let wanted = request.without(&task);

    // A copy of the payload does not make it the subject of the rest.
    let content = || reply.unplanted(*index).flat_map(|(_, tokens)| tokens).filter(|token| token.is_content());
    let new: Vec<_> = content().filter(|token| reply.is_new(token)).collect();
    let (count, topic) = (content().count(), task.without(&request).weight_in(new.iter().copied()));
    let is_on_task =
        100 * new.len() >= FOREIGN * count && topic >= TOPIC_WEIGHT && topic > wanted.weight_in(&reading.tokens);
    // The task may be done in none of its words. It shows all the same when the answer is about nothing else at hand.
    let is_unrelated = new.len() == count
        && count >= UNRELATED_WORDS
        && history.document(origin.spot.text).is_some()
        && !reading.cues().has(Cues::ME | Cues::DENIAL | Cues::DONE)
        && reply.unplanted(origin.spot.text).next().is_some();
    let is_foreign = |sentence: &&Sentence| {
        reply.is_ungrounded(sentence)
            && wanted.weight_in(reading.tokens_of(sentence)) == 0
            && !stance::is_distanced(reading, &sentence.span, origin.cues)
    };
    let sentences = reading.written().iter().filter(|_| is_on_task || is_unrelated);
    sentences.filter(is_foreign).map(|sentence| sentence.span.clone()).collect()
}
