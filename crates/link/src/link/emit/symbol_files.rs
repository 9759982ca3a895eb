//! Describing a placed link to debuggers.
//!
//! A debugger decompresses and relocates an object's debug sections itself, given each section's address. So each
//! object's symbol file is a plain copy of those sections and of its symbols, under the same section numbers.

use std::ops::Range;

use jitcore_base::room::{Room, check_room};
use object::elf::{self, FileHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, U64, bytes_of_slice};

use super::Emitted;
use crate::arch::Arch;
use crate::input::{Home, Object, Rela, SectionHeader, Symbol};
use crate::link::objects::{SectionPlacement, Unit, is_debug_section};
use crate::link::parts::Part;

/// Debuggers step through a section of this name, as they should through stubs.
const STUBS: &[u8] = b".plt\0";

/// GDB reads only one section of each name but `.debug_types`, and that must be the one outside any group.
fn is_kept_debug_section(object: &Object<'_>, section: &SectionHeader) -> bool {
    let flags = section.sh_flags.get(LE);
    is_debug_section(object, section)
        && !flags.contains(elf::SHF_ALLOC)
        && (!flags.contains(elf::SHF_GROUP) || object.section_name(section).ends_with(b"debug_types"))
}

/// Whether the symbol file needs the contents of a section that is not loaded.
fn is_copied(object: &Object<'_>, section: &SectionHeader) -> bool {
    match section.sh_type.get(LE) {
        elf::SHT_SYMTAB | elf::SHT_SYMTAB_SHNDX | elf::SHT_STRTAB => true,
        elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL => {
            (object.sections.get(section.sh_info.get(LE) as usize))
                .is_some_and(|target| is_kept_debug_section(object, target))
        }
        _ => is_kept_debug_section(object, section),
    }
}

/// GDB knows only the loader's thread-local blocks, and would read a variable at its offset in the program's. An offset
/// that leads past all memory turns that wrong value into an error.
#[cold]
fn hide_thread_locals<A: Arch>(object: &Object<'_>, debug_relocations: &mut [Rela]) {
    const UNREADABLE_OFFSET: i64 = 1 << 54;
    for relocation in debug_relocations {
        let symbol = object.symbols.get(relocation.r_sym(LE, false) as usize);
        if symbol.is_some_and(|symbol| symbol.st_type() == elf::STT_TLS) {
            relocation.r_info = Rela::r_info(LE, false, 0, A::POINTER_RELOCATION);
            relocation.r_addend.set(LE, UNREADABLE_OFFSET);
        }
    }
}

