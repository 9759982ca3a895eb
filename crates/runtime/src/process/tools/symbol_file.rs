//! An ELF file that describes code that never was in an object.

use std::ops::Range;

use jitcore_link::arch::{Arch, Host};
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

/// `eh_frame` is the unwind table that follows the code in memory, and may be empty. Without one, the code may be
/// said to keep the frame pointer.
pub fn symbol_file(function: &Function, eh_frame: &[u8], keeps_frame_pointer: bool) -> Vec<u8> {
    let mut file = Writer::new();
    file.add_text(&function.code);
    if !eh_frame.is_empty() {
        let table = file.add(".eh_frame", elf::SHT_PROGBITS, eh_frame);
        table.sh_flags.set(LE, elf::SHF_ALLOC);
        table.sh_addr.set(LE, function.code.end);
    } else if keeps_frame_pointer {
        file.add(".debug_frame", elf::SHT_PROGBITS, &debug_frame([&function.code].into_iter()));
    }
    if !function.lines.is_empty() {
        for (name, contents) in dwarf::sections(function) {
            file.add(name, elf::SHT_PROGBITS, &contents);
        }
    }
    let symbol = file.symbol(&function.name, &function.code);
    file.finish_with(&[Default::default(), symbol])
}

/// Code with no lines and no unwind table.
pub struct NamedCode {
    /// Safe to print.
    pub name: String,
    pub code: Range<u64>,
    /// The code, and the padding around it.
    pub allocation: Range<u64>,
    pub keeps_frame_pointer: bool,
}

/// They are sorted by address, and fewer than 65,000.
pub fn symbol_file_of_all<'a>(all: impl Iterator<Item = &'a NamedCode> + Clone) -> Vec<u8> {
    let (mut file, mut symbols, mut end) = (Writer::new(), vec![Default::default()], 0);
    for NamedCode { name, code, allocation, .. } in all.clone() {
        // Neighbours share a section, since GDB often sorts all the sections.
        match file.sections.last_mut().filter(|_| allocation.start == end) {
            Some(text) => text.sh_size.set(LE, code.end - text.sh_addr.get(LE)),
            None => file.add_text(code),
        }
        end = allocation.end;
        symbols.push(file.symbol(name, code));
    }
    let framed = all.filter(|named| named.keeps_frame_pointer).map(|named| &named.code);
    if framed.clone().next().is_some() {
        file.add(".debug_frame", elf::SHT_PROGBITS, &debug_frame(framed));
    }
    file.finish_with(&symbols)
}
