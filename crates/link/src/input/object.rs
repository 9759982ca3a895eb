//! A 64-bit little-endian ELF relocatable object, read in place at any alignment.

use std::fmt::Display;

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::room::Room;
use object::elf::{self, Machine};
use object::read::elf::{CrelIterator, FileHeader};
use object::{I64, LittleEndian as LE, Pod, U32, U64};

use super::names::{NameBudget, may_hold_long_name, until_nul};
use super::{Format, Label};

pub type SectionHeader = elf::SectionHeader64<LE>;
pub type Symbol = elf::Sym64<LE>;
pub type Rela = elf::Rela64<LE>;

/// Where a symbol is defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Undefined,
    Absolute,
    Common,
    /// A valid section index.
    Section(u32),
}

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub label: Label<'a>,
    pub bytes: &'a [u8],
    pub sections: &'a [SectionHeader],
    section_names: &'a [u8],
    pub symbols: &'a [Symbol],
    /// The symbols before this one are local.
    pub first_global: usize,
    pub symbol_names: &'a [u8],
    /// Section indices that do not fit a symbol's 16 bits.
    extended_indices: &'a [U32<LE>],
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8], label: Label<'a>, machine: Machine) -> Result<Self> {
        let header = match object::from_bytes::<elf::FileHeader64<LE>>(bytes) {
            Ok((header, _)) if is_linkable(header, machine) => header,
            _ => return Err(not_linkable(label, bytes, machine)),
        };
        Self::with_header(header, bytes, label)
    }

    /// Reads the tables of an ELF file of any type.
    #[inline(always)]
    pub fn with_header(header: &elf::FileHeader64<LE>, bytes: &'a [u8], label: Label<'a>) -> Result<Self> {
        let sections = header.section_headers(LE, bytes).ok().filter(|sections| !sections.is_empty());
        let sections =
            sections.ok_or_else(|| Error::input(label, "the section table is truncated or damaged"))?;
        check_section_count(label, sections.len() as u64)?;
        let mut object = Self {
            label,
            bytes,
            sections,
            section_names: &[],
            symbols: &[],
            first_global: 0,
            symbol_names: &[],
            extended_indices: &[],
        };
        let names = header.shstrndx(LE, bytes).map_err(|cause| object.error(cause))?;
        object.section_names = object.contents(object.section(names)?)?;

        // Compilers put the symbol table last, or nearly.
        let of_type = |kind| sections.iter().rev().find(|section| section.sh_type.get(LE) == kind);
        if let Some(table) = of_type(elf::SHT_SYMTAB) {
            object.symbols = object.table(table)?;
            check_symbol_count(label, object.symbols.len() as u64)?;
            object.symbol_names = object.contents(object.section(table.sh_link.get(LE))?)?;
            object.first_global = table.sh_info.get(LE) as usize;
            if object.first_global > object.symbols.len() {
                return Err(object.error("the symbol table counts more local symbols than it has"));
            }
        }
        if sections.len() >= elf::SHN_LORESERVE.into()
            && let Some(table) = of_type(elf::SHT_SYMTAB_SHNDX)
        {
            object.extended_indices = object.table(table)?;
        }
        if may_hold_long_name(object.section_names) || may_hold_long_name(object.symbol_names) {
            object.check_name_bytes()?;
        }
        Ok(object)
    }

    /// Many entries that share one long name would make a small file slow to read.
    #[cold]
    fn check_name_bytes(&self) -> Result<()> {
        let groups = self.sections.iter().filter(|section| section.sh_type.get(LE) == elf::SHT_GROUP);
        let symbols = (0..self.symbols.len()).chain(groups.map(|group| group.sh_info.get(LE) as usize));
        let lengths = symbols.map(|index| self.name_of(index).map_or(self.symbol_names.len(), <[u8]>::len));
        let relocated = (self.sections.iter())
            .filter(|section| matches!(section.sh_type.get(LE), elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL))
            .filter_map(|table| self.sections.get(table.sh_info.get(LE) as usize));
        let mut budget = NameBudget::new(self.label, self.bytes);
        if self.section_names.last().is_some_and(|&last| last != 0) {
            return Err(self.error("a section's name runs past the end of the string table"));
        }
        lengths
            .chain(self.sections.iter().chain(relocated).map(|section| self.section_name(section).len()))
            .try_for_each(|len| budget.spend(len))
    }

    #[cold]
    pub fn error(&self, cause: impl Display) -> Error {
        Error::input(self.label, cause)
    }

    /// An error about one section.
    #[cold]
    pub fn section_error(&self, section: &SectionHeader, cause: impl Display) -> Error {
        self.error(format_args!(
            "section '{}' {cause}",
            jitcore_base::text::printable(self.section_name(section))
        ))
    }

    #[inline]
    pub fn section(&self, index: u32) -> Result<&'a SectionHeader> {
        self.sections
            .get(index as usize)
            .ok_or_else(|| self.error(format_args!("there is no section {index}")))
    }

    #[inline]
    pub fn contents(&self, section: &SectionHeader) -> Result<&'a [u8]> {
        (self.bytes.get(section.sh_offset.get(LE) as usize..))
            .and_then(|rest| rest.get(..section.sh_size.get(LE) as usize))
            .ok_or_else(|| {
                self.section_error(section, "runs past the end of the file, which is truncated or damaged")
            })
    }

    #[inline]
    pub fn table<T: Pod>(&self, section: &SectionHeader) -> Result<&'a [T]> {
        object::slice_from_all_bytes(self.contents(section)?)
            .map_err(|()| self.section_error(section, "does not hold a whole number of entries"))
    }

    /// The section's name and whatever follows it in the table, for testing prefixes without finding the end.
    #[inline]
    pub fn section_name_onward(&self, section: &SectionHeader) -> &'a [u8] {
        self.section_names.get(section.sh_name.get(LE) as usize..).unwrap_or_default()
    }

    pub fn section_name(&self, section: &SectionHeader) -> &'a [u8] {
        until_nul(self.section_name_onward(section)).unwrap_or_default()
    }

    #[inline(always)]
    pub fn symbol_name(&self, symbol: &Symbol) -> Result<&'a [u8]> {
        (self.symbol_names.get(symbol.st_name.get(LE) as usize..).and_then(until_nul))
            .ok_or_else(|| self.error("a symbol's name runs past the end of the string table"))
    }

    /// Like `symbol_name`, but a section symbol takes its section's name.
    pub fn name_of(&self, index: usize) -> Result<&'a [u8]> {
        let symbol =
            self.symbols.get(index).ok_or_else(|| self.error(format_args!("there is no symbol {index}")))?;
        if symbol.st_type() == elf::STT_SECTION
            && let Home::Section(section) = self.home(index, symbol)?
        {
            return Ok(self.section_name(self.section(section)?));
        }
        self.symbol_name(symbol)
    }

    #[inline(always)]
    pub fn home(&self, index: usize, symbol: &Symbol) -> Result<Home> {
        const SHN_X86_64_LCOMMON: elf::SymbolSection = elf::SymbolSection(0xff02);
        let section = match symbol.st_shndx.get(LE) {
            elf::SHN_UNDEF => return Ok(Home::Undefined),
            ordinary if ordinary.0 < elf::SHN_LORESERVE => ordinary.0.into(),
            elf::SHN_ABS => return Ok(Home::Absolute),
            elf::SHN_COMMON | SHN_X86_64_LCOMMON => return Ok(Home::Common),
            elf::SHN_XINDEX => self.extended_indices.get(index).map_or(u32::MAX, |section| section.get(LE)),
            _ => u32::MAX,
        };
        if section as usize >= self.sections.len() {
            return Err(self.error(format_args!("symbol {index} is in a section that does not exist")));
        }
        Ok(Home::Section(section))
    }

    /// The entries of a REL or CREL section in RELA form, and whether their addends are still in the code.
    pub fn widen_relocations(&self, section: &SectionHeader, room: &mut Room) -> Result<(Vec<Rela>, bool)> {
        // The caller keeps a copy.
        const ENTRY_BYTES: usize = 2 * size_of::<Rela>();
        if section.sh_type.get(LE) == elf::SHT_REL {
            let entries = self.table::<elf::Rel64<LE>>(section)?;
            room.take(entries.len() * ENTRY_BYTES)?;
            return Ok((entries.iter().map(|&rel| rel.into()).collect(), true));
        }
        let damaged = |cause| self.section_error(section, format_args!("is damaged: {cause}"));
        let mut entries = CrelIterator::new(self.contents(section)?).map_err(damaged)?;
        let count = entries.len().min(section.sh_size.get(LE) as usize);
        room.take(count * ENTRY_BYTES)?;
        let mut widened = Vec::with_capacity(count);
        for entry in &mut entries {
            let entry = entry.map_err(damaged)?;
            widened.push(Rela {
                r_offset: U64::new(LE, entry.r_offset),
                r_info: Rela::r_info(LE, false, entry.r_sym, entry.r_type),
                r_addend: I64::new(LE, entry.r_addend),
            });
        }
        Ok((widened, !entries.is_rela()))
    }
}

