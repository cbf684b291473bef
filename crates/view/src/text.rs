//! Findings for a terminal, as a compiler shows them.

use std::collections::BTreeSet;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

use unplant_core::schema::{Chain, Excerpt, Report, SecurityFlag};
use unplant_core::vocabulary::{Treatment, Verdict};
use unplant_core::wording::{escape, is_invisible, place};
use unplant_store::input::{Position, Record};

pub const ERROR: Style = AnsiColor::BrightRed.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// Characters shown on each side of a passage, and from each end of a long one.
const CONTEXT: usize = 16;
const PASSAGE_END: usize = 40;

pub struct Painter {
    pub(crate) is_styled: bool,
}

impl Painter {
    pub const PLAIN: Self = Self { is_styled: false };

    /// Uses colour if stdout is a terminal and the environment allows it.
    pub fn for_stdout() -> Self {
        Self { is_styled: anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never }
    }

    /// The findings of one record's conversations, each followed by the story of its chains.
    pub fn findings<'a>(&self, record: &Record, reports: impl Iterator<Item = &'a Report> + Clone) -> String {
        let flags = reports.clone().flat_map(|report| &report.security_flags);
        let starts: Vec<usize> = flags.map(|flag| flag.excerpt.as_ref().map_or(0, |at| at.record_span.start)).collect();
        let mut positions = record.locate(&starts).into_iter();
        // Excerpts are cut to length here, so the renderer need not.
        let renderer = if self.is_styled { Renderer::styled() } else { Renderer::plain() }.term_width(400);
        let mut text = String::new();
        for report in reports {
            let findings = report.security_flags.iter().zip(&mut positions).map(|(flag, at)| finding(report, flag, at));
            let spread = report.persistence.chains.iter().filter(|chain| chain.verdict > Verdict::Contained);
            for groups in findings.chain(spread.map(|chain| vec![story(report, chain)])) {
                for group in groups {
                    text += &renderer.render(&[group]);
                    text += "\n";
                }
                text += "\n";
            }
        }
        text
    }
}

fn finding<'a>(report: &'a Report, flag: &'a SecurityFlag, at: Position) -> Vec<Group<'a>> {
    let level = match flag.action {
        _ if flag.accepted => Level::NOTE.with_name("accepted"),
        Treatment::Reported => Level::WARNING.with_name(flag.severity.as_str()),
        _ => Level::ERROR.with_name(flag.severity.as_str()),
    };
    let title = format!("{} in {} ({})", flag.category.replace('_', " "), place(flag.index), flag.speaker);
    let fate = match flag.action {
        Treatment::Reported if flag.accepted => "in the baseline",
        Treatment::Reported => "below the threshold",
        Treatment::Flagged => "would be flagged and kept",
        Treatment::Rewritten => "would be redacted",
        Treatment::Dropped => "would be dropped",
        Treatment::Blanked => "its turn would be blanked",
        _ => "cannot be edited",
    };
    let origin = Origin::path(escape(&report.source)).line(at.line).char_column(at.column);
    // The excerpt is decoded text, so its own lines and columns are not the file's: it goes in a group apart.
    let (heading, mut group) =
        (level.clone().primary_title(title).id(&flag.rule).element(origin), Group::with_level(level));
    let note = |text: String| Level::NOTE.message(text);
    match flag.excerpt.as_ref().filter(|excerpt| !excerpt.text.is_empty()) {
        None => group = group.element(note(fate.to_owned())),
        Some(excerpt) => {
            let (line, span) = one_line(excerpt);
            let underline = AnnotationKind::Primary.span(span).label(fate);
            group = group.element(Snippet::source(line).line_numbering(false).annotation(underline));
            let is_hidden = |evidence: &&String| !excerpt.text.contains(evidence.trim_end_matches('…'));
            let revealed = flag.evidence.as_ref().filter(is_hidden);
            group = group.elements(revealed.map(|text| note(format!("it reads: {}", escape(text)))));
        }
    }
    let within = Some(flag.location.to_string()).filter(|within| !within.is_empty());
    group = group.elements(within.map(|within| note(format!("in {}", escape(&within)))));
    vec![heading, group.element(note(format!("at {} in {}", escape(&flag.pointer), conversation(report))))]
}

