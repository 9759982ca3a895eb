//! A `.wasmtime.stackmap` section.
#![no_main]

use std::hint::black_box;

use jitcore::stackmap::{Format, wasmtime};
use jitcore_fuzz::{accepted, stack_maps};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    stack_maps::index(Format::Wasmtime, bytes);
    let Some(section) = accepted(wasmtime::Section::parse(bytes)) else { return };
    assert_eq!(section.iter().count(), section.len());
    for (pc, record) in section.iter() {
        assert!(section.lookup(pc).unwrap().offsets().eq(record.offsets()));
        black_box(record.slots(record.stack_pointer(0x1000)).count());
    }
});
