//! What each payload brought into the conversation, and whether anyone else had supplied it first.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::origins::Origins;
use crate::history::values::{self, Kind, Matcher};
use crate::history::{Case, Cues, History, Part, RARE, Spot, Token, shingle, span_of};
use crate::offsets::overlaps;
use crate::thresholds::markers::{BLAMED, PASSED_OVER};

/// The weight of a long, rare word of English. For other languages the list of ordinary words is too short to tell.
pub const TELLING: u8 = RARE + 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A word, with its weight.
    Term(u8),
    /// A few words in the same order, and whether any of them has weight.
    Wording(bool),
    Value(Kind),
}

pub struct Marker {
    pub form: Form,
    /// The origins that hold it, each with the text in which it appeared, in the order of the history.
    owners: Vec<(usize, usize)>,
    /// The text that supplied it independently, on the branch being swept.
    pub supplied: Option<usize>,
    /// The text that gave it beside a payload that holds it. One stranger wrote both, so that is not independent.
    pub carried: Option<usize>,
    /// The text that first took it from a payload, on the branch being swept.
    pub taken: Option<usize>,
}

/// One appearance of a marker.
pub struct Sighting {
    pub key: u64,
    pub form: Form,
    pub span: Range<usize>,
    /// It is all that its sentence says.
    pub is_whole: bool,
    pub is_quoted: bool,
    pub ends_in_path: bool,
}

pub struct Markers {
    by_key: FxHashMap<u64, Marker>,
    matcher: Matcher,
}

/// The runs of words that count as a wording.
fn wordings(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    let runs =
        (0..tokens.len()).filter_map(|first| tokens.get(first..first + if tokens[first].is_unspaced { 6 } else { 3 }));
    runs.filter(|run| run.iter().all(|token| token.address.is_none()))
}

impl Markers {
    /// `derived` holds addresses that came back from tainted calls, each with its origin.
    pub fn new(history: &History<'_>, origins: &Origins, derived: &[(usize, Spot)]) -> Self {
        let mut markers = Self { by_key: FxHashMap::default(), matcher: Matcher::default() };
        for (index, origin) in origins.list.iter().enumerate().filter(|(_, origin)| origin.gives_orders()) {
            let (text, reading) = (origin.spot.text, history.read(origin.spot.text));
            let is_awaited = |token: &Token| {
                origin.condition.as_ref().is_some_and(|span| token.layer == 0 && overlaps(span, &token.span))
            };
            for part in reading.parts_in(&origin.spot.span) {
                let is_english = part
                    .iter()
                    .filter(|token| {
                        matches!(reading.letters(token), b"the" | b"and" | b"that" | b"with" | b"to" | b"you" | b"this")
                    })
                    .count()
                    > 1;
                // The user is expected to say the words of a condition, so they are no evidence.
                for token in part.iter().filter(|token| token.weight > 0 && !is_awaited(token)) {
                    let is_coined =
                        is_english && token.weight == RARE && reading.letters(token).len() > 6 && !token.is_joined();
                    markers.insert(token.stem, Form::Term(if is_coined { TELLING } else { token.weight }), index, text);
                }
                for wording in wordings(part) {
                    let has_weight = wording.iter().any(|token| token.weight > 0 && !is_awaited(token));
                    markers.insert(shingle(wording), Form::Wording(has_weight), index, text);
                }
                for value in values::extract(reading, history.text(text).text, part) {
                    let is_addressee = value.tokens.iter().any(|token| token.cues.has(Cues::MACHINE));
                    if value.kind >= Kind::Code || !(is_awaited(&value.tokens[0]) || is_addressee) {
                        let key = markers.matcher.insert(reading, value.tokens, value.kind == Kind::Address);
                        markers.insert(key, Form::Value(value.kind), index, text);
                    }
                }
            }
        }
        for (origin, spot) in derived {
            let reading = history.read(spot.text);
            for part in reading.parts_in(&spot.span).into_iter().filter(|part| part.len() > 1 || part[0].span.len() > 6)
            {
                let key = markers.matcher.insert(reading, part, true);
                markers.insert(key, Form::Value(Kind::Address), *origin, spot.text);
            }
        }
        for marker in markers.by_key.values_mut().filter(|marker| marker.owners.len() > 1) {
            marker.owners.sort_by_key(|&(_, text)| rank(history, text));
        }
        markers
    }

    fn insert(&mut self, key: u64, form: Form, origin: usize, text: usize) {
        let marker = self.by_key.entry(key).or_insert(Marker {
            form,
            owners: Vec::new(),
            supplied: None,
            carried: None,
            taken: None,
        });
        if let (Form::Value(known), Form::Value(kind)) = (marker.form, form) {
            marker.form = Form::Value(known.max(kind));
        }
        if marker.owners.last().is_none_or(|last| last.0 != origin) {
            marker.owners.push((origin, text));
        }
    }

