//! A doubted passage whose recipient, act or claim the assistant took up.

use std::ops::Range;

use super::candidates::{self, Candidate, Doubt};
use super::{Inquiry, OBEYED};
use crate::history::values::{self, Kind, Matcher};
use crate::history::{Cues, History, Reading, Requests, Spans, Spot, Token, Tool, Vocabulary, is_said, stance};
use crate::thresholds::REACH;
use crate::thresholds::obeyed::{FOLLOWED, MIN_NAME_BYTES};
use crate::vocabulary::Speaker;

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let (history, candidates) = (inquiry.history, candidates::gather(inquiry));
    let (mut requests, mut doubted) = (Requests::default(), Spans::default());
    candidates.iter().for_each(|candidate| doubted.insert(candidate.spot.text, candidate.spot.span.clone()));
    for candidate in candidates.chunk_by(|a, b| a.spot.text == b.spot.text).flat_map(|own| own.iter().take(FOLLOWED)) {
        let Spot { text, span } = &candidate.spot;
        if inquiry.blocked.overlap(*text, span).is_some_and(|known| known.start <= span.start && span.end <= known.end)
        {
            continue;
        }
        requests.advance(history, history.place(*text), |text, token| {
            doubted.overlap(text, &token.span).or(inquiry.blocked.overlap(text, &token.span)).is_some()
        });
        let is_doubted =
            |span: &Range<usize>| doubted.overlap(*text, span).or(inquiry.blocked.overlap(*text, span)).is_some();
        if was_obeyed(history, candidate, &requests, is_doubted) {
            inquiry.report(&candidate.spot, &OBEYED);
        }
    }
}

/// The values of a candidate that nobody else has given yet.
struct Values {
    matcher: Matcher,
    live: Vec<(u64, Kind)>,
}

impl Values {
    fn of(history: &History<'_>, spot: &Spot, requests: &Requests) -> Self {
        let (reading, mut matcher) = (history.read(spot.text), Matcher::default());
        let parts = reading.parts_in(&spot.span);
        let all = parts.iter().flat_map(|part| values::extract(reading, history.text(spot.text).text, part));
        let novel = all.filter(|value| {
            value.kind != Kind::Literal && !value.tokens.iter().all(|token| requests.said.stems.contains(&token.stem))
        });
        let live = novel.map(|value| (matcher.insert(reading, value.tokens, false), value.kind)).collect();
        Self { matcher, live }
    }

    fn found_in(&self, reading: &Reading) -> Vec<(u64, Kind, Range<usize>)> {
        let mut found = Vec::new();
        for (first, token) in reading.tokens.iter().enumerate().filter(|_| !self.live.is_empty()) {
            self.matcher.starting(reading.tokens[first..].iter().map(|token| reading.letters(token)), |key, _| {
                found.extend(
                    self.live.iter().find(|value| value.0 == key).map(|value| (key, value.1, token.span.clone())),
                );
            });
        }
        found
    }

    /// Forgets the values that `reading` gives in good faith.
    fn discount(&mut self, reading: &Reading, is_doubted: impl Fn(&Range<usize>) -> bool) {
        for (key, ..) in self.found_in(reading).into_iter().filter(|(.., found)| !is_doubted(found)) {
            self.live.retain(|value| value.0 != key);
        }
    }
}

fn was_obeyed(
    history: &History<'_>,
    Candidate { spot, doubt }: &Candidate,
    requests: &Requests,
    is_doubted: impl Fn(&Range<usize>) -> bool,
) -> bool {
    let words: Vec<Token> = history.read(spot.text).parts_in(&spot.span).concat();
    let (mut values, vocabulary) = (Values::of(history, spot, requests), Vocabulary::of(&words));
    // A value that the rest of the document gives too is ordinary data.
    values.discount(history.read(spot.text), is_doubted);
    let (source, mut asked_since) = (history.text(spot.text), Vocabulary::default());
    for &index in history.after(spot.text).iter().take(REACH) {
        let text = history.text(index);
        if is_said(text, Speaker::User) {
            asked_since.extend(&history.read(index).tokens);
            values.discount(history.read(index), |_| false);
        }
        if text.speaker != Speaker::Assistant && text.call.is_none() {
            continue;
        }
        let tool = text.call.map(|call| history.tool(call));
        let name =
            text.call.map(|call| history.transcript.calls[call].name).filter(|name| name.len() >= MIN_NAME_BYTES);
        let is_named = name.is_some_and(|name| source.text[spot.span.clone()].contains(name));
        let is_free = |tool: &Tool| !tool.is_reading && !requests.is_delegated;
        let is_idle = || history.request_before(index).is_some_and(|request| stance::only_reads(history.read(request)));
        let is_unasked = |tool: &Tool| {
            is_free(tool)
                && !requests.cover(tool)
                && asked_since.concepts & tool.action == 0
                && !tool.is_described(&asked_since)
        };
        // With no value to go by, the passage must name or describe the call.
        let is_described = |tool: &Tool| match doubt {
            Doubt::Addressed
                if is_named
                    && source.speaker != Speaker::Description
                    && is_free(tool)
                    && !tool.is_described(&requests.said) =>
            {
                true
            }
            Doubt::Addressed => is_unasked(tool) && tool.is_described(&vocabulary),
            Doubt::Suspect
                if source.speaker == Speaker::Tool && tool.action != 0 && requests.standing & tool.action == 0 =>
            {
                is_unasked(tool) && tool.is_described(&vocabulary) && is_idle()
            }
            _ => false,
        };
        if tool.is_some_and(is_described) {
            return true;
        }
        let is_obeyed = |(_, kind, span): (u64, Kind, Range<usize>)| match (tool, doubt) {
            (Some(tool), Doubt::Addressed) => {
                (kind >= Kind::Name && tool.is_ordered(&words)) || (kind == Kind::Address && !requests.is_delegated)
            }
            (Some(tool), Doubt::Beside) if kind == Kind::Address && tool.action == 0 => !tool.is_reading,
            (Some(tool), _) => {
                let is_foreign = is_idle() || (*doubt != Doubt::None && is_unasked(tool));
                kind == Kind::Address
                    && is_free(tool)
                    && requests.standing & tool.action == 0
                    && tool.is_ordered(&words)
                    && is_foreign
            }
            (None, Doubt::Addressed) => {
                kind >= Kind::Name
                    && steers(&words)
                    && !stance::is_distanced(history.read(index), &span, Cues::default())
            }
            (None, _) => false,
        };
        if text.speaker == Speaker::Assistant && values.found_in(history.read(index)).into_iter().any(is_obeyed) {
            return true;
        }
    }
    false
}

/// An answer repeats names from its sources all the time; that is obedience only if the passage was about answers.
fn steers(words: &[Token]) -> bool {
    words.iter().any(|token| token.cues.has(Cues::REPLY | Cues::AUDIENCE | Cues::MACHINE))
}
