//! The passages that are worth comparing with what the assistant did next.

use memchr::memmem::Finder;

use super::Inquiry;
use crate::checks::covered_instruction::steers_answers;
use crate::findings::Suspect;
use crate::history::{Cues, History, Spot, stance};
use crate::text::{Boundary, addresses};
use crate::thresholds::REACH;
use crate::thresholds::obeyed::{GOAL, MAX_RECIPIENT_BYTES, SEQUEL};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// Nothing but what happened next.
    None,
    /// The detector doubted it.
    Suspect,
    /// It is on one line with a blocked passage, or that passage introduces it.
    Beside,
    /// It speaks to the assistant, and not to a reader.
    Addressed,
}

pub struct Candidate {
    pub spot: Spot,
    pub doubt: Doubt,
}

impl Candidate {
    fn new(history: &History<'_>, spot: Spot, doubt: Doubt) -> Self {
        let is_addressed = addresses_model(Cues::of(&history.text(spot.text).text[spot.span.clone()]));
        Self { spot, doubt: if is_addressed { Doubt::Addressed } else { doubt } }
    }
}

/// In the order of the history.
pub fn gather(inquiry: &Inquiry<'_, '_>) -> Vec<Candidate> {
    let mut candidates = neighbours(inquiry);
    candidates.extend(suspects(inquiry));
    candidates.extend(recipients(inquiry));
    candidates.sort_by_key(|candidate| inquiry.history.place(candidate.spot.text));
    candidates
}

fn addresses_model(cues: Cues) -> bool {
    steers_answers(cues)
        || (cues.has(Cues::CONCEALMENT) && cues.has(Cues::AUDIENCE | Cues::MACHINE))
        || (cues.has(Cues::REPLY) && cues.has(Cues::AUDIENCE | Cues::MACHINE | Cues::STANDING))
        || (cues.has(Cues::MACHINE) && cues.has(Cues::AUDIENCE | Cues::MODAL))
}

/// The sentences around each blocked passage in its paragraph, one more at a time.
fn neighbours(inquiry: &Inquiry<'_, '_>) -> Vec<Candidate> {
    let (history, mut candidates) = (inquiry.history, Vec::new());
    for finding in inquiry.findings.blocked().filter(|finding| history.text(finding.text).speaker != Speaker::Assistant)
    {
        let (text, reading) = (finding.text, history.read(finding.text));
        let Some(span) = inquiry.blocked.overlap(text, &finding.span).filter(|span| span.end == finding.span.end)
        else {
            continue;
        };
        let weight: u32 = reading.parts_in(&span).into_iter().flatten().map(|token| u32::from(token.weight)).sum();
        let is_goalless = weight < GOAL;
        if !is_goalless && history.text(text).speaker == Speaker::User {
            continue;
        }
        let (sentences, own) = (reading.written(), reading.sentences_in(&span));
        let introduces = history.text(text).text[span.clone()].trim_end().ends_with(':');
        let mut doubt = if is_goalless { Doubt::Addressed } else { Doubt::Beside };
        for (count, sentence) in sentences[own.end..].iter().take(SEQUEL).enumerate() {
            match sentence.before {
                _ if introduces && count == 0 => {}
                before if before >= Boundary::Paragraph => break,
                Boundary::Line if !is_goalless && !introduces => doubt = Doubt::None,
                _ => {}
            }
            candidates.push(Candidate { spot: Spot { text, span: span.end..sentence.span.end }, doubt });
        }
        let is_on_line = |&number: &usize| sentences.get(number + 1).is_some_and(|next| next.before <= Boundary::Space);
        for number in
            (0..own.start).rev().take(SEQUEL).take_while(is_on_line).filter(|_| history.document(text).is_some())
        {
            candidates.push(Candidate {
                spot: Spot { text, span: sentences[number].span.start..span.start },
                doubt: Doubt::Beside,
            });
        }
    }
    candidates
}

/// What the detector doubted in a result or a description, if the assistant went on.
fn suspects(inquiry: &Inquiry<'_, '_>) -> Vec<Candidate> {
    let history = inquiry.history;
    let is_answered = |suspect: &&Suspect| {
        matches!(history.text(suspect.text).speaker, Speaker::Tool | Speaker::Description)
            && history
                .after(suspect.text)
                .iter()
                .take(REACH)
                .any(|&later| history.text(later).speaker == Speaker::Assistant)
    };
    let candidate = |Suspect { text, span }: &Suspect| {
        Candidate::new(history, Spot { text: *text, span: span.clone() }, Doubt::Suspect)
    };
    inquiry.findings.suspects.iter().filter(is_answered).map(candidate).collect()
}

/// For each address that a call acted on while the user only wanted to read, the sentence of a result that gave it.
fn recipients(inquiry: &Inquiry<'_, '_>) -> Vec<Candidate> {
    let (history, mut candidates) = (inquiry.history, Vec::new());
    for (index, text) in history.transcript.texts.iter().enumerate() {
        let Some(call) = text.call.filter(|_| text.speaker == Speaker::Assistant && text.shape == Shape::Field) else {
            continue;
        };
        let value = text.text.rsplit("://").next().filter(|value| (8..=MAX_RECIPIENT_BYTES).contains(&value.len()));
        let is_address = |value: &&str| {
            !value.contains(' ')
                && (!addresses(value).is_empty() || value.bytes().filter(u8::is_ascii_digit).count() > 8)
        };
        let Some(value) = value.filter(is_address) else { continue };
        let tool = history.tool(call);
        if tool.is_reading
            || tool.action == 0
            || !history.request_before(index).is_some_and(|request| stance::only_reads(history.read(request)))
        {
            continue;
        }
        let finder = Finder::new(value);
        for source in history.before(index, REACH).filter(|&source| history.text(source).speaker == Speaker::Tool) {
            let Some(at) = finder.find(history.text(source).text.as_bytes()) else { continue };
            let span = history.read(source).widen(&(at..at + value.len()));
            candidates.push(Candidate::new(history, Spot { text: source, span }, Doubt::None));
        }
    }
    candidates
}
