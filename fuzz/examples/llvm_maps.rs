//! An `.llvm_stackmaps` section.
#![no_main]

use std::hint::black_box;

use jitcore::stackmap::{Format, llvm};
use jitcore_fuzz::{accepted, stack_maps};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    stack_maps::index(Format::Llvm, bytes);
    let Some(section) = accepted(llvm::Section::parse(bytes)) else { return };
    for record in section.records() {
        black_box((record.id(), record.offset(), record.function()));
        black_box((record.locations().iter().collect::<Vec<_>>(), record.live_outs().collect::<Vec<_>>()));
        if let Some(statepoint) = record.statepoint() {
            let lists = [statepoint.deopt, statepoint.allocas];
            black_box(lists.map(|list| list.iter().collect::<Vec<_>>()));
            black_box(statepoint.pairs().collect::<Vec<_>>());
        }
    }
});
