//! Any ELF file as a flat image, with its relocations applied.
#![no_main]

use std::ffi::CStr;
use std::hint::black_box;

use jitcore::image::{Image, Options, Selection};
use jitcore_fuzz::accepted;

fn resolver(name: &CStr) -> Option<u64> {
    [Some(0x7f00_0000_0000), Some(0x2000), Some(u64::MAX), Some(0x4000_0000)][name.count_bytes() % 4]
        .filter(|_| !name.to_bytes().ends_with(b"w"))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The header's padding, which no reader looks at, chooses the options.
    let choice = |index: usize, count: usize| bytes.get(9 + index).map_or(0, |&it| usize::from(it) % count);
    let origin = [0, 0x40_0000, u64::MAX - 0xfff][choice(0, 3)];
    let options = Options::default()
        .selection([Selection::All, Selection::Allocated, Selection::Progbits][choice(1, 3)])
        .min_alignment([0, 128][choice(2, 2)])
        .origin(origin)
        .size_limit(1 << 20);
    let Some(mut image) = accepted(Image::new(bytes, &options)) else { return };
    assert!(image.relocations().iter().all(|relocation| relocation.site <= image.bytes().len() as u64));
    black_box((image.section(".text"), image.symbol("entry")));

    let base = origin.wrapping_add([0x1000_0000, 0, 0x7f00_0000_0000, !0xfff][choice(3, 4)]);
    if let Some(applied) = accepted(image.apply(base, resolver)) {
        assert!((image.bytes().len()..=image.applied_size_bound().unwrap()).contains(&applied.len()));
    }
    accepted(image.resolve(resolver));
});
