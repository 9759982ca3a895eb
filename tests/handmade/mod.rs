//! Files that no tool would write, built field by field.
#![allow(dead_code, reason = "each test program uses a part of this")]

use object::elf::{self, Machine, RelocationType, SectionFlags, SectionType};

const IS_AARCH64: bool = cfg!(target_arch = "aarch64");
pub const HOST: Machine = if IS_AARCH64 { elf::EM_AARCH64 } else { elf::EM_X86_64 };
pub const ADDRESS: RelocationType = if IS_AARCH64 { elf::R_AARCH64_ABS64 } else { elf::R_X86_64_64 };
const RETURN_42: &[u8] =
    if IS_AARCH64 { b"\x40\x05\x80\x52\xc0\x03\x5f\xd6" } else { b"\xb8\x2a\0\0\0\xc3\x90\x90" };

pub const CONSTANT: SectionFlags = elf::SHF_ALLOC;
pub const WRITABLE: SectionFlags = SectionFlags(elf::SHF_ALLOC.0 | elf::SHF_WRITE.0);
pub const CODE: SectionFlags = SectionFlags(elf::SHF_ALLOC.0 | elf::SHF_EXECINSTR.0);

/// Values of `st_info`.
pub const LOCAL: u8 = 0x00;
pub const GLOBAL: u8 = 0x11;
pub const FUNCTION: u8 = 0x12;
pub const WEAK: u8 = 0x21;

/// The sections that every object starts with.
const STRINGS: u32 = 1;
const SYMBOLS: u32 = 2;
const ENTRY: u32 = 3;

#[derive(Clone, Copy, Default)]
pub struct Section {
    pub name: u32,
    pub kind: u32,
    pub flags: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
}

/// An ELF64 relocatable object. Local symbols must be added first.
pub struct Object {
    pub machine: Machine,
    pub sections: Vec<Section>,
    contents: Vec<u8>,
    strings: Vec<u8>,
    symbols: Vec<u8>,
    locals: u32,
}

impl Object {
    pub fn new() -> Self {
        let sections = vec![Section::default(); 4];
        Self {
            machine: HOST,
            sections,
            contents: vec![0; 64],
            strings: vec![0],
            symbols: vec![0; 24],
            locals: 1,
        }
    }

    pub fn name(&mut self, name: impl AsRef<[u8]>) -> u32 {
        let start = self.strings.len();
        self.strings.extend([name.as_ref(), b"\0"].concat());
        start as u32
    }

    pub fn add(&mut self, section: Section) -> u32 {
        self.sections.push(section);
        self.sections.len() as u32 - 1
    }

    fn store(&mut self, kind: SectionType, bytes: &[u8]) -> Section {
        let offset = self.contents.len() as u64;
        self.contents.extend(bytes);
        Section { kind: kind.0, offset, size: bytes.len() as u64, ..Section::default() }
    }

    pub fn section(&mut self, name: &str, flags: SectionFlags, align: u64, bytes: &[u8]) -> u32 {
        let section =
            Section { name: self.name(name), flags: flags.0, align, ..self.store(elf::SHT_PROGBITS, bytes) };
        self.add(section)
    }

    pub fn zeroes(&mut self, name: &str, flags: SectionFlags, size: u64) -> u32 {
        let (name, kind) = (self.name(name), elf::SHT_NOBITS.0);
        self.add(Section { name, kind, flags: flags.0, size, ..Section::default() })
    }

    /// A table that is linked to the symbols.
    pub fn table(&mut self, kind: SectionType, info: u32, bytes: &[u8]) -> u32 {
        let section = Section { link: SYMBOLS, info, ..self.store(kind, bytes) };
        self.add(section)
    }

