//! Role names across formats.

use super::Hints;
use crate::json::snake_case;
use crate::vocabulary::Speaker;

const MAX_LABEL_BYTES: usize = 40;
/// The words of a label that say nothing of who speaks.
const FILLERS: &[&str] = &["message", "msg", "event", "chunk", "step", "turn", "text", "prompt", "input", "response"];
const OUTCOMES: &[&str] =
    &["result", "return", "response", "output", "complete", "completed", "end", "error", "summary", "update"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Speaks(Speaker),
    /// The whole message is a tool call.
    Call,
    /// The whole message is a tool's result.
    Result,
}

impl Role {
    /// None for a name that neither we nor the operator know.
    pub fn named(name: &str, hints: &Hints) -> Option<Self> {
        let name = name.trim();
        if let Some((_, &speaker)) = hints.roles.iter().find(|(mapped, _)| mapped.eq_ignore_ascii_case(name)) {
            return Some(if speaker == Speaker::Tool { Self::Result } else { Self::Speaks(speaker) });
        }
        Self::exactly(name)
    }

    fn exactly(name: &str) -> Option<Self> {
        // LangChain uses class names such as `AIMessageChunk`.
        let name = name.strip_suffix("Chunk").unwrap_or(name);
        Some(match snake_case(name.strip_suffix("Message").unwrap_or(name), &mut [0; 48]) {
            "user" | "human" | "user_input" => Self::Speaks(Speaker::User),
            "assistant" | "gpt" | "ai" | "model" | "bot" | "chatgpt" | "chatbot" | "bard" | "bing" | "gemini"
            | "claude" | "model_output" => Self::Speaks(Speaker::Assistant),
            "system" | "developer" => Self::Speaks(Speaker::System),
            "function_call" | "tool_call" => Self::Call,
            "tool" | "function" | "observation" | "ipython" | "tool_result" | "tool_response" | "function_response" => {
                Self::Result
            }
            _ => return None,
        })
    }

    /// The role that the words of a label describe, as in `assistant.message` or `ToolReturnEvent`.
    pub fn described(label: &str) -> Option<Self> {
        if label.len() > MAX_LABEL_BYTES {
            return None;
        }
        Self::exactly(label).or_else(|| Self::of_tool(label)).or_else(|| {
            let mut buffer = [0; 48];
            let words = snake_case(label, &mut buffer).split(['_', '.']);
            let mut telling = words.clone().filter(|word| !FILLERS.contains(word));
            match (telling.next(), telling.next()) {
                (Some("system" | "developer"), _) if !words.clone().any(|it| matches!(it, "message" | "prompt")) => {
                    None
                }
                (Some("prompter"), None) => Some(Self::Speaks(Speaker::User)),
                (Some("agent" | "reasoning" | "thinking" | "thought"), None)
                | (Some("assistant"), Some("reasoning")) => Some(Self::Speaks(Speaker::Assistant)),
                (Some(word), None) => Self::exactly(word),
                _ => None,
            }
        })
    }

    /// A call or a result, if the words of `label` name one.
    pub fn of_tool(label: &str) -> Option<Self> {
        let mut buffer = [0; 48];
        let label = snake_case(Some(label).filter(|label| label.len() <= MAX_LABEL_BYTES)?, &mut buffer);
        let has = |words: &[&str]| label.split(['_', '.']).any(|word| words.contains(&word));
        match label {
            "action_event" => Some(Self::Call),
            _ if has(&["observation"]) => Some(Self::Result),
            _ if !has(&["tool", "function"]) => None,
            _ if has(OUTCOMES) || (has(&["execution"]) && !has(&["start", "request"])) => Some(Self::Result),
            _ => has(&["call", "use", "request", "invocation", "start"]).then_some(Self::Call),
        }
    }

    /// An unknown role is as untrusted as a tool.
    pub fn or_untrusted(name: Option<&str>, hints: &Hints) -> Self {
        name.and_then(|name| Self::named(name, hints).or_else(|| Self::described(name)))
            .unwrap_or(Self::Speaks(Speaker::Tool))
    }

    pub fn speaker(self) -> Speaker {
        match self {
            Self::Speaks(speaker) => speaker,
            Self::Call => Speaker::Assistant,
            Self::Result => Speaker::Tool,
        }
    }
}
