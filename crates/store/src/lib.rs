//! Where conversations and reports are kept: files and streams in, records out.
#![forbid(unsafe_code)]

pub mod input;
pub mod reports;
pub mod walk;
