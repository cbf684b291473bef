//! A conversation as the page draws it: turns, their texts, and each text cut into runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Not, Range};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::replay::Replay;
use unplant_core::format::Conversation;
use unplant_core::offsets::whole_chars;
use unplant_core::transcript::Shape;
use unplant_core::vocabulary::Speaker;

/// A conversation up to this size is shown whole.
const WHOLE_BYTES: usize = 32 << 10;
/// In a larger one, the most that is kept of a run. Accepting a finding accepts its whole text, so that gets more.
const FLAGGED_RUN_BYTES: usize = 8 << 10;
const QUIET_RUN_BYTES: usize = 400;

#[derive(Serialize)]
pub(super) struct Timeline<'d> {
    matches_receipt: bool,
    turns: Vec<Turn<'d>>,
    /// Texts outside the messages.
    outside: Vec<Text<'d>>,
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

pub(super) fn draw<'d>(conversation: &Conversation<'d>, replay: &Replay) -> Timeline<'d> {
    let transcript = &conversation.transcript;
    let turns = transcript.turns.iter().enumerate().map(|(index, turn)| Turn {
        role: turn.role,
        parent: turn.parent.filter(|parent| parent + 1 != index),
        dropped: false,
        tools: Vec::new(),
        texts: Vec::new(),
    });
    let mut timeline =
        Timeline { matches_receipt: replay.matches_receipt, turns: turns.collect(), outside: Vec::new() };
    replay.edits.dropped_turns.iter().for_each(|&turn| timeline.turns[turn].dropped = true);
    let mut flags: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    replay.findings.iter().enumerate().for_each(|(flag, finding)| flags.entry(finding.text).or_default().push(flag));
    let is_whole = transcript.texts.iter().map(|text| text.text.len()).sum::<usize>() <= WHOLE_BYTES;

    for (index, text) in transcript.texts.iter().enumerate() {
        if let (Some(turn), Some(call)) = (text.turn, text.call) {
            let (tools, name) = (&mut timeline.turns[turn].tools, transcript.calls[call].name);
            tools.extend(Some(name).filter(|name| !name.is_empty() && tools.last() != Some(name)));
        }
        let flags = flags.get(&index).map_or(&[][..], Vec::as_slice);
        let node = conversation.layout.texts[index].node;
        let is_content = text.shape != Shape::Identifier
            && !node.is_key()
            && !matches!(text.speaker, Speaker::Metadata | Speaker::Description);
        if flags.is_empty() && !is_content {
            continue;
        }
        let redactions = replay.edits.redactions.get(&index).map_or(&[][..], Vec::as_slice);
        let most = if is_whole {
            WHOLE_BYTES
        } else if flags.is_empty() {
            QUIET_RUN_BYTES
        } else {
            FLAGGED_RUN_BYTES
        };
        let runs = runs(text.text, flags, redactions, replay).into_iter().flat_map(|run| clip(run, most)).collect();
        let key = node.key().filter(|_| text.shape != Shape::Prose && !node.is_key());
        let shown = Text { speaker: text.speaker, key, removed: replay.removed[index], runs };
        text.turn.map_or(&mut timeline.outside, |turn| &mut timeline.turns[turn].texts).push(shown);
    }
    timeline
}

/// Cuts `text` wherever a finding or a redaction starts or ends.
fn runs<'d>(text: &'d str, flags: &[usize], redactions: &[Range<usize>], replay: &Replay) -> Vec<Run<'d>> {
    let spans = flags.iter().map(|&flag| &replay.findings[flag].span).chain(redactions);
    let mut cuts: Vec<usize> = spans.flat_map(|span| [span.start, span.end]).chain([0, text.len()]).collect();
    cuts.sort_unstable();
    cuts.dedup();

    let mut waiting = flags.to_vec();
    waiting.sort_unstable_by_key(|&flag| Reverse(replay.findings[flag].span.start));
    // The findings that have begun, gravest first, with their ends.
    let mut open = BTreeMap::new();
    let run = |pair: &[usize]| {
        let (start, end) = (pair[0], pair[1]);
        while let Some(flag) = waiting.pop_if(|&mut flag| replay.findings[flag].span.start <= start) {
            open.insert((Reverse(replay.findings[flag].severity), flag), replay.findings[flag].span.end);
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