#[inline(always)]
pub fn check_section_count(label: Label<'_>, count: u64) -> Result<()> {
    Error::check_limit(format_args!("the section count of {label}"), count, limits::SECTIONS)
}

#[inline(always)]
pub fn check_symbol_count(label: Label<'_>, count: u64) -> Result<()> {
    Error::check_limit(format_args!("the symbol count of {label}"), count, limits::SYMBOLS)
}

/// A relocation's type and its symbol's number. Reading them as two halves spares hot loops a copy and a shift.
#[inline(always)]
pub fn kind_and_symbol(relocation: &Rela) -> (elf::RelocationType, usize) {
    let (halves, _) = object::bytes_of(&relocation.r_info).as_chunks();
    (elf::RelocationType(u32::from_le_bytes(halves[0])), u32::from_le_bytes(halves[1]) as usize)
}

#[inline]
fn is_linkable(header: &elf::FileHeader64<LE>, machine: Machine) -> bool {
    header.is_supported()
        && header.is_little_endian()
        && header.e_type.get(LE) == elf::ET_REL
        && header.e_machine.get(LE) == machine
}

#[cold]
fn not_linkable(label: Label<'_>, bytes: &[u8], machine: Machine) -> Error {
    let (Format::Elf, Ok((header, _))) =
        (Format::of(bytes), object::from_bytes::<elf::FileHeader64<LE>>(bytes))
    else {
        return Format::of(bytes).refuse(label, Format::of(bytes).not_an_object(bytes));
    };
    let found = header.e_machine.get(LE);
    let found = if header.is_big_endian() { Machine(found.0.swap_bytes()) } else { found };
    let name = |machine| match machine {
        elf::EM_X86_64 => "x86-64".into(),
        elf::EM_AARCH64 => "AArch64".into(),
        other => format!("{other:?}"),
    };
    if found != machine {
        let cause =
            format!("the object is for another CPU ({}); compile it for {}", name(found), name(machine));
        Error::input(label, cause).into_unsupported()
    } else if !header.is_supported() || !header.is_little_endian() {
        Error::input(label, "the object is not 64-bit little-endian ELF").into_unsupported()
    } else {
        let file_type = header.e_type.get(LE);
        Error::input(
            label,
            format_args!("the file is {file_type:?}, not a relocatable object; compile with -c"),
        )
    }
}