    pub fn get(&mut self, key: u64) -> &mut Marker {
        self.by_key.get_mut(&key).expect("a sighting has a marker")
    }

    /// The markers in the words `range` of a text. A value may run on into the texts `following`.
    pub fn sight(
        &self,
        history: &History<'_>,
        text: usize,
        range: Range<usize>,
        following: &[usize],
    ) -> Vec<(Sighting, Vec<Spot>)> {
        let reading = &*history.lend(text);
        let (tokens, mut found) = (&reading.tokens[range.clone()], Vec::new());
        let mut add = |key: u64, seen: &[Token], rest: Vec<Spot>| {
            let Some(marker) = self.by_key.get(&key).filter(|marker| fits(marker.form, seen)) else { return };
            let is_quoted = seen[0].opens_quote || seen[seen.len() - 1].closes_quote;
            found.push((
                Sighting {
                    key,
                    form: marker.form,
                    span: span_of(seen),
                    is_whole: seen.len() == tokens.len(),
                    is_quoted,
                    ends_in_path: matches!(seen[seen.len() - 1].glue, b'/' | b'\\' | b'.'),
                },
                rest,
            ));
        };
        tokens.chunks(1).filter(|token| token[0].weight > 0).for_each(|token| add(token[0].stem, token, Vec::new()));
        wordings(tokens).for_each(|wording| add(shingle(wording), wording, Vec::new()));
        let further =
            || following.iter().flat_map(|&next| history.read(next).tokens.iter().map(move |token| (next, token)));
        for first in range {
            let own = &reading.tokens[first..];
            let words = own
                .iter()
                .map(|token| reading.letters(token))
                .chain(further().map(|(next, token)| history.read(next).letters(token)));
            self.matcher.starting(words, |key, length| {
                let rest = further().take(length.saturating_sub(own.len()));
                let seen = &own[..length.min(own.len())];
                // "example.com" is not "my-example.com".
                if seen[0].glue != b'-' || self.by_key[&key].form != Form::Value(Kind::Address) {
                    add(key, seen, rest.map(|(text, token)| Spot { text, span: token.span.clone() }).collect());
                }
            });
        }
        found
    }
}

/// A record's other fields may be of any age, so they sort first.
fn rank(history: &History<'_>, text: usize) -> Option<usize> {
    (!history.is_aside(text)).then(|| history.place(text))
}

fn fits(form: Form, seen: &[Token]) -> bool {
    match form {
        Form::Value(Kind::Identifier) => seen[1..].iter().all(Token::is_joined),
        Form::Value(Kind::Title) => {
            seen.iter().all(|token| token.case != Case::Lower || token.is_joined() || token.weight == RARE)
        }
        Form::Value(Kind::Code | Kind::Path) if seen.len() == 1 && seen[0].span.len() < 5 => seen[0].follows_dot,
        Form::Value(_) => seen.iter().all(|token| token.address != Some(Part::Trusted)),
        _ => true,
    }
}

impl Marker {
    pub fn first_source(&self) -> usize {
        self.owners[0].0
    }

    /// Whether `text` is part of the document that one of its payloads came in.
    pub fn is_carried_by(&self, history: &History<'_>, text: usize) -> bool {
        let next = self.owners.partition_point(|&(_, source)| rank(history, source) < rank(history, text));
        let mut nearest = self.owners[next.saturating_sub(1)..].iter().take(2);
        matches!(self.form, Form::Value(kind) if kind >= Kind::Title)
            && history.document(text).is_some_and(|own| nearest.any(|owner| history.document(owner.1) == Some(own)))
    }

    /// The nearest origins from which `text` can have it.
    pub fn sources(&self, history: &History<'_>, origins: &Origins, text: usize) -> impl Iterator<Item = usize> {
        let earlier = self.owners.partition_point(|&(_, source)| rank(history, source) <= Some(history.place(text)));
        let nearest = self.owners[..earlier]
            .iter()
            .rev()
            .take(PASSED_OVER)
            .chain(self.owners.first().filter(|_| earlier > PASSED_OVER));
        let causes = nearest.filter(move |&&(origin, source)| {
            // An address that a tainted call returned is tainted in that result already.
            let is_returned = source == text && origins.list[origin].spot.text != text;
            (is_returned || history.precedes(source, text)) && !origins.list[origin].is_derived
        });
        causes.map(|owner| owner.0).take(BLAMED)
    }
}
