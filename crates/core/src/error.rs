//! The library's errors.

/// Why a policy could not be loaded or a record could not be sanitized.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A rule file, model or setting is invalid.
    #[error("{0}")]
    Policy(String),
    /// The record is not JSON that can be read without ambiguity.
    #[error("{0}")]
    Unreadable(String),
    /// Never returned: JSON with no conversation in it is scanned as a document.
    #[error("no conversation found")]
    NoConversation,
    /// The record was read, but no safe result could be reached.
    #[error("{0}")]
    Withheld(String),
}

impl From<crate::json::SyntaxError> for Error {
    fn from(error: crate::json::SyntaxError) -> Self {
        Self::Unreadable(format!("invalid JSON: {error}"))
    }
}
