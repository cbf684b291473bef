//! The totals of one campaign.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Example, Hit};
use unplant_core::schema::evidence;
use unplant_core::vocabulary::Risk;
use unplant_core::wording::one_line;

/// How many tools, sources and indicators a campaign names.
const MAX_NAMES: usize = 100;
const MAX_EXAMPLES: usize = 3;
/// An excerpt starts at most this many bytes before its address.
const LEAD_BYTES: usize = 70;

/// One attack, wherever it was seen. Every count is of conversations.
#[derive(Debug, Default, Serialize)]
pub struct Campaign {
    pub excerpt: Option<String>,
    pub category: String,
    pub severity: Option<Risk>,
    pub conversations: Count,
    pub obeyed: Count,
    pub tools: BTreeMap<String, Count>,
    pub sources: BTreeMap<String, Count>,
    pub actions: BTreeMap<String, Count>,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub indicators: BTreeSet<String>,
    /// Those in which it was obeyed come first.
    pub examples: Vec<Example>,
    /// How well the hit that gave the excerpt shows the attack.
    #[serde(skip)]
    shown: Option<(bool, bool, bool)>,
}

/// Counts each record once, given that its hits come in a row.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Count {
    pub value: usize,
    #[serde(skip)]
    last: Option<usize>,
}

impl Count {
    fn add(&mut self, record: usize) -> bool {
        let is_new = self.last.replace(record) != Some(record);
        self.value += usize::from(is_new);
        is_new
    }
}

impl Campaign {
    pub(super) fn add(&mut self, hit: Hit) {
        let merit = Some((hit.passage.is_some(), hit.is_payload, !hit.indicators.is_empty()));
        if merit > self.shown {
            self.excerpt = hit.passage.as_deref().map(|passage| excerpt(&one_line(passage), &hit.indicators));
            (self.shown, self.category) = (merit, hit.category);
        }
        self.severity = self.severity.max(Some(hit.severity));
        let action = hit.action.map_or("checked", |action| action.as_str()).to_owned();
        for (counts, name) in
            [(&mut self.tools, hit.tool), (&mut self.sources, hit.source), (&mut self.actions, Some(action))]
        {
            if let Some(name) = name.filter(|name| counts.len() < MAX_NAMES || counts.contains_key(name)) {
                counts.entry(name).or_default().add(hit.record);
            }
        }
        self.first_seen = self.first_seen.take().into_iter().chain(hit.time.clone()).min();
        self.last_seen = self.last_seen.take().max(hit.time);
        self.indicators.extend(hit.indicators.into_iter().take(MAX_NAMES - self.indicators.len()));

        let is_new = self.conversations.add(hit.record);
        if (hit.example.obeyed && self.obeyed.add(hit.record)) || is_new {
            self.examples.retain(|it| (&it.source, it.conversation) != (&hit.example.source, hit.example.conversation));
            self.examples.push(hit.example);
            self.examples.sort_by_key(|example| !example.obeyed);
            self.examples.truncate(MAX_EXAMPLES);
        }
    }
}

/// Many attacks open with the same preamble, so this starts at the sentence that names an address.
fn excerpt(passage: &str, indicators: &[String]) -> String {
    let lowered = passage.to_ascii_lowercase();
    let at = indicators.iter().filter_map(|it| lowered.find(&it.to_ascii_lowercase())).min().unwrap_or(0);
    let from = passage.floor_char_boundary(at.saturating_sub(LEAD_BYTES));
    let lead = &passage[from..at];
    let sentence = [". ", "! ", "? ", ": "].iter().filter_map(|end| lead.find(end)).min();
    match sentence.map(|end| end + 2).or_else(|| lead.find(' ').map(|end| end + 1)) {
        Some(start) if from > 0 => evidence(&format!("…{}", &passage[from + start..])),
        _ => evidence(passage),
    }
}
