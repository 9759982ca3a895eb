//! A linked file's unwind table and exception tables.

use foldhash::{HashMap, HashSet};
use gimli::{BaseAddresses, CieOrFde, EhFrame, Pointer, UnwindSection};
use jitcore_base::error::Result;
use object::LittleEndian as LE;

use super::Linked;
use crate::disasm::read::elf::unwind_rules;
use crate::disasm::unit::{Attachment, Content, Definition, Draft, Origin, Site};

impl Linked<'_, '_> {
    /// The unwind table gives exception tables, and the bounds of the functions that have no symbol.
    pub(super) fn read_frames(&mut self) -> Result<()> {
        let object = self.reader.object;
        let Some(section) =
            object.sections.iter().find(|section| object.section_name(section) == b".eh_frame")
        else {
            return Ok(());
        };
        let damaged =
            |cause: gimli::Error| object.section_error(section, format_args!("is damaged: {cause}"));
        let frames = self.reader.contents(section)?;
        let table = EhFrame::new(frames, gimli::LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.sh_addr.get(LE));
        let definitions = self.reader.draft.definitions.iter();
        let defined: HashSet<_> = definitions.map(|symbol| (symbol.section, symbol.start)).collect();
        let (mut common_entries, mut restored) = (HashMap::default(), HashSet::default());
        let mut entries = table.entries(&bases);
        while let Some(entry) = entries.next().map_err(damaged)? {
            let CieOrFde::Fde(entry) = entry else { continue };
            // A common entry may be long, and any number of frames may share it.
            let frame = entry.parse(|table, bases, offset| {
                common_entries.entry(offset.0).or_insert_with(|| table.cie_from_offset(bases, offset)).clone()
            });
            let frame = frame.map_err(damaged)?;
            let Some((section, start)) = self.locate(frame.initial_address()) else { continue };
            let home = &self.reader.draft.sections[section as usize];
            if home.content != Content::Code
                || frame.is_signal_trampoline()
                || home.slice(start, frame.len()).is_empty()
            {
                continue;
            }
            self.reader.draft.frames.push((section, start));
            if !defined.contains(&(section, start)) {
                let name = format!("function.{}", self.reader.draft.definitions.len());
                let (name, size) = (self.reader.draft.add_name(name.into_bytes()), Some(frame.len()));
                let properties = Draft::NO_NAME;
                let definition =
                    Definition { name, section, start, size, is_code: true, is_local: true, properties };
                self.reader.draft.definitions.push(definition);
            }
            if self.reader.keeps_unwind_rules {
                unwind_rules::attach(&mut self.reader.draft, frames, frame.offset(), section, start)
                    .map_err(damaged)?;
            }
            for (text, pointer) in [(".personality", frame.personality()), (".exceptions", frame.lsda())] {
                if let Some(Pointer::Direct(address) | Pointer::Indirect(address)) = pointer {
                    let target = Some(self.target(address));
                    self.reader.draft.attachments.push(Attachment {
                        section,
                        start,
                        text: text.into(),
                        target,
                    });
                }
            }
            if let Some(Pointer::Direct(address)) = frame.lsda() {
                self.restore_caught_types(address, &mut restored);
            }
        }
        Ok(())
    }

    /// An exception table ends with the distances to slots that hold the types it catches. `restored` has
    /// the addresses of those already seen, since tables may overlap.
    ///
    /// ```text
    /// 0xff | encoding | distance to the end (ULEB128) | call sites and actions | ... type 2 | type 1
    /// ```
    fn restore_caught_types(&mut self, address: u64, restored: &mut HashSet<u64>) -> Option<()> {
        const MOST_TYPES: usize = 256;
        let (section, start) = self.locate(address)?;
        let bytes = self.reader.draft.sections[section as usize].bytes.get(start as usize..)?;
        let (size, rest) = match bytes {
            [0xff, 0x9b, rest @ ..] => (4, rest),
            [0xff, 0x9c, rest @ ..] => (8, rest),
            _ => return None,
        };
        let mut rest = gimli::EndianSlice::new(rest, gimli::LittleEndian);
        let len = gimli::leb128::read::unsigned(&mut rest).ok()? as usize;
        let end = (bytes.len() - rest.len()) as u64 + rest.get(..len)?.len() as u64;
        for (count, entry) in (1..).zip(rest[..len].rchunks_exact(size.into()).take(MOST_TYPES)) {
            let (at, distance) = (end - count * u64::from(size), i32::from_le_bytes(*entry.first_chunk()?));
            let slot = address.wrapping_add(at).wrapping_add_signed(distance.into());
            if !restored.insert(address.wrapping_add(at)) {
                break;
            }
            if distance != 0 {
                let is_extended = entry[4..].iter().all(|&byte| byte == (distance >> 31) as u8);
                let target = *self.pointers.get(&slot).filter(|_| is_extended)?;
                let site = Site {
                    offset: start + at,
                    size,
                    kind: 0,
                    origin: Origin::None,
                    is_direct: false,
                    target,
                };
                self.reader.draft.sections[section as usize].sites.push(site);
            }
        }
        Some(())
    }
}
