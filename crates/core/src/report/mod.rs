//! Findings and edits to a report, and to the envelope.

mod assemble;
pub mod envelope;
mod sentence;

pub use assemble::assemble;
