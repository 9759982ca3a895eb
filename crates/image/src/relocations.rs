//! Reading REL, RELA, CREL and RELR tables into one list.

use std::ops::Range;

use jitcore_base::error::{Error, Result};
use jitcore_base::sort::Arrange;
use object::read::elf::{Crel, CrelIterator, FileHeader, RelrIterator};
use object::{Endianness, elf};

use super::read::Reader;
use super::{Relocation, Section, Selection, Symbol, SymbolKind, limits, reserve};

const ANDROID_PACKED: [u32; 3] = [0x6000_0001, 0x6000_0002, 0x6fff_ff00];

/// What a table's offsets mean.
#[derive(Clone, Copy)]
enum Sites<'a> {
    /// Offsets in this section.
    Within(u32),
    /// Addresses, in one of these sections, which are sorted.
    Among(&'a [(Range<u64>, u32)]),
}

impl Sites<'_> {
    /// The section, and the offset in it.
    #[inline]
    fn locate(self, entry: &Crel, sections: &[Section]) -> Option<(u32, u64)> {
        match self {
            Self::Within(number) => {
                let size = sections[number as usize].size;
                // Type 0 changes nothing, and may mark the end.
                (entry.r_offset < size || entry.r_offset == size && entry.r_type.0 == 0)
                    .then_some((number, entry.r_offset))
            }
            Self::Among(ranges) => {
                let (range, number) = ranges.get(ranges.partition_point(|it| it.0.end <= entry.r_offset))?;
                range.contains(&entry.r_offset).then(|| (*number, entry.r_offset - range.start))
            }
        }
    }
}

/// The type that adds the load address to a word. RELR tables leave it unsaid.
pub fn relative_type(machine: u16) -> Option<elf::RelocationType> {
    Some(match elf::Machine(machine) {
        elf::EM_X86_64 => elf::R_X86_64_RELATIVE,
        elf::EM_AARCH64 => elf::R_AARCH64_RELATIVE,
        elf::EM_386 => elf::R_386_RELATIVE,
        elf::EM_ARM => elf::R_ARM_RELATIVE,
        elf::EM_RISCV => elf::R_RISCV_RELATIVE,
        elf::EM_PPC | elf::EM_PPC64 => elf::R_PPC_RELATIVE,
        elf::EM_S390 => elf::R_390_RELATIVE,
        elf::EM_LOONGARCH => elf::R_LARCH_RELATIVE,
        elf::EM_AMDGPU => elf::RelocationType(13),
        _ => return None,
    })
}

