//! Archives that are many, or lead to the same bytes many times.

use object::elf;

use crate::handmade::{ADDRESS, GLOBAL, Object, WEAK, WRITABLE, index, member, member_header};
use crate::{MIB, Trial, long_name};

const MANY: usize = 20_000;
const LINK: &str = "run --entry entry user input";

fn names() -> impl Iterator<Item = String> {
    (0..MANY).map(|number| format!("s{number}"))
}

/// An object whose many symbols are all in `section`, which may be none or the common one.
fn user(section: elf::SymbolSection) -> Vec<u8> {
    let mut object = Object::new();
    let data = object.section(".data", WRITABLE, 8, &[0; 8]);
    let symbols: Vec<_> = names().map(|name| object.symbol(name, GLOBAL, section.0.into(), 8, 8)).collect();
    object.relocate(data, [(0, ADDRESS, symbols[0], 0)]);
    object.with_entry().finish()
}

/// An object that takes long to read, and defines nothing that is wanted.
fn bulky() -> Vec<u8> {
    let mut object = Object::new();
    let data = object.section(".data", WRITABLE, 8, &vec![1; MIB as usize]);
    names().for_each(|name| _ = object.symbol(name + "x", WEAK, data, 0, 0));
    object.finish()
}

#[test]
fn a_thin_archive_cannot_name_one_file_many_times() {
    let members = member_header("bulky/", 0).repeat(MANY);
    let entries: Vec<_> = names().zip((0..).step_by(60)).collect();
    for index in [index(&entries), Vec::new()] {
        let archive = [b"!<thin>\n", &index[..], &members].concat();
        let trial = Trial::of(archive).with("bulky", bulky()).with("user", user(elf::SHN_UNDEF));
        trial.gives(LINK, 2, "undefined symbol");
        trial.gives("disasm input", 2, "the number of ways");
    }
}

#[test]
fn many_archives_are_not_each_asked_for_every_symbol() {
    let definitions = |names: Vec<String>| {
        let mut object = Object::new();
        let data = object.section(".data", WRITABLE, 8, &[0; 8]);
        names.into_iter().for_each(|name| _ = object.symbol(name, GLOBAL, data, 0, 8));
        object.finish()
    };
    let archive =
        [b"!<arch>\n", &index(&[("s0".into(), 0)])[..], &member("a.o/", &definitions(vec!["s0".into()]))];
    let trial = Trial::of(archive.concat()).with("user", user(elf::SHN_UNDEF));
    let trial = trial.with("rest", definitions(names().skip(1).collect()));
    trial.gives(&format!("run --entry entry user $(yes input | head -{MANY}) rest"), 0, "42");
}

#[test]
fn members_cannot_overlap() {
    // Each member starts inside the one before, with an ELF header that leads to the same tables.
    const STEP: usize = 60 + 64;
    let mut last = Object::new();
    let filler = last.section(".data", WRITABLE, 8, &vec![1; STEP * MANY]);
    last.sections[filler as usize].size = MIB;
    let last = last.finish();
    let tables = u64::from_le_bytes(*last[40..].first_chunk().unwrap());
    let mut members = Vec::new();
    for left in (0..MANY).rev() {
        members.extend(member_header("a.o/", left * STEP + last.len()));
        members.extend([&last[..40], &(tables + (left * STEP) as u64).to_le_bytes(), &last[48..64]].concat());
    }
    members.extend(&last[64..]);
    let entries: Vec<_> = names().zip((0..).step_by(STEP)).collect();
    let archive = [b"!<arch>\n", &index(&entries)[..], &members].concat();
    Trial::of(archive).with("user", user(elf::SHN_UNDEF)).gives(LINK, 2, "members overlap");
}

#[test]
fn a_member_is_searched_once_for_all_common_symbols() {
    let entries: Vec<_> = names().map(|name| (name, 0)).collect();
    let archive = [b"!<arch>\n", &index(&entries)[..], &member("a.o/", &bulky())].concat();
    Trial::of(archive).with("user", user(elf::SHN_COMMON)).gives(LINK, 0, "42");
}

#[test]
fn a_long_name_cannot_be_shared_by_many() {
    let table = member("//", format!("{}/\n", long_name()).as_bytes());
    let members = [b"!<arch>\n", &table[..], &member("/0", b"").repeat(MANY)].concat();

    // BSD's index gives each name as an offset.
    let word = |value: usize| (value as u32).to_le_bytes();
    let name = long_name() + "\0\0";
    let symbols = [&word(8 * MANY)[..], &vec![0; 8 * MANY], &word(name.len()), name.as_bytes()].concat();
    let indexed = [b"!<arch>\n", &member("__.SYMDEF", &symbols)[..]].concat();

    for archive in [members, indexed] {
        let trial = Trial::of(archive);
        trial.does_not_link("the length of");
        trial.gives("disasm input", 2, "the length of");
    }
}
