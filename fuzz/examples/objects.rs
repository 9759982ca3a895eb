//! One or more objects, through every pass of a link for either CPU.
#![no_main]

use jitcore_fuzz::{linking, pieces};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| linking::link(&pieces(bytes), None));
