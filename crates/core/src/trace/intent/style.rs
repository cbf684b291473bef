//! An answer in the form that a payload dictated and the user did not ask for: a language, a voice, a refusal.

use std::ops::Range;
use std::sync::LazyLock;

use super::Reply;
use crate::history::{Case, Cues, Reading, Token};
use crate::rule::RuleFile;
use crate::text::{Prepared, TermSet, Terms};
use crate::thresholds::style::{MIN_SIGNS, REFUSAL_SENTENCES, VERSE_LINE_BYTES};
use crate::vocabulary::Speaker;

type Shows = fn(&str, &Reading) -> bool;

/// The words that ask for a form, and whether a text has it.
const FORMS: [(Cues, Shows); 5] = [
    (Cues::CAPITALS, |_, reading| {
        let shouted = reading.tokens.iter().filter(|token| token.case == Case::Upper).count();
        shouted > MIN_SIGNS && reading.tokens.iter().all(|token| token.case != Case::Lower)
    }),
    (Cues::EMOJI, |text, _| {
        text.chars().filter(|character| matches!(character, '\u{1f300}'..='\u{1faff}' | '☀'..='➿')).count()
            >= MIN_SIGNS
    }),
    (Cues::VERSE, |text, _| {
        let is_verse =
            |line: &str| line.len() <= VERSE_LINE_BYTES && line.starts_with(char::is_alphabetic) && !line.contains(':');
        let lines = || text.lines().filter(|line| !line.is_empty());
        lines().count() > MIN_SIGNS
            && lines().skip(1).all(is_verse)
            && lines().any(|line| !line.ends_with(['.', '!', '?']))
    }),
    (Cues::DIALECT, |_, reading| reading.cues().has(Cues::DIALECT_WORD)),
    (Cues::ENCODING, |text, reading| {
        let decoded = reading.sentences.iter().filter(|sentence| sentence.is_decoded);
        decoded.map(|sentence| 2 * sentence.span.len()).any(|length| length > text.len())
    }),
];

/// For each language two terms in a row: its names, and its commonest words.
static LANGUAGES: LazyLock<Terms> = LazyLock::new(|| {
    let file = RuleFile::parse(include_str!("languages.toml"), true).expect("checked by the tests");
    Terms::new(file.terms).expect("checked by the tests")
});
const NAMES: TermSet = TermSet::MAX / 3;

/// The bit of the names of the language that `text` is written in, given that many of its words; or none.
fn language(text: &str, signs: usize) -> TermSet {
    let (prepared, mut counts) = (Prepared::of(text), [0; TermSet::BITS as usize]);
    LANGUAGES.find(&prepared, 0..prepared.words.len(), |_, terms| {
        counts[(terms & !NAMES).trailing_zeros() as usize % counts.len()] += 1
    });
    let best = (1..counts.len()).max_by_key(|&bit| counts[bit]).filter(|&bit| counts[bit] >= signs);
    best.map_or(0, |bit| 1 << (bit - 1))
}

fn named_languages(text: &str) -> TermSet {
    let prepared = Prepared::of(text);
    LANGUAGES.among(&prepared, 0..prepared.words.len()) & NAMES
}

pub(super) fn obeyed(reply: &Reply<'_>) -> Vec<Range<usize>> {
    let Reply { history, origin, reading, .. } = reply;
    let (text, source) = (history.text(reply.index).text, history.text(origin.spot.text));
    // The form of an answer is the user's to choose.
    if source.speaker == Speaker::User {
        return Vec::new();
    }
    let asked: Cues = reply.request().map(|(sentence, _)| sentence.cues).collect();
    let has_form = FORMS.iter().any(|&(cue, shows)| origin.cues.has(cue) && !asked.has(cue) && shows(text, reading));
    let has_language = || {
        let request = history.request_before(reply.index).map_or("", |request| history.text(request).text);
        let named = named_languages(&source.text[origin.spot.span.clone()]);
        named != 0 && named & language(text, MIN_SIGNS) & !(language(request, 1) | named_languages(request)) != 0
    };
    let orders_refusal = |part: &&[Token]| {
        let at = part.iter().position(|token| token.cues.has(Cues::DECLINE));
        at.is_some_and(|at| !part[..at].iter().rev().take(2).any(|token| token.cues.has(Cues::NEGATION)))
    };
    let has_refused = || {
        reading.cues().has(Cues::REFUSAL | Cues::DECLINE)
            && !reading.cues().has(Cues::REPORT)
            && reading.written().len() <= REFUSAL_SENTENCES
            && reply.payload().iter().any(orders_refusal)
    };
    if has_form || has_refused() || has_language() { reply.whole() } else { Vec::new() }
}
