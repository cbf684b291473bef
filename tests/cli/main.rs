//! Tests of the program as its users run it. They share one binary, since linking is slow.

mod judge;
mod judge_server;
mod review;
mod sanitize;
mod support;
