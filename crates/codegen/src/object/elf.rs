//! The ELF file.
//!
//! Its sections are, in order: the null one, the groups, the module's, their relocations, and four tables. Its symbols
//! are: the null one, one for each of the module's sections, the local ones, and the others.

use jitcore_ir::{Error, Global, Linkage, Result, TypeKind, Visibility};
use object::LittleEndian as LE;
use object::elf::{
    self, FileHeader64, Rela64, SectionFlags, SectionHeader64, SectionType, Sym64, SymbolInfo,
};
use object::pod::{bytes_of, bytes_of_slice};

use super::data::variable_align;
use super::{Contents, ObjectWriter, Referent, is_directive};
use crate::symbols::{Extra, Symbols, is_indirect};

const UNUSED: u32 = 0;
const USED: u32 = 1;
/// From here on, a section's number does not fit a symbol or the file's header.
const EXTENDED: u32 = 0xff00;

/// The file as it is written.
struct File {
    bytes: Vec<u8>,
    headers: Vec<SectionHeader64<LE>>,
    symbols: Vec<Sym64<LE>>,
    /// Each symbol's section.
    symbol_sections: Vec<u32>,
    /// Of both sections and symbols.
    names: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Header {
    name: u32,
    kind: SectionType,
    flags: SectionFlags,
    align: u64,
    entry_size: u64,
    link: u32,
    info: u32,
}

impl Header {
    fn table(name: u32, kind: SectionType, entry_size: usize, link: u32, info: u32) -> Self {
        let (entry_size, flags) = (entry_size as u64, SectionFlags(0));
        Self { name, kind, flags, align: entry_size.clamp(1, 8), entry_size, link, info }
    }
}

impl File {
    fn name(&mut self, pieces: &[&[u8]]) -> u32 {
        let start = self.names.len() as u32;
        pieces.iter().for_each(|piece| self.names.extend_from_slice(piece));
        self.names.push(0);
        start
    }

    /// `write` appends the contents. A section that stores none gives its `size`.
    fn section(&mut self, header: Header, size: Option<u64>, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.headers.push(SectionHeader64 {
            sh_name: header.name.into(),
            sh_type: header.kind.into(),
            sh_flags: header.flags.into(),
            sh_addr: 0.into(),
            sh_offset: (start as u64).into(),
            sh_size: size.unwrap_or((self.bytes.len() - start) as u64).into(),
            sh_link: header.link.into(),
            sh_info: header.info.into(),
            sh_addralign: header.align.into(),
            sh_entsize: header.entry_size.into(),
        });
    }

