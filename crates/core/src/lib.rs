//! The core of [unplant](https://docs.rs/unplant): a record and a policy in; findings, edits and a report out.
//!
//! It knows no file, thread pool, terminal, network or clock. Programs use the `unplant` crate, whose API is stable.
#![forbid(unsafe_code)]

pub mod checks;
pub mod detect;
pub mod edit;
pub mod effect;
pub mod engine;
pub mod error;
pub mod findings;
pub mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod history;
pub mod indicators;
pub mod json;
pub mod offsets;
pub mod policy;
pub mod report;
pub mod rule;
pub mod schema;
pub mod swar;
pub mod text;
mod thresholds;
mod trace;
pub mod transcript;
mod trust;
pub mod vocabulary;
pub mod wording;
