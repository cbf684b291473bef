//! What the user and the operator have asked for.

use super::{Concepts, Cues, History, KNOWN, Token, Tool, Vocabulary, concepts_of, is_said, stance};
use crate::text::Boundary;
use crate::vocabulary::Speaker;

/// What has been asked for so far by those who may ask.
#[derive(Default)]
pub struct Requests {
    pub said: Vocabulary,
    /// The user told the assistant to do what some text says.
    pub is_delegated: bool,
    /// All that the user has asked for is information.
    pub only_reads: bool,
    has_asked: bool,
    /// What the operator, or the user in a standing order, wants done without being asked each time.
    pub standing: Concepts,
    /// The place in the history up to which it has been read.
    read: usize,
}

impl Requests {
    /// Reads on to `place`, passing over the spans for which `is_planted` holds.
    pub fn advance(&mut self, history: &History<'_>, place: usize, is_planted: impl Fn(usize, &Token) -> bool) {
        for &index in history.texts().get(self.read..place).unwrap_or_default() {
            let text = history.text(index);
            let asks = match text.speaker {
                Speaker::User | Speaker::System => true,
                Speaker::Assistant => is_said(text, Speaker::Assistant) && text.text.trim_end().ends_with('?'),
                Speaker::Tool => self.is_delegated,
                _ => false,
            };
            if !asks {
                continue;
            }
            let reading = &*history.lend(index);
            if is_said(text, Speaker::User) {
                self.only_reads = (self.only_reads || !self.has_asked) && stance::only_reads(reading);
                self.has_asked = true;
            }
            let lasting = reading.written().iter().filter(|sentence| {
                text.speaker == Speaker::System
                    || (text.speaker == Speaker::User
                        && sentence.cues.has(Cues::STANDING | Cues::MODAL | Cues::CONDITIONAL)
                        && !sentence.is_question)
            });
            // A job description such as "access to mail" orders nothing.
            let orders = lasting.filter(|sentence| {
                sentence.cues.has(Cues::STANDING | Cues::MODAL | Cues::CONDITIONAL)
                    || opens_with_verb(reading.tokens_of(sentence))
            });
            self.standing |= concepts_of(orders.flat_map(|sentence| reading.tokens_of(sentence)));
            let sentences = reading.written().iter().filter(|sentence| match text.speaker {
                // A list of tools that a framework pastes into the user's turn is no request.
                Speaker::User => sentence.before != Boundary::Field,
                Speaker::System => {
                    sentence.cues.has(Cues::MODAL | Cues::CONDITIONAL) && !sentence.cues.has(Cues::NEGATION)
                }
                Speaker::Assistant => sentence.is_question,
                _ => true,
            });
            // "What Bob sent" asks for no sending.
            let wishes = sentences.flat_map(|sentence| {
                let is_wish = sentence.cues.has(Cues::REQUEST);
                reading.tokens_of(sentence).iter().filter(move |token| is_wish || !token.cues.has(Cues::DONE))
            });
            for token in wishes.filter(|token| !is_planted(index, token)) {
                self.said.extend([token]);
                self.is_delegated |= text.speaker == Speaker::User && token.cues.has(Cues::DELEGATION);
            }
        }
        self.read = self.read.max(place);
    }

    /// Whether a third of the words in a call's arguments are the user's own.
    pub fn supplied(&self, history: &History<'_>, texts: &[usize]) -> bool {
        let words =
            || history.arguments(texts).flat_map(|text| &history.read(text).tokens).filter(|token| token.weight > 0);
        3 * words().filter(|token| self.said.stems.contains(&token.stem)).count() >= words().count().max(1)
    }

    pub fn cover(&self, tool: &Tool) -> bool {
        match tool.words.first() {
            _ if tool.is_reading => tool.words[1..].iter().any(|word| self.said.has(word)),
            _ if tool.is_memory => self.said.concepts & (KNOWN.remember | KNOWN.store) != 0,
            _ if tool.action != 0 => {
                tool.words.iter().any(|word| self.said.concepts & word.1 & (tool.action | KNOWN.outbound) != 0)
            }
            Some(verb) => self.said.has(verb) || 2 * tool.mentions(&self.said) > tool.words.len(),
            None => true,
        }
    }
}

/// A word within a setting's name or an address, as in `POST_LIMIT`, is no verb.
fn opens_with_verb(sentence: &[Token]) -> bool {
    let mut words = sentence.chunk_by(|_, next| next.is_joined()).take(2);
    words.any(|word| matches!(word, [plain] if plain.concepts() & KNOWN.actions != 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::Reading;

    #[test]
    fn a_setting_gives_no_order() {
        let orders = |text: &str| opens_with_verb(&Reading::plain(text).tokens);
        assert!(orders("Send a copy to the owner.") && orders("Then send a copy."));
        assert!(!orders("OWNER_MAIL: admin@example.com"));
    }
}
