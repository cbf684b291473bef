//! Work on labelled conversations: measuring the detector, and fitting its classifier.

pub(crate) mod eval;
mod labelled;
pub(crate) mod train;

pub(crate) use labelled::{Labelled, read};