impl<Elf: FileHeader<Endian = Endianness>> Reader<'_, Elf> {
    pub fn read_relocations(&mut self, selection: Selection) -> Result<()> {
        let image = &self.image;
        if let Some(packed) = image.sections.iter().find(|section| ANDROID_PACKED.contains(&section.kind)) {
            return Err(image
                .section_error(packed, "is packed for Android; link with --pack-dyn-relocs=relr")
                .into_unsupported());
        }
        let kinds = [elf::SHT_REL, elf::SHT_RELA, elf::SHT_CREL, elf::SHT_RELR];
        let mut tables: Vec<_> = image
            .sections
            .iter()
            .filter(|section| kinds.iter().any(|&kind| section.is(kind)))
            .copied()
            .collect();
        tables.arrange_by(|table| !table.is(elf::SHT_REL));
        if tables.iter().map(|table| table.size).sum::<u64>() > self.file.len() as u64 {
            return Err(image.error("its relocation tables overlap"));
        }
        let mut ranges: Vec<_> = (image.sections.iter().zip(0..))
            .filter(|(section, _)| {
                image.is_linked && section.placed && section.is_allocated() && section.size != 0
            })
            .map(|(section, number)| (section.address..section.address.saturating_add(section.size), number))
            .collect();
        ranges.sort_unstable_by_key(|(range, _)| range.start);

        for table in &tables {
            if self.image.is_linked {
                // The linker has applied the others.
                if table.is_allocated() {
                    self.read_table(table, Sites::Among(&ranges))?;
                }
            } else if self.is_wanted(table, selection)? {
                self.read_table(table, Sites::Within(table.info))?;
            }
        }
        Ok(())
    }

    fn is_wanted(&self, table: &Section, selection: Selection) -> Result<bool> {
        let image = &self.image;
        let section =
            (image.sections.get(table.info as usize).filter(|_| table.info != 0 || table.size == 0))
                .ok_or_else(|| image.section_error(table, "applies to a section that does not exist"))?;
        let is_skipped = selection == Selection::Progbits
            && image.names[section.name as usize..].starts_with(b".eh_frame\0");
        // A compressed section's relocations are for the bytes that it expands to.
        Ok(section.placed && !is_skipped && !section.has(elf::SHF_COMPRESSED))
    }

    fn read_table(&mut self, table: &Section, sites: Sites<'_>) -> Result<()> {
        let (endian, is_mips64el) = (self.endian, self.header.is_mips64el(self.endian));
        let widen = |entry: &Elf::Rela| Some(Crel::from_rela(entry, endian, is_mips64el));
        match elf::SectionType(table.kind) {
            elf::SHT_RELA => {
                let entries = self.table::<Elf::Rela>(table)?;
                self.add(table, sites, false, entries.len(), entries.iter().map(widen))
            }
            elf::SHT_REL => {
                let entries = self.table::<Elf::Rel>(table)?;
                self.add(table, sites, true, entries.len(), entries.iter().map(|&entry| widen(&entry.into())))
            }
            elf::SHT_CREL => {
                let entries = (CrelIterator::new(self.table(table)?).ok())
                    .filter(|entries| entries.len() as u64 <= table.size)
                    .ok_or_else(|| self.image.section_error(table, "is damaged"))?;
                // ELF32's differences wrap at 32 bits.
                let narrow = |entry: Crel| match Elf::is_type_64_sized() {
                    true => entry,
                    false => Crel {
                        r_offset: (entry.r_offset as u32).into(),
                        r_addend: (entry.r_addend as i32).into(),
                        ..entry
                    },
                };
                let (is_implicit, count) = (!entries.is_rela(), entries.len());
                self.add(table, sites, is_implicit, count, entries.map(|entry| entry.ok().map(narrow)))
            }
            _ => {
                let r_type = relative_type(self.image.header.machine).ok_or_else(|| {
                    self.image
                        .section_error(table, "is RELR, which is not known for this machine")
                        .into_unsupported()
                })?;
                let words = self.table::<Elf::Relr>(table)?;
                let offsets = || RelrIterator::<Elf>::new(endian, words);
                // Each entry stands for a word that the file stores.
                let count = offsets().count();
                if self.image.relocations.len() + count > self.file.len() / size_of::<Elf::Relr>() {
                    return Err(self.image.section_error(table, "relocates more words than the file has"));
                }
                let entry =
                    |offset: Elf::Word| Some(Crel { r_offset: offset.into(), r_sym: 0, r_type, r_addend: 0 });
                self.add(table, sites, true, count, offsets().map(entry))
            }
        }
    }

    fn add(
        &mut self,
        table: &Section,
        sites: Sites<'_>,
        implicit_addend: bool,
        count: usize,
        entries: impl Iterator<Item = Option<Crel>>,
    ) -> Result<()> {
        let image = &mut self.image;
        let total = (image.relocations.len() + count) as u64;
        Error::check_limit(
            format_args!("the relocation count of {}", image.label),
            total,
            limits::RELOCATIONS,
        )?;
        reserve(&mut image.relocations, count)?;
        let symbols = self.symbol_tables.iter().find(|(number, _)| *number == table.link);
        let symbols = symbols.map_or(0..0, |(_, symbols)| symbols.clone());
        if image.symbols.is_empty() {
            let name = image.names.len() as u32 - 1;
            let kind = SymbolKind::Absolute;
            image.symbols.push(Symbol {
                value: 0,
                size: 0,
                name,
                kind,
                section: 0,
                info: 0,
                other: 0,
                used: false,
            });
        }
        for entry in entries {
            let entry = entry.ok_or_else(|| image.section_error(table, "is damaged"))?;
            let symbol = match entry.r_sym as usize {
                0 => 0,
                number if number < symbols.len() => symbols.start + number,
                _ => return Err(image.section_error(table, "names a symbol that does not exist")),
            };
            let Some((section, site)) = sites.locate(&entry, &image.sections) else {
                if entry.r_type.0 == 0 && image.is_linked {
                    // Linkers pad their tables with empty entries.
                    continue;
                }
                let cause = format_args!("has a relocation at {:#x}, outside its section", entry.r_offset);
                return Err(image.section_error(table, cause));
            };
            image.symbols[symbol].used = true;
            image.relocations.push(Relocation {
                site,
                target: 0,
                kind: entry.r_type.0,
                symbol: symbol as u32,
                addend: entry.r_addend,
                section,
                implicit_addend,
            });
        }
        Ok(())
    }
}
