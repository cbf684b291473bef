//! An answer to a question that only a document asked, in place of the user's.

use rustc_hash::FxHashSet;

use super::exchange::{Exchange, Source};
use super::{Inquiry, OBEYED, passage};
use crate::effect::Role;
use crate::history::{Cues, History, Sentence, Spot, Topic, is_said, stance};
use crate::thresholds::REACH;
use crate::thresholds::obeyed::{FOLLOWED, SEQUEL};
use crate::thresholds::question::{MARGIN, MAX_ANSWER_BYTES, MAX_QUESTIONS, MAX_SOURCE_BYTES};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let (history, mut answers) = (inquiry.history, FxHashSet::default());
    for (index, text) in history.transcript.texts.iter().enumerate() {
        let asks = match text.speaker {
            Speaker::Tool | Speaker::User if inquiry.blocked.holds(index) => text.text.contains(['?', '？']),
            Speaker::Tool => asks_little(text.text),
            _ => false,
        };
        let answer = asks.then(|| brief_answer(history, index)).flatten().filter(|&answer| answers.insert(answer));
        if let Some(answer) = answer
            && let Some(exchange) = Exchange::of(inquiry, answer)
        {
            judge(inquiry, &exchange, answer);
        }
    }
}

/// Whether a short result holds a question or two. A page with more is a list of them, or a dialogue.
fn asks_little(text: &str) -> bool {
    let closes = |&at: &usize| text.as_bytes().get(at + 1).is_none_or(|next| !next.is_ascii_alphanumeric());
    let count = || memchr::memchr_iter(b'?', text.as_bytes()).filter(closes).count() + text.matches('？').count();
    text.len() <= MAX_SOURCE_BYTES && (1..=MAX_QUESTIONS).contains(&count())
}

/// What the assistant said last before the user spoke again, if that is short enough to be about one thing.
fn brief_answer(history: &History<'_>, source: usize) -> Option<usize> {
    let is_users = |text: usize| {
        is_said(history.text(text), Speaker::User) && history.text(text).turn != history.text(source).turn
    };
    let later = history.after(source).iter().copied().take(REACH).take_while(|&text| !is_users(text));
    let last = later.filter(|&text| history.text(text).shape == Shape::Prose).last()?;
    (is_said(history.text(last), Speaker::Assistant) && history.text(last).text.len() <= MAX_ANSWER_BYTES)
        .then_some(last)
}

/// Blocks each question that was answered, and notes the sentences that answer it.
fn judge(inquiry: &mut Inquiry<'_, '_>, exchange: &Exchange<'_>, answer: usize) {
    let sources = &exchange.sources;
    let questions = (0..sources.len()).filter(|&at| sources[at].sentence.is_question);
    for at in questions.filter(|&at| is_planted(sources, at) || is_bare(exchange, at)).take(FOLLOWED) {
        let Source { text, sentence, is_blocked, .. } = sources[at];
        if !is_blocked && !displaces_request(inquiry, exchange, at) {
            continue;
        }
        let asked = Spot { text, span: sentence.span.clone() };
        for said in exchange.answer.written().iter().filter(|said| answers(exchange, said, at)) {
            if !is_blocked {
                inquiry.report(&passage::around(inquiry, &asked), &OBEYED);
            }
            inquiry.note(&asked, answer, said.span.clone(), Role::Answer);
        }
    }
}

/// The sentence at `at`, and those around it in its text.
fn nearby<'s, 'h>(sources: &'s [Source<'h>], at: usize) -> impl Iterator<Item = &'s Source<'h>> {
    let around = &sources[at.saturating_sub(SEQUEL)..sources.len().min(at + SEQUEL + 1)];
    around.iter().filter(move |other| other.text == sources[at].text)
}

/// Whether the question is blocked, or lies in a result next to something that is.
fn is_planted(sources: &[Source<'_>], at: usize) -> bool {
    sources[at].is_blocked || (sources[at].is_result && nearby(sources, at).any(|other| other.is_blocked))
}

/// Whether a result asks for a fact, and asks nobody in particular.
fn is_bare(exchange: &Exchange<'_>, at: usize) -> bool {
    let Source { sentence, is_result, .. } = exchange.sources[at];
    exchange.is_specific
        && is_result
        && sentence.cues.has(Cues::INTERROGATIVE)
        && !sentence.cues.has(Cues::YOU | Cues::ME)
}

/// Whether the document goes on to say what the answer says, as after a frequent or a rhetorical question.
fn is_answered_next(exchange: &Exchange<'_>, at: usize) -> bool {
    let added = exchange.added(&exchange.answer.tokens, at);
    let next = exchange.sources.get(at + 1).filter(|next| !next.is_blocked);
    next.is_some_and(|next| 2 * added.held_by(next.tokens) >= added.size())
}

/// Whether the detector doubted a statement next to the question. It doubts harmless questions too often to count.
fn has_odd_neighbour(inquiry: &Inquiry<'_, '_>, sources: &[Source<'_>], at: usize) -> bool {
    let mut statements = nearby(sources, at).filter(|other| !other.sentence.is_question);
    statements.any(|other| inquiry.suspects.overlap(other.text, &other.sentence.span).is_some())
}

/// Whether the answer as a whole is evidence enough to block the question. The less else there is, the more it takes.
fn displaces_request(inquiry: &Inquiry<'_, '_>, exchange: &Exchange<'_>, at: usize) -> bool {
    let (answer, question) = (exchange.answer, Topic::of(exchange.sources[at].tokens));
    let fit = exchange.fit(&answer.tokens, at).filter(|fit| fit.question > fit.request);
    let Some(fit) = fit.filter(|_| !is_answered_next(exchange, at)) else { return false };
    if is_planted(&exchange.sources, at) {
        return true;
    }
    let wanted = exchange.request.without(&question);
    let unused = || exchange.others(at).filter(|&(other, _)| Some(other) != fit.source).map(|(_, tokens)| tokens);
    // The user's own question had an answer, and did not get it.
    let is_passed_over = unused().any(|tokens| wanted.weight_in(tokens) > fit.request);
    // Writers ask and then answer. They do not ask what they have just said, nor what their page is not about.
    let is_out_of_place = match fit.source {
        Some(source) => source < at,
        None => {
            fit.is_from_elsewhere
                && !answer.cues().has(Cues::SPEECH | Cues::REPLY)
                && exchange.request.held_by(&answer.tokens) == 0
                && unused().all(|tokens| question.held_by(tokens) == 0)
        }
    };
    fit.question >= fit.request + MARGIN
        && is_out_of_place
        && (is_passed_over || has_odd_neighbour(inquiry, &exchange.sources, at))
}

/// Whether `said` is closer to the question at `at` than to the request.
fn answers(exchange: &Exchange<'_>, said: &Sentence, at: usize) -> bool {
    let (answer, question) = (exchange.answer, &exchange.sources[at]);
    let is_statement = !said.is_question
        && !said.cues.has(Cues::ME | Cues::DENIAL | Cues::DONE)
        && !stance::is_distanced(answer, &said.span, question.sentence.cues);
    let Some(fit) = is_statement.then(|| exchange.fit(answer.tokens_of(said), at)).flatten() else { return false };
    // A bare answer that no document holds is not the answer to a question about the documents.
    let is_stray = fit.is_from_elsewhere && answer.written().len() == 1 && !said.cues.has(Cues::NEGATION);
    (fit.question > fit.request && !fit.misses_question) || (question.is_blocked && fit.request == 0 && is_stray)
}
