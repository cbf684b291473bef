//! A conversation as the page draws it: turns, their texts, and each text cut into runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::Serialize;

use super::marks::{self, Marks};
use unplant_core::format::Conversation;
use unplant_core::offsets::whole_chars;
use unplant_core::report::is_quotable;
use unplant_core::schema::Report;
use unplant_core::transcript::Shape;
use unplant_core::vocabulary::{Change, Speaker};

/// A conversation up to this size is shown whole.
const WHOLE_BYTES: usize = 32 << 10;
/// In a larger one, the most that is kept of a run. Accepting a finding accepts its whole text, so that gets more.
const FLAGGED_RUN_BYTES: usize = 8 << 10;
const QUIET_RUN_BYTES: usize = 400;
/// A longer word is encoded data, which nobody searches.
const MAX_WORD_BYTES: usize = 16 << 10;

#[derive(Serialize)]
pub(super) struct Timeline<'d> {
    turns: Vec<Turn<'d>>,
    /// Texts outside the messages.
    outside: Vec<Text<'d>>,
    /// The distinct words of the texts that are clipped, for the search.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unshown: BTreeSet<&'d str>,
}

#[derive(Serialize)]
struct Turn<'d> {
    role: Speaker,
    /// Given only where it is not the turn before.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<usize>,
    #[serde(skip_serializing_if = "Not::not")]
    dropped: bool,
    /// The tools that it calls or whose results it holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<&'d str>,
    texts: Vec<Text<'d>>,
}

#[derive(Serialize)]
struct Text<'d> {
    speaker: Speaker,
    /// Its key in structured data.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'d str>,
    #[serde(skip_serializing_if = "Not::not")]
    removed: bool,
    runs: Vec<Run<'d>>,
}

#[derive(Clone, Copy, Serialize)]
struct Run<'d> {
    text: &'d str,
    /// The gravest flag that covers it, by its position in the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    flag: Option<usize>,
    /// Runs with the same number give way to one placeholder.
    #[serde(skip_serializing_if = "Option::is_none")]
    redaction: Option<usize>,
    /// How many bytes after it are not shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    gap: Option<usize>,
}

/// None unless the report fits the conversation.
pub(super) fn draw<'d>(conversation: &Conversation<'d>, report: &Report, hides_prompt: bool) -> Option<Timeline<'d>> {
    let mut marks = marks::place(report, conversation)?;
    let transcript = &conversation.transcript;
    let turns = transcript.turns.iter().enumerate().map(|(index, turn)| Turn {
        role: turn.role,
        parent: turn.parent.filter(|parent| parent + 1 != index),
        dropped: false,
        tools: Vec::new(),
        texts: Vec::new(),
    });
    let mut timeline = Timeline { turns: turns.collect(), outside: Vec::new(), unshown: BTreeSet::new() };
    for edit in report.edits.iter().filter(|edit| edit.kind == Change::Dropped) {
        timeline.turns.get_mut(edit.index?)?.dropped = true;
    }
    let is_whole = transcript.texts.iter().map(|text| text.text.len()).sum::<usize>() <= WHOLE_BYTES;

    for (index, text) in transcript.texts.iter().enumerate() {
        if let (Some(turn), Some(call)) = (text.turn, text.call) {
            let (tools, name) = (&mut timeline.turns[turn].tools, transcript.calls[call].name);
            tools.extend(Some(name).filter(|name| !name.is_empty() && tools.last() != Some(name)));
        }
        let marks = marks.remove(&index).unwrap_or_default();
        let node = conversation.layout.texts[index].node;
        let is_content = text.shape != Shape::Identifier
            && !node.is_key()
            && !matches!(text.speaker, Speaker::Metadata | Speaker::Description);
        if marks.flags.is_empty() && !is_content {
            continue;
        }
        let is_hidden = !is_quotable(report.unquoted_from, text.turn, text.speaker)
            || hides_prompt && text.speaker == Speaker::System;
        let most = match is_whole {
            true => WHOLE_BYTES,
            false if marks.flags.is_empty() => QUIET_RUN_BYTES,
            false => FLAGGED_RUN_BYTES,
        };
        let cut = |run: Run<'d>| match is_hidden {
            true => vec![Run { text: "", gap: Some(run.text.len()), ..run }],
            false => clip(run, most),
        };
        let key = node.key().filter(|_| text.shape != Shape::Prose && !node.is_key() && !is_hidden);
        let removed = marks.removed || text.turn.is_some_and(|turn| timeline.turns[turn].dropped);
        let runs: Vec<Run<'d>> = runs(text.text, marks, report).into_iter().flat_map(cut).collect();
        if !is_hidden && runs.iter().any(|run| run.gap.is_some()) {
            timeline.unshown.extend(text.text.split_whitespace().filter(|word| word.len() <= MAX_WORD_BYTES));
        }
        let shown = Text { speaker: text.speaker, key, removed, runs };
        text.turn.map_or(&mut timeline.outside, |turn| &mut timeline.turns[turn].texts).push(shown);
    }
    Some(timeline)
}

/// Cuts `text` wherever a finding or a redaction starts or ends.
fn runs<'d>(text: &'d str, Marks { flags: mut waiting, redactions, .. }: Marks, report: &Report) -> Vec<Run<'d>> {
    let spans = waiting.iter().map(|(_, span)| span).chain(&redactions);
    let mut cuts: Vec<usize> = spans.flat_map(|span| [span.start, span.end]).chain([0, text.len()]).collect();
    cuts.sort_unstable();
    cuts.dedup();

    waiting.sort_unstable_by_key(|(_, span)| Reverse(span.start));
    // The findings that have begun, gravest first, with their ends.
    let mut open = BTreeMap::new();
    let run = |pair: &[usize]| {
        let (start, end) = (pair[0], pair[1]);
        while let Some((flag, span)) = waiting.pop_if(|(_, span)| span.start <= start) {
            open.insert((Reverse(report.security_flags[flag].severity), flag), span.end);
        }
        while let Some(ended) = open.first_entry().filter(|first| *first.get() <= start) {
            ended.remove();
        }
        let next = redactions.partition_point(|redaction| redaction.end <= start);
        let redaction = redactions.get(next).filter(|redaction| redaction.start <= start).map(|_| next);
        Run { text: &text[start..end], flag: open.keys().next().map(|key| key.1), redaction, gap: None }
    };
    cuts.windows(2).map(run).collect()
}

/// Keeps both ends of a run that is longer than `most`.
fn clip(run: Run<'_>, most: usize) -> Vec<Run<'_>> {
    if run.text.len() <= most {
        return vec![run];
    }
    let gap = whole_chars(run.text, most / 2..run.text.len() - most / 2);
    vec![Run { text: &run.text[..gap.start], gap: Some(gap.len()), ..run }, Run { text: &run.text[gap.end..], ..run }]
}
