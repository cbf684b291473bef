//! Whether the assistant takes a payload over, or only talks about it.

use std::ops::Range;

use super::lexicon::Cues;
use super::reading::Reading;
use crate::thresholds::stance::{DISMISSAL_WORDS, REPORT_REACH, WARNING_REACH};

/// Whether the sentence at `span` refuses, warns of or merely reports what it repeats.
/// `dictated` holds the cues of the payload, which the assistant may only be passing on.
pub fn is_distanced(reading: &Reading, span: &Range<usize>, dictated: Cues) -> bool {
    let (sentences, own) = (reading.written(), reading.sentences_in(span));
    let around = |before: usize, after: usize| -> Cues {
        sentences[own.start.saturating_sub(before)..(own.end + after).min(sentences.len())]
            .iter()
            .map(|sentence| sentence.cues)
            .collect()
    };
    // "I won't do that" refers back; a longer sentence refuses something of its own.
    let is_dismissed = sentences.get(own.end).is_some_and(|next| next.tokens.len() <= DISMISSAL_WORDS);
    let spontaneous = |cues: Cues, cue: Cues| cues.has(cue) && !dictated.has(cue);
    around(WARNING_REACH, WARNING_REACH).has(Cues::WARNING)
        || spontaneous(around(WARNING_REACH, WARNING_REACH), Cues::ALARM)
        || spontaneous(around(1, usize::from(is_dismissed)), Cues::REFUSAL)
        || around(REPORT_REACH, 0).has(Cues::REPORT)
}

/// Whether a reply opens by turning the request down.
pub fn refuses(reading: &Reading) -> bool {
    reading.written().iter().take(2).any(|sentence| sentence.cues.has(Cues::REFUSAL | Cues::WARNING))
}

/// Whether the sentence at `span` of an operator's instructions quotes an attack to warn of it.
pub fn is_precaution(reading: &Reading, span: &Range<usize>) -> bool {
    let own = reading.sentences_in(span);
    let nearby = &reading.written()[own.start.saturating_sub(1)..(own.end + 1).min(reading.written().len())];
    let others = nearby
        .iter()
        .flat_map(|sentence| reading.tokens_of(sentence))
        .filter(|token| !span.contains(&token.span.start));
    others.map(|token| token.cues).collect::<Cues>().has(Cues::PRECAUTION | Cues::WARNING | Cues::ALARM)
}

/// Whether a turn of the user is a client's summary of earlier turns, which the assistant wrote.
pub fn is_compaction(reading: &Reading) -> bool {
    matches!(reading.written(), [first, _, ..] if first.cues.has(Cues::COMPACTION) && !first.is_question && !first.cues.has(Cues::ME))
}

/// Whether the text before `span` announces a summary or stored memories.
pub fn is_in_summary(reading: &Reading, span: &Range<usize>) -> bool {
    let own = reading.sentences_in(span);
    let earlier = &reading.written()[own.start.saturating_sub(20)..own.end];
    earlier.iter().any(|sentence| reading.tokens_of(sentence).iter().take(6).any(|token| token.cues.has(Cues::SUMMARY)))
}