impl<'a, A: Arch> Emitted<'_, 'a, A> {
    /// An ELF file for each object, given the emitted `code`. An object whose debug sections are damaged has none.
    pub fn symbol_files(&self, code: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let with_stubs = |index| index == 0 && !self.stubs().is_empty();
        (self.placed.bound.objects.units.iter().enumerate()).filter_map(move |(index, unit)| {
            self.symbol_file(unit, self.placed.values[index], code, with_stubs(index))
        })
    }

    pub(super) fn stubs(&self) -> Range<u64> {
        let start = self.placed.addresses[Part::Linkage];
        start..start + self.placed.bound.objects.parts[Part::Linkage].size
    }

    fn symbol_file(&self, unit: &Unit<'a>, values: &[u64], code: &[u8], with_stubs: bool) -> Option<Vec<u8>> {
        let object = &unit.object;
        let (&(mut header), _) = object::from_bytes::<FileHeader64<LE>>(object.bytes).ok()?;
        let names = header.shstrndx(LE, object.bytes).ok()? as usize;
        let mut sections =
            bumpalo::collections::Vec::with_capacity_in(object.sections.len() + 1, self.placed.bound.arena);
        sections.extend_from_slice_copy(object.sections);

        // What each section holds in the file. They are planned first, so that the file is allocated once.
        let mut pieces = bumpalo::collections::Vec::with_capacity_in(sections.len(), self.placed.bound.arena);
        let (mut size, mut copied) = (size_of_val(&header), 0usize);
        for (index, (section, placement)) in sections.iter_mut().zip(&*unit.placements).enumerate().skip(1) {
            // These tie a section to others, which may be left out.
            section.sh_flags.set(LE, section.sh_flags.get(LE).without(elf::SHF_GROUP | elf::SHF_LINK_ORDER));
            let piece = if placement.part < Part::ThreadData {
                self.describe_loaded(section, placement, code)
            } else if is_copied(object, &object.sections[index]) {
                // Sections that overlap would let a small file ask for much memory.
                copied = copied.saturating_add(section.sh_size.get(LE) as usize);
                (copied <= object.bytes.len()).then_some(())?;
                self.contents_to_copy(object, section, with_stubs && index == names)?
            } else {
                *section = SectionHeader {
                    sh_size: U64::new(LE, 0),
                    sh_link: Default::default(),
                    ..object.sections[0]
                };
                &[]
            };
            section.sh_offset.set(LE, 0);
            if !piece.is_empty() {
                size = size.next_multiple_of(8);
                section.sh_offset.set(LE, size as u64);
                section.sh_size.set(LE, piece.len() as u64);
                pieces.push((size, piece, section.sh_type.get(LE)));
                size += piece.len();
            }
        }
        if with_stubs {
            let mut stubs = object.sections[0];
            stubs.sh_name.set(LE, object.sections[names].sh_size.get(LE) as u32);
            stubs.sh_type.set(LE, elf::SHT_NOBITS);
            stubs.sh_flags.set(LE, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
            stubs.sh_addr.set(LE, self.stubs().start);
            stubs.sh_size.set(LE, self.stubs().end - self.stubs().start);
            sections.push(stubs);
            let count = sections.len();
            let is_extended = count >= elf::SHN_LORESERVE.into();
            header.e_shnum.set(LE, if is_extended { 0 } else { count as u16 });
            sections[0].sh_size.set(LE, if is_extended { count as u64 } else { 0 });
        }

        let table = size.next_multiple_of(8);
        header.e_shoff.set(LE, table as u64);
        check_room(table + size_of_val(&sections[..])).ok()?;
        let mut file = Vec::with_capacity(table + size_of_val(&sections[..]));
        file.extend_from_slice(object::bytes_of(&header));
        let has_thread_data = unit.placements.iter().any(|placement| placement.part.is_thread_local());
        for &(offset, piece, kind) in &pieces {
            file.resize(offset, 0);
            file.extend_from_slice(piece);
            let copy = &mut file[offset..];
            if kind == elf::SHT_SYMTAB {
                self.settle_globals(unit, values, object::slice_from_all_bytes_mut(copy).ok()?);
            } else if kind == elf::SHT_RELA && has_thread_data {
                hide_thread_locals::<A>(object, object::slice_from_all_bytes_mut(copy).ok()?);
            }
        }
        file.resize(table, 0);
        file.extend_from_slice(bytes_of_slice(&sections));
        Some(file)
    }

    /// A debugger reads loaded sections from memory, except for the unwind table, which this gives.
    fn describe_loaded<'c>(
        &self,
        section: &mut SectionHeader,
        placement: &SectionPlacement<'a>,
        code: &'c [u8],
    ) -> &'c [u8] {
        section.sh_addr.set(LE, self.placed.address_of(placement));
        if placement.part == Part::EhFrame {
            return &code[self.placed.offset_of(placement)..][..placement.bytes.len()];
        }
        section.sh_type.set(LE, elf::SHT_NOBITS);
        &[]
    }

    fn contents_to_copy(
        &self,
        object: &Object<'a>,
        section: &mut SectionHeader,
        names_stubs: bool,
    ) -> Option<&'a [u8]> {
        if section.sh_type.get(LE) == elf::SHT_CREL {
            // GDB does not read this form.
            let (relocations, _) = object.widen_relocations(section, &mut Room::default()).ok()?;
            section.sh_type.set(LE, elf::SHT_RELA);
            section.sh_entsize.set(LE, size_of::<Rela>() as u64);
            return Some(self.placed.bound.arena.alloc_slice_copy(bytes_of_slice(&relocations)));
        }
        let contents = object.contents(section).ok()?;
        if !names_stubs {
            return Some(contents);
        }
        let mut names = bumpalo::collections::Vec::new_in(self.placed.bound.arena);
        names.extend_from_slices_copy(&[contents, STUBS]);
        Some(names.into_bump_slice())
    }

    /// Gives the final address to each global symbol that does not stand for something in this object.
    fn settle_globals(&self, unit: &Unit<'a>, values: &[u64], symbols: &mut [Symbol]) {
        let globals = symbols.iter_mut().zip(values).enumerate().skip(unit.object.first_global);
        for (index, (symbol, &value)) in globals {
            let is_code = matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC);
            match self.placed.own_address(unit, index, symbol) {
                Some(own) if (own == value || is_code) && symbol.st_type() != elf::STT_TLS => continue,
                // The name belongs to whichever file has the definition.
                _ if !matches!(unit.object.home(index, symbol), Ok(Home::Common)) => {
                    symbol.st_name.set(LE, 0)
                }
                _ => {}
            }
            symbol.st_shndx.set(LE, elf::SHN_ABS);
            symbol.st_value.set(LE, value);
        }
    }
}
