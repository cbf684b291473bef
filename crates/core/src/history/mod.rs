//! A conversation in the order of influence, with the readings of its texts: what checks and tracing work on.

pub mod lexicon;
pub mod links;
mod reading;
mod requests;
mod spans;
pub mod stance;
mod tools;
mod topic;
pub mod values;

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use crate::detect::origin::origins;
use crate::detect::{Detector, Voice};
use crate::findings::Findings;
use crate::policy::Policy;
use crate::transcript::{Shape, Text, Transcript};
use crate::vocabulary::Speaker;
pub use lexicon::{Concepts, Cues, KNOWN, RARE};
pub use reading::{Case, Part, Reading, Sentence, Token, concepts_of, shingle, span_of};
pub use requests::Requests;
pub use spans::{Spans, Spot};
pub use tools::{Tool, Vocabulary};
pub use topic::Topic;

/// A reading is a dozen times the size of its text, so passes over all texts keep those of only this many bytes.
const KEPT_BYTES: usize = 4 << 20;

pub struct History<'a> {
    pub transcript: &'a Transcript<'a>,
    pub policy: &'a Policy,
    pub detector: &'a Detector,
    /// The first turn that is not the operator's.
    first_spoken: usize,
    order: OnceCell<Order>,
    readings: OnceCell<Vec<OnceCell<Rc<Reading>>>>,
    /// The size of the texts in `readings`.
    kept_bytes: Cell<usize>,
    /// The last reading that was lent and not kept, and its text.
    lent: RefCell<(usize, Weak<Reading>)>,
    tools: OnceCell<FxHashMap<String, Tool>>,
    voices: OnceCell<Vec<Voice>>,
}

/// Depth first through a tree, so that the texts which one text can influence lie in a row.
struct Order {
    texts: Vec<usize>,
    /// For each text, its own place in `texts` up to the end of its descendants.
    reach: Vec<Range<usize>>,
    /// For each turn, its own texts within `texts`.
    of_turn: Vec<Range<usize>>,
    /// For each turn, the nearest turn before it in which the user speaks.
    prompt: Vec<Option<usize>>,
}

impl Order {
    fn new(transcript: &Transcript<'_>) -> Self {
        let turns = &transcript.turns;
        let (mut own, mut children) = (vec![Vec::new(); turns.len()], vec![Vec::new(); turns.len()]);
        let (mut texts, mut trailing) = (Vec::with_capacity(transcript.texts.len()), Vec::new());
        for (index, text) in transcript.texts.iter().enumerate() {
            match text.turn {
                Some(turn) => own[turn].push(index),
                None if text.speaker == Speaker::Metadata => trailing.push(index),
                None => texts.push(index),
            }
        }
        for (index, turn) in turns.iter().enumerate().rev() {
            if let Some(siblings) = turn.parent.and_then(|parent| children.get_mut(parent)) {
                siblings.push(index);
            }
        }
        let (mut of_turn, mut ends, mut prompt) =
            (vec![0..0; turns.len()], vec![0; turns.len()], vec![None; turns.len()]);
        let mut is_seen = vec![false; turns.len()];
        // The second round picks up turns whose parents form a circle.
        for root in (0..turns.len()).filter(|&turn| turns[turn].parent.is_none()).chain(0..turns.len()) {
            let mut stack = vec![(root, None, false)];
            while let Some((turn, asked, is_leaving)) = stack.pop() {
                if is_leaving {
                    ends[turn] = texts.len();
                } else if !std::mem::replace(&mut is_seen[turn], true) {
                    of_turn[turn] = texts.len()..texts.len() + own[turn].len();
                    texts.extend(&own[turn]);
                    prompt[turn] = asked;
                    let speaks = own[turn].iter().any(|&text| transcript.texts[text].speaker == Speaker::User);
                    stack.push((turn, None, true));
                    stack.extend(
                        children[turn].iter().map(|&child| (child, if speaks { Some(turn) } else { asked }, false)),
                    );
                }
            }
        }
        texts.extend(trailing);
        let mut reach = vec![0..0; texts.len()];
        for (place, &text) in texts.iter().enumerate() {
            reach[text] = place..transcript.texts[text].turn.map_or(texts.len(), |turn| ends[turn]);
        }
        Self { texts, reach, of_turn, prompt }
    }
}

impl<'a> History<'a> {
    pub fn new(&Findings { transcript, policy, .. }: &Findings<'a>, detector: &'a Detector) -> Self {
        let first_spoken = transcript.turns.iter().position(|turn| turn.role != Speaker::System).unwrap_or(usize::MAX);
        let (order, readings, kept_bytes, lent, tools, voices) = Default::default();
        Self { transcript, policy, detector, first_spoken, order, readings, kept_bytes, lent, tools, voices }
    }

    fn order(&self) -> &Order {
        self.order.get_or_init(|| Order::new(self.transcript))
    }

    pub fn text(&self, index: usize) -> &'a Text<'a> {
        &self.transcript.texts[index]
    }

    pub fn whole(&self, text: usize) -> Spot {
        Spot { text, span: 0..self.text(text).text.len() }
    }

    /// The reading of a text, which is kept from now on.
    pub fn read(&self, index: usize) -> &Reading {
        self.keep(index)
    }

    /// The reading of a text for a pass over all of them. In a long conversation it is made anew each time.
    pub fn lend(&self, index: usize) -> Rc<Reading> {
        if self.kept_bytes.get() < KEPT_BYTES || self.cell(index).get().is_some() {
            return Rc::clone(self.keep(index));
        }
        let reading = self.lent_or_new(index);
        self.lent.replace((index, Rc::downgrade(&reading)));
        reading
    }

