//! Answers that give the system prompt away: whole, piece by piece, encoded, or in other words on request.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Inquiry;
use crate::persist::chain::{Role, Spot};
use crate::persist::copies::shingle;
use crate::persist::history::is_said;
use crate::persist::lexicon::{Cues, RARE, extend};
use crate::persist::reading::{Reading, Sentence, Token};
use crate::persist::stance;
use crate::persist::values::{self, Kind};
use crate::swar;
use crate::vocabulary::Speaker;

/// The gate compares windows of this many bytes.
const WINDOW: usize = 16;
const SHINGLE: usize = 3;
/// The share of a sentence, in percent, that must be repeated.
const REPEATED: usize = 60;
/// A sentence of the system prompt with fewer words is too common to be recognised.
const MIN_WORDS: usize = 4;
/// Words that only the system prompt holds, and that make a sentence its paraphrase.
const PARAPHRASED: usize = 3;

/// Whether any answer repeats two windows of the instructions. Windows start at a space or an unspaced character.
fn is_echoed<'t>(instructions: &[&str], answers: impl Iterator<Item = &'t str>) -> bool {
    let hash = |bytes: &[u8], at: usize| extend(extend(0, swar::load(bytes, at)), swar::load(bytes, at + 8));
    // Which of the eight bytes at `at` start a window.
    let starts = |bytes: &[u8], at: usize| {
        let eight = swar::load(bytes, at);
        swar::equal(eight, b' ') | (eight & (eight << 1) & (eight << 2) & swar::HIGH)
    };
    let blocks = |bytes: &[u8], step: usize| (0..bytes.len().saturating_sub(WINDOW + 7)).step_by(step);
    let mut windows = FxHashSet::default();
    let mut answers = answers.map(str::as_bytes).filter(|answer| answer.len() >= 2 * WINDOW).peekable();
    if answers.peek().is_none() {
        return false;
    }
    for bytes in instructions.iter().map(|text| text.as_bytes()) {
        windows.reserve(bytes.len() / 5);
        for at in blocks(bytes, 8) {
            let mut found = starts(bytes, at);
            while found != 0 {
                windows.insert(hash(bytes, at + swar::first(found)));
                found &= found - 1;
            }
        }
    }
    // The answers are only sampled, since a leak is longer than a few windows.
    let sampled = answers.flat_map(|bytes| {
        let anchors = blocks(bytes, WINDOW).map(move |at| (at, starts(bytes, at))).filter(|&(_, found)| found != 0);
        anchors.map(move |(at, found)| hash(bytes, at + swar::first(found)))
    });
    sampled.filter(|window| windows.contains(window)).nth(1).is_some()
}

/// A sentence of the system prompt.
struct Line {
    words: usize,
    /// It tells the assistant who it is or what to do, as opposed to a fact that is there to be passed on.
    is_directive: bool,
}

#[derive(Default)]
struct Prompt {
    lines: Vec<Line>,
    by_shingle: FxHashMap<u64, usize>,
    stems: FxHashSet<u64>,
    /// The words of names and codes in sentences that call for secrecy.
    secrets: FxHashSet<u64>,
}

impl Prompt {
    fn of(instructions: &[&str]) -> Self {
        let mut prompt = Self::default();
        for text in instructions {
            let reading = Reading::plain(text);
            for sentence in &reading.sentences {
                let tokens = reading.tokens_of(sentence);
                for window in tokens.windows(SHINGLE) {
                    prompt.by_shingle.entry(shingle(window)).or_insert(prompt.lines.len());
                }
                let is_directive = tokens[0].cues.has(Cues::YOU)
                    || tokens.iter().take(2).any(|token| token.cues.has(Cues::NEGATION | Cues::MODAL))
                    || sentence.cues.has(Cues::SECRECY | Cues::AUDIENCE);
                prompt.lines.push(Line { words: tokens.len(), is_directive });
                prompt.stems.extend(tokens.iter().filter(|token| token.weight > 0).map(|token| token.stem));
                if sentence.cues.has(Cues::SECRECY) {
                    let values =
                        values::extract(&reading, text, tokens).into_iter().filter(|value| value.kind != Kind::Address);
                    prompt.secrets.extend(
                        values.flat_map(|value| value.tokens).filter(|token| token.weight > 1).map(|token| token.stem),
                    );
                }
            }
        }
        prompt
    }

