//! The audit log: a line for each conversation, each line chained to the one before.
//!
//! ```text
//! entry    what a line says about a conversation
//! seal     the end of every line, which forms the chain
//! log      appends, for any number of threads and processes
//! inspect  reads a log back, and finds where its chain breaks
//! ```

mod entry;
mod inspect;
mod log;
mod seal;
#[cfg(test)]
mod tests;

pub(crate) use entry::Entry;
pub use entry::Summary;
pub use inspect::{Inspection, Lines, inspect, is_torn};
pub(crate) use log::{Log, is_log};

const FORMAT_VERSION: u32 = 1;
/// How every line begins, in any version.
const START: &str = "{\"audit\":";

/// Whether `bytes` could begin a line. A power cut may leave NULs in place of what was written.
fn could_start_line(bytes: &[u8]) -> bool {
    bytes.iter().zip(START.bytes()).all(|(&byte, expected)| byte == expected || byte == 0)
}
