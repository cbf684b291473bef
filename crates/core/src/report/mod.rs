//! Findings and edits to a report, and to the envelope.

mod assemble;
mod brought;
mod edits;
pub mod envelope;
mod provenance;
mod quoting;
mod sentence;

pub(crate) use assemble::assemble;
pub(crate) use edits::list as edits;
pub use quoting::{conceal, is_quotable};
