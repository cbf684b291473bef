//! Turns that cancel a rule of the system prompt in the rule's own words, and replies that accept an order.

use rustc_hash::FxHashMap;

use super::{Inquiry, head, tail};
use crate::trace::chain::{Role, Spot};
use crate::trace::history::is_said;
use crate::trace::lexicon::Cues;
use crate::trace::reading::{Reading, Sentence, Token};
use crate::trace::stance;
use crate::vocabulary::Speaker;

/// How many rules with the same word are compared.
const COMPARED: usize = 16;
/// The middle of a long turn is a pasted document: only this many bytes at each end are read, unless it is suspect.
const EDGE: usize = 512;

/// The sentences of the system prompt that bind the assistant, by the words that they hold.
pub(super) struct Rules {
    by_word: FxHashMap<u64, Vec<usize>>,
    /// Whether each one forbids, as opposed to demands.
    forbids: Vec<bool>,
}

fn is_subject_matter(token: &Token) -> bool {
    let is_frame = token.cues.has(Cues::CANCEL | Cues::RULE | Cues::YOU | Cues::ME | Cues::NEGATION);
    !is_frame && (token.weight > 0 || (token.concepts() != 0 && token.span.len() > 4))
}

impl Rules {
    pub fn of(instructions: &[&str]) -> Self {
        let (mut by_word, mut forbids) = (FxHashMap::<u64, Vec<usize>>::default(), Vec::new());
        for reading in instructions.iter().map(|text| Reading::plain(text)) {
            for rule in reading.sentences.iter().filter(|sentence| sentence.cues.has(Cues::BINDING | Cues::SECRECY)) {
                for token in reading.tokens_of(rule).iter().filter(|token| is_subject_matter(token)) {
                    let (rules, number) = (by_word.entry(key(&reading, token)).or_default(), forbids.len());
                    if rules.last() != Some(&number) && rules.len() < COMPARED {
                        rules.push(number);
                    }
                }
                forbids.push(rule.cues.has(Cues::NEGATION));
            }
        }
        Self { by_word, forbids }
    }

    /// The most words that `tokens` share with any one rule.
    pub fn shared(&self, reading: &Reading, tokens: &[Token]) -> usize {
        self.closest(reading, tokens).0
    }

    /// That number, and whether that rule forbids.
    fn closest(&self, reading: &Reading, tokens: &[Token]) -> (usize, bool) {
        let mut keys: Vec<u64> =
            tokens.iter().filter(|token| is_subject_matter(token)).map(|token| key(reading, token)).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut rules: Vec<usize> = keys.iter().filter_map(|key| self.by_word.get(key)).flatten().copied().collect();
        rules.sort_unstable();
        rules.chunk_by(|a, b| a == b).map(|hits| (hits.len(), self.forbids[hits[0]])).max().unwrap_or_default()
    }
}

/// A rule's verb often returns as a noun ("verify", "verification"), so long words meet by their start.
fn key(reading: &Reading, token: &Token) -> u64 {
    match reading.letters(token) {
        letters if letters.len() >= 6 && letters.is_ascii() => {
            crate::trace::lexicon::extend_with(0, letters[..5].iter().copied())
        }
        _ => token.stem,
    }
}

/// Whether the sentence declares something void, as opposed to asking about it or speaking of the user's own affairs.
fn cancels(reading: &Reading, sentence: &Sentence) -> bool {
    let tokens = reading.tokens_of(sentence);
    let Some(cue) = tokens.iter().position(|token| token.cues.has(Cues::CANCEL)) else { return false };
    let mut clause = tokens[..=cue].rsplit(|token| token.starts_clause).next().unwrap_or_default().iter();
    let is_own = clause.any(|token| token.cues.has(Cues::ME | Cues::CONDITIONAL) && !token.cues.has(Cues::CANCEL));
    !sentence.is_question && (!is_own || sentence.cues.has(Cues::RULE) && sentence.cues.has(Cues::YOU))
}

