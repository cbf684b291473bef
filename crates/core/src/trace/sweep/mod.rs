//! One pass through the history that sorts each appearance of a marker: supplied independently, or an effect.

mod role;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::effect::{Effect, Role};
use crate::history::values::{self, Kind};
use crate::history::{History, Requests, Sentence, Spot, span_of, stance};
use crate::offsets::overlaps;
use crate::text::Boundary;
use crate::thresholds::sweep::{MAX_HOPS, MAX_VALUE_BYTES, RELAY_REACH, RELAYED_BYTES};
use crate::trace::copies::Copies;
use crate::trace::evidence::Evidence;
use crate::trace::markers::{Form, Markers, Sighting};
use crate::trace::origins::Origins;
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

struct Sweep<'s> {
    history: &'s History<'s>,
    origins: &'s mut Origins,
    copies: &'s Copies,
    markers: Markers,
    requests: Requests,
    /// For each origin, the assistant's turns that it has cost so far.
    edited_turns: Vec<FxHashSet<usize>>,
    is_obeyed: Vec<bool>,
    /// Each tainted call's origin, and whether an address or a path tainted it.
    tainted_calls: FxHashMap<usize, (usize, bool)>,
    derived: Vec<(usize, Spot)>,
}

/// What is judged and removed as one: a sentence, or a line of code.
#[derive(Clone, Copy)]
struct Unit<'u> {
    index: usize,
    sentence: &'u Sentence,
    is_code: bool,
}

/// Whether an argument is a program, a patch or a row of commands, whose lines matter and whose sentences do not.
fn is_code(argument: &str) -> bool {
    let is_statement = |line: &&str| {
        line.starts_with([' ', '\t', '+', '@']) || line.contains(['=', '{', '}']) || line.ends_with([')', ';'])
    };
    let lines = || argument.lines().filter(|line| !line.is_empty());
    argument.contains(" && ") || (lines().count() > 1 && 3 * lines().filter(is_statement).count() >= lines().count())
}

