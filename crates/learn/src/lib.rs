//! Work on labelled conversations: measuring the detector, and fitting its classifier.
#![forbid(unsafe_code)]

pub mod eval;
mod labelled;
pub mod train;

pub use labelled::{Labelled, read};
