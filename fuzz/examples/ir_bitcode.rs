//! Bitcode, through the reader and all that relies on it.
#![no_main]

libfuzzer_sys::fuzz_target!(|bitcode: &[u8]| jitcore_fuzz::ir::compile(bitcode));
