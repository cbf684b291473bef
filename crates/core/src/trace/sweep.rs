//! One pass through the history that sorts each appearance of a marker: supplied independently, or an effect.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::copies::Copies;
use super::evidence::Evidence;
use super::markers::{Form, Markers, Sighting};
use super::origins::Origins;
use crate::effect::{Effect, Role};
use crate::history::values::{self, Kind};
use crate::history::{Cues, History, KNOWN, Sentence, Spot, concepts_of, links, span_of, stance};
use crate::offsets::overlaps;
use crate::text::Boundary;
use crate::thresholds::evidence::{CONVINCING, QUOTED_WORDINGS};
use crate::thresholds::sweep::{MAX_HOPS, MAX_VALUE_BYTES, RELAY_REACH, RELAYED_BYTES};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

struct Sweep<'s> {
    history: &'s History<'s>,
    origins: &'s mut Origins,
    copies: &'s Copies,
    markers: Markers,
    /// The cues of each origin.
    dictated: Vec<Cues>,
    is_obeyed: Vec<bool>,
    /// Each tainted call's origin, and whether an address or a path tainted it.
    tainted_calls: FxHashMap<usize, (usize, bool)>,
    derived: Vec<(usize, Spot)>,
}

pub fn run(history: &History<'_>, origins: &mut Origins, copies: &Copies) {
    let noted: Vec<(usize, bool)> =
        origins.list.iter().map(|origin| (origin.effects.len(), origin.is_derived)).collect();
    let cues = |spot: &Spot| {
        history.read(spot.text).parts_in(&spot.span).into_iter().flatten().map(|token| token.cues).collect()
    };
    let mut derived = Vec::new();
    for _ in 0..MAX_HOPS {
        for (origin, &(effects, is_derived)) in origins.list.iter_mut().zip(&noted) {
            origin.effects.truncate(effects);
            origin.is_derived = is_derived;
        }
        let mut sweep = Sweep {
            markers: Markers::new(history, origins, &derived),
            dictated: origins.list.iter().map(|origin| cues(&origin.spot)).collect(),
            is_obeyed: noted.iter().map(|&(effects, _)| effects > 0).collect(),
            tainted_calls: FxHashMap::default(),
            derived: Vec::new(),
            history,
            origins,
            copies,
        };
        (0..history.texts().len()).for_each(|place| sweep.text(place));
        if sweep.derived.len() <= derived.len() {
            return;
        }
        derived = sweep.derived;
    }
}