    /// `section` is `None` for a common symbol, and 0 for an undefined one.
    fn symbol(
        &mut self,
        name: &[u8],
        info: SymbolInfo,
        visibility: Visibility,
        section: Option<u32>,
        extent: [u64; 2],
    ) -> u32 {
        let name = if name.is_empty() { 0 } else { self.name(&[name]) };
        let field = match section {
            None => elf::SHN_COMMON,
            Some(EXTENDED..) => elf::SHN_XINDEX,
            Some(number) => elf::SymbolSection(number as u16),
        };
        self.symbols.push(Sym64 {
            st_name: name.into(),
            st_info: info,
            st_other: elf::SymbolOther([0, 2, 3][visibility as usize]),
            st_shndx: field.into(),
            st_value: extent[0].into(),
            st_size: extent[1].into(),
        });
        self.symbol_sections.push(section.filter(|&number| number >= EXTENDED).unwrap_or(0));
        self.symbols.len() as u32 - 1
    }
}

impl Contents {
    fn kind_and_flags(self) -> (SectionType, SectionFlags) {
        let writable = elf::SHF_ALLOC | elf::SHF_WRITE;
        match self {
            Self::Code => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            Self::Constants | Self::Frames | Self::Handlers => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
            Self::Relocated | Self::Data => (elf::SHT_PROGBITS, writable),
            Self::Zeroes => (elf::SHT_NOBITS, writable),
            Self::ThreadData => (elf::SHT_PROGBITS, writable | elf::SHF_TLS),
            Self::ThreadZeroes => (elf::SHT_NOBITS, writable | elf::SHF_TLS),
            Self::Constructors => (elf::SHT_INIT_ARRAY, writable),
            Self::Destructors => (elf::SHT_FINI_ARRAY, writable),
        }
    }
}

impl ObjectWriter<'_> {
    pub fn write(mut self, symbols: &Symbols<'_>) -> Result<Vec<u8>> {
        let module = self.module;
        // First whether each symbol is used, and then its number in the file.
        let mut numbers = vec![UNUSED; module.globals.len() + symbols.extras.len()];
        self.note_uses(symbols, &mut numbers)?;
        let mut groups = vec![Vec::new(); module.comdats.len()];
        for (index, section) in self.sections.iter().enumerate() {
            section.comdat.into_iter().for_each(|comdat| groups[comdat as usize].push(index));
        }
        let first_section = 1 + groups.iter().filter(|members| !members.is_empty()).count() as u32;
        let mut next = first_section + self.sections.len() as u32;
        let tables: Vec<Option<u32>> = (self.sections.iter())
            .map(|section| {
                (!section.relocations.is_empty()).then(|| {
                    next += 1;
                    next - 1
                })
            })
            .collect();
        let symbol_table = next;

        let mut file = self.start_file(numbers.len())?;
        let first_global = self.add_symbols(&mut file, symbols, &mut numbers, first_section)?;
        let mut signatures = vec![0; groups.len()];
        for (global, &number) in module.globals.iter().zip(&numbers) {
            let comdat = global
                .comdat
                .filter(|&comdat| module[module.comdats[comdat as usize].name] == module[global.name]);
            comdat
                .filter(|_| global.linkage != Linkage::Private)
                .into_iter()
                .for_each(|it| signatures[it as usize] = number);
        }
        let group_name = if first_section > 1 { file.name(&[b".group"]) } else { 0 };
        for (index, members) in groups.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            let comdat = &module.comdats[index];
            // A group that no symbol is named after gets a weak reference, which does no harm.
            let info = SymbolInfo::new(elf::STB_WEAK, elf::STT_NOTYPE);
            let signature = match signatures[index] {
                0 => file.symbol(&module[comdat.name], info, Visibility::Default, Some(0), [0, 0]),
                known => known,
            };
            let members =
                members.iter().flat_map(|&member| [Some(first_section + member as u32), tables[member]]);
            let words = std::iter::once(comdat.is_deduplicated.into()).chain(members.flatten());
            let header = Header::table(group_name, elf::SHT_GROUP, 4, symbol_table, signature);
            file.section(header, None, |bytes| bytes.extend(words.flat_map(u32::to_le_bytes)));
        }
        self.add_sections(&mut file, &numbers, first_section, symbol_table);
        Ok(self.end_file(file, symbol_table, first_global))
    }

    /// Also turns references to blocks into references to their sections.
    fn note_uses(&mut self, symbols: &Symbols<'_>, numbers: &mut [u32]) -> Result<()> {
        let mut sections = std::mem::take(&mut self.sections);
        for relocation in sections.iter_mut().flat_map(|section| &mut section.relocations) {
            let Referent::Symbol(symbol) = relocation.referent else { continue };
            match (symbol.0 as usize)
                .checked_sub(self.module.globals.len())
                .map(|extra| symbols.extras[extra])
            {
                Some(Extra::Block { function, block }) => {
                    let (section, offset) = self.block_home(function, block)?;
                    (relocation.referent, relocation.addend) =
                        (Referent::Section(section), relocation.addend + offset as i64);
                }
                _ => numbers[symbol.0 as usize] = USED,
            }
        }
        self.sections = sections;
        Ok(())
    }

    fn start_file(&self, symbol_count: usize) -> Result<File> {
        let (symbol_count, mut bytes) = (1 + self.sections.len() + symbol_count, Vec::new());
        let size = |section: &super::Section| {
            section.bytes.len() + size_of::<Rela64<LE>>() * section.relocations.len() + 256
        };
        let name_bytes = self.module.globals.iter().map(|global| global.name.len() + 1).sum::<usize>() + 128;
        let total = self.sections.iter().map(size).sum::<usize>()
            + symbol_count * size_of::<Sym64<LE>>()
            + name_bytes;
        bytes.try_reserve(total + 512).map_err(|_| Error::no_memory())?;
        bytes.resize(size_of::<FileHeader64<LE>>(), 0);
        let mut file = File {
            bytes,
            headers: Vec::with_capacity(2 * self.sections.len() + 5),
            symbols: Vec::with_capacity(symbol_count),
            symbol_sections: Vec::with_capacity(symbol_count),
            names: Vec::with_capacity(name_bytes),
        };
        file.name(&[]);
        file.section(Header { align: 0, ..Header::table(0, elf::SHT_NULL, 0, 0, 0) }, None, |_| ());
        file.headers[0].sh_offset = 0.into();
        file.symbol(
            &[],
            SymbolInfo::new(elf::STB_LOCAL, elf::STT_NOTYPE),
            Visibility::Default,
            Some(0),
            [0, 0],
        );
        Ok(file)
    }

    /// Gives the number of the first that is not local.
    fn add_symbols(
        &self,
        file: &mut File,
        symbols: &Symbols<'_>,
        numbers: &mut [u32],
        first_section: u32,
    ) -> Result<u32> {
        for section in (first_section..).take(self.sections.len()) {
            file.symbol(
                &[],
                SymbolInfo::new(elf::STB_LOCAL, elf::STT_SECTION),
                Visibility::Default,
                Some(section),
                [0, 0],
            );
        }
        let (own, extras) = numbers.split_at_mut(self.module.globals.len());
        let mut first_global = 0;
        for are_local in [true, false] {
            first_global = file.symbols.len() as u32;
            for (index, (global, number)) in self.module.globals.iter().zip(&mut *own).enumerate() {
                let is_needed = *number == USED || global.is_defined() && !is_directive(self.module, global);
                if global.linkage.is_local() == are_local && is_needed {
                    *number = self.add_symbol(file, index, global, first_section)?;
                }
            }
        }
        for (extra, number) in symbols.extras.iter().zip(extras) {
            if let Extra::Runtime(name) = extra {
                let info = SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE);
                *number = file.symbol(name.as_bytes(), info, Visibility::Default, Some(0), [0, 0]);
            }
        }
        Ok(first_global)
    }

    fn add_symbol(&self, file: &mut File, index: usize, global: &Global, first_section: u32) -> Result<u32> {
        let (module, home) = (self.module, self.homes[index]);
        // A first byte of 1 only says that the name needs no prefix.
        let name = module[global.name].strip_prefix(b"\x01").unwrap_or(&module[global.name]);
        let is_common = global.linkage == Linkage::Common && home.is_none();
        if name.contains(&0)
            || name.is_empty() && !global.linkage.is_local()
            || home.is_none() && global.linkage.is_local()
        {
            return Err(Error::declined("a symbol with such a name or section")
                .at(global.offset)
                .within(name));
        }
        let binding = match global.linkage {
            Linkage::Internal | Linkage::Private => elf::STB_LOCAL,
            Linkage::External | Linkage::AvailableExternally | Linkage::Appending => elf::STB_GLOBAL,
            Linkage::Common if is_common => elf::STB_GLOBAL,
            Linkage::ExternalWeak | Linkage::LinkOnce | Linkage::Weak | Linkage::Common => elf::STB_WEAK,
        };
        let is_function = matches!(module.types.kind(global.ty), TypeKind::Function { .. });
        let kind = if global.is_thread_local {
            elf::STT_TLS
        } else if home.is_none() && !is_common {
            elf::STT_NOTYPE
        } else if is_indirect(module, global) {
            elf::STT_GNU_IFUNC
        } else if is_function {
            elf::STT_FUNC
        } else {
            elf::STT_OBJECT
        };
        let (section, extent) = match home {
            Some(home) => (Some(first_section + home.section), [home.offset, home.size]),
            None if is_common => {
                (None, [variable_align(module, index).bytes(), module.types.size(global.ty).max(1)])
            }
            None => (Some(0), [0, 0]),
        };
        let name = if global.linkage == Linkage::Private && !is_function { &[] } else { name };
        Ok(file.symbol(name, SymbolInfo::new(binding, kind), global.visibility, section, extent))
    }

    fn add_sections(&self, file: &mut File, numbers: &[u32], first_section: u32, symbol_table: u32) {
        const PREFIX: &[u8] = b".rela";
        let in_group = |section: &super::Section| {
            if section.comdat.is_some() { elf::SHF_GROUP } else { SectionFlags(0) }
        };
        let mut usual_names = [None; Contents::COUNT];
        for section in &self.sections {
            let name = match section.name[..] {
                [] => *usual_names[section.contents as usize]
                    .get_or_insert_with(|| file.name(&[PREFIX, section.contents.usual_name()])),
                _ => file.name(&[PREFIX, &section.name]),
            };
            let (kind, flags) = section.contents.kind_and_flags();
            let plain = Header::table(name + PREFIX.len() as u32, kind, 0, 0, 0);
            let header = Header { flags: flags | in_group(section), align: section.align.bytes(), ..plain };
            file.section(header, Some(section.size), |bytes| bytes.extend_from_slice(&section.bytes));
        }
        for (number, section) in
            (first_section..).zip(&self.sections).filter(|(_, it)| !it.relocations.is_empty())
        {
            let name = file.headers[number as usize].sh_name.get(LE) - PREFIX.len() as u32;
            let table = Header::table(name, elf::SHT_RELA, size_of::<Rela64<LE>>(), symbol_table, number);
            file.section(Header { flags: elf::SHF_INFO_LINK | in_group(section), ..table }, None, |bytes| {
                for relocation in &section.relocations {
                    let symbol = match relocation.referent {
                        Referent::Symbol(symbol) => numbers[symbol.0 as usize],
                        Referent::Section(section) => 1 + section,
                    };
                    bytes.extend_from_slice(bytes_of(&Rela64 {
                        r_offset: u64::from(relocation.offset).into(),
                        r_info: Rela64::r_info(LE, false, symbol, relocation.kind),
                        r_addend: relocation.addend.into(),
                    }));
                }
            });
        }
    }

    fn end_file(&self, mut file: File, symbol_table: u32, first_global: u32) -> Vec<u8> {
        let [symtab, strtab, stack] =
            [&b".symtab"[..], b".strtab", b".note.GNU-stack"].map(|name| file.name(&[name]));
        let extended = (symbol_table + 4 >= EXTENDED).then(|| file.name(&[b".symtab_shndx"]));
        let (symbols, names) = (std::mem::take(&mut file.symbols), std::mem::take(&mut file.names));
        let header =
            Header::table(symtab, elf::SHT_SYMTAB, size_of::<Sym64<LE>>(), symbol_table + 1, first_global);
        file.section(header, None, |bytes| bytes.extend_from_slice(bytes_of_slice(&symbols)));
        file.section(Header::table(strtab, elf::SHT_STRTAB, 0, 0, 0), None, |bytes| {
            bytes.extend_from_slice(&names)
        });
        file.section(Header::table(stack, elf::SHT_PROGBITS, 0, 0, 0), None, |_| ());
        let (mut count, mut names_field) =
            (file.headers.len() as u16, elf::SymbolSection((symbol_table + 1) as u16));
        if let Some(name) = extended {
            let sections = std::mem::take(&mut file.symbol_sections);
            let header = Header::table(name, elf::SHT_SYMTAB_SHNDX, 4, symbol_table, 0);
            file.section(header, None, |bytes| bytes.extend(sections.into_iter().flat_map(u32::to_le_bytes)));
            (file.headers[0].sh_size, file.headers[0].sh_link) =
                ((file.headers.len() as u64).into(), (symbol_table + 1).into());
            (count, names_field) = (0, elf::SHN_XINDEX);
        }
        let File { mut bytes, headers, .. } = file;
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        let header = FileHeader64::<LE> {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: elf::ELFOSABI_GNU,
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: elf::ET_REL.into(),
            e_machine: self.cpu.machine.into(),
            e_version: 1.into(),
            e_entry: 0.into(),
            e_phoff: 0.into(),
            e_shoff: (bytes.len() as u64).into(),
            e_flags: elf::FileFlags(0).into(),
            e_ehsize: (size_of::<FileHeader64<LE>>() as u16).into(),
            e_phentsize: 0.into(),
            e_phnum: 0.into(),
            e_shentsize: (size_of::<SectionHeader64<LE>>() as u16).into(),
            e_shnum: count.into(),
            e_shstrndx: names_field.into(),
        };
        bytes[..size_of_val(&header)].copy_from_slice(bytes_of(&header));
        bytes.extend_from_slice(bytes_of_slice(&headers));
        bytes
    }
}
