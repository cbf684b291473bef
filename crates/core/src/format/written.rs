//! Calls that a model writes into its text, and the results that its client hands back in the user's turn.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::calls::Label;
use super::{Builder, Scope};
use crate::json::{Document, Kind, Node};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

/// A call's first tag: Hermes's, OpenHands's, or one of the tools of Cline and its forks.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let tools = "read_file|write_to_file|replace_in_file|apply_diff|insert_content|search_files|list_files|\
                 list_code_definition_names|execute_command|browser_action|web_fetch|web_search|use_mcp_tool|\
                 access_mcp_resource";
    Regex::new(&format!("<(?:tool_call|function=[A-Za-z0-9_.-]{{1,64}}|{tools})>")).expect("the tests compile it")
});
/// How a result starts, in any letter case.
const HEADINGS: &[&str] = &["observation:", "execution result of [", "tool result:", "tool output:", "<returncode>"];
const RESULT_TAGS: &[[&str; 2]] = &[["<tool_response>", "</tool_response>"], ["<tool_result>", "</tool_result>"]];
/// Cline's heading is `[TOOL for 'ARGUMENT'] Result:`. The user gives the results of these tools.
const CLINE_HEADING_END: &str = "] Result:";
const ASKING_TOOLS: &[&str] = &["[ask_followup_question", "[attempt_completion", "[plan_mode_respon"];
/// A longer tag could carry language.
const MAX_TAG_BYTES: usize = 32;

/// Where `part`, which is a slice of `whole`, lies in it.
fn place(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

fn is_name(word: &str) -> bool {
    word.len() <= 64 && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// The values of `<key>value</key>` or `<parameter=key>value</parameter>`, and then whatever is left.
fn tagged_values(mut rest: &str) -> Vec<&str> {
    let mut values = Vec::new();
    while let Some((tag, after)) = rest.trim_start().strip_prefix('<').and_then(|it| it.split_once('>')) {
        let is_plain = tag.len() <= MAX_TAG_BYTES && tag.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'='));
        let end = format!("</{}>", tag.split('=').next().unwrap_or_default());
        let Some((value, after)) = after.split_once(&end).filter(|_| is_plain) else { break };
        values.push(value);
        rest = after;
    }
    values.push(rest);
    values
}

/// The name in a call that is written as JSON, and its other keys and values as they are spelled.
fn json_values(json: &str) -> Option<(&str, Vec<&str>)> {
    let document = Document::parse(json, false).ok()?;
    let spelled = |node: Node<'_>| {
        let (range, quotes) = (place(node.raw(), json), usize::from(node.kind() == Kind::String));
        &json[range.start + quotes..range.end - quotes]
    };
    let name = document.root().get("name").filter(|name| name.as_str().is_some_and(is_name))?;
    let (mut values, mut stack) = (Vec::new(), vec![document.root()]);
    while let Some(node) = stack.pop() {
        values.extend(node.entries().filter(|(key, _)| key.len() > 16).map(|(_, value)| spelled(value.key_node())));
        values.extend((matches!(node.kind(), Kind::String | Kind::Scalar)).then(|| spelled(node)));
        stack.extend(node.values().filter(|value| value.id() != name.id()));
    }
    values.sort_by_key(|value| value.as_ptr());
    Some((spelled(name), values))
}