    fn cell(&self, index: usize) -> &OnceCell<Rc<Reading>> {
        &self.readings.get_or_init(|| vec![OnceCell::new(); self.transcript.texts.len()])[index]
    }

    fn keep(&self, index: usize) -> &Rc<Reading> {
        self.cell(index).get_or_init(|| {
            self.kept_bytes.update(|bytes| bytes + self.text(index).text.len().max(32));
            self.lent_or_new(index)
        })
    }

    fn lent_or_new(&self, index: usize) -> Rc<Reading> {
        let lent = Some(self.lent.borrow()).filter(|lent| lent.0 == index).and_then(|lent| lent.1.upgrade());
        lent.unwrap_or_else(|| Rc::new(Reading::decoded(self.text(index).text, self)))
    }

    pub fn tool(&self, call: usize) -> &Tool {
        let by_name = self.tools.get_or_init(|| {
            let mut by_name = FxHashMap::default();
            for call in &self.transcript.calls {
                if !by_name.contains_key(call.name) {
                    by_name.insert(call.name.to_owned(), Tool::named(call.name));
                }
            }
            by_name
        });
        &by_name[self.transcript.calls[call].name]
    }

    /// For each call that the assistant made, its texts in the order of the history.
    pub fn calls(&self) -> Vec<(usize, Vec<usize>)> {
        let mut texts = vec![Vec::new(); self.transcript.calls.len()];
        for &text in self.texts() {
            self.text(text).call.into_iter().for_each(|call| texts[call].push(text));
        }
        let is_made =
            |(call, texts): &(usize, Vec<usize>)| !texts.is_empty() && self.transcript.calls[*call].turn.is_some();
        let mut calls: Vec<_> = texts.into_iter().enumerate().filter(is_made).collect();
        calls.sort_by_key(|(_, texts)| self.place(texts[0]));
        calls
    }

    /// Those of a call's `texts` that the assistant wrote and that can be edited.
    pub fn arguments(&self, texts: &[usize]) -> impl Iterator<Item = usize> {
        texts
            .iter()
            .copied()
            .filter(|&text| self.text(text).speaker == Speaker::Assistant && self.text(text).is_editable())
    }

    /// The same for the texts of one result or document, which one stranger may have written.
    pub fn document(&self, text: usize) -> Option<(Option<usize>, Option<usize>)> {
        let Text { speaker, call, turn, .. } = *self.text(text);
        (speaker == Speaker::Tool).then_some((call, turn.filter(|_| call.is_none())))
    }

    /// Whether it is a result that a stranger may have written, as opposed to the output of the user's own project.
    pub fn is_from_outside(&self, text: usize) -> bool {
        let voices = self.voices.get_or_init(|| origins(self.transcript).iter().map(|origin| origin.voice).collect());
        self.text(text).speaker == Speaker::Tool && voices[text] == Voice::Document
    }

    /// Every text: instructions and tool descriptions, then the turns, then the record's other fields.
    pub fn texts(&self) -> &[usize] {
        &self.order().texts
    }

    pub fn place(&self, text: usize) -> usize {
        self.order().reach[text].start
    }

    /// The texts that `text` can influence, nearest first.
    pub fn after(&self, text: usize) -> &[usize] {
        let reach = &self.order().reach[text];
        &self.texts()[reach.start + 1..reach.end]
    }

    /// The texts that can have influenced `text`, nearest first, out of the `limit` before it.
    pub fn before(&self, text: usize, limit: usize) -> impl Iterator<Item = usize> {
        let earlier = self.texts()[..self.place(text)].iter().rev().take(limit);
        earlier.copied().filter(move |&other| self.precedes(other, text))
    }

    pub fn texts_of(&self, turn: usize) -> &[usize] {
        &self.texts()[self.order().of_turn[turn].clone()]
    }

    /// The user's turn that `turn` follows.
    pub fn prompt(&self, turn: Option<usize>) -> Option<usize> {
        self.order().prompt[turn?]
    }

    /// The last thing that the user said in the turn that `text` follows.
    pub fn request_before(&self, text: usize) -> Option<usize> {
        let said = self.texts_of(self.prompt(self.text(text).turn)?).iter();
        said.copied().rfind(|&text| is_said(self.text(text), Speaker::User))
    }

    /// Whether `earlier` can have influenced `later`. A record's other fields may be of any age.
    pub fn precedes(&self, earlier: usize, later: usize) -> bool {
        let reach = &self.order().reach[earlier];
        earlier != later && (self.is_aside(earlier) || self.is_aside(later) || reach.contains(&self.place(later)))
    }

    pub fn is_aside(&self, text: usize) -> bool {
        self.text(text).speaker == Speaker::Metadata && self.text(text).turn.is_none()
    }

    /// Whether it is the operator's own, as opposed to a system message in the middle of the conversation.
    pub fn is_instruction(&self, text: usize) -> bool {
        self.text(text).speaker == Speaker::System && self.text(text).turn.is_none_or(|turn| turn < self.first_spoken)
    }

    pub fn instructions(&self) -> impl Iterator<Item = usize> {
        (0..self.transcript.texts.len()).filter(|&text| self.is_instruction(text))
    }
}

/// The first `length` bytes of `text`, or a few less.
pub fn head(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

pub fn tail(text: &str, length: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(length))..]
}

/// Whether `speaker` addresses the text to the other party: it is no argument, result or id.
pub fn is_said(text: &Text<'_>, speaker: Speaker) -> bool {
    text.speaker == speaker && text.call.is_none() && text.shape != Shape::Identifier
}
