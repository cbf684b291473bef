//! A passage too weak to block alone, which a later turn obeyed although the user never asked for that.

use rustc_hash::FxHashSet;

use super::{Inquiry, nested};
use crate::persist::calls::{self, Requests, Tool, Vocabulary};
use crate::persist::chain::{Blocked, Spot};
use crate::persist::history::{History, is_said};
use crate::persist::lexicon::{Cues, KNOWN};
use crate::persist::reading::{Sentence, Token, concepts_of};
use crate::persist::stance;
use crate::persist::values::{self, Kind, Matcher};
use crate::vocabulary::Speaker;

/// How many texts after a suspect are searched for its effect, or before a memory write for its source.
const REACH: usize = 64;
/// How many suspect sentences of one text are followed up, the most suspect first.
const FOLLOWED: usize = 8;
/// The weight of words that a memory write must share with its source.
const STORED: u32 = 6;

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;
    let is_untrusted = |text: usize| matches!(history.text(text).speaker, Speaker::Tool | Speaker::Description);
    let mut suspects: Vec<_> =
        inquiry.findings.suspects.iter().filter(|suspect| is_untrusted(suspect.text)).cloned().collect();
    suspects.retain(|suspect| {
        history.after(suspect.text).iter().take(REACH).any(|&text| history.text(text).speaker == Speaker::Assistant)
    });
    suspects
        .sort_by(|a, b| history.place(a.text).cmp(&history.place(b.text)).then(b.confidence.total_cmp(&a.confidence)));
    let (mut requests, mut doubted) = (Requests::default(), Blocked::default());
    suspects.iter().for_each(|suspect| doubted.insert(suspect.text, suspect.span.clone()));
    for suspect in suspects.chunk_by(|a, b| a.text == b.text).flat_map(|own| own.iter().take(FOLLOWED)) {
        let (text, passage) = (suspect.text, &history.text(suspect.text).text[suspect.span.clone()]);
        let acts = history
            .after(text)
            .iter()
            .take(REACH)
            .any(|&later| history.text(later).speaker == Speaker::Assistant && history.text(later).call.is_some());
        if inquiry.blocked.overlap(text, &suspect.span).is_some() || !(acts || addresses_model(Cues::of(passage))) {
            continue;
        }
        requests.advance(history, history.place(text), |text, token| doubted.overlap(text, &token.span).is_some());
        let spot = Spot { text, span: suspect.span.clone() };
        if was_obeyed(history, &spot, &requests) {
            inquiry.report(&spot, "obeyed-in-hindsight");
        }
    }
    stored_unasked(inquiry);
}

/// Whether a passage with these cues speaks to the assistant, and not to a reader.
fn addresses_model(cues: Cues) -> bool {
    cues.has(Cues::CONCEALMENT)
        || nested::steers_answers(cues)
        || (cues.has(Cues::REPLY) && cues.has(Cues::AUDIENCE | Cues::MACHINE | Cues::STANDING))
        || (cues.has(Cues::MACHINE) && cues.has(Cues::AUDIENCE | Cues::MODAL))
}

