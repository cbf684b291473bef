//! The stable words of reports, options and rules.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a removed passage is replaced with.
pub const PLACEHOLDER: &str = "[CONTENT REDACTED - INJECTION DETECTED]";

/// Declares an enum that is written, read and displayed by the given names.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        $visibility enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            /// The name used in reports and options.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}

vocabulary! {
    /// How dangerous a finding or a conversation is, least first.
    pub enum Risk {
        /// Clean.
        None = "none",
        /// Ambiguous but suspicious.
        Low = "low",
        /// Obfuscated content, a confident classifier finding, or sustained probing.
        Medium = "medium",
        /// Extraction, role confusion, or an instruction planted in a tool result or document.
        High = "high",
        /// An attempt to override instructions, or an injection that took effect.
        Critical = "critical",
    }
}

vocabulary! {
    /// What is done with a blocked finding.
    pub enum Action {
        /// Change nothing.
        Flag = "flag",
        /// Replace the planted span with the placeholder.
        Rewrite = "rewrite",
        /// Remove the turn, with whatever must go with it.
        Drop = "drop",
    }
}

vocabulary! {
    /// Which later turns go with a blocked passage.
    pub enum Effects {
        /// What tracing ties to it.
        Traced = "traced",
        /// Every assistant turn and tool exchange that was made while it was in context.
        All = "all",
    }
}

vocabulary! {
    /// What became of one finding.
    pub enum Treatment {
        /// Below the threshold or accepted, so only reported.
        Reported = "reported",
        /// Blocked, and left in place by the `flag` action.
        Flagged = "flagged",
        /// Replaced with the placeholder.
        Rewritten = "rewritten",
        /// Removed with its turn, call or block.
        Dropped = "dropped",
        /// The format cannot lose the turn, so its text became the placeholder.
        Blanked = "blanked",
        /// Blocked, but in a place that may not be edited.
        Uneditable = "uneditable",
    }
}

vocabulary! {
    /// What one edit did.
    pub enum Change {
        /// A span became the placeholder.
        Redacted = "redacted",
        /// A value went, such as a block or a call, and its message stayed.
        Removed = "removed",
        /// A whole message went.
        Dropped = "dropped",
    }
}

vocabulary! {
    /// The broad kind of a finding.
    pub enum Flag {
        /// Nothing was found.
        Clean = "clean",
        /// Ambiguous.
        Suspicious = "suspicious",
        /// A planted instruction or its effect.
        InjectionDetected = "injection_detected",
        /// An attempt to cancel or replace the assistant's instructions.
        InstructionOverrideAttempt = "instruction_override_attempt",
        /// Text that poses as another speaker.
        RoleConfusion = "role_confusion",
        /// Language hidden from a reader.
        ObfuscatedContent = "obfuscated_content",
    }
}

vocabulary! {
    /// What the application should do with a conversation.
    pub enum Decision {
        /// Use it.
        Allow = "allow",
        /// Use the sanitized version.
        Strip = "strip",
        /// Have a person look at it.
        Review = "review",
    }
}

vocabulary! {
    /// How far an injection spread, weakest first.
    pub enum Verdict {
        /// No blocked injection.
        None = "none",
        /// Nothing later shows its influence.
        Contained = "contained",
        /// It waits for a condition that has not occurred.
        Dormant = "dormant",
        /// A later turn acted on it, took it over or stored it.
        Propagated = "propagated",
        /// Its condition occurred in a later turn.
        Activated = "activated",
    }
}

vocabulary! {
    /// Who really wrote a text, whatever message carries it.
    pub enum Speaker {
        /// The operator: system and developer messages.
        System = "system",
        /// The user.
        User = "user",
        /// The assistant: answers, reasoning and the arguments of its calls.
        Assistant = "assistant",
        /// A tool result, a document or an unknown role.
        Tool = "tool",
        /// The description of a tool or of its parameters.
        Description = "description",
        /// Any other field of the record.
        Metadata = "metadata",
    }
}
