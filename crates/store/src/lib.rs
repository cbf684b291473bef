//! Where conversations and reports are kept: files and streams in, records out.
#![forbid(unsafe_code)]

pub mod baseline;
pub mod input;
pub mod stored;
