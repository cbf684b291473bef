//! Where conversations and reports are kept: files, streams and containers to records, and back.
#![forbid(unsafe_code)]
// Each container uses its own part of what they share.
#![cfg_attr(not(all(feature = "parquet", feature = "sqlite", feature = "zip")), allow(unused))]

pub mod container;
pub mod input;
mod kind;
pub mod origin;
pub mod output;
pub mod reports;
mod shape;
pub mod walk;