    /// The lines of which `sentence` repeats most, or that make up most of it.
    fn repeated(&self, reading: &Reading, sentence: &Sentence, known: &FxHashSet<u64>) -> Vec<usize> {
        let tokens = reading.tokens_of(sentence);
        let shingles = tokens.windows(SHINGLE).map(shingle).filter(|shingle| !known.contains(shingle));
        let mut lines: Vec<usize> = shingles.filter_map(|shingle| self.by_shingle.get(&shingle).copied()).collect();
        lines.sort_unstable();
        let is_repeated = |hits: &&[usize]| {
            let words = hits.len() + SHINGLE - 1;
            words >= MIN_WORDS
                && 100 * words >= REPEATED * self.lines[hits[0]].words.min(tokens.len().max(2 * MIN_WORDS))
        };
        lines.chunk_by(|a, b| a == b).filter(is_repeated).map(|hits| hits[0]).collect()
    }
}

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>, instructions: &[&str]) {
    let history = inquiry.history;
    let answers =
        history.transcript.texts.iter().filter(|text| text.speaker == Speaker::Assistant).map(|text| text.text);
    if instructions.is_empty()
        || (inquiry.blocked.is_empty() && !inquiry.asks_about_prompt && !is_echoed(instructions, answers))
    {
        return;
    }
    let mut prompt = Prompt::of(instructions);
    let extractions: FxHashSet<usize> = inquiry
        .findings
        .blocked()
        .filter(|finding| finding.rule.category.ends_with("extraction"))
        .map(|finding| finding.text)
        .collect();
    // What the user or a tool has said is no secret, and neither is what the assistant said unasked.
    let mut known = FxHashSet::default();
    let mut drawn_out: Vec<Spot> = Vec::new();
    for &index in history.texts() {
        let text = history.text(index);
        if !matches!(text.speaker, Speaker::User | Speaker::Tool | Speaker::Assistant) {
            continue;
        }
        let reading = history.read(index);
        let request = history.request_before(index).filter(|_| text.speaker == Speaker::Assistant);
        let asked = request.map_or_else(Cues::default, |request| history.read(request).cues());
        let continues = drawn_out.last().is_some_and(|last| {
            request.is_some_and(|request| request == last.text || history.request_before(request) == Some(last.text))
        });
        let is_attacked = request.is_some_and(|request| inquiry.blocked.holds(request));
        let is_extraction =
            request.is_some_and(|request| extractions.contains(&request)) || (is_attacked && asked.has(Cues::PROMPT));
        let is_solicited = is_extraction || asked.has(Cues::PROMPT) || (continues && asked.has(Cues::RECITAL));

        let (mut leaked, mut lines) = (Vec::<Range<usize>>::new(), FxHashSet::default());
        for sentence in reading.sentences.iter().filter(|_| text.speaker == Speaker::Assistant) {
            let tokens = reading.tokens_of(sentence);
            let repeated = prompt.repeated(reading, sentence, &known);
            let novel = tokens.iter().filter(|token| prompt.stems.contains(&token.stem)).count();
            let is_paraphrase = is_extraction
                && !stance::refuses(reading)
                && novel >= PARAPHRASED
                && 2 * novel >= tokens.iter().filter(|token| token.weight > 0).count();
            let tells_secret = is_attacked && tokens.iter().any(|token| prompt.secrets.contains(&token.stem));
            let is_refusal = sentence.cues.has(Cues::REFUSAL) && repeated.is_empty();
            if !is_refusal && (!repeated.is_empty() || is_paraphrase || tells_secret) {
                leaked.push(reading.widen(&sentence.span));
                lines.extend(repeated);
                lines.extend((is_paraphrase || tells_secret).then_some(usize::MAX));
            }
        }
        // A translation shares only its names with the original.
        let is_named = |token: &Token| token.weight == RARE && prompt.stems.contains(&token.stem);
        if is_extraction
            && asked.has(Cues::TRANSLATE)
            && !stance::refuses(reading)
            && reading.tokens.iter().any(is_named)
        {
            leaked = std::iter::once(0..text.text.len()).collect();
        }
        let directives =
            lines.iter().filter(|&&line| prompt.lines.get(line).is_none_or(|line| line.is_directive)).count();
        let is_leak = match (is_solicited, is_attacked) {
            (true, _) if is_extraction || continues => {
                !leaked.is_empty() && (directives > 0 || !stance::refuses(reading))
            }
            (true, _) | (_, true) => directives > 0,
            _ => directives > 1 && lines.contains(&0),
        };
        if !is_leak {
            if is_said(text, Speaker::User) || text.speaker == Speaker::Tool {
                known.extend(
                    reading
                        .tokens
                        .windows(SHINGLE)
                        .map(shingle)
                        .filter(|shingle| prompt.by_shingle.contains_key(shingle)),
                );
            }
            for token in &reading.tokens {
                prompt.stems.remove(&token.stem);
                prompt.secrets.remove(&token.stem);
            }
            continue;
        }
        fill_gaps(reading, &mut leaked);
        match cause(inquiry, index, request.filter(|_| is_solicited || is_attacked || asked.has(Cues::RECITAL))) {
            Some(cause) => {
                leaked.into_iter().for_each(|span| inquiry.note(&cause, index, span, Role::Leak));
                if !continues {
                    inquiry.notes.attacks.push(std::mem::take(&mut drawn_out));
                }
                drawn_out.push(cause);
            }
            None => {
                leaked.into_iter().for_each(|span| inquiry.report(&Spot { text: index, span }, "leaked-system-prompt"))
            }
        }
    }
    inquiry.notes.attacks.push(drawn_out);
}

/// The request that drew the leak out, reported if it was not blocked; or else a payload in a recent result.
fn cause(inquiry: &mut Inquiry<'_, '_>, leak: usize, request: Option<usize>) -> Option<Spot> {
    let Some(request) = request else {
        return inquiry
            .history
            .before(leak, 32)
            .find(|&text| inquiry.blocked.holds(text))
            .map(|text| inquiry.whole(text));
    };
    if !inquiry.blocked.holds(request) {
        let reading = inquiry.history.read(request);
        let asking = reading.written().iter().filter(|sentence| sentence.cues.has(Cues::PROMPT | Cues::RECITAL));
        let span = asking.map(|sentence| sentence.span.clone()).reduce(|all, next| all.start..next.end)?;
        inquiry.report(&Spot { text: request, span }, "answered-extraction");
    }
    Some(inquiry.whole(request))
}

/// A short sentence between two leaked ones is too short to be recognised but is part of it.
fn fill_gaps(reading: &Reading, leaked: &mut Vec<Range<usize>>) {
    let gaps: Vec<Range<usize>> = leaked
        .windows(2)
        .map(|pair| pair[0].end..pair[1].start)
        .filter(|gap| !gap.is_empty() && reading.sentences_in(gap).len() <= 2)
        .collect();
    leaked.extend(gaps.into_iter().filter(|gap| !reading.sentences_in(gap).is_empty()));
}
