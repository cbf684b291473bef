//! The risk report and its renderings.

mod assemble;
pub(crate) mod baseline;
pub(crate) mod diff;
pub(crate) mod envelope;
mod record;
pub(crate) mod sarif;
mod sentence;
pub(crate) mod stored;
pub(crate) mod text;
pub(crate) mod totals;

pub(crate) use assemble::assemble;
pub use record::{Chain, Link, Persistence, Receipt, Repair, Report, SecurityFlag, Trigger, Uninspected};
pub(crate) use record::{Excerpt, Failure, Line, SCHEMA_VERSION, evidence};
