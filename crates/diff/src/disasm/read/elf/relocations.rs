//! An object's relocations.

use std::borrow::Cow;

use jitcore_base::error::Result;
use jitcore_base::sort::Arrange;
use jitcore_link::input::{self, Home, Rela};
use object::{LittleEndian as LE, elf};

use super::kinds::{describe, is_page};
use super::{Reader, unwind_rules};
use crate::disasm::unit::{Attachment, Content, Origin, Site, Target};

impl Reader<'_> {
    pub(super) fn read_relocations(&mut self, table: &input::SectionHeader) -> Result<()> {
        let (object, index) = (self.object, table.sh_info.get(LE));
        let header = object.section(index)?;
        let (name, content) = (object.section_name(header), self.draft.sections[index as usize].content);
        if content == Content::Ignored && name != b".eh_frame" {
            return Ok(());
        }
        self.contents(table)?;
        let entries: Cow<'_, [Rela]> = if table.sh_type.get(LE) == elf::SHT_RELA {
            object.table(table)?.into()
        } else if let (entries, false) = object.widen_relocations(table, &mut self.room)? {
            entries.into()
        } else {
            return Err(object
                .section_error(table, "keeps its addends in the code, which no compiler for this CPU does")
                .into_unsupported());
        };
        let holds_tables =
            [".rodata", ".lrodata", ".data.rel.ro"].iter().any(|prefix| name.starts_with(prefix.as_bytes()));
        let relative = match content {
            Content::Code => Origin::NextInstruction,
            _ if holds_tables => Origin::Table,
            _ => Origin::None,
        };
        let stored = object.contents(header)?;
        self.room.take(2 * entries.len() * size_of::<Site>())?;
        let mut sites = Vec::with_capacity(entries.len());
        for entry in entries.iter().filter(|entry| entry.r_type(LE, false).0 != 0) {
            let (offset, symbol, kind) =
                (entry.r_offset.get(LE), entry.r_sym(LE, false) as usize, entry.r_type(LE, false));
            let described = describe(self.draft.cpu, kind);
            let target = self
                .targets
                .get(symbol)
                .filter(|_| offset.saturating_add(described.size.max(1).into()) <= stored.len() as u64);
            let mut target = *target.ok_or_else(|| {
                object.section_error(table, "has an entry whose place or symbol does not exist")
            })?;
            if content == Content::Ignored
                && let Home::Section(section) = object.home(symbol, &object.symbols[symbol])?
                && self.draft.sections[section as usize].content == Content::Code
            {
                target = Target::in_section(section, object.symbols[symbol].st_value.get(LE));
            }
            sites.push(Site {
                offset,
                size: described.size,
                kind: kind.0,
                origin: match described.is_relative {
                    true => relative,
                    false if is_page(self.draft.cpu, kind) => Origin::Page,
                    false => Origin::None,
                },
                is_direct: described.may_be_resolved && target.anchor().is_some(),
                target: target.plus(entry.r_addend.get(LE)),
            });
        }
        match content {
            Content::Ignored => self.attach_frames(stored, sites, table)?,
            _ => match &mut self.draft.sections[index as usize].sites {
                earlier if earlier.is_empty() => *earlier = sites,
                earlier => earlier.append(&mut sites),
            },
        }
        Ok(())
    }

    /// Two functions with the same code may catch different exceptions. A frame description's first relocation is
    /// its function and a second is its exception table; one in the common entry is the personality routine.
    fn attach_frames(
        &mut self,
        frames: &[u8],
        mut sites: Vec<Site>,
        table: &input::SectionHeader,
    ) -> Result<()> {
        sites.arrange_by(|site| site.offset);
        let word = |at: usize| frames.get(at..)?.first_chunk().map(|&word| u32::from_le_bytes(word) as usize);
        let record = |start: usize| {
            let end = start + 4 + word(start)?;
            let before = |end: usize| sites.partition_point(|site| site.offset < end as u64);
            Some((end, &sites[before(start)..before(end)]))
        };
        let mut start = 0;
        while let Some((end, own)) = record(start) {
            let common = || word(start + 4).and_then(|distance| record((start + 4).checked_sub(distance)?));
            let function = own.first().and_then(|function| function.target.anchor());
            if let Some((section, at, beyond)) = function.filter(|_| word(start + 4) != Some(0)) {
                let at = at.wrapping_add_signed(beyond);
                self.draft.frames.push((section, at));
                if let [_, exceptions] = own {
                    let personality =
                        common().and_then(|(_, sites)| sites.first()).map(|site| (".personality", site));
                    for (text, site) in personality.into_iter().chain([(".exceptions", exceptions)]) {
                        let (text, target) = (text.into(), Some(site.target));
                        self.draft.attachments.push(Attachment { section, start: at, text, target });
                    }
                }
                if self.keeps_unwind_rules {
                    unwind_rules::attach(&mut self.draft, frames, start, section, at).map_err(|cause| {
                        self.object.section_error(table, format_args!("is for a damaged table: {cause}"))
                    })?;
                }
            }
            start = end;
        }
        Ok(())
    }
}
