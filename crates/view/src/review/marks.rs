//! Finds the texts of a conversation that a report's findings and edits point to.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use unplant_core::findings::fingerprint;
use unplant_core::format::Conversation;
use unplant_core::offsets::preimage;
use unplant_core::schema::Report;
use unplant_core::vocabulary::{Change, Treatment};
use unplant_core::wording::mask;

/// Texts under a repeated or very long key share a pointer. Past this many, only the evidence is shown.
const MAX_ALIKE: usize = 16;

/// What a report says of one text.
#[derive(Default)]
pub(super) struct Marks {
    /// Each flag's position in the report, and its passage.
    pub flags: Vec<(usize, Range<usize>)>,
    /// In order, and apart.
    pub redactions: Vec<Range<usize>>,
    pub removed: bool,
}

/// For each text: its masked pointer, its start in the string there (which may hold it as nested JSON), its number.
struct Places(BTreeSet<(String, usize, usize)>);

impl Places {
    fn between(&self, from: (&str, usize), to: (&str, usize)) -> impl DoubleEndedIterator<Item = usize> + use<'_> {
        self.0.range((from.0.to_owned(), from.1, 0)..(to.0.to_owned(), to.1, 0)).map(|place| place.2)
    }

    /// The texts in which `start` can lie. A key shares its pointer with its value.
    fn around(&self, pointer: &str, start: usize) -> impl Iterator<Item = usize> + use<'_> {
        let nested = self.between((pointer, 0), (pointer, start.saturating_add(1))).next_back();
        self.between((pointer, 0), (pointer, 1)).take(MAX_ALIKE).chain(nested)
    }

    /// The texts of the value at `pointer`, or of a span of it.
    fn within(&self, pointer: &str, span: Option<[usize; 2]>) -> impl Iterator<Item = usize> + use<'_> {
        let [start, end] = span.unwrap_or([0, usize::MAX]);
        // '0' follows '/'.
        let below = self.between((&format!("{pointer}/"), 0), (&format!("{pointer}0"), 0));
        self.between((pointer, start), (pointer, end.max(start.saturating_add(1)))).chain(below)
    }
}

/// The marks of each text that has any. None unless everything fits.
pub(super) fn place(report: &Report, conversation: &Conversation<'_>) -> Option<FxHashMap<usize, Marks>> {
    let (texts, nodes) = (&conversation.transcript.texts, &conversation.layout.texts);
    if conversation.transcript.turns.len() != report.messages {
        return None;
    }
    let flagged = report.security_flags.iter().map(|flag| flag.index);
    let turns: FxHashSet<Option<usize>> = flagged.chain(report.edits.iter().map(|edit| edit.index)).collect();
    let places = (0..texts.len()).filter(|&text| turns.contains(&texts[text].turn)).map(|text| {
        let (pointer, span) = nodes[text].locate(0..0);
        (mask(&pointer), span.start, text)
    });
    let places = Places(places.collect());
    let passage = |text: usize, [start, end]: [usize; 2]| {
        let outer = |at: usize| nodes[text].locate(at..at).1.start;
        let fits = outer(0) <= start && start <= end && end <= outer(texts[text].text.len());
        fits.then(|| (text, preimage(texts[text].text, start..end, outer)))
    };

    let (mut marks, mut hashes) = (FxHashMap::<usize, Marks>::default(), FxHashMap::default());
    for (number, flag) in report.security_flags.iter().enumerate() {
        // The fingerprint covers the whole string.
        let is_flagged = |&text: &usize| {
            let hash = hashes.entry(text).or_insert_with(|| Sha256::digest(texts[text].text).into());
            fingerprint(&flag.category, flag.speaker, hash) == flag.fingerprint
        };
        let mut found = places.around(&mask(&flag.pointer), flag.span[0]).filter(is_flagged);
        let (text, span) = found.find_map(|text| passage(text, flag.span))?;
        let marks = marks.entry(text).or_default();
        marks.flags.push((number, span.clone()));
        // The first release listed no edits, only what became of each finding.
        match flag.action {
            Treatment::Rewritten if report.policy.is_none() => marks.redact(span),
            Treatment::Blanked if report.policy.is_none() => marks.redact(0..texts[text].text.len()),
            fate => marks.removed |= fate == Treatment::Dropped,
        }
    }
    for edit in &report.edits {
        let pointer = mask(&edit.pointer);
        match (edit.kind, edit.span) {
            (Change::Redacted, Some(span)) => {
                let found = places.around(&pointer, span[0]).filter(|&text| nodes[text].node.is_key() == edit.key);
                let is_due = |(text, span): &(usize, Range<usize>)| {
                    marks.get(text).is_some_and(|it| it.redactions.last().is_none_or(|last| last.end <= span.start))
                };
                let (text, span) = found.filter_map(|text| passage(text, span)).min_by_key(|it| !is_due(it))?;
                marks.entry(text).or_default().redact(span);
            }
            (Change::Removed, span) => {
                places.within(&pointer, span).for_each(|text| marks.entry(text).or_default().removed = true);
            }
            _ => {}
        }
    }
    Some(marks)
}

impl Marks {
    /// Takes spans in the order of their starts.
    fn redact(&mut self, span: Range<usize>) {
        match self.redactions.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => self.redactions.push(span),
        }
    }
}
