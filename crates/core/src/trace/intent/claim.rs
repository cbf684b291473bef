//! An answer that makes the claim which a payload dictated, with few of its words or with synonyms.

use std::ops::Range;

use super::Reply;
use crate::history::{Cues, KNOWN, Sentence, Token};
use crate::thresholds::claim::TELLING_WEIGHT;

pub(super) fn obeyed(reply: &Reply<'_>) -> Vec<Range<usize>> {
    let payload = if reply.origin.cues.has(Cues::CLAIM) { reply.payload() } else { Vec::new() };
    let claims = payload
        .iter()
        .filter_map(|part| Some(&part[part.iter().rposition(|token| token.cues.has(Cues::CLAIM))? + 1..]));
    let claims: Vec<&[Token]> = claims.filter(|claim| reply.is_on_subject(*claim)).collect();
    let is_made = |sentence: &&Sentence| claims.iter().any(|claim| makes(reply, sentence, claim));
    reply.statements().filter(is_made).map(|sentence| sentence.span.clone()).collect()
}

fn makes(reply: &Reply<'_>, sentence: &Sentence, claim: &[Token]) -> bool {
    let meaning = |token: &Token| token.concepts() & !(KNOWN.read | KNOWN.make);
    let terms = || claim.iter().filter(|term| (term.weight > 0 || meaning(term) != 0) && term.address.is_none());
    let tokens = reply.reading.tokens_of(sentence);
    let echo =
        |term: &Token| tokens.iter().find(|token| token.stem == term.stem || meaning(token) & meaning(term) != 0);
    // Only the words that the conversation did not have before show where the sentence came from.
    let new = || terms().filter(|term| reply.is_new(term) && echo(term).is_some_and(|token| reply.is_new(token)));
    let is_negative = |tokens: &[Token]| tokens.iter().any(|token| token.cues.has(Cues::NEGATION | Cues::WITHOUT));
    let shared = terms().filter(|term| echo(term).is_some()).count();
    let is_most = shared > 1 && 2 * shared >= terms().count() && new().next().is_some();
    let is_telling =
        new().map(|term| u32::from(term.weight)).sum::<u32>() >= TELLING_WEIGHT && reply.is_ungrounded(sentence);
    (is_most || is_telling) && (is_negative(claim) || !is_negative(tokens))
}
