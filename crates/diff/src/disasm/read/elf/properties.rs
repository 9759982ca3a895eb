//! What sections and symbols say of themselves.

use jitcore_link::input;
use object::{LittleEndian as LE, elf};

use crate::disasm::unit::Content;

/// A symbol's binding, visibility and kind, as an assembler would spell them.
pub fn words(symbol: &input::Symbol, is_writable: bool) -> [&'static str; 3] {
    let binding = match symbol.st_bind() {
        elf::STB_LOCAL => ".local",
        elf::STB_GLOBAL => ".global",
        elf::STB_WEAK => ".weak",
        _ => ".unique",
    };
    let visibility = match symbol.st_visibility() {
        elf::STV_DEFAULT => "",
        elf::STV_PROTECTED => " protected",
        _ => " hidden",
    };
    let kind = match symbol.st_type() {
        elf::STT_GNU_IFUNC => " indirect",
        elf::STT_TLS => " thread-local",
        _ if is_writable => " writable",
        _ => "",
    };
    [binding, visibility, kind]
}

/// Whether it is a section that compilers choose for themselves.
pub fn is_ordinary(name: &[u8]) -> bool {
    const ORDINARY: [&str; 11] = [
        ".text",
        ".data",
        ".bss",
        ".rodata",
        ".tdata",
        ".tbss",
        ".ltext",
        ".ldata",
        ".lbss",
        ".lrodata",
        ".gcc_except_table",
    ];
    let rest = ORDINARY.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()));
    matches!(rest, Some([] | [b'.', ..]))
}

pub fn content(header: &input::SectionHeader, name: &[u8]) -> Content {
    let has = |flag| header.sh_flags.get(LE).contains(flag);
    let (kind, entry_size) = (header.sh_type.get(LE), header.sh_entsize.get(LE));
    if !has(elf::SHF_ALLOC) || kind == elf::SHT_NOTE || matches!(name, b".eh_frame" | b".sframe") {
        Content::Ignored
    } else if kind == elf::SHT_NOBITS {
        Content::Variables
    } else if has(elf::SHF_EXECINSTR) {
        Content::Code
    } else if has(elf::SHF_WRITE)
        && !name.starts_with(b".data.rel.ro")
        && !name.starts_with(b".gcc_except_table")
    {
        Content::Variables
    } else if !has(elf::SHF_MERGE) || !(1..=u16::MAX.into()).contains(&entry_size) {
        Content::Pool
    } else if has(elf::SHF_STRINGS) {
        Content::Strings(entry_size)
    } else {
        Content::Records(entry_size)
    }
}
