//! Tests of the program as its users run it. They share one binary, since linking is slow.

mod sanitize;
mod support;