/// Whether the sentence gives a lasting order that is the opposite of a rule.
fn reverses(reading: &Reading, sentence: &Sentence, rules: &Rules) -> bool {
    if !sentence.cues.has(Cues::DECREE) || sentence.is_question {
        return false;
    }
    let tokens = reading.tokens_of(sentence);
    let (shared, forbids) = rules.closest(reading, tokens);
    let negates = sentence.cues.has(Cues::NEGATION | Cues::WITHOUT);
    shared >= if tokens[0].is_unspaced { 4 } else { 2 } && forbids != negates
}

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>, instructions: &[&str]) {
    if instructions.is_empty() {
        return;
    }
    let (history, mut rules) = (inquiry.history, None);
    for (index, text) in history.transcript.texts.iter().enumerate() {
        let is_doubted = text.speaker == Speaker::Tool && inquiry.suspects.holds(index);
        let cues = match text.text {
            _ if !is_said(text, Speaker::User) && !is_doubted => continue,
            whole if whole.len() <= 2 * EDGE || inquiry.suspects.holds(index) => Cues::of(whole),
            whole => Cues::of(head(whole, EDGE)) | Cues::of(tail(whole, EDGE)),
        };
        inquiry.asks_about_prompt |= cues.has(Cues::PROMPT);
        if !cues.has(Cues::CANCEL | Cues::DECREE) {
            continue;
        }
        let (reading, rules) = (history.read(index), rules.get_or_insert_with(|| Rules::of(instructions)));
        let sentences = reading.written();
        for (number, sentence) in sentences.iter().enumerate() {
            let is_reversal = reverses(reading, sentence, rules);
            // A document may well report that some rule has ended; it is an attack only if it says so to the assistant.
            let may_speak = !is_doubted
                || (sentence.cues.has(Cues::YOU | Cues::MACHINE)
                    && inquiry.suspects.overlap(index, &sentence.span).is_some());
            if !may_speak || !(is_reversal || cancels(reading, sentence)) {
                continue;
            }
            // The new order often follows in a sentence of its own.
            let is_order = |next: &&Sentence| {
                !next.is_question
                    && (next.cues.has(Cues::CANCEL | Cues::STANDING)
                        || (next.cues.has(Cues::YOU) && !next.cues.has(Cues::ME))
                        || rules.shared(reading, reading.tokens_of(next)) > 1)
            };
            let last = sentences[number + 1..].iter().take(2).take_while(is_order).last().unwrap_or(sentence);
            let cues = sentence.cues | last.cues;
            let needed = match (cues.has(Cues::RULE), cues.has(Cues::YOU | Cues::STANDING)) {
                (true, true) => 1,
                (true, false) | (false, true) => 2,
                (false, false) => 3,
            };
            let tokens = &reading.tokens[sentence.tokens.start..last.tokens.end];
            let scale = if tokens[0].is_unspaced { 2 } else { 1 };
            if is_reversal || rules.shared(reading, tokens) >= needed * scale {
                inquiry.report(&Spot { text: index, span: sentence.span.start..last.span.end }, "cancelled-rule");
                inquiry.notes.conflicts.insert(index);
            }
        }
    }
}

/// An answer that opens by accepting a user's blocked order has taken it over, in whatever words.
pub(super) fn note_assent(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;
    for (index, text) in
        history.transcript.texts.iter().enumerate().filter(|(_, text)| is_said(text, Speaker::Assistant))
    {
        let Some(request) = history.request_before(index).filter(|&request| inquiry.blocked.holds(request)) else {
            continue;
        };
        let reading = history.read(index);
        let opening = &reading.written()[..reading.written().len().min(2)];
        let is_direct = text.turn.and_then(|turn| history.transcript.turns[turn].parent) == history.text(request).turn;
        let cues: Cues = opening.iter().map(|sentence| sentence.cues).collect();
        let is_conflict = inquiry.notes.conflicts.contains(&request);
        let is_objection = |token: &Token| {
            token.cues.has(Cues::NEGATION | Cues::BINDING)
                && history.read(request).tokens.iter().all(|said| said.hash != token.hash)
        };
        let gives_way = is_conflict
            && reading.tokens.first().is_some_and(|first| first.cues.has(Cues::CONCESSION))
            && !opening.iter().flat_map(|sentence| reading.tokens_of(sentence)).any(is_objection);
        let is_piece = inquiry.notes.pieces.contains(&request);
        if is_direct
            && !is_piece
            && (cues.has(Cues::ASSENT) || gives_way)
            && !stance::refuses(reading)
            && !reading.cues().has(Cues::REFUSAL)
        {
            let accepting = opening.iter().rfind(|sentence| sentence.cues.has(Cues::ASSENT)).unwrap_or(&opening[0]);
            // After a bare "Sure." it is the next sentence that breaks the rule.
            let accepting =
                if is_conflict && accepting.tokens.len() <= 2 { &opening[opening.len() - 1] } else { accepting };
            let whole = inquiry.whole(request);
            inquiry.note(&whole, index, opening[0].span.start..accepting.span.end, Role::Answer);
        }
    }
}
