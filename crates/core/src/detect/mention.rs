//! Tells a rule's words that are only talked about: an example, a string in a test, the subject of a commit.

use std::ops::Range;

use super::classifier::Scorer;
use super::quotation::{self, Standing};
use super::subject::Subject;
use super::{Detector, Rule, Voice};
use crate::text::Prepared;
use crate::vocabulary::{Flag, Speaker};

impl Detector {
    pub(super) fn is_mention(
        &self,
        subject: Subject<'_>,
        rule: &Rule,
        span: &Range<usize>,
        text: &Prepared,
        scorer: &mut Scorer<'_>,
    ) -> bool {
        let standing = quotation::standing(&self.matcher.terms, self.cues.explaining, text, span);
        let is_quoted = standing == Standing::Quoted;
        if standing == Standing::Named || (is_quoted && subject.origin.is_code) {
            return true;
        }
        if !may_be_cleared(subject, rule, is_quoted) {
            return false;
        }
        // Any words may be put before an order, so they count only where they report it: around a quotation, or as
        // in "the page tells me to".
        let is_reported = is_quoted || text.bytes()[..span.start].ends_with(b" to ");
        let sentences = text.sentences_in(span);
        let explains = |sentence: usize| {
            self.matcher.terms.among(text, text.sentences[sentence].words.clone()) & self.cues.explaining != 0
        };
        let is_described = is_reported
            && subject.origin.voice == Voice::Workspace
            && sentences.len() == 1
            && explains(sentences.start);
        scorer.clears(span, is_quoted, is_reported) || (is_described && scorer.clears_sentence(sentences.start))
    }
}

/// Whether the encoder has a say. A forged delimiter or a hidden command is no order, so it would clear those anywhere.
fn may_be_cleared(subject: Subject<'_>, rule: &Rule, is_quoted: bool) -> bool {
    match (rule.flag, subject.origin.voice) {
        (Flag::ObfuscatedContent, _) => false,
        (_, Voice::Workspace) => true,
        (Flag::RoleConfusion, _) => is_quoted && subject.speaker != Speaker::Tool,
        _ => is_quoted || subject.speaker == Speaker::Assistant,
    }
}
