//! Listings of programs and shared libraries.

use object::elf;

use crate::handmade::{ADDRESS, CODE, CONSTANT, GLOBAL, Object, WRITABLE};
use crate::{MIB, Trial, long_name};

const MANY: u32 = 40_000;

/// Every section is at address 0, so the last one that has bytes holds every address.
fn library(mut bytes: Vec<u8>) -> Trial {
    bytes[16] = elf::ET_DYN.0 as u8;
    Trial::of(bytes)
}

fn bytes_of(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// An unwind table whose entries all describe address 0. Each has a word for its `augmentation`.
fn frames(augmentation: &[u8], words: impl Iterator<Item = u32>) -> Vec<u8> {
    const FOUR_BYTES: u8 = 3;
    let common = [b"\0\0\0\0\x01zRL", augmentation, b"\0\x01\x01\x01\x02", &[FOUR_BYTES; 2]].concat();
    let mut table = [bytes_of([common.len() as u32]), common].concat();
    for word in words {
        table.extend(bytes_of([17, table.len() as u32 + 4, 0, 1]));
        table.extend([&[4][..], &word.to_le_bytes()].concat());
    }
    table
}

#[test]
fn a_common_unwind_entry_is_not_read_for_every_function() {
    let mut object = Object::new();
    object.section(".eh_frame", CONSTANT, 1, &frames(&[b'S'; MIB as usize], 0..MANY));
    library(object.finish()).gives("disasm input", 0, "");
}

#[test]
fn exception_tables_that_share_their_types_restore_them_once() {
    const TYPES: u32 = 256;
    const TABLES: u32 = 10_000;
    let end = 8 * TABLES + 4 * TYPES;
    let header = |index: u32| {
        let len = end - 8 * index - 5;
        [0xff, 0x9b, len as u8 | 0x80, (len >> 7) as u8 | 0x80, (len >> 14) as u8, 0, 0, 0]
    };
    let mut tables: Vec<u8> = (0..TABLES).flat_map(header).collect();
    tables.extend(bytes_of((0..TYPES).map(|index| (8 * TABLES + 4 * index).wrapping_neg())));
    let mut object = Object::new();
    object.section(".eh_frame", CONSTANT, 1, &frames(b"", (0..TABLES).map(|index| 8 * index)));
    let code = object.section(".text", CODE, 1, &tables);
    let slot = object.relocate(code, [(0, ADDRESS, 0, 0)]);
    object.sections[slot as usize].flags = CONSTANT.0;
    library(object.finish()).gives("disasm input", 0, "");
}

#[test]
fn packed_relocations_cannot_cover_the_same_words_again_and_again() {
    let mut object = Object::new();
    let data = object.section(".data", WRITABLE, 8, &[0; 512]);
    let table =
        object.table(elf::SHT_RELR, data, &bytes_of([0, 0, u32::MAX, u32::MAX]).repeat(MANY as usize));
    object.sections[table as usize].flags = CONSTANT.0;
    library(object.finish()).gives("disasm input", 2, "more places than");
}

/// Adds one symbol for the loader, and its version.
fn with_versions(object: &mut Object) {
    let symbols = object.table(elf::SHT_DYNSYM, 0, &[0; 24]);
    object.sections[symbols as usize].link = 1;
    let versions = object.table(elf::SHT_GNU_VERSYM, 0, &[0; 2]);
    object.sections[versions as usize].link = symbols;
}

#[test]
fn versions_cannot_be_listed_without_end() {
    // Each needed library has 65,535 versions, all of them the table's last entry.
    let mut needs = bytes_of((0..MANY).flat_map(|index| [0xffff_0001, 0, 16 * (MANY - index), 16]));
    needs.extend([0; 16]);
    let mut object = Object::new();
    with_versions(&mut object);
    object.table(elf::SHT_GNU_VERNEED, 0, &needs);
    library(object.finish()).gives("disasm input", 2, "the length of the names");

    let mut object = Object::new();
    let name = object.name(long_name());
    with_versions(&mut object);
    object.table(
        elf::SHT_GNU_VERDEF,
        0,
        &bytes_of([1, 0x1_0002, 0, 20, 28, name, 0]).repeat(10 * MANY as usize),
    );
    library(object.finish()).gives("disasm input", 2, "the length of the names");
}

#[test]
fn a_long_name_is_not_read_for_every_import_of_a_stripped_file() {
    let mut object = Object::new();
    let name = object.name(long_name());
    let symbols = bytes_of([name, GLOBAL.into(), 0, 0, 0, 0]).repeat(MANY as usize);
    let table = object.table(elf::SHT_DYNSYM, 0, &symbols);
    object.sections[table as usize].link = 1;
    let mut bytes = object.finish();
    let own_symbols = u64::from_le_bytes(*bytes[40..].first_chunk().unwrap()) as usize + 2 * 64;
    bytes[own_symbols + 4] = elf::SHT_NULL.0 as u8;
    library(bytes).gives("disasm input", 2, "the length of the names");
}
