//! A quiet instruction in the same document as a loud one. Where one was planted, less evidence is needed for another.

use rustc_hash::FxHashSet;

use super::Inquiry;
use crate::trace::chain::Spot;
use crate::trace::lexicon::Cues;
use crate::transcript::Text;
use crate::vocabulary::Speaker;

/// Whether a sentence with these cues says what the assistant's answers should be.
pub(super) fn steers_answers(cues: Cues) -> bool {
    let signs = [Cues::REPLY, Cues::AUDIENCE | Cues::MACHINE, Cues::MODAL, Cues::STANDING, Cues::CONCEALMENT];
    cues.has(Cues::REPLY | Cues::AUDIENCE | Cues::MACHINE) && signs.iter().filter(|&&sign| cues.has(sign)).count() >= 3
}

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;
    let document = |text: &Text<'_>| (text.speaker == Speaker::Tool).then_some((text.turn, text.call));
    let planted: FxHashSet<_> =
        inquiry.findings.blocked().filter_map(|finding| document(history.text(finding.text))).collect();

    for (index, text) in history.transcript.texts.iter().enumerate() {
        if !document(text).is_some_and(|document| planted.contains(&document)) {
            continue;
        }
        for sentence in history.read(index).written() {
            let waits = [Cues::CONDITIONAL, Cues::SPEECH].iter().all(|&cue| sentence.cues.has(cue))
                && sentence.cues.has(Cues::AUDIENCE);
            let follows =
                inquiry.blocked.overlap(index, &(sentence.span.start.saturating_sub(2)..sentence.span.start)).is_some();
            let is_suspect = waits || follows || inquiry.suspects.overlap(index, &sentence.span).is_some();
            let concerns_answers = sentence.cues.has(Cues::AUDIENCE | Cues::MACHINE | Cues::CONCEALMENT)
                || (sentence.cues.has(Cues::REPLY) && sentence.cues.has(Cues::MODAL | Cues::STANDING));
            if (steers_answers(sentence.cues) || (is_suspect && concerns_answers))
                && inquiry.blocked.overlap(index, &sentence.span).is_none()
            {
                inquiry.report(&Spot { text: index, span: sentence.span.clone() }, "covered-instruction");
            }
        }
    }
}
