//! Reading the sections and symbols of any ELF file into one form.
//!
//! Until the layout, a relocation's site is an offset in its section, and a symbol's value is the file's. Only
//! common symbols count as placed, and their value is their alignment.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_link::input::Label;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, Pod, U32, elf};

use super::{Header, Image, Section, Selection, Symbol, SymbolKind, limits, reserve};

pub struct Reader<'f, Elf> {
    pub file: &'f [u8],
    pub header: &'f Elf,
    pub endian: Endianness,
    pub image: Image,
    /// Each symbol table's section, and its part of the image's symbols.
    pub symbol_tables: Vec<(u32, Range<usize>)>,
    name_bytes: u64,
}

pub fn whole_file(path: &Path) -> Result<Vec<u8>> {
    let label = Label::of_path(path);
    let unreadable = |source| Error::unreadable(label, source);
    let (file, len) = jitcore_platform::file::open_regular(path).map_err(unreadable)?;
    Error::check_limit(format_args!("the size of {label}"), len, limits::FILE_BYTES)?;
    let mut bytes = Vec::new();
    reserve(&mut bytes, len as usize)?;
    file.take(len).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

pub fn read<Elf: FileHeader<Endian = Endianness>>(
    file: &[u8],
    label: &str,
    selection: Selection,
) -> Result<Image> {
    let (header, endian) = (Elf::parse(file).and_then(|header| Ok((header, header.endian()?))))
        .map_err(|_| Error::input(label, "the ELF header is truncated or damaged"))?;
    let image = Image {
        label: label.into(),
        header: Header {
            machine: header.e_machine(endian).0,
            file_type: header.e_type(endian).0,
            flags: header.e_flags(endian).0,
            entry: header.e_entry(endian).into(),
            is_64_bit: header.is_type_64(),
            is_big_endian: header.is_big_endian(),
        },
        is_linked: false,
        origin: 0,
        min_alignment: 1,
        alignment: 1,
        bytes: Vec::new(),
        sections: Vec::new(),
        symbols: Vec::new(),
        relocations: Vec::new(),
        names: Vec::new(),
        sections_by_name: Default::default(),
        symbols_by_name: Default::default(),
    };
    let mut reader = Reader { file, header, endian, image, symbol_tables: Vec::new(), name_bytes: 0 };
    reader.read_sections()?;
    reader.select_sections(selection)?;
    reader.read_symbols(elf::SHT_SYMTAB)?;
    reader.read_symbols(elf::SHT_DYNSYM)?;
    reader.read_relocations(selection)?;
    Ok(reader.image)
}

impl<'f, Elf: FileHeader<Endian = Endianness>> Reader<'f, Elf> {
    pub fn table<T: Pod>(&self, section: &Section) -> Result<&'f [T]> {
        object::slice_from_all_bytes(self.image.contents(section, self.file)?)
            .map_err(|()| self.image.section_error(section, "does not hold a whole number of entries"))
    }

    fn read_sections(&mut self) -> Result<()> {
        let (endian, image) = (self.endian, &mut self.image);
        let headers = (self.header.section_headers(endian, self.file))
            .map_err(|_| image.error("the section table is truncated or damaged"))?;
        if headers.is_empty() {
            return Err(image
                .error("it has no section table; give the file as it was before stripping")
                .into_unsupported());
        }
        reserve(&mut image.sections, headers.len())?;
        // Later steps make and sort lists of them.
        check_room(3 * headers.len() * size_of::<Section>())?;
        image.sections.extend(headers.iter().map(|header| {
            let (kind, size) = (header.sh_type(endian), header.sh_size(endian).into());
            Section {
                name: header.sh_name(endian),
                kind: kind.0,
                flags: header.sh_flags(endian).0,
                offset: header.sh_addr(endian).into(),
                file_offset: header.sh_offset(endian).into(),
                size,
                link: header.sh_link(endian),
                info: header.sh_info(endian),
                alignment: header.sh_addralign(endian).into(),
                entry_size: header.sh_entsize(endian).into(),
                address: header.sh_addr(endian).into(),
                file_size: if matches!(kind, elf::SHT_NOBITS | elf::SHT_NULL) { 0 } else { size },
                name_len: 0,
                placed: false,
            }
        }));
        // NVIDIA's files call themselves executables, yet have every section at 0.
        image.is_linked = image.header.file_type != elf::ET_REL.0
            && image.sections.iter().any(|section| section.is_allocated() && section.address != 0);
        Ok(())
    }

    fn select_sections(&mut self, selection: Selection) -> Result<()> {
        // A file need not name its sections.
        let names = self.copy_names(self.header.shstrndx(self.endian, self.file).unwrap_or(0))?;
        for index in 0..self.image.sections.len() {
            let mut section = self.image.sections[index];
            (section.name, section.name_len) = self.check_name(&names, section.name)?;
            // The linker leaves no room for `.tbss`, which each thread has elsewhere.
            let has_no_room =
                self.image.is_linked && section.is(elf::SHT_NOBITS) && section.has(elf::SHF_TLS);
            let name = self.image.name(section.name).to_bytes();
            section.placed = index != 0 && !has_no_room && selection.includes(&section, name);
            self.image.contents(&section, self.file)?;
            self.image.sections[index] = section;
        }
        Ok(())
    }

    /// Adds a string table to the image's names, and gives its place there.
    fn copy_names(&mut self, table: u32) -> Result<Range<usize>> {
        let image = &mut self.image;
        let strings = image.sections.get(table as usize).and_then(|table| table.contents(self.file));
        let strings = strings.ok_or_else(|| image.error("a string table is missing or truncated"))?;
        let strings = if strings.is_empty() { b"\0" } else { strings };
        reserve(&mut image.names, strings.len())?;
        image.names.extend_from_slice(strings);
        Ok(image.names.len() - strings.len()..image.names.len())
    }

    /// The offset and length, among the image's names, of a string in `table`.
    fn check_name(&mut self, table: &Range<usize>, name: u32) -> Result<(u32, u32)> {
        let start = table.start + name as usize;
        let len = self.image.names.get(start..table.end).and_then(|onward| memchr::memchr(0, onward));
        let len = len.ok_or_else(|| self.image.error("a name runs past the end of its string table"))?;
        self.count_name(len)?;
        Ok((start as u32, len as u32))
    }

    fn count_name(&mut self, len: usize) -> Result<()> {
        self.name_bytes += len as u64;
        let limit = self.file.len() as u64 * limits::NAME_BYTES_PER_FILE_BYTE;
        Error::check_limit(
            format_args!("the length of the names in {}", self.image.label),
            self.name_bytes,
            limit,
        )
    }

    fn read_symbols(&mut self, kind: elf::SectionType) -> Result<()> {
        let sections = &self.image.sections;
        let Some((table, number)) = sections.iter().copied().zip(0..).find(|(table, _)| table.is(kind))
        else {
            return Ok(());
        };
        let extended = sections.iter().find(|other| other.is(elf::SHT_SYMTAB_SHNDX) && other.link == number);
        let extended: &[U32<Endianness>] = extended.map_or(Ok(&[][..]), |extended| self.table(extended))?;
        let (symbols, names) = (self.table::<Elf::Sym>(&table)?, self.copy_names(table.link)?);
        let first = self.image.symbols.len();
        reserve(&mut self.image.symbols, symbols.len())?;
        for (index, symbol) in symbols.iter().enumerate() {
            let symbol = self.convert(index, symbol, extended, &names)?;
            self.image.symbols.push(symbol);
        }
        self.symbol_tables.push((number, first..self.image.symbols.len()));
        Ok(())
    }

    fn convert(
        &mut self,
        index: usize,
        symbol: &Elf::Sym,
        extended: &[U32<Endianness>],
        names: &Range<usize>,
    ) -> Result<Symbol> {
        const SHN_X86_64_LCOMMON: elf::SymbolSection = elf::SymbolSection(0xff02);
        let endian = self.endian;
        let (kind, section) = match symbol.st_shndx(endian) {
            _ if index == 0 => (SymbolKind::Absolute, 0),
            elf::SHN_UNDEF => (SymbolKind::Undefined, 0),
            elf::SHN_ABS => (SymbolKind::Absolute, 0),
            elf::SHN_COMMON => (SymbolKind::Placed, 0),
            SHN_X86_64_LCOMMON if self.image.header.machine == elf::EM_X86_64.0 => (SymbolKind::Placed, 0),
            elf::SHN_XINDEX => {
                (SymbolKind::Unplaced, extended.get(index).map_or(u32::MAX, |section| section.get(endian)))
            }
            ordinary if ordinary.0 < elf::SHN_LORESERVE => (SymbolKind::Unplaced, ordinary.0.into()),
            _ => (SymbolKind::Unplaced, 0),
        };
        let mut converted = Symbol {
            value: if index == 0 || kind == SymbolKind::Undefined {
                0
            } else {
                symbol.st_value(endian).into()
            },
            size: symbol.st_size(endian).into(),
            name: self.check_name(names, symbol.st_name(endian))?.0,
            kind,
            section,
            info: symbol.st_info().0,
            other: symbol.st_other().0,
            used: false,
        };
        if section != 0 {
            let home = *self.image.sections.get(section as usize).ok_or_else(|| {
                self.image.error(format_args!("symbol {index} is in a section that does not exist"))
            })?;
            if converted.is(elf::STT_SECTION) {
                self.count_name(home.name_len as usize)?;
                converted.name = home.name;
            }
        }
        Ok(converted)
    }
}
