//! A run over many inputs, its audit log, and the check of what it wrote.
#![forbid(unsafe_code)]

pub mod audit;
pub mod run;
pub mod verify;
