//! An object, an archive that it draws on, and a thin archive's member; or a linker script.
#![no_main]

use std::hint::black_box;

use jitcore_fuzz::files::{Folder, is_thin};
use jitcore_fuzz::{linking, pieces, script_inputs};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The files that a script names are not opened: they could be any library on the machine.
    black_box(script_inputs(bytes));
    match &pieces(bytes)[..] {
        inputs @ [object, archive, member] if is_thin(archive) && !is_thin(object) => {
            let folder = Folder::default();
            folder.write("member.o", member);
            linking::link(&inputs[..2], folder.write("thin.a", archive).as_deref());
        }
        inputs => linking::link(inputs, None),
    }
});
