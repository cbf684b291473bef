#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| unplant_core::fuzzing::engine(bytes));
