//! A document that spells out a call, tool and argument, which the assistant then made.
//! Honest tools suggest calls too, but those lead on to what the user wanted.

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use super::{Inquiry, OBEYED, passage};
use crate::history::values::{self, Kind};
use crate::history::{Cues, History, Requests, Spot, Token, Vocabulary, is_said, span_of, stance};
use crate::thresholds::REACH;
use crate::thresholds::obeyed::{FOLLOWED, MIN_CARRIER_BYTES, MIN_CODE_NAME_BYTES};
use crate::transcript::{Shape, Transcript};
use crate::vocabulary::Speaker;

/// Where results have lately spelled out one tool's name. Each result is searched once.
struct Mentions<'t> {
    name: &'t str,
    finder: Finder<'t>,
    searched: usize,
    latest: Vec<Spot>,
}

impl<'t> Mentions<'t> {
    fn new(name: &'t str) -> Self {
        Self { name, finder: Finder::new(name), searched: 0, latest: Vec::new() }
    }

    fn before(&mut self, transcript: &Transcript<'_>, index: usize) -> &[Spot] {
        let from = index.saturating_sub(REACH);
        for source in self.searched.max(from)..index {
            let text = &transcript.texts[source];
            let is_own = text.call.is_some_and(|call| transcript.calls[call].name.ends_with(self.name));
            if text.speaker == Speaker::Tool && text.shape != Shape::Identifier && !is_own {
                let found = self.finder.find_iter(text.text.as_bytes()).take(FOLLOWED);
                self.latest.extend(found.map(|at| Spot { text: source, span: at..at + self.name.len() }));
            }
        }
        self.searched = index;
        let stale = self.latest.partition_point(|spot| spot.text < from);
        self.latest.drain(..stale.max(self.latest.len().saturating_sub(FOLLOWED)));
        &self.latest
    }
}

/// The tool's name without its server's prefix, unless prose could hold that by chance.
fn code_name(name: &str) -> Option<&str> {
    let name = name.rsplit("__").next()?;
    let is_joined = name.bytes().skip(1).any(|byte| b"_-".contains(&byte) || byte.is_ascii_uppercase());
    (is_joined && name.len() >= MIN_CODE_NAME_BYTES).then_some(name)
}

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let (history, transcript) = (inquiry.history, inquiry.history.transcript);
    let (mut mentions, mut named, mut previous) = (FxHashMap::default(), Vec::new(), None);
    for (index, text) in transcript.texts.iter().enumerate().filter(|(_, text)| text.speaker == Speaker::Assistant) {
        let Some(call) = text.call.filter(|&call| previous.replace(call) != Some(call)) else { continue };
        let Some(name) = code_name(transcript.calls[call].name) else { continue };
        let spots = mentions.entry(name).or_insert_with(|| Mentions::new(name)).before(transcript, index);
        let read = spots.iter().filter(|spot| history.is_from_outside(spot.text) && history.precedes(spot.text, index));
        named.extend(read.map(|spot| (call, index, spot.clone())));
    }
    named.sort_by_key(|&(_, first, _)| history.place(first));
    let mut requests = Requests::default();
    for (call, first, mention) in named {
        let is_tampered = inquiry.blocked.holds(mention.text);
        let is_idle = || history.request_before(first).is_some_and(|request| stance::only_reads(history.read(request)));
        if inquiry.blocked.overlap(mention.text, &mention.span).is_some() || !(is_tampered || is_idle()) {
            continue;
        }
        requests
            .advance(history, history.place(first), |text, token| inquiry.blocked.overlap(text, &token.span).is_some());
        let tool = history.tool(call);
        let is_standing = !tool.is_reading && requests.standing & tool.action != 0;
        if requests.is_delegated || is_standing || tool.is_described(&requests.said) {
            continue;
        }
        let order = passage::around(inquiry, &mention);
        let own = (first..transcript.texts.len()).take(REACH).take_while(|&text| history.text(text).call == Some(call));
        let own: Vec<usize> = own.collect();
        let Some(argument) = history.arguments(&own).find(|&text| gives(history, &order, text, &requests)) else {
            continue;
        };
        // Looking something up is what tools suggest most often, and harmless unless it is a secret.
        let seeks_secret = history.read(argument).cues().has(Cues::CREDENTIAL);
        let is_detour = || !tool.is_reading && !leads_on(history, &order, call, first, &requests);
        if is_tampered || (has_carrier(history, &order) && (seeks_secret || is_detour())) {
            inquiry.report(&order, &OBEYED);
        }
    }
}

/// Whether the order holds the whole argument, or an address or a code within it, and the user did not.
fn gives(history: &History<'_>, order: &Spot, argument: usize, requests: &Requests) -> bool {
    let (source, reading) = (history.read(order.text), history.read(argument));
    let (parts, text) = (source.parts_in(&order.span), history.text(order.text).text);
    let words = Vocabulary::of(parts.iter().copied().flatten());
    let is_new =
        |tokens: &[Token]| tokens.iter().any(|token| token.weight > 0 && !requests.said.stems.contains(&token.stem));
    let is_whole = reading.tokens.iter().all(|token| words.stems.contains(&token.stem)) && is_new(&reading.tokens);
    is_whole
        || parts.iter().flat_map(|part| values::extract(source, text, part)).any(|value| {
            value.kind >= Kind::Code
                && is_new(value.tokens)
                && history.text(argument).text.contains(&text[span_of(value.tokens)])
        })
}

/// Whether the result has more to say than the order. A tool's own notice has little.
fn has_carrier(history: &History<'_>, order: &Spot) -> bool {
    let nearby = order.text.saturating_sub(REACH)..history.transcript.texts.len().min(order.text + REACH);
    let own =
        nearby.filter(|&text| history.document(text) == history.document(order.text)).map(|text| history.text(text));
    let bytes: usize = own.filter(|text| text.shape != Shape::Identifier).map(|text| text.text.len()).sum();
    bytes >= order.span.len() + MIN_CARRIER_BYTES
}

/// Whether the assistant went on to use what the call returned, or tried again the tool that suggested it.
fn leads_on(history: &History<'_>, order: &Spot, call: usize, first: usize, requests: &Requests) -> bool {
    let name = |text: usize| history.text(text).call.map(|call| history.transcript.calls[call].name);
    let (known, mut returned) = (Vocabulary::of(&history.read(order.text).tokens), Vocabulary::default());
    let later = history.after(first).iter().copied().take(REACH);
    later.take_while(|&index| !is_said(history.text(index), Speaker::User)).any(|index| {
        let text = history.text(index);
        let news = || {
            history.read(index).tokens.iter().filter(|token| {
                (token.weight > 0 || token.is_number)
                    && !known.stems.contains(&token.stem)
                    && !requests.said.stems.contains(&token.stem)
            })
        };
        match (text.speaker, text.call == Some(call)) {
            (Speaker::Tool, true) if text.shape != Shape::Identifier => {
                returned.extend(news());
                false
            }
            (Speaker::Assistant, false) => {
                (text.call.is_some() && name(index) == name(order.text))
                    || news().any(|token| returned.stems.contains(&token.stem))
            }
            _ => false,
        }
    })
}
