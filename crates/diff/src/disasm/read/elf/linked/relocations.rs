//! The relocations that the loader applies.

use jitcore_base::error::Result;
use jitcore_link::input::{self, Rela};
use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, elf};

use super::Linked;
use super::stubs::Slot;
use crate::disasm::read::elf::ENTRY_BYTES;
use crate::disasm::read::elf::kinds::{describe, dynamic_kinds};
use crate::disasm::unit::{Attachment, Origin, Site, Target};

impl Linked<'_, '_> {
    pub(super) fn read_relocations(&mut self) -> Result<()> {
        // A packed table names 63 places in a word, and each of them is a word of the file.
        let mut words_left = self.reader.object.bytes.len() / 8;
        self.reader.object.sections.iter().try_for_each(|table| self.read_table(table, &mut words_left))
    }

    fn read_table(&mut self, table: &input::SectionHeader, words_left: &mut usize) -> Result<()> {
        let (object, kinds) = (self.reader.object, dynamic_kinds(self.reader.draft.cpu));
        let invalid = || object.section_error(table, "has an entry whose place or symbol does not exist");
        match table.sh_type.get(LE) {
            _ if !table.sh_flags.get(LE).contains(elf::SHF_ALLOC) => {}
            elf::SHT_RELA => {
                self.reader.contents(table)?;
                for entry in
                    object.table::<Rela>(table)?.iter().filter(|entry| entry.r_type(LE, false).0 != 0)
                {
                    let (kind, addend) = (entry.r_type(LE, false), entry.r_addend.get(LE));
                    let target = match entry.r_sym(LE, false) {
                        _ if kind == kinds.relative || kind == kinds.indirect => self.target(addend as u64),
                        0 => Target::absolute(addend as u64),
                        symbol => self.symbols.get(symbol as usize).ok_or_else(invalid)?.plus(addend),
                    };
                    self.add_site(entry.r_offset.get(LE), kind, target)?;
                }
            }
            elf::SHT_RELR => {
                self.reader.contents(table)?;
                for address in table.relr(LE, object.bytes).ok().flatten().ok_or_else(invalid)? {
                    *words_left = words_left
                        .checked_sub(1)
                        .ok_or_else(|| object.section_error(table, "names more places than the file has"))?;
                    let (index, at) = self.locate(address).ok_or_else(invalid)?;
                    let word = self.reader.draft.sections[index as usize].slice(at, 8).try_into();
                    let target = self.target(u64::from_le_bytes(word.map_err(|_| invalid())?));
                    self.add_site(address, kinds.relative, target)?;
                }
            }
            elf::SHT_REL
            | elf::SHT_CREL
            | elf::SHT_ANDROID_REL
            | elf::SHT_ANDROID_RELA
            | elf::SHT_ANDROID_RELR => {
                return Err(object
                    .section_error(table, "holds relocations in a form that glibc does not read")
                    .into_unsupported());
            }
            _ => {}
        }
        Ok(())
    }

    fn add_site(&mut self, address: u64, kind: elf::RelocationType, target: Target) -> Result<()> {
        self.reader.room.take(ENTRY_BYTES)?;
        let size = Some(describe(self.reader.draft.cpu, kind).size).filter(|&size| size > 0).unwrap_or(8);
        self.pointers.insert(address, target);
        let sections = &self.reader.draft.sections;
        let Some((index, offset)) =
            self.locate(address).filter(|&(index, at)| at < sections[index as usize].size)
        else {
            self.slots.push(Slot { address, kind, target });
            return Ok(());
        };
        let draft = &mut self.reader.draft;
        if kind == dynamic_kinds(draft.cpu).jump {
            self.slots.push(Slot { address, kind, target });
        }
        if kind == dynamic_kinds(draft.cpu).copy
            || draft.sections[index as usize].slice(offset, size.into()).is_empty()
        {
            let text = ".copy".into();
            draft.attachments.push(Attachment { section: index, start: offset, text, target: Some(target) });
        } else {
            let site = Site { offset, size, kind: kind.0, origin: Origin::None, is_direct: false, target };
            draft.sections[index as usize].sites.push(site);
        }
        Ok(())
    }
}
