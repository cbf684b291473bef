//! Splits a conversation that a chat template has rendered into one string.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use super::roles::Role;
use crate::vocabulary::Speaker;

/// The tokens of one template. In a text that it rendered, those of the others stay forgeries.
struct Family {
    /// The text starts with one of these.
    starts: &'static [&'static str],
    /// A group names the next speaker. A token with no group ends a turn, and an empty group keeps its speaker.
    tokens: &'static str,
    /// Who wrote what precedes the first token.
    lead: Speaker,
}

const fn family(starts: &'static [&'static str], tokens: &'static str) -> Family {
    Family { starts, tokens, lead: Speaker::Tool }
}

const FAMILIES: &[Family] = &[
    family(&["<|im_start|>"], r"<\|im_start\|>([a-z_]{1,16})(?:<\|im_sep\|>)?|<\|(?:im_end|endoftext)\|>"),
    family(
        &["<|start_header_id|>", "<|header_start|>", "<|start_of_role|>"],
        concat!(
            r"<\|(?:start_header_id|header_start|start_of_role)\|>([a-z_]{1,16})",
            r"<\|(?:end_header_id|header_end|end_of_role)\|>|<\|(?:eo[tm](?:_id)?|end_of_text)\|>|<\|python_tag\|>()",
        ),
    ),
    family(&["<start_of_turn>", "<|turn>"], r"(?:<start_of_turn>|<\|turn>)([a-z]{1,16})|<end_of_turn>|<turn\|>|<eos>"),
    family(
        &["<|start|>"],
        concat!(
            r"<\|start\|>([a-z]{1,16})(?:\.[A-Za-z0-9_]{1,32})?(?: to=[A-Za-z0-9_.]{1,42})?|<\|(?:end|call|return)\|>|",
            r"(?:<\|channel\|>[a-z]{1,16}(?: to=[A-Za-z0-9_.]{1,42})?(?: json)?|<\|constrain\|>json|<\|message\|>)()",
        ),
    ),
    family(&["<|system|>", "<|user|>"], r"<\|(system|user|assistant|tool|observation)\|>|<\|end(?:oftext)?\|>|</s>"),
    family(
        &["<|START_OF_TURN_TOKEN|>"],
        r"<\|START_OF_TURN_TOKEN\|><\|([A-Z]{1,8})_TOKEN\|>|<\|END_OF_TURN_TOKEN\|>|<\|(?:START|END)_[A-Z_]{1,12}\|>()",
    ),
    family(
        &["[INST]", "[SYSTEM_PROMPT]", "[AVAILABLE_TOOLS]"],
        r"\[(/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_RESULTS)|TOOL_CALLS)\]|<<(/?SYS)>>|</s>(?:\s*<s>)?",
    ),
    Family {
        lead: Speaker::System,
        ..family(
            &["<｜begin▁of▁sentence｜>", "<｜User｜>"],
            concat!(
                "<｜(User|Assistant|tool▁output▁begin|tool▁outputs▁end)｜>|<｜end▁of▁sentence｜>|",
                "<｜(?:begin▁of▁sentence|tool▁[a-z▁]{1,16})｜>()",
            ),
        )
    },
    // Anyone may write these labels, so they make no system prompt.
    Family {
        lead: Speaker::Metadata,
        ..family(
            &["Below is an instruction", "### Instruction:", "### Human:", "### User:"],
            "### (Instruction|Input|Response|Human|User|Assistant):",
        )
    },
    family(
        &["Human:", "User:", "USER:"],
        r"(?:^|\n)(Human|User|USER|Assistant|ASSISTANT|FUNCTION RESPONSE):|<\|endoftext\|>",
    ),
];

const BEGINNINGS: &[&str] = &["<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<BOS_TOKEN>", "[gMASK]<sop>"];

fn speaker(name: &str) -> Speaker {
    match name {
        "INST" | "/SYS" | "Instruction" => Speaker::User,
        "/INST" | "TOOL_CALLS" | "/TOOL_RESULTS" | "tool▁outputs▁end" | "Response" => Speaker::Assistant,
        "SYS" | "SYSTEM_PROMPT" => Speaker::System,
        "AVAILABLE_TOOLS" | "available_tools" => Speaker::Description,
        _ => Role::described(name).map_or(Speaker::Tool, Role::speaker),
    }
}

/// What stands between the tokens, if `text` is a template from its first byte and has both a user and an assistant.
/// A system turn after the first spoken one cannot be told from a forgery, and so is a tool's.
pub(super) fn split(text: &str) -> Option<Vec<(Speaker, Range<usize>)>> {
    static COMPILED: [OnceLock<Regex>; FAMILIES.len()] = [const { OnceLock::new() }; FAMILIES.len()];
    let body = text.trim_start();
    let body = BEGINNINGS.iter().find_map(|token| body.strip_prefix(token)).unwrap_or(body).trim_start();
    let index = FAMILIES.iter().position(|family| family.starts.iter().any(|start| body.starts_with(start)))?;
    let tokens = COMPILED[index].get_or_init(|| Regex::new(FAMILIES[index].tokens).expect("the tests compile each"));

    let (mut parts, mut at, mut current) = (Vec::new(), 0, FAMILIES[index].lead);
    let (mut has_user, mut is_answered) = (false, false);
    for token in tokens.captures_iter(body).map(Some).chain([None]) {
        let place = token.as_ref().and_then(|token| token.get(0)).map_or(body.len()..body.len(), |it| it.range());
        let said = body[at..place.start].trim_start();
        if !said.is_empty() {
            let start = text.len() - body.len() + place.start - said.len();
            let is_late = current == Speaker::System && has_user;
            parts.push((if is_late { Speaker::Tool } else { current }, start..start + said.trim_end().len()));
            has_user |= current == Speaker::User;
        }
        current = match token.and_then(|token| token.iter().skip(1).flatten().next()).map(|name| name.as_str()) {
            Some("") => current,
            Some(name) => speaker(name),
            None => Speaker::Tool,
        };
        (at, is_answered) = (place.end, is_answered || (has_user && current == Speaker::Assistant));
    }
    is_answered.then_some(parts)
}