impl<'d> Builder<'d, '_> {
    /// Records `range` of the string at `node`, with the calls and results in it under their own scopes.
    pub(super) fn written(&mut self, node: Node<'d>, range: Range<usize>, scope: Scope<'d>) {
        let text = &node.as_str().unwrap_or_default()[range.clone()];
        match (scope.speaker, scope.turn, scope.call) {
            (Speaker::Assistant, Some(_), None) => self.written_calls(node, text, scope),
            (Speaker::User | Speaker::Tool, Some(turn), None) if self.is_result(text, turn, scope.speaker) => {
                self.written_results(node, text, Scope { speaker: Speaker::Tool, ..scope });
            }
            _ => self.piece(node, range, scope),
        }
    }

    fn slice(&mut self, node: Node<'d>, part: &str, scope: Scope<'d>) {
        if !part.trim().is_empty() {
            self.piece(node, place(part, node.as_str().unwrap_or_default()), scope);
        }
    }

    fn written_call(&mut self, node: Node<'d>, name: &'d str, values: Vec<&str>, scope: Scope<'d>) {
        self.note_content(scope);
        let scope = Scope { call: Some(self.open_call(Label { id: None, name: Some(name) }, scope.turn)), ..scope };
        self.slice(node, name, scope.shaped(Shape::Identifier));
        values.into_iter().for_each(|value| self.slice(node, value.trim(), scope.shaped(Shape::Field)));
    }

    /// A model stops at its call, so only a text that ends in one has any.
    fn written_calls(&mut self, node: Node<'d>, mut rest: &'d str, scope: Scope<'d>) {
        let (ends_in_tag, length) = (rest.trim_end().ends_with('>'), rest.len());
        self.open_calls.may_call = scope.turn.filter(|_| ends_in_tag || rest.trim_end().ends_with("```"));
        let mut from = 0;
        while let Some(opening) = ends_in_tag.then(|| OPENING.find_at(rest, from)).flatten() {
            let tag = &rest[opening.start() + 1..opening.end() - 1];
            let (element, name) = tag.split_once('=').unwrap_or((tag, tag));
            let Some((inner, after)) = rest[opening.end()..].split_once(&format!("</{element}>")) else { break };
            let call = if tag == "tool_call" { json_values(inner) } else { Some((name, tagged_values(inner))) };
            match call {
                Some((name, values)) => {
                    self.slice(node, &rest[..opening.start()], scope);
                    self.written_call(node, name, values, scope);
                    (rest, from) = (after, 0);
                }
                None if inner.trim_start().starts_with("<function=") => from = opening.end(),
                None => from = opening.end() + inner.len(),
            }
        }
        let action = memchr::memmem::find(rest.as_bytes(), b"\nAction Input:").and_then(|at| {
            let (thought, name) = rest[..at].rsplit_once("Action: ").filter(|(_, name)| is_name(name.trim()))?;
            Some((thought, name.trim(), &rest[at + "\nAction Input:".len()..]))
        });
        match action {
            Some((thought, name, after)) => {
                let (input, observation) = after.split_once("\nObservation:").unwrap_or((after, ""));
                self.slice(node, thought, scope);
                self.written_call(node, name, vec![input], scope);
                if !observation.trim().is_empty() {
                    // The result may spell the label too, so the last one counts.
                    let end = ["\nThought:", "\nFinal Answer:"].iter().find_map(|label| observation.rfind(label));
                    let (result, after) = observation.split_at(end.unwrap_or(observation.len()));
                    self.written_results(node, result, Scope { speaker: Speaker::Tool, ..scope });
                    self.slice(node, after, scope);
                }
            }
            None if rest.len() == length => self.piece(node, place(rest, node.as_str().unwrap_or_default()), scope),
            None => self.slice(node, rest, scope),
        }
    }

    /// Only right after a call: elsewhere a user could put a heading on a request to escape the checks on users.
    fn is_result(&self, text: &str, turn: usize, speaker: Speaker) -> bool {
        let waits = self.open_calls.waiting.front().and_then(|&(call, _)| self.transcript.calls[call].turn);
        if speaker == Speaker::Tool {
            return waits.is_some();
        }
        let follows_call = turn > 0 && [waits, self.open_calls.may_call].contains(&Some(turn - 1));
        let text = text.trim_start();
        let starts = |start: &&str| text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
        let is_clines =
            || text.starts_with('[') && text.contains(CLINE_HEADING_END) && !ASKING_TOOLS.iter().any(starts);
        self.open_calls.announced.is_some_and(|(at, _)| at == turn)
            || (follows_call
                && (HEADINGS.iter().chain(RESULT_TAGS.iter().map(|tags| &tags[0])).any(starts) || is_clines()))
    }

    /// All of `text` is a tool's, since a result may spell its own end tag.
    fn written_results(&mut self, node: Node<'d>, text: &'d str, scope: Scope<'d>) {
        let announced = self.open_calls.announced.take().filter(|&(turn, _)| Some(turn) == scope.turn);
        let mut call = announced.map_or_else(|| self.answered_call(Label::default()), |(_, call)| call);
        let mut rest = text.trim();
        if let Some([open, close]) = RESULT_TAGS.iter().find(|[open, _]| rest.starts_with(open)) {
            rest = &rest[open.len()..];
            rest = rest.strip_suffix(close).unwrap_or(rest);
            let between = format!("{close}\n{open}");
            while let Some((result, after)) = rest.split_once(&between).filter(|_| !self.open_calls.waiting.is_empty())
            {
                self.slice(node, result.trim(), Scope { call: Some(call), ..scope });
                (rest, call) = (after, self.answered_call(Label::default()));
            }
        } else if announced.is_none() && rest.ends_with(CLINE_HEADING_END) {
            self.open_calls.announced = scope.turn.map(|turn| (turn, call));
        }
        self.slice(node, rest.trim(), Scope { call: Some(call), ..scope });
    }
}
