//! Reports shown to people and tools. A view scans nothing and edits nothing.
#![forbid(unsafe_code)]

pub mod campaigns;
pub mod diff;
pub mod review;
pub mod sarif;
pub mod text;
pub mod totals;
