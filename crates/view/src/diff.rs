//! What `sanitize` would change, for a person to read.
//!
//! A record is often one very long line, so this is no patch: lines are cut to the changes in them.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::text::{Painter, conversation};
use unplant_core::schema::Report;
use unplant_core::wording::{counted, escape};
use unplant_store::input::{Position, Record};
use unplant_store::walk;

/// Bytes shown on each side of a change.
const CONTEXT: usize = 48;

const HEADING: Style = Style::new().bold();
const PLACE: Style = AnsiColor::Cyan.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();

/// Bytes of the record, and those that replace them.
#[derive(Clone)]
struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

/// The changes that turn `record` into `new`. Without `evidence` or after a leak, only places and sizes are given.
pub fn render(painter: &Painter, record: &Record, new: &str, reports: &[&Report], evidence: bool) -> String {
    let (Ok(old), Some(first)) = (record.text(), reports.first()) else { return String::new() };
    let quotes = evidence && reports.iter().all(|report| report.unquoted_from.is_none());
    let mut text = String::new();
    let mut print = |style: Style, line: String| {
        let style = if painter.is_styled { style } else { Style::new() };
        let _ = writeln!(text, "{style}{}{style:#}", escape(&line));
    };

    let source = Path::new(&first.source);
    let name = source.file_name().filter(|name| *name != "-");
    let output = name.map_or(source.to_owned(), |name| source.with_file_name(walk::sanitized_name(name)));
    let changed = reports.iter().filter(|report| report.injection_detected);
    let names: Vec<String> = changed.map(|report| conversation(report)).collect();
    print(HEADING, format!("--- {}  {}", first.source, names.join(", ")));
    print(HEADING, format!("+++ {}", output.display()));

    let hunks = hunks(old, new);
    let starts = record.locate(&hunks.iter().map(|hunk| hunk.old.start).collect::<Vec<_>>());
    for (hunk, Position { line, column, .. }) in hunks.iter().zip(starts) {
        print(PLACE, format!("@@ line {line}, column {column} @@"));
        if !quotes {
            print(REMOVED, format!("-({})", counted(hunk.old.len(), "byte")));
            print(ADDED, format!("+({})", counted(hunk.new.len(), "byte")));
            continue;
        }
        let (before, after) = (in_context(old, &hunk.old), in_context(new, &hunk.new));
        let (before, after): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
        for change in capture_diff_slices(Algorithm::Myers, &before, &after) {
            if change.tag() == DiffTag::Equal {
                before[change.old_range()].iter().for_each(|line| print(Style::new(), format!(" {line}")));
            } else {
                before[change.old_range()].iter().for_each(|line| print(REMOVED, format!("-{line}")));
                after[change.new_range()].iter().for_each(|line| print(ADDED, format!("+{line}")));
            }
        }
    }
    text
}

/// Changes so close that their contexts would overlap form one hunk.
fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    // Words repeat too much to align a whole record by, so strings are aligned first.
    let strings = changes(old, new, Hunk { old: 0..old.len(), new: 0..new.len() }, &['"', '\n']);
    let mut hunks: Vec<Hunk> = Vec::new();
    for change in strings.into_iter().flat_map(|within| changes(old, new, within, &[' ', '"', '\\', '。', '，'])) {
        match hunks.last_mut() {
            Some(last) if change.old.start - last.old.end <= 2 * CONTEXT => {
                (last.old.end, last.new.end) = (change.old.end, change.new.end);
            }
            _ => hunks.push(change),
        }
    }
    hunks
}

/// What differs `within` the two texts, in pieces that end at `breaks`.
fn changes(old: &str, new: &str, within: Hunk, breaks: &[char]) -> Vec<Hunk> {
    let mut at = Hunk { old: 0..within.old.start, new: 0..within.new.start };
    let [old, new]: [Vec<&str>; 2] =
        [&old[within.old], &new[within.new]].map(|text| text.split_inclusive(breaks).collect());
    let length = |pieces: &[&str]| pieces.iter().map(|piece| piece.len()).sum::<usize>();
    let mut changes = Vec::new();
    for change in capture_diff_slices(Algorithm::Patience, &old, &new) {
        at.old = at.old.end..at.old.end + length(&old[change.old_range()]);
        at.new = at.new.end..at.new.end + length(&new[change.new_range()]);
        changes.extend((change.tag() != DiffTag::Equal).then(|| at.clone()));
    }
    changes
}

/// `range` and the text around it on the same lines. An ellipsis marks where a line is cut.
fn in_context(text: &str, range: &Range<usize>) -> String {
    let from = text.ceil_char_boundary(range.start.saturating_sub(CONTEXT));
    let to = text.floor_char_boundary(range.end + CONTEXT);
    let (start, lead) = match text[from..range.start].rfind('\n') {
        Some(feed) => (from + feed + 1, ""),
        None => (from, if from == 0 || text[..from].ends_with('\n') { "" } else { "…" }),
    };
    let (end, trail) = match text[range.end..to].find('\n') {
        Some(feed) => (range.end + feed + 1, ""),
        None => (to, if to == text.len() || text[to..].starts_with('\n') { "" } else { "…" }),
    };
    format!("{lead}{}{trail}", &text[start..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_removals_from_a_repetitive_record_stay_apart() {
        let message = |number| format!("{{\"role\": \"user\", \"content\": \"Line {number} of a talk.\"}}, ");
        let old: String = (0..5000).map(message).collect();
        let new: String = (0..5000).filter(|number| number % 10 != 5).map(message).collect();
        assert_eq!(hunks(&old, &new).len(), 500);
    }

    #[test]
    fn hunks_turn_the_old_text_into_the_new() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["word ", "é\"", "\n", "语言。", "a-rather-long-run-of-letters-with-no-break-in-it ", "\\n"];
        for _ in 0..300 {
            let mut parts: Vec<&str> = (0..60).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let old = parts.concat();
            for _ in 0..random.usize(..4) {
                parts[random.usize(..60)] = ["", "[X]"][random.usize(..2)];
            }
            let (new, mut patched) = (parts.concat(), old.clone());
            for hunk in hunks(&old, &new).into_iter().rev() {
                assert!(in_context(&old, &hunk.old).contains(&old[hunk.old.clone()]));
                patched.replace_range(hunk.old, &new[hunk.new]);
            }
            assert_eq!(patched, new);
        }
    }
}