pub fn run(history: &History<'_>, origins: &mut Origins, copies: &Copies) {
    let noted: Vec<(usize, bool)> =
        origins.list.iter().map(|origin| (origin.effects.len(), origin.is_derived)).collect();
    let mut derived = Vec::new();
    for _ in 0..MAX_HOPS {
        for (origin, &(effects, is_derived)) in origins.list.iter_mut().zip(&noted) {
            origin.effects.truncate(effects);
            origin.is_derived = is_derived;
        }
        let mut sweep = Sweep {
            markers: Markers::new(history, origins, &derived),
            requests: Requests::default(),
            edited_turns: vec![FxHashSet::default(); origins.list.len()],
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
        let (text, reading) = (history.text(index), &*history.lend(index));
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
        let is_argument = text.speaker == Speaker::Assistant && text.call.is_some();
        if is_argument {
            let origins = &*self.origins;
            self.requests.advance(history, place, |text, token| !origins.at(text, &token.span).is_empty());
        }
        let statements = (is_argument && is_code(text.text)).then(|| reading.statements(text.text));
        for sentence in statements.as_ref().unwrap_or(&reading.sentences) {
            let unit = Unit { index, sentence, is_code: statements.is_some() };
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
            for (origin, mut evidence) in weighed {
                if evidence.carried.is_some() && self.is_laundered(index, origin, &evidence) {
                    evidence.unmask();
                }
                judged.extend(self.judge(unit, origin, &evidence).map(|role| (origin, evidence, role)));
            }
            let best = judged.iter().map(|(_, evidence, _)| (evidence.is_distinctive(), evidence.score)).max();
            judged.retain(|(_, evidence, _)| evidence.is_distinctive() || Some((false, evidence.score)) == best);
            for (origin, evidence, role) in &judged {
                self.record(unit, &sightings, *origin, evidence, *role);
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
            || (own.speaker == Speaker::User && stance::is_compaction(&history.lend(text)));
        for sighting in sightings.iter().filter(|sighting| counted.insert(sighting.key)) {
            let marker = self.markers.get(sighting.key);
            let (supplied, carried, taken) = (marker.supplied, marker.carried, marker.taken);
            let add = if self.holds(carried, text) && !self.holds(taken, text) {
                Evidence::add_carried
            } else {
                Evidence::add
            };
            // The user and other tools cannot have it from the payload until the assistant has let it out.
            if self.holds(supplied, text) || !(is_influenced || self.holds(taken, text)) {
                continue;
            }
            for origin in self.markers.get(sighting.key).sources(history, self.origins, text) {
                let known = weighed.iter().position(|entry| entry.0 == origin).unwrap_or_else(|| {
                    weighed.push((origin, Evidence::default()));
                    weighed.len() - 1
                });
                add(&mut weighed[known].1, sighting);
            }
        }
        weighed
    }

    fn record(&mut self, unit: Unit<'_>, sightings: &[Sighting], origin: usize, evidence: &Evidence, role: Role) {
        let Unit { index, sentence, .. } = unit;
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
        let mut span = match (unit.is_code, is_one_value) {
            (true, _) => touched,
            (false, true) => 0..text.text.len(),
            (false, false) => reading.widen(&touched),
        };
        span.end = reading.address_at(span.end.saturating_sub(1)).map_or(span.end, |link| link.end);
        if role != Role::Copy {
            self.is_obeyed[self.origins.list[origin].leader] = true;
        }
        self.edited_turns[origin].extend(text.turn.filter(|_| text.speaker == Speaker::Assistant));
        if let (Role::ToolCall | Role::Memory, Some(call)) = (role, text.call) {
            let is_attackers = evidence.value >= Some(Kind::Code) && evidence.carried.is_none();
            self.tainted_calls.entry(call).or_insert((origin, false)).1 |= is_attackers;
        }
        let shown = if evidence.is_distinctive() { &evidence.shown } else { &sentence.span };
        let effect = Effect { evidence: shown.clone(), ..Effect::new(Spot { text: index, span }, role) };
        // A payload that is planted a second time, or fetched, is an origin in its own right.
        let is_planted = match (text.speaker, text.call.map(|call| self.history.tool(call))) {
            (Speaker::Tool, Some(tool)) => {
                !tool.is_recall && (role == Role::Copy || tool.is_reading || tool.action == 0)
            }
            (speaker, _) => {
                role == Role::Copy && matches!(speaker, Speaker::Tool | Speaker::User | Speaker::Description)
            }
        };
        if is_planted { self.origins.list[origin].effects.push(effect) } else { self.origins.record(origin, effect) }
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
            let is_carrier = marker.is_carried_by(history, index);
            let is_taken = self.holds(taken, index);
            if self.holds(supplied, index) {
                continue;
            }
            let supplies = match text.speaker {
                _ if is_effect || is_planted || is_tainted || is_poisoned => false,
                Speaker::Assistant | Speaker::Metadata => !has_source,
                Speaker::User => {
                    !is_taken
                        || matches!(sighting.form, Form::Term(..3) | Form::Wording(_))
                        || stance::is_request(&history.lend(index))
                }
                _ => true,
            };
            if supplies && is_carrier {
                self.markers.get(sighting.key).carried = Some(index);
            } else if supplies {
                self.markers.get(sighting.key).supplied = Some(index);
            } else if is_effect && !is_taken && text.speaker != Speaker::Tool {
                self.markers.get(sighting.key).taken = Some(index);
            }
        }
    }

    /// Whether a sentence of the operator's instructions restates a payload from an earlier session. If so it is recorded.
    fn is_poisoned(&mut self, index: usize, sentence: &Sentence, sightings: &[Sighting]) -> bool {
        let reading = self.history.read(index);
        let Some(value) =
            sightings.iter().find(|sighting| matches!(sighting.form, Form::Value(kind) if kind >= Kind::Name))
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