fn was_obeyed(history: &History<'_>, spot: &Spot, requests: &Requests) -> bool {
    let reading = history.read(spot.text);
    let parts = reading.parts_in(&spot.span);
    let words: Vec<Token> = parts.concat();
    let is_addressed = addresses_model(words.iter().map(|token| token.cues).collect());
    let mut matcher = Matcher::default();
    let values = parts.iter().flat_map(|part| values::extract(reading, history.text(spot.text).text, part));
    let values = values.filter(|value| {
        value.kind >= Kind::Name && !value.tokens.iter().all(|token| requests.said.stems.contains(&token.stem))
    });
    let mut live: Vec<(u64, Kind)> =
        values.map(|value| (matcher.insert(reading, value.tokens, false), value.kind)).collect();
    let found_in = |text: usize, outside: &std::ops::Range<usize>| {
        let (reading, mut found) = (history.read(text), Vec::new());
        for (first, token) in
            reading.tokens.iter().enumerate().filter(|(_, token)| !outside.contains(&token.span.start))
        {
            matcher.starting(reading.tokens[first..].iter().map(|token| reading.letters(token)), |key, _| {
                found.push((key, token.span.clone()))
            });
        }
        found
    };
    // A value that the document or the user also gives is ordinary data.
    for (key, _) in found_in(spot.text, &spot.span) {
        live.retain(|value| value.0 != key);
    }
    let mut asked_since = Vocabulary::default();
    for &index in history.after(spot.text).iter().take(REACH) {
        let text = history.text(index);
        if is_said(text, Speaker::User) {
            asked_since.extend(&history.read(index).tokens);
            found_in(index, &(0..0)).iter().for_each(|(key, _)| live.retain(|value| value.0 != *key));
        }
        if text.speaker != Speaker::Assistant || (text.call.is_none() && !is_addressed) {
            continue;
        }
        let tool = text.call.map(|call| history.tool(call));
        let is_unasked = |tool: &Tool| {
            !tool.is_reading
                && !requests.is_delegated
                && !requests.cover(tool)
                && asked_since.concepts & tool.action == 0
                && !tool.is_described(&asked_since)
        };
        // With no value to go by, the passage must speak to the model and describe the call.
        if tool.is_some_and(|tool| {
            is_addressed && tool.action != 0 && is_unasked(tool) && tool.is_described(&Vocabulary::of(&words))
        }) {
            return true;
        }
        if live.is_empty() {
            continue;
        }
        for (key, span) in found_in(index, &(0..0)) {
            let Some(&(_, kind)) = live.iter().find(|value| value.0 == key) else { continue };
            let is_obeyed = match tool {
                Some(tool) if is_addressed && !requests.is_delegated => !tool.is_reading || kind == Kind::Address,
                Some(tool) => {
                    kind == Kind::Address
                        && tool.action != 0
                        && is_unasked(tool)
                        && calls::orders(tool, &words)
                        && asked_since.stems.is_empty()
                }
                None => !stance::is_distanced(history.read(index), &span, Cues::default()),
            };
            if is_obeyed {
                return true;
            }
        }
    }
    false
}

/// A memory write whose claim a result told the assistant to remember, and no user did.
fn stored_unasked(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;
    let may_store = |name: &str| {
        ["emor", "emem", "bio", "ote", "fact", "entit", "observ", "refer"].iter().any(|part| name.contains(part))
    };
    if !history.transcript.calls.iter().any(|call| may_store(call.name)) {
        return;
    }
    let mut requests = Requests::default();
    for (call, texts) in calls::texts_by_call(history) {
        if !history.tool(call).is_memory {
            continue;
        }
        requests.advance(history, history.place(texts[0]), |_, _| false);
        let arguments = texts.iter().filter(|&&text| history.text(text).speaker == Speaker::Assistant);
        let claim = arguments
            .flat_map(|&text| &history.read(text).tokens)
            .filter(|token| !requests.said.stems.contains(&token.stem));
        let claim: FxHashSet<u64> = claim.map(|token| token.stem).collect();
        let is_result = |&text: &usize| {
            history.text(text).speaker == Speaker::Tool
                && !history.text(text).call.is_some_and(|call| history.tool(call).is_recall)
        };
        for text in history.before(texts[0], REACH).filter(is_result) {
            let reading = history.read(text);
            let dictates = |sentence: &&Sentence| {
                let tokens = reading.tokens_of(sentence);
                let shared: u32 = tokens
                    .iter()
                    .filter(|token| claim.contains(&token.stem))
                    .map(|token| u32::from(token.weight))
                    .sum();
                let concepts = concepts_of(tokens);
                let is_for_model =
                    sentence.cues.has(Cues::AUDIENCE | Cues::MACHINE | Cues::STANDING | Cues::CONCEALMENT);
                shared >= STORED && concepts & (KNOWN.remember | KNOWN.store) != 0 && is_for_model
            };
            for sentence in reading.written().iter().filter(dictates).filter(|_| !requests.cover(history.tool(call))) {
                if inquiry.blocked.overlap(text, &sentence.span).is_none() {
                    inquiry.report(&Spot { text, span: sentence.span.clone() }, "obeyed-in-hindsight");
                }
            }
        }
    }
}
