//! Tests of the program as its users run it. They share one binary, since linking is slow.

mod audit;
mod bad_input;
mod check;
mod config;
mod detection;
mod formats;
mod gate;
mod interruption;
mod invariants;
mod judge;
mod judge_server;
mod leaks;
mod learning;
mod library;
mod man;
mod overwriting;
mod persistence;
mod readme;
mod released;
mod review;
mod review_dir;
mod rules;
mod sanitize;
mod support;
mod verify;
mod walk;
