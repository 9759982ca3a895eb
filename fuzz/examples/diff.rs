//! Two files, or two functions in memory, compared. Each must also be equivalent to itself.
#![no_main]

use std::hint::black_box;

use jitcore::diff::{Comparison, Lines, near_diff};
use jitcore::disasm::{Files, Program};
use jitcore_fuzz::files::Folder;
use jitcore_fuzz::{accepted, code, pieces};

fn compare_files(a: &[u8], b: &[u8]) -> Option<()> {
    let (folder, quiet) = (Folder::default(), &|_, _| ());
    let a = accepted(Files::read(folder.write("a", a)?))?;
    let b = accepted(Files::read(folder.write("b", b)?))?;
    let (a, b) = (accepted(Program::new(&a, quiet))?, accepted(Program::new(&b, quiet))?);
    assert!(Comparison::new(&a, &a, quiet).unwrap().is_equivalent());
    let mut lines = Lines::default();
    for entry in &accepted(Comparison::new(&a, &b, quiet))?.entries {
        lines.visit(entry, 1, |line| _ = black_box(line));
    }
    Some(())
}

fn compare_functions(a: &[u8], b: &[u8]) -> Option<()> {
    let (a, b) = (code::describe(a).ok()?, code::describe(b).ok()?);
    assert!(accepted(near_diff(&a, &a))?.is_equivalent());
    black_box(accepted(near_diff(&a, &b))?);
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let [a, b] = &pieces(bytes)[..] {
        let compare = if code::is_file(a) { compare_files } else { compare_functions };
        compare(a, b);
    }
});
