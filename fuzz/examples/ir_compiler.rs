//! IR text that is changed a word at a time, through the built-in compiler and a link.
#![no_main]

use jitcore_fuzz::ir;

libfuzzer_sys::fuzz_target!(|text: &[u8]| ir::compile(text));

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], len: usize, longest: usize, seed: u32| {
    let text = str::from_utf8(&bytes[..len]).ok().filter(|_| !seed.is_multiple_of(8));
    match text.and_then(|text| ir::mutate(text, seed)).filter(|text| text.len() <= longest) {
        Some(text) => {
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, len, longest),
    }
});