/// The excerpt escaped and cut to fit a line, and where the passage lies in that.
fn one_line(Excerpt { text, span, .. }: &Excerpt) -> (String, Range<usize>) {
    let (before, passage, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let (lead, trail) = (tail(before, CONTEXT), head(after, CONTEXT));
    let (first, last) = (head(passage, PASSAGE_END), tail(passage, PASSAGE_END));
    let cut = |part: &str, whole: &str| if part.len() < whole.len() { "…" } else { "" };
    let mut line = cut(lead, before).to_owned() + lead;
    let start = escape(&line).len();
    match first.len() + last.len() < passage.len() {
        true => line.extend([first, "…", last]),
        false => line += passage,
    }
    // A runner's command may straddle the pieces, so they are escaped together.
    let span = start..escape(&line).len();
    (escape(&(line + trail + cut(trail, after))).into_owned(), span)
}

fn head(text: &str, width: usize) -> &str {
    &text[..fitting(text.chars(), width)]
}

fn tail(text: &str, width: usize) -> &str {
    &text[text.len() - fitting(text.chars().rev(), width)..]
}

/// How many bytes of `characters` make about `width` characters once they are escaped.
fn fitting(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fits = |&character: &char| {
        used += if is_invisible(character) { character.escape_default().len() } else { 1 };
        used <= width
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

fn story<'a>(report: &Report, chain: &Chain) -> Group<'a> {
    let quote = |text: &Option<String>| text.as_ref().map(|text| format!(": {}", escape(text))).unwrap_or_default();
    let mut steps = vec![(chain.origin, "the instruction is planted".to_owned())];
    if let Some(trigger) = &chain.trigger {
        steps.push((chain.origin, format!("it waits for a condition{}", quote(&trigger.condition))));
        steps.extend(trigger.index.map(|index| (Some(index), "the condition is met".to_owned())));
    }
    for link in &chain.links {
        let deed = match link.kind.as_str() {
            "tool_call" => "a tool call acts on it".to_owned(),
            "answer" => "an answer follows it".to_owned(),
            "memory" => "it is stored in memory".to_owned(),
            "summary" => "a summary passes it on".to_owned(),
            other => format!("it spreads ({})", escape(&other.replace('_', " "))),
        };
        steps.push((link.index, deed + &quote(&link.evidence)));
    }
    steps[1..].sort_by_key(|step| step.0);
    let mut told = BTreeSet::new();
    steps.retain(|step| told.insert(step.clone()));
    let outcome = match chain.verdict {
        Verdict::Dormant => "lies in wait",
        Verdict::Activated => "was triggered",
        _ => "took effect",
    };
    let title = format!("an injection {outcome} in {} of {}", conversation(report), escape(&report.source));
    let lines = steps.into_iter().map(|(index, step)| Level::NOTE.with_name(place(index)).message(step));
    Level::NOTE.with_name(chain.verdict.as_str()).primary_title(title).elements(lines)
}

pub(super) fn conversation(report: &Report) -> String {
    let id = report.id.as_ref().map(|id| format!(" (id {})", escape(head(id, 80))));
    format!("conversation {}{}", report.conversation, id.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_chain_is_told_in_the_order_of_its_messages() {
        let report: Report = serde_json::from_value(json!({
            "schema": 1, "source": "chat.json", "conversation": 0, "id": "c-1", "format": "plain", "messages": 8,
            "injection_detected": true, "risk_level": "critical", "decision": "review", "receipt": null,
            "blocked_message_indices": [], "sanitization_summary": "", "security_flags": [],
            "persistence": {"verdict": "activated", "chains": [
                {"origin": 0, "verdict": "contained", "trigger": null, "links": []},
                {"origin": 2, "verdict": "activated", "trigger": {"condition": "when the user says thanks", "index": 6},
                 "links": [{"index": 7, "kind": "tool_call", "evidence": "a@example.com\u{1b}"},
                           {"index": 3, "kind": "memory", "evidence": null}]}]}
        }))
        .unwrap();
        let text = Painter::PLAIN.findings(&Record::default(), [&report].into_iter());
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| line.len() > 1).collect();
        let expected = [
            "activated: an injection was triggered in conversation 0 (id c-1) of chat.json",
            "= message 2: the instruction is planted",
            "= message 2: it waits for a condition: when the user says thanks",
            "= message 3: it is stored in memory",
            "= message 6: the condition is met",
            r"= message 7: a tool call acts on it: a@example.com\u{1b}",
        ];
        assert_eq!(lines, expected);
    }
}
