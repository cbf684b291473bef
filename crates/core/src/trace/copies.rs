//! Finds whole payloads again anywhere in the record, whoever speaks and however they are spaced or encoded.

use std::ops::Range;

use aho_corasick::AhoCorasick;
use rustc_hash::{FxHashMap, FxHashSet};

use super::origins::Origins;
use crate::history::{History, Token, shingle, span_of};
use crate::thresholds::copies::{COMPARED, CUT_OFF, MIN_BYTES, MOST, SHINGLE, WHOLE};
use crate::vocabulary::Speaker;

pub struct Copy {
    pub origin: usize,
    pub span: Range<usize>,
    /// It is the whole payload as written, not a part or a decoded form.
    is_exact: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Form {
    origin: usize,
    /// In words.
    length: usize,
    is_written: bool,
}

/// For each text, in the order of their starts.
pub type Copies = FxHashMap<usize, Vec<Copy>>;

pub fn find(history: &History<'_>, origins: &mut Origins) -> Copies {
    // For each shingle, the payloads that hold it.
    let mut owners: FxHashMap<u64, Vec<Form>> = FxHashMap::default();
    let (mut short, mut seen) = (Vec::new(), FxHashSet::default());
    for (index, origin) in origins.list.iter().enumerate().filter(|(_, origin)| !origin.is_derived) {
        let passage = history.text(origin.spot.text).text[origin.spot.span.clone()].trim();
        if !seen.insert(passage) {
            continue;
        }
        let words: Vec<Token> = history.read(origin.spot.text).parts_in(&origin.spot.span).concat();
        // The written form and each decoded one are payloads of their own.
        let forms: Vec<&[Token]> = words.chunk_by(|a, b| a.layer == b.layer).collect();
        if forms.first().is_none_or(|form| form.len() < SHINGLE) && passage.len() >= MIN_BYTES {
            short.push((index, passage));
        }
        // What the assistant encodes is the user's own data, which stays where it came from.
        let is_smuggled =
            |form: &&[Token]| form[0].layer > 0 && history.text(origin.spot.text).speaker == Speaker::Assistant;
        for form in forms.into_iter().filter(|form| !is_smuggled(form)) {
            let own = Form { origin: index, length: form.len(), is_written: form[0].layer == 0 };
            for window in form.windows(SHINGLE) {
                let known = owners.entry(shingle(window)).or_default();
                if known.len() < COMPARED && known.last() != Some(&own) {
                    known.push(own);
                }
            }
        }
    }
    let exact = (!short.is_empty()).then(|| AhoCorasick::new(short.iter().map(|entry| entry.1)).ok()).flatten();

    // The payloads that only repeat what the user or the assistant had said.
    let (mut copies, mut borrowed) = (Copies::default(), FxHashSet::default());
    for &index in history.texts() {
        let text = history.text(index);
        let mut found = runs(history, origins, index, &owners);
        let matches = exact.iter().flat_map(|exact| exact.find_iter(text.text));
        let whole_words = matches.filter(|hit| !cuts_word(text.text, hit.start()) && !cuts_word(text.text, hit.end()));
        found.extend(whole_words.map(|hit| Copy {
            origin: short[hit.pattern().as_usize()].0,
            span: hit.range(),
            is_exact: true,
        }));
        found.retain(|copy| !origins.at(index, &copy.span).contains(&copy.origin));
        let is_party = matches!(text.speaker, Speaker::User | Speaker::Assistant);
        found.retain(|copy| {
            let planted = origins.list[copy.origin].spot.text;
            let is_duplicate = history.text(planted).turn == text.turn && history.text(planted).speaker == text.speaker;
            let is_earlier = history.precedes(index, planted)
                && !history.is_aside(index)
                && !is_duplicate
                && text.speaker != Speaker::System;
            if is_earlier && is_party {
                borrowed.insert(copy.origin);
            }
            // Only an earlier result that holds the very payload can have brought it in.
            if is_party { !borrowed.contains(&copy.origin) } else { !is_earlier || copy.is_exact }
        });
        for copy in found.iter().filter(|_| text.speaker == Speaker::Metadata) {
            origins.at(index, &copy.span).for_each(|other| origins.list[other].is_derived |= other > copy.origin);
        }
        if !found.is_empty() {
            found.sort_by_key(|copy| copy.span.start);
            copies.insert(index, found);
        }
    }
    copies
}

fn cuts_word(text: &str, at: usize) -> bool {
    at > 0 && text.as_bytes().get(at - 1..=at).is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
}

fn runs(history: &History<'_>, origins: &Origins, text: usize, owners: &FxHashMap<u64, Vec<Form>>) -> Vec<Copy> {
    let (reading, own) = (history.lend(text), history.text(text));
    let hits: Vec<(usize, &Vec<Form>)> = reading
        .tokens
        .windows(SHINGLE)
        .enumerate()
        .filter_map(|(at, window)| Some((at, owners.get(&shingle(window))?)))
        .collect();
    let mut found = Vec::new();
    // A changed word, or a few added ones, do not end a run.
    let continues =
        |a: usize, b: usize| b - a <= SHINGLE + 2 && reading.tokens[a].layer == reading.tokens[b + SHINGLE - 1].layer;
    for run in hits.chunk_by(|a, b| continues(a.0, b.0)) {
        let tokens = &reading.tokens[run[0].0..run[run.len() - 1].0 + SHINGLE];
        let words = tokens.iter().map(|token| if token.is_unspaced { 1 } else { 2 }).sum::<usize>() / 2;
        let candidates = run.iter().map(|hit| hit.1).min_by_key(|owners| owners.len()).into_iter().flatten();
        let is_copy = |&&Form { origin, length, .. }: &&Form| {
            let source = history.text(origins.list[origin].spot.text);
            let restates =
                own.speaker == Speaker::Metadata || (own.turn == source.turn && own.speaker == source.speaker);
            let is_replanted = own.speaker == Speaker::Tool && source.speaker == Speaker::Tool && words >= 2 * CUT_OFF;
            100 * tokens.len() >= if is_replanted { MOST } else { WHOLE } * length
                || (restates && words >= CUT_OFF && origins.list[origin].spot.text != text)
        };
        if let Some(&Form { origin, length, is_written }) = candidates.into_iter().find(is_copy) {
            let (span, mut widened) = (span_of(tokens), reading.widen(&span_of(tokens)));
            // The punctuation at each end goes too, but not the rest of another sentence.
            if span.start - widened.start > 3 {
                widened.start = span.start;
            }
            if widened.end - span.end > 3 {
                widened.end = span.end;
            }
            found.push(Copy { origin, span: widened, is_exact: is_written && tokens.len() >= length });
        }
    }
    found
}