    /// Each entry is an offset, a type, a symbol and an addend.
    pub fn relocate(
        &mut self,
        section: u32,
        entries: impl IntoIterator<Item = (u64, RelocationType, u32, i64)>,
    ) -> u32 {
        let words = entries.into_iter().flat_map(|(offset, kind, symbol, addend)| {
            [offset, u64::from(symbol) << 32 | u64::from(kind.0), addend as u64]
        });
        self.table(elf::SHT_RELA, section, &words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
    }

    /// Adds more headers like that of `section`.
    pub fn repeat(&mut self, section: u32, times: usize) {
        self.sections.extend(vec![self.sections[section as usize]; times]);
    }

    pub fn symbol_named(&mut self, name: u32, info: u8, section: u32, value: u64, size: u64) -> u32 {
        let head = u64::from(name) | u64::from(info) << 32 | u64::from(u16::try_from(section).unwrap()) << 48;
        self.symbols.extend([head, value, size].into_iter().flat_map(u64::to_le_bytes));
        self.locals += u32::from(info >> 4 == 0);
        self.symbols.len() as u32 / 24 - 1
    }

    pub fn symbol(&mut self, name: impl AsRef<[u8]>, info: u8, section: u32, value: u64, size: u64) -> u32 {
        let name = self.name(name);
        self.symbol_named(name, info, section, value, size)
    }

    /// Defines `long entry(void)`, which gives 42.
    pub fn with_entry(mut self) -> Self {
        self.section(".text", CODE, 4, RETURN_42);
        self.sections.swap_remove(ENTRY as usize);
        self.symbol("entry", FUNCTION, ENTRY, 0, RETURN_42.len() as u64);
        self
    }

    pub fn finish(mut self) -> Vec<u8> {
        let (strings, symbols) = (std::mem::take(&mut self.strings), std::mem::take(&mut self.symbols));
        self.sections[STRINGS as usize] = self.store(elf::SHT_STRTAB, &strings);
        self.sections[SYMBOLS as usize] =
            Section { link: STRINGS, info: self.locals, ..self.store(elf::SHT_SYMTAB, &symbols) };
        // The count goes where it may be of any size.
        self.sections[0].size = self.sections.len() as u64;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let header = [
            u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0"),
            0,
            pair(u32::from(elf::ET_REL.0) | u32::from(self.machine.0) << 16, 1),
            0,
            0,
            self.contents.len() as u64,
            pair(0, 64),
            pair(64 << 16, STRINGS << 16),
        ];
        self.contents.splice(..64, header.into_iter().flat_map(u64::to_le_bytes));
        for it in self.sections {
            let words = [
                pair(it.name, it.kind),
                it.flags,
                0,
                it.offset,
                it.size,
                pair(it.link, it.info),
                it.align,
                it.entry_size,
            ];
            self.contents.extend(words.map(u64::to_le_bytes).as_flattened());
        }
        self.contents
    }
}

pub fn member_header(name: &str, size: usize) -> Vec<u8> {
    format!("{name:16}{:12}{:6}{:6}{:8}{size:<10}`\n", 0, 0, 0, 644).into_bytes()
}

pub fn member(name: &str, bytes: &[u8]) -> Vec<u8> {
    [&member_header(name, bytes.len()), bytes, &b"\n"[..bytes.len() % 2]].concat()
}

/// A GNU archive's index. Each offset is counted from the index's end.
pub fn index(entries: &[(String, usize)]) -> Vec<u8> {
    let names: Vec<u8> = entries.iter().flat_map(|(name, _)| name.bytes().chain([0])).collect();
    let end = 8 + 60 + (4 + 4 * entries.len() + names.len()).next_multiple_of(2);
    let words = [entries.len()].into_iter().chain(entries.iter().map(|(_, offset)| end + offset));
    member("/", &words.flat_map(|word| (word as u32).to_be_bytes()).chain(names).collect::<Vec<_>>())
}

pub fn leb(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// A wasm file, from the id of each section, one entry, and how often that is repeated.
pub fn wasm(sections: &[(u8, &[u8], usize)]) -> Vec<u8> {
    let mut file = b"\0asm\x01\0\0\0".to_vec();
    for &(id, entry, count) in sections {
        let contents = [leb(count), entry.repeat(count)].concat();
        file.extend([vec![id], leb(contents.len()), contents].concat());
    }
    file
}

/// An object with its headers edited.
pub fn with_headers(
    mut bytes: Vec<u8>,
    edit: fn(&mut elf::FileHeader64<object::LittleEndian>, &mut [elf::SectionHeader64<object::LittleEndian>]),
) -> Vec<u8> {
    let (header, rest) =
        object::from_bytes_mut::<elf::FileHeader64<object::LittleEndian>>(&mut bytes).unwrap();
    let table = &mut rest[header.e_shoff.get(object::LittleEndian) as usize - size_of_val(header)..];
    let count = table.len() / size_of::<elf::SectionHeader64<object::LittleEndian>>();
    edit(header, object::slice_from_bytes_mut(table, count).unwrap().0);
    bytes
}