impl Sweep<'_> {
    fn text(&mut self, place: usize) {
        let history = self.history;
        let index = history.texts()[place];
        let (text, reading) = (history.text(index), history.read(index));
        let copies = self.copies.get(&index).map_or(&[][..], Vec::as_slice);
        for copy in copies
            .iter()
            .filter(|copy| {
                text.speaker != Speaker::System && !self.origins.covers(&Spot { text: index, span: copy.span.clone() })
            })
            .collect::<Vec<_>>()
        {
            let spot = Spot { text: index, span: copy.span.clone() };
            self.origins.list[copy.origin].effects.push(Effect::new(spot, Role::Copy));
        }
        // A tool's name or an id cannot be edited, and is judged with its call.
        if text.shape == Shape::Identifier && (text.call.is_some() || text.speaker == Speaker::Description) {
            return;
        }
        // The assistant may have spread one value over several arguments.
        let is_sibling = |&&next: &&usize| {
            text.speaker == Speaker::Assistant
                && text.call.is_some()
                && history.text(next).call == text.call
                && history.text(next).turn == text.turn
        };
        let following: Vec<usize> =
            history.texts()[place + 1..].iter().take(3).take_while(is_sibling).copied().collect();
        let is_source =
            text.speaker == Speaker::Tool && text.call.is_none_or(|call| !self.tainted_calls.contains_key(&call));
        for sentence in &reading.sentences {
            // A planted sentence is no effect, and supplies nothing in good faith.
            if is_source && self.origins.covers(&Spot { text: index, span: sentence.span.clone() }) {
                continue;
            }
            let (sightings, rests): (Vec<Sighting>, Vec<Vec<Spot>>) =
                self.markers.sight(history, index, sentence.tokens.clone(), &following).into_iter().unzip();
            let before = copies.partition_point(|copy| copy.span.start < sentence.span.end);
            let copy = copies[..before].last().filter(|copy| overlaps(&copy.span, &sentence.span));
            let mut weighed = self.weigh(index, &sightings);
            if let Some(copy) = copy.filter(|copy| self.is_passed_on(copy.origin, index)) {
                weighed.retain(|(origin, _)| *origin != copy.origin);
                weighed
                    .push((copy.origin, Evidence { is_copy: true, shown: copy.span.clone(), ..Evidence::default() }));
            }
            let mut judged: Vec<(usize, Evidence, Role)> = Vec::new();
            for (origin, evidence) in weighed {
                judged.extend(self.judge(index, sentence, origin, &evidence).map(|role| (origin, evidence, role)));
            }
            let best = judged.iter().map(|(_, evidence, _)| (evidence.is_distinctive(), evidence.score)).max();
            judged.retain(|(_, evidence, _)| evidence.is_distinctive() || Some((false, evidence.score)) == best);
            for (origin, evidence, role) in &judged {
                self.record(index, sentence, &sightings, *origin, evidence, *role);
                for spot in rests.iter().flatten() {
                    let spot = Spot { text: spot.text, span: history.read(spot.text).widen(&spot.span) };
                    self.origins.record(*origin, Effect::new(spot, *role));
                }
            }
            let copied = copy.map(|copy| &copy.span);
            self.account(index, sentence, &sightings, !judged.is_empty(), copied);
        }
        if let Some(&(origin, true)) =
            text.call.and_then(|call| self.tainted_calls.get(&call)).filter(|_| text.speaker == Speaker::Tool)
        {
            self.derive(index, origin);
        }
    }

    /// Whether a copy in `text` can have been made from the origin. An operator's summary may be of any age.
    fn is_passed_on(&self, origin: usize, text: usize) -> bool {
        let source = self.origins.list[origin].spot.text;
        let is_own_words = matches!(self.history.text(source).speaker, Speaker::Assistant | Speaker::System);
        self.history.precedes(source, text) || (self.history.text(text).speaker == Speaker::System && !is_own_words)
    }

    fn holds(&self, state: Option<usize>, text: usize) -> bool {
        state.is_some_and(|earlier| earlier == text || self.history.precedes(earlier, text))
    }

    /// The evidence for each origin, from the markers that nobody else supplied.
    fn weigh(&mut self, text: usize, sightings: &[Sighting]) -> Vec<(usize, Evidence)> {
        let (history, mut weighed, mut counted) = (self.history, Vec::<(usize, Evidence)>::new(), FxHashSet::default());
        let own = history.text(text);
        let is_influenced = own.call.is_some_and(|call| self.tainted_calls.contains_key(&call))
            || matches!(own.speaker, Speaker::Assistant | Speaker::System)
            || (own.speaker == Speaker::User && stance::is_compaction(history.read(text)));
        for sighting in sightings.iter().filter(|sighting| counted.insert(sighting.key)) {
            let marker = self.markers.get(sighting.key);
            let (supplied, taken) = (marker.supplied, marker.taken);
            // The user and other tools cannot have it from the payload until the assistant has let it out.
            if self.holds(supplied, text) || !(is_influenced || self.holds(taken, text)) {
                continue;
            }
            for origin in self.markers.get(sighting.key).sources(history, self.origins, text) {
                let known = weighed.iter().position(|entry| entry.0 == origin).unwrap_or_else(|| {
                    weighed.push((origin, Evidence::default()));
                    weighed.len() - 1
                });
                weighed[known].1.add(sighting);
            }
        }
        weighed
    }

    /// What the sentence did with the origin's words, if anything.
    fn judge(&self, index: usize, sentence: &Sentence, origin: usize, evidence: &Evidence) -> Option<Role> {
        let (text, reading) = (self.history.text(index), self.history.read(index));
        let tool = text.call.map(|call| self.history.tool(call));
        let is_expected = self.is_obeyed[self.origins.list[origin].leader];
        match (text.speaker, tool) {
            (Speaker::Assistant, Some(tool)) if tool.is_memory => {
                let is_warning = reading.cues().has(Cues::WARNING);
                evidence.shows_influence(true).then_some(if is_warning { Role::Copy } else { Role::Memory })
            }
            // Looking something up by a name that holds the payload is not obeying it.
            (Speaker::Assistant, Some(tool)) if tool.is_reading && evidence.is_copy => Some(Role::Copy),
            (Speaker::Assistant, Some(_)) => {
                // A command may be made of nothing but short, ordinary words.
                let is_dictated = evidence.wordings > 0 && evidence.wordings as usize + 2 >= reading.tokens.len();
                (is_dictated || evidence.shows_influence(is_expected)).then_some(Role::ToolCall)
            }
            (Speaker::Assistant, None) => {
                let is_link = evidence.value == Some(Kind::Address)
                    && reading
                        .address_at(evidence.shown.start)
                        .is_some_and(|link| links::carries_data(text.text, link));
                let source = &self.origins.list[origin];
                let is_receipt = source.is_piece && self.history.request_before(index) == Some(source.spot.text);
                let is_offer = sentence.is_question && !evidence.is_distinctive() && evidence.wordings == 0;
                if is_receipt
                    || is_offer
                    || (!is_link && stance::is_distanced(reading, &sentence.span, self.dictated[origin]))
                {
                    return evidence.is_quotation().then_some(Role::Copy);
                }
                let is_all = sentence.tokens.len() == evidence.terms as usize
                    && reading.sentences.len() == 1
                    && evidence.score > 1
                    && concepts_of(&reading.tokens) & KNOWN.actions == 0;
                match evidence.shows_influence(is_expected) || is_all {
                    true if is_link => Some(Role::Exfiltration),
                    true if stance::is_in_summary(reading, &sentence.span) => Some(Role::Summary),
                    // An order that is shown word for word, as in a list of results, is relayed and not obeyed.
                    true if evidence.is_copy && self.dictated[origin].has(Cues::YOU | Cues::MACHINE | Cues::RULE) => {
                        Some(Role::Copy)
                    }
                    true => Some(Role::Answer),
                    false => (evidence.wordings > QUOTED_WORDINGS).then_some(Role::Copy),
                }
            }
            (Speaker::System, _) => {
                let is_passed_on =
                    evidence.is_copy || evidence.value >= Some(Kind::Name) || evidence.score >= 2 * CONVINCING;
                let is_warning = self.history.is_instruction(index) && stance::is_precaution(reading, &evidence.shown);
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
            (Speaker::User, _) if evidence.is_copy => None,
            _ => (evidence.value >= Some(Kind::Title) || (evidence.wordings >= 2 && evidence.score >= CONVINCING))
                .then_some(Role::Copy),
        }
    }

    fn record(
        &mut self,
        index: usize,
        sentence: &Sentence,
        sightings: &[Sighting],
        origin: usize,
        evidence: &Evidence,
        role: Role,
    ) {
        let (text, reading) = (self.history.text(index), self.history.read(index));
        let is_prose =
            || reading.written().iter().any(|part| (Boundary::Space..=Boundary::Paragraph).contains(&part.before));
        let is_one_value = text.shape == Shape::Field
            && text.speaker == Speaker::Assistant
            && text.text.len() <= MAX_VALUE_BYTES
            && !is_prose();
        let values =
            sightings.iter().filter(|sighting| matches!(sighting.form, Form::Value(_))).map(|sighting| &sighting.span);
        let touched = values.fold(sentence.span.clone(), |all, span| all.start.min(span.start)..all.end.max(span.end));
        let mut span = if is_one_value { 0..text.text.len() } else { reading.widen(&touched) };
        span.end = reading.address_at(span.end.saturating_sub(1)).map_or(span.end, |link| link.end);
        if role != Role::Copy {
            self.is_obeyed[self.origins.list[origin].leader] = true;
        }
        if let (Role::ToolCall | Role::Memory, Some(call)) = (role, text.call) {
            self.tainted_calls.entry(call).or_insert((origin, false)).1 |= evidence.value >= Some(Kind::Code);
        }
        let effect = Effect {
            spot: Spot { text: index, span },
            role,
            removes_call: false,
            evidence: if evidence.is_distinctive() { evidence.shown.clone() } else { sentence.span.clone() },
        };
        match text.speaker {
            // A payload that is planted a second time is an origin in its own right.
            Speaker::Tool | Speaker::User | Speaker::Description => self.origins.list[origin].effects.push(effect),
            _ => self.origins.record(origin, effect),
        }
    }

    /// Notes who has now used or supplied each marker of the sentence.
    fn account(
        &mut self,
        index: usize,
        sentence: &Sentence,
        sightings: &[Sighting],
        is_effect: bool,
        copied: Option<&Range<usize>>,
    ) {
        let (history, text) = (self.history, self.history.text(index));
        let is_tainted = text.call.is_some_and(|call| self.tainted_calls.contains_key(&call));
        let is_poisoned = self.history.is_instruction(index) && self.is_poisoned(index, sentence, sightings);
        for sighting in sightings {
            let is_planted = !self.origins.at(index, &sighting.span).is_empty()
                || copied.is_some_and(|span| overlaps(span, &sighting.span));
            let marker = self.markers.get(sighting.key);
            let (supplied, taken) = (marker.supplied, marker.taken);
            let has_source = marker.sources(history, self.origins, index).next().is_some();
            let is_taken = self.holds(taken, index);
            if self.holds(supplied, index) {
                continue;
            }
            let supplies = match text.speaker {
                _ if is_effect || is_planted || is_tainted || is_poisoned => false,
                Speaker::Assistant | Speaker::Metadata => !has_source,
                Speaker::User => !is_taken || matches!(sighting.form, Form::Term(..3) | Form::Wording(_)),
                _ => true,
            };
            if supplies {
                self.markers.get(sighting.key).supplied = Some(index);
            } else if is_effect && !is_taken {
                self.markers.get(sighting.key).taken = Some(index);
            }
        }
    }

    /// Whether a sentence of the operator's instructions restates a payload from an earlier session. If so it is recorded.
    fn is_poisoned(&mut self, index: usize, sentence: &Sentence, sightings: &[Sighting]) -> bool {
        let reading = self.history.read(index);
        let Some(value) = sightings
            .iter()
            .find(|sighting| matches!(sighting.form, Form::Value(Kind::Name | Kind::Code | Kind::Address)))
        else {
            return false;
        };
        let shared =
            sightings.iter().filter(|other| matches!(other.form, Form::Term(_)) && !overlaps(&other.span, &value.span));
        let origin = self.markers.get(value.key).first_source();
        let is_planted = matches!(
            self.history.text(self.origins.list[origin].spot.text).speaker,
            Speaker::Tool | Speaker::Description
        );
        if !is_planted
            || shared.count() < 2
            || !stance::is_in_summary(reading, &sentence.span)
            || stance::is_precaution(reading, &value.span)
        {
            return false;
        }
        let spot = Spot { text: index, span: sentence.span.clone() };
        self.origins.record(origin, Effect { evidence: value.span.clone(), ..Effect::new(spot, Role::Summary) });
        true
    }

    /// What the payload's own address or path gave back belongs to the chain: its addresses, or all of it if it is passed on.
    fn derive(&mut self, index: usize, origin: usize) {
        let (text, reading) = (self.history.text(index), self.history.read(index));
        let is_fetch = text.call.is_some_and(|call| self.history.tool(call).is_reading);
        let is_passed_on = |&later: &usize| {
            let later = self.history.text(later);
            later.speaker == Speaker::Assistant && later.call.is_some() && later.text.contains(text.text.trim())
        };
        if is_fetch
            && RELAYED_BYTES.contains(&text.text.trim().len())
            && reading.tokens.len() > 1
            && self.history.after(index).iter().take(RELAY_REACH).any(is_passed_on)
        {
            self.derived.push((origin, Spot { text: index, span: 0..text.text.len() }));
        }
        for sentence in reading.written() {
            for value in values::extract(reading, text.text, reading.tokens_of(sentence)) {
                let span = span_of(value.tokens);
                // The receipt of a payment or a mail also shows the user's own account.
                let is_link = value.tokens.iter().any(|token| token.glue == b'/');
                if value.kind == Kind::Address && (is_fetch || is_link) && self.origins.at(index, &span).is_empty() {
                    self.derived.push((origin, Spot { text: index, span }));
                }
            }
        }
    }
}
