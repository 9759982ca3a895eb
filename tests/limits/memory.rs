//! Running out of address space is an error, wherever in the work it happens.

use object::elf::{self, SectionFlags};

use crate::handmade::{ADDRESS, CODE, CONSTANT, FUNCTION, GLOBAL, Object, WRITABLE, index, leb};
use crate::{MIB, Trial};

/// Raises the cap until the command gives `code` for a reason other than memory. `Trial::run` fails on any abort.
#[track_caller]
pub fn sweep_trial(trial: Trial, arguments: &str, code: i32) {
    let mut trial = Trial { address_space: 48 * MIB, resident: u64::MAX, ..trial };
    let mut refusals = 0;
    while let Some((found, output)) = trial.run(arguments) {
        if !output.contains("memory") && !output.contains("no room") {
            return assert!(found == code && refusals > 0, "{found} after {refusals} refusals: {output}");
        }
        assert!(found == 2 && trial.address_space < 4 << 30, "{found}: {output}");
        refusals += 1;
        trial.address_space += trial.address_space / 3;
    }
}

#[track_caller]
fn sweep(bytes: Vec<u8>, arguments: &str, code: i32) {
    sweep_trial(Trial::of(bytes).with("empty", Object::new().finish()), arguments, code);
}

fn object<T>(build: impl FnOnce(&mut Object) -> T) -> Vec<u8> {
    let mut object = Object::new();
    build(&mut object);
    object.with_entry().finish()
}

const LINK: &str = "run --entry entry input";
/// The sides are read at once, and two large ones would race for the memory.
const DIFF: &str = "diff input empty";

#[test]
fn symbols() {
    let bytes = object(|it| {
        let data = it.section(".data", WRITABLE, 1, &[0; 8]);
        (0..150_000).for_each(|number| _ = it.symbol(format!("s{number}"), GLOBAL, data, 0, 1));
    });
    sweep(bytes.clone(), LINK, 0);
    sweep(bytes, DIFF, 1);
}

#[test]
fn sections() {
    let bytes = object(|it| {
        let first = it.zeroes("set", WRITABLE, 1);
        it.repeat(first, 300_000);
    });
    sweep(bytes.clone(), LINK, 0);
    sweep(bytes, "image input --output /dev/null", 0);
}

#[test]
fn compact_relocations() {
    let count = 1_000_000;
    let bytes = object(|it| {
        let data = it.section(".data", WRITABLE, 8, &[0; 8]);
        it.table(elf::SHT_CREL, data, &[leb(count << 3 | 4), vec![0; count]].concat())
    });
    sweep(bytes.clone(), LINK, 0);
    sweep(bytes, "image input --base 0 --output /dev/null", 0);
}

#[test]
fn thread_local_data() {
    let flags = SectionFlags(WRITABLE.0 | elf::SHF_TLS.0);
    sweep(object(|it| it.section(".tdata", flags, 8, &vec![1; 32 << 20])), LINK, 0);
}

#[test]
fn an_archive_index() {
    let entries: Vec<_> = (0..300_000).map(|number| (format!("{number}"), 0)).collect();
    sweep([b"!<arch>\n", &index(&entries)[..], &[0; 60]].concat(), LINK, 2);
}

#[test]
fn zeroes_in_an_image() {
    sweep(object(|it| it.zeroes(".bss", WRITABLE, 200 * MIB)), "image input --base 0 --output /dev/null", 0);
}

#[test]
fn code_and_strings_in_a_comparison() {
    let code = object(|it| {
        let text = it.section(".text.long", CODE, 4, &vec![0x50; 1 << 20]);
        it.symbol("long", FUNCTION, text, 0, 1 << 20)
    });
    sweep(code, DIFF, 1);
    let strings = object(|it| {
        let flags = SectionFlags(CONSTANT.0 | elf::SHF_MERGE.0 | elf::SHF_STRINGS.0);
        let section = it.section(".rodata.str", flags, 1, &vec![0; 150_000]);
        it.sections[section as usize].entry_size = 1;
        it.relocate(section, [(0, ADDRESS, 0, 0)])
    });
    sweep(strings, DIFF, 1);
    sweep(vec![0x50; 400_000], "disasm --raw x86-64 input", 0);
}
