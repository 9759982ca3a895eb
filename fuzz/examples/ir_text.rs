//! IR text, through the reader and the verifier.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Err(error) = jitcore_ir::read(text) {
        std::hint::black_box(error.place(text));
    }
});
