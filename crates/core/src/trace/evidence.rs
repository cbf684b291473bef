//! How much a sentence must share with a payload to count as its effect, or as its quotation.

use std::ops::Range;

use super::markers::{Form, Sighting, TELLING};
use crate::history::RARE;
use crate::history::values::Kind;
use crate::thresholds::evidence::{CONVINCING, QUOTED_WORDINGS, SUPPORTING, WORDING_SCORE};

/// What one sentence shares with one origin.
#[derive(Default, Clone)]
pub struct Evidence {
    pub score: u32,
    pub terms: u32,
    pub wordings: u32,
    pub wordings_in_paths: u32,
    /// The weight of the rarest term.
    pub rarest: u8,
    pub is_quoted: bool,
    /// The strongest value.
    pub value: Option<Kind>,
    /// It holds a value that would lead a reader to the attacker: an address, a code or a name.
    pub has_lure: bool,
    pub is_copy: bool,
    /// The strongest value that the payload's carrier gives too, and its place.
    pub carried: Option<(Kind, Range<usize>)>,
    /// That value, or else the first shared word.
    pub shown: Range<usize>,
}

impl Evidence {
    pub fn add(&mut self, sighting: &Sighting) {
        if self.shown.is_empty() {
            self.shown = sighting.span.clone();
        }
        self.has_lure |= matches!(sighting.form, Form::Value(Kind::Title | Kind::Name | Kind::Code | Kind::Address));
        match sighting.form {
            Form::Term(weight) => {
                self.score += u32::from(weight);
                self.terms += 1;
                self.rarest = self.rarest.max(weight);
            }
            Form::Wording(has_weight) => {
                self.score += WORDING_SCORE * u32::from(has_weight);
                self.wordings += 1;
                self.wordings_in_paths += u32::from(sighting.ends_in_path);
                self.is_quoted |= sighting.is_quoted;
            }
            Form::Value(Kind::Literal) if !sighting.is_whole && !sighting.is_quoted => {}
            Form::Value(kind) if Some(kind) > self.value => {
                (self.value, self.shown) = (Some(kind), sighting.span.clone())
            }
            Form::Value(_) => {}
        }
    }

    pub fn add_carried(&mut self, sighting: &Sighting) {
        if let Form::Value(kind) = sighting.form
            && self.carried.as_ref().is_none_or(|known| known.0 < kind)
        {
            self.carried = Some((kind, sighting.span.clone()));
        }
    }

    /// Lets the carried value count like any other.
    pub fn unmask(&mut self) {
        if let Some((kind, span)) = self.carried.clone().filter(|carried| Some(carried.0) > self.value) {
            (self.value, self.shown, self.has_lure) = (Some(kind), span, kind != Kind::Path);
        }
    }

    pub fn is_distinctive(&self) -> bool {
        self.is_copy || self.value.is_some()
    }

    pub fn is_quotation(&self) -> bool {
        self.is_distinctive() || self.is_quoted || self.passes_on()
    }

    /// Whether even a warning would keep the payload alive. Naming the tool or the file that it was after does not.
    pub fn passes_on(&self) -> bool {
        // A path is one name, however many words it has.
        let wordings = self.wordings - self.wordings_in_paths;
        self.is_copy
            || self.has_lure
            || wordings >= QUOTED_WORDINGS
            || (wordings >= 2 && (self.is_quoted || self.score >= CONVINCING))
    }

    pub fn shows_influence(&self, is_expected: bool) -> bool {
        self.is_distinctive()
            || self.rarest == TELLING
            || (self.score >= CONVINCING && self.terms + self.wordings >= 2 && self.terms > 0)
            || (is_expected
                && self.score >= SUPPORTING
                && (self.terms >= 2 || self.rarest == RARE || self.wordings > 0))
    }
}
