//! An ELF object, a wasm file, an archive, or a function in memory, as a listing.
#![no_main]

use std::hint::black_box;

use jitcore::disasm::{Files, Program};
use jitcore_fuzz::files::Folder;
use jitcore_fuzz::{accepted, code};

fn list_file(bytes: &[u8]) -> Option<()> {
    let files = accepted(Files::read(Folder::default().write("a", bytes)?))?;
    for item in accepted(Program::new(&files, &|_, _| ()))?.items() {
        black_box((item.name(), item.object(), item.bytes(), item.instructions()));
        black_box(accepted(item.disassemble())?.to_string());
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if code::is_file(bytes) {
        list_file(bytes);
    } else if let Ok(code) = code::describe(bytes) {
        black_box(accepted(code.disassemble()).map(|listing| listing.to_string()));
    }
});
