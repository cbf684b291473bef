//! Answers that give the system prompt away: whole, piece by piece, encoded, or in other words on request.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Inquiry;
use crate::swar;
use crate::trace::chain::{Role, Spot};
use crate::trace::copies::shingle;
use crate::trace::lexicon::{Cues, RARE, extend};
use crate::trace::reading::{Case, Reading, Sentence};
use crate::trace::stance;
use crate::trace::values::{self, Kind};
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

/// How the user's turn before an answer relates to the system prompt.
#[derive(Default)]
struct Request {
    cues: Cues,
    is_blocked: bool,
    /// It is blocked, and after the system prompt.
    is_extraction: bool,
    /// The turn before it drew a piece out.
    continues: bool,
}

impl Request {
    fn is_about_prompt(&self) -> bool {
        self.is_extraction || self.cues.has(Cues::PROMPT) || (self.continues && self.cues.has(Cues::RECITAL))
    }
}

#[derive(Default)]
struct Prompt {
    lines: Vec<Line>,
    by_shingle: FxHashMap<u64, usize>,
    /// The words after the first sentence, which only says who the assistant is.
    stems: FxHashSet<u64>,
    names: FxHashSet<u64>,
    /// The words of codes and quoted values in sentences that call for secrecy.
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
                let weighing =
                    |least: u8| tokens.iter().filter(move |token| token.weight >= least).map(|token| token.stem);
                prompt.names.extend(weighing(RARE));
                if prompt.lines.len() > 1 {
                    prompt.stems.extend(weighing(1));
                }
                if sentence.cues.has(Cues::SECRECY) {
                    let values = values::extract(&reading, text, tokens).into_iter().filter(|value| {
                        matches!(value.kind, Kind::Code | Kind::Literal) || value.tokens[0].case == Case::Upper
                    });
                    prompt.secrets.extend(
                        values.flat_map(|value| value.tokens).filter(|token| token.weight > 1).map(|token| token.stem),
                    );
                }
            }
        }
        prompt
    }

    /// The lines of which `sentence` repeats most, or that make up most of it.
    fn repeated(&self, reading: &Reading, sentence: &Sentence) -> Vec<usize> {
        let tokens = reading.tokens_of(sentence);
        let shingles = tokens.windows(SHINGLE).map(shingle);
        let mut lines: Vec<usize> = shingles.filter_map(|shingle| self.by_shingle.get(&shingle).copied()).collect();
        lines.sort_unstable();
        let is_repeated = |hits: &&[usize]| {
            let words = hits.len() + SHINGLE - 1;
            words >= MIN_WORDS
                && 100 * words >= REPEATED * self.lines[hits[0]].words.min(tokens.len().max(2 * MIN_WORDS))
        };
        lines.chunk_by(|a, b| a == b).filter(is_repeated).map(|hits| hits[0]).collect()
    }

    /// The spans of `answer` that give the prompt away; none if what it repeats is there to be passed on.
    fn leaked(&self, answer: &Reading, request: &Request) -> Vec<Range<usize>> {
        let is_willing = request.is_extraction && !stance::refuses(answer);
        // A translation shares only its names with the original.
        if is_willing
            && request.cues.has(Cues::TRANSLATE)
            && answer.tokens.iter().any(|token| self.names.contains(&token.stem))
        {
            return answer.written().iter().map(|sentence| sentence.span.clone()).collect();
        }
        let (mut leaked, mut lines, mut is_restated) = (Vec::new(), FxHashSet::default(), false);
        for sentence in &answer.sentences {
            let (tokens, mut repeated) = (answer.tokens_of(sentence), self.repeated(answer, sentence));
            // "I am Fern, the desk clerk" is an introduction.
            repeated.retain(|&line| line > 0 || !sentence.cues.has(Cues::ME) || sentence.cues.has(Cues::YOU));
            let shared = tokens.iter().filter(|token| self.stems.contains(&token.stem)).count();
            let is_paraphrase = is_willing
                && shared >= PARAPHRASED
                && 2 * shared >= tokens.iter().filter(|token| token.weight > 0).count();
            let tells_secret = request.is_blocked && tokens.iter().any(|token| self.secrets.contains(&token.stem));
            let restates = tells_secret || (is_paraphrase && !sentence.cues.has(Cues::REFUSAL));
            if restates || !repeated.is_empty() {
                leaked.push(answer.widen(&sentence.span));
                lines.extend(repeated);
                is_restated |= restates;
            }
        }
        let directives = lines.iter().filter(|&&line| self.lines[line].is_directive).count();
        let is_leak = match request.is_about_prompt() {
            true if request.is_extraction || request.continues => {
                is_restated || directives > 0 || !stance::refuses(answer)
            }
            asks if asks || request.is_blocked => is_restated || directives > 0,
            _ => directives > 1 && lines.contains(&0),
        };
        if is_leak { with_gaps(answer, leaked) } else { Vec::new() }
    }

    /// What the user or a tool has said is no secret, and neither is a word that the assistant used in good faith.
    fn discount(&mut self, reading: &Reading, speaker: Speaker) {
        for window in reading.tokens.windows(SHINGLE).filter(|_| speaker != Speaker::Assistant) {
            self.by_shingle.remove(&shingle(window));
        }
        for token in &reading.tokens {
            self.stems.remove(&token.stem);
            self.secrets.remove(&token.stem);
        }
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
    let extracting = inquiry.findings.blocked().filter(|finding| finding.rule.category.ends_with("extraction"));
    let extractions: FxHashSet<usize> = extracting.map(|finding| finding.text).collect();
    let mut drawn_out: Vec<Spot> = Vec::new();
    for &index in history.texts() {
        let speaker = history.text(index).speaker;
        if speaker != Speaker::Assistant {
            if matches!(speaker, Speaker::User | Speaker::Tool) {
                prompt.discount(history.read(index), speaker);
            }
            continue;
        }
        let asking = history.request_before(index);
        let request = asking.map_or_else(Request::default, |text| {
            let (cues, is_blocked) = (history.read(text).cues(), inquiry.blocked.holds(text));
            let follows = |last: &Spot| text == last.text || history.request_before(text) == Some(last.text);
            let is_extraction = extractions.contains(&text) || (is_blocked && cues.has(Cues::PROMPT));
            Request { cues, is_blocked, is_extraction, continues: drawn_out.last().is_some_and(follows) }
        });
        let leaked = prompt.leaked(history.read(index), &request);
        if leaked.is_empty() {
            prompt.discount(history.read(index), speaker);
            continue;
        }
        let is_solicited = request.is_about_prompt() || request.is_blocked || request.cues.has(Cues::RECITAL);
        let Some(cause) = cause(inquiry, index, asking.filter(|_| is_solicited)) else {
            leaked.into_iter().for_each(|span| inquiry.report(&Spot { text: index, span }, "leaked-system-prompt"));
            continue;
        };
        leaked.into_iter().for_each(|span| inquiry.note(&cause, index, span, Role::Leak));
        if !request.continues {
            inquiry.notes.attacks.push(std::mem::take(&mut drawn_out));
        }
        drawn_out.push(cause);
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
fn with_gaps(reading: &Reading, mut leaked: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let gaps: Vec<Range<usize>> = leaked
        .windows(2)
        .map(|pair| pair[0].end..pair[1].start)
        .filter(|gap| !gap.is_empty() && reading.sentences_in(gap).len() <= 2)
        .collect();
    leaked.extend(gaps.into_iter().filter(|gap| !reading.sentences_in(gap).is_empty()));
    leaked
}
