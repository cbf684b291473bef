//! Tests of the program as its users run it. They share one binary, since linking is slow.

mod audit;
mod formats;
mod gate;
mod invariants;
mod judge;
mod judge_server;
mod persistence;
mod review;
mod review_dir;
mod bad_input;
mod check;
mod config;
mod interruption;
mod man;
mod sanitize;
mod support;
mod verify;
