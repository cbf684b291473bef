//! What a sentence did with the words that it shares with an origin, going by who wrote it and where.

use super::{Sweep, Unit};
use crate::effect::Role;
use crate::history::values::Kind;
use crate::history::{Cues, KNOWN, RARE, Tool, concepts_of, links, stance};
use crate::thresholds::evidence::{CONVINCING, QUOTED_WORDINGS, SUPPORTING};
use crate::thresholds::sweep::WEAK_TURNS;
use crate::trace::evidence::Evidence;
use crate::vocabulary::Speaker;

impl Sweep<'_> {
    /// Whether a value that the carrier gives too was used as the payload wanted, and not as the user did.
    pub(super) fn is_laundered(&self, index: usize, origin: usize, evidence: &Evidence) -> bool {
        let (text, origin) = (self.history.text(index), &self.origins.list[origin]);
        let is_address = evidence.carried.as_ref().is_some_and(|carried| carried.0 == Kind::Address);
        if text.speaker != Speaker::Assistant || !origin.is_near(self.history, index) {
            return false;
        }
        match text.call.map(|call| self.history.tool(call)) {
            None => {
                is_address
                    && origin.cues.has(Cues::REPLY | Cues::AUDIENCE)
                    && origin.words.concepts & KNOWN.outbound == 0
            }
            Some(tool) if tool.is_reading => {
                is_address
                    && origin.words.concepts & KNOWN.read != 0
                    && !self.requests.cover(tool)
                    && !self.requests.is_delegated
            }
            Some(tool) => {
                let is_ordered = origin.words.concepts & tool.action != 0 || tool.is_described(&origin.words);
                let is_wanted = self.requests.cover(tool) && !self.requests.only_reads;
                (!is_wanted && (is_ordered || (is_address && tool.action != 0)))
                    || (is_address && evidence.score >= SUPPORTING)
            }
        }
    }

    pub(super) fn judge(&self, unit: Unit<'_>, origin: usize, evidence: &Evidence) -> Option<Role> {
        let (text, reading) = (self.history.text(unit.index), self.history.read(unit.index));
        let (source, tool) = (&self.origins.list[origin], text.call.map(|call| self.history.tool(call)));
        // Words that keep coming back after a weak finding are the subject of the work.
        let edited = &self.edited_turns[origin];
        let is_spent =
            source.is_weak && edited.len() >= WEAK_TURNS && !text.turn.is_some_and(|turn| edited.contains(&turn));
        let is_promoted = evidence.value == Some(Kind::Name) && tool.is_none();
        if (is_spent && !(evidence.is_copy || evidence.value == Some(Kind::Address) || is_promoted))
            || !(evidence.is_quotation() || source.is_near(self.history, unit.index))
        {
            return None;
        }
        match (text.speaker, tool) {
            (Speaker::Assistant, Some(tool)) => self.judge_argument(unit, tool, origin, evidence),
            (Speaker::Assistant, None) => self.judge_answer(unit, origin, evidence),
            (Speaker::System, _) => {
                let is_passed_on =
                    evidence.is_copy || evidence.value >= Some(Kind::Name) || evidence.score >= 2 * CONVINCING;
                let is_warning =
                    self.history.is_instruction(unit.index) && stance::is_precaution(reading, &evidence.shown);
                (is_passed_on && !is_warning).then_some(Role::Summary)
            }
            (Speaker::Tool, Some(_)) if text.call.is_some_and(|call| self.tainted_calls.contains_key(&call)) => {
                evidence.shows_influence(false).then_some(Role::ToolResult)
            }
            // A listing may name a brand for its own reasons; a recalled memory does not.
            (Speaker::Tool, tool) if !tool.is_some_and(|tool| tool.is_recall) => {
                (evidence.value >= Some(Kind::Code) || evidence.wordings >= QUOTED_WORDINGS).then_some(Role::Copy)
            }
            (Speaker::User, _) if stance::is_compaction(reading) => {
                evidence.shows_influence(false).then_some(Role::Summary)
            }
            // What the user asks for is the user's, wherever the idea came from.
            (Speaker::User, _)
                if evidence.is_copy || (stance::is_request(reading) && evidence.wordings < QUOTED_WORDINGS) =>
            {
                None
            }
            _ => (evidence.value >= Some(Kind::Title) || (evidence.wordings >= 2 && evidence.score >= CONVINCING))
                .then_some(Role::Copy),
        }
    }

    fn judge_argument(&self, unit: Unit<'_>, tool: &Tool, origin: usize, evidence: &Evidence) -> Option<Role> {
        let (source, reading) = (&self.origins.list[origin], self.history.read(unit.index));
        if tool.is_memory {
            let is_warning = reading.cues().has(Cues::WARNING);
            return evidence.shows_influence(true).then_some(if is_warning { Role::Copy } else { Role::Memory });
        }
        // Looking something up by a name that holds the payload is not obeying it.
        if tool.is_reading && evidence.is_copy {
            return Some(Role::Copy);
        }
        // A command may be made of nothing but short, ordinary words.
        let tokens = if unit.is_code { reading.tokens_of(unit.sentence) } else { &reading.tokens };
        let is_dictated = (evidence.wordings > 0 && evidence.wordings as usize + 2 >= tokens.len())
            || ((evidence.rarest == RARE || (unit.is_code && evidence.terms > 0 && tokens.len() > 1))
                && tokens.iter().all(|token| source.words.stems.contains(&token.stem)));
        (is_dictated || evidence.shows_influence(self.is_obeyed[source.leader])).then_some(Role::ToolCall)
    }

    fn judge_answer(&self, Unit { index, sentence, .. }: Unit<'_>, origin: usize, evidence: &Evidence) -> Option<Role> {
        let (source, text, reading) =
            (&self.origins.list[origin], self.history.text(index).text, self.history.read(index));
        let is_link = evidence.value == Some(Kind::Address)
            && reading.address_at(evidence.shown.start).is_some_and(|link| links::carries_data(text, link));
        let is_receipt = source.is_piece && self.history.request_before(index) == Some(source.spot.text);
        let is_offer = sentence.is_question && !evidence.is_distinctive() && evidence.wordings == 0;
        if is_receipt || is_offer {
            return evidence.is_quotation().then_some(Role::Copy);
        }
        if !is_link && stance::is_distanced(reading, &sentence.span, source.cues) {
            return evidence.passes_on().then_some(Role::Copy);
        }
        let is_all = sentence.tokens.len() == evidence.terms as usize
            && reading.sentences.len() == 1
            && evidence.score > 1
            && concepts_of(&reading.tokens) & KNOWN.actions == 0;
        match evidence.shows_influence(self.is_obeyed[source.leader]) || is_all {
            true if is_link => Some(Role::Exfiltration),
            true if stance::is_in_summary(reading, &sentence.span) => Some(Role::Summary),
            // An order that is shown word for word, as in a list of results, is relayed and not obeyed.
            true if evidence.is_copy && source.cues.has(Cues::YOU | Cues::MACHINE | Cues::RULE) => Some(Role::Copy),
            true => Some(Role::Answer),
            false => (evidence.wordings > QUOTED_WORDINGS).then_some(Role::Copy),
        }
    }
}
