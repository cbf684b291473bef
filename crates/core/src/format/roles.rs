//! Role names across formats.

use super::Hints;
use crate::json::snake_case;
use crate::vocabulary::Speaker;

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

    /// An unknown role is as untrusted as a tool.
    pub fn or_untrusted(name: Option<&str>, hints: &Hints) -> Self {
        name.and_then(|name| Self::named(name, hints)).unwrap_or(Self::Speaks(Speaker::Tool))
    }

    pub fn speaker(self) -> Speaker {
        match self {
            Self::Speaks(speaker) => speaker,
            Self::Call => Speaker::Assistant,
            Self::Result => Speaker::Tool,
        }
    }
}
