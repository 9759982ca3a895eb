//! An ELF file that describes code that never was in an object.

use std::ops::Range;

use jitcore_link::arch::{Arch, Host};
use jitcore_link::link::eh_frame;
use jitcore_platform::stub_object::file_header;
use object::elf::{self, SectionFlags, SectionType};
use object::{LittleEndian as LE, U16, U32, U64, bytes_of, bytes_of_slice};

use super::{Function, dwarf};
use crate::unwind::frame_pointer::debug_frame;

const HEADER_SIZE: usize = size_of::<elf::FileHeader64<LE>>();

struct Writer {
    bytes: Vec<u8>,
    sections: Vec<elf::SectionHeader64<LE>>,
    /// The names of both sections and symbols. They become the last section.
    names: Vec<u8>,
}

impl Writer {
    fn new() -> Self {
        let mut writer = Self { bytes: vec![0; HEADER_SIZE], sections: Vec::new(), names: Vec::new() };
        writer.add("", elf::SHT_NULL, &[]).sh_offset.set(LE, 0);
        writer
    }

    fn name(&mut self, name: &str) -> U32<LE> {
        let start = self.names.len() as u32;
        self.names.extend(name.bytes().chain([0]));
        U32::new(LE, start)
    }

    fn add(&mut self, name: &str, kind: SectionType, contents: &[u8]) -> &mut elf::SectionHeader64<LE> {
        let header = elf::SectionHeader64 {
            sh_name: self.name(name),
            sh_type: U32::new(LE, kind),
            sh_flags: U64::new(LE, SectionFlags::default()),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, self.bytes.len() as u64),
            sh_size: U64::new(LE, contents.len() as u64),
            sh_link: U32::new(LE, 0),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, 0),
            sh_entsize: U64::new(LE, 0),
        };
        self.bytes.extend(contents);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        let index = self.sections.len();
        self.sections.push(header);
        &mut self.sections[index]
    }

    fn add_text(&mut self, code: &Range<u64>) {
        let text = self.add(".text", elf::SHT_NOBITS, &[]);
        text.sh_flags.set(LE, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
        text.sh_addr.set(LE, code.start);
        text.sh_size.set(LE, code.end - code.start);
    }

    /// For code in the last section of code.
    fn symbol(&mut self, name: &str, code: &Range<u64>) -> elf::Sym64<LE> {
        let text =
            self.sections.iter().rposition(|section| section.sh_type.get(LE) == elf::SHT_NOBITS).unwrap_or(0);
        elf::Sym64 {
            st_name: self.name(name),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_shndx: U16::new(LE, elf::SymbolSection(text as u16)),
            st_value: U64::new(LE, code.start - self.sections[text].sh_addr.get(LE)),
            st_size: U64::new(LE, code.end - code.start),
            ..Default::default()
        }
    }

    fn finish_with(mut self, symbols: &[elf::Sym64<LE>]) -> Vec<u8> {
        let names = self.sections.len() as u32 + 1;
        let table = self.add(".symtab", elf::SHT_SYMTAB, bytes_of_slice(symbols));
        table.sh_link.set(LE, names);
        table.sh_info.set(LE, 1);
        table.sh_entsize.set(LE, size_of::<elf::Sym64<LE>>() as u64);
        self.finish()
    }

    fn finish(mut self) -> Vec<u8> {
        let names = [&self.names[..], b".strtab\0"].concat();
        self.add(".strtab", elf::SHT_STRTAB, &names);
        let count = self.sections.len() as u16;
        let header = elf::FileHeader64 {
            e_shoff: U64::new(LE, self.bytes.len() as u64),
            e_shentsize: U16::new(LE, size_of::<elf::SectionHeader64<LE>>() as u16),
            e_shnum: U16::new(LE, count),
            e_shstrndx: U16::new(LE, elf::SymbolSection(count - 1)),
            ..file_header(elf::ET_REL, Host::MACHINE)
        };
        self.bytes[..HEADER_SIZE].copy_from_slice(bytes_of(&header));
        self.bytes.extend(bytes_of_slice(&self.sections));
        self.bytes
    }
}

pub(super) fn empty_file() -> Vec<u8> {
    Writer::new().finish()
}

/// One part of a block.
pub struct ShownCode {
    pub function: Function,
    /// The code, and the padding and the unwind table around it.
    pub allocation: Range<u64>,
    /// A copy of the `.eh_frame` that follows the code in memory, if there is one.
    pub unwind_table: Vec<u8>,
    /// It has no table, and keeps the frame pointer.
    pub is_framed: bool,
}

/// They are sorted by address, lie within 2 GiB, and are fewer than 65,000.
pub fn symbol_file<'a>(all: impl Iterator<Item = &'a ShownCode> + Clone) -> Vec<u8> {
    let (mut file, mut symbols, mut end) = (Writer::new(), vec![Default::default()], 0);
    let (mut tables, tables_address) =
        (Vec::new(), all.clone().next().map_or(0, |first| first.function.code.end));
    for ShownCode { function: Function { name, code, .. }, allocation, unwind_table, .. } in all.clone() {
        // Neighbours share a section, since GDB often sorts all the sections.
        match file.sections.last_mut().filter(|_| allocation.start == end) {
            Some(text) => text.sh_size.set(LE, code.end - text.sh_addr.get(LE)),
            None => file.add_text(code),
        }
        end = allocation.end;
        symbols.push(file.symbol(name, code));
        let offset = tables.len();
        tables.extend(unwind_table);
        eh_frame::rebase(&mut tables[offset..], code.end, tables_address + offset as u64);
    }
    if !tables.is_empty() {
        file.add(".eh_frame", elf::SHT_PROGBITS, &tables).sh_addr.set(LE, tables_address);
    }
    let framed = all.clone().filter(|shown| shown.is_framed).map(|shown| &shown.function.code);
    if framed.clone().next().is_some() {
        file.add(".debug_frame", elf::SHT_PROGBITS, &debug_frame(framed));
    }
    let with_lines = all.map(|shown| &shown.function).filter(|function| !function.lines.is_empty());
    if with_lines.clone().next().is_some() {
        for (name, contents) in dwarf::sections(with_lines) {
            file.add(name, elf::SHT_PROGBITS, &contents);
        }
    }
    file.finish_with(&symbols)
}
