//! Clang's relative vtables, whose entries a linker leaves as numbers. Each gets its relocation back.
//!
//! ```text
//! offset to the top | distance to a slot with the type, or 0 | distance to a function, or 0 | ...
//!                                                            ^ the address point, from which all distances count
//! ```

use foldhash::HashSet;
use jitcore_base::error::Result;
use jitcore_base::sort::Arrange;

use super::Linked;
use crate::disasm::read::elf::ENTRY_BYTES;
use crate::disasm::unit::{Content, Origin, Site, Target};

const WORD: usize = 4;
const LARGEST_CLASS: i32 = 1 << 20;
/// Pure virtual functions are zeros.
const MOST_ZEROS: usize = 256;

impl Linked<'_, '_> {
    pub(super) fn read_vtables(&mut self) -> Result<()> {
        let draft = &self.reader.draft;
        let is_pool = |section: u32| draft.sections[section as usize].content == Content::Pool;
        let functions: HashSet<_> =
            draft.definitions.iter().filter(|it| it.is_code).map(|it| (it.section, it.start)).collect();
        // A table with no type has nothing but its name to tell it from numbers.
        let mut named: Vec<_> = (draft.definitions.iter())
            .filter(|it| is_pool(it.section))
            .filter(|it| matches!(*draft.names[it.name as usize], [b'_', b'Z', b'T', b'V' | b'C', ..]))
            .map(|it| (it.section, it.start, it.start.saturating_add(it.size.unwrap_or(0))))
            .collect();
        named.arrange_by(|&table| table);
        let is_named = |section: u32, at: u64| {
            let before = &named[..named.partition_point(|it| (it.0, it.1) <= (section, at))];
            before.last().is_some_and(|it| it.0 == section && at < it.2)
        };

        let mut found = Vec::new();
        for &(address, section) in self.places.iter().filter(|place| is_pool(place.1)) {
            let home = &draft.sections[section as usize];
            let words = home.bytes.as_chunks::<WORD>().0;
            let word = |index: usize| i32::from_le_bytes(words[index]);
            let mut point = 2;
            while point < words.len() {
                let reached = |index| {
                    address.wrapping_add((point * WORD) as u64).wrapping_add_signed(word(index).into())
                };
                let function = |index| match draft.stubs.get(&reached(index)) {
                    Some(stub) => Some(stub.target),
                    None => (self.locate(reached(index)).filter(|place| functions.contains(place)))
                        .map(|(section, start)| Target::in_section(section, start)),
                };
                let has_type = word(point - 1) != 0;
                let is_head = (-LARGEST_CLASS..=0).contains(&word(point - 2))
                    && match has_type {
                        true => self.pointers.contains_key(&reached(point - 1)),
                        false => is_named(section, (point * WORD) as u64),
                    };
                let (before, mut end) = (found.len(), point);
                while is_head
                    && let Some(index) = (end..words.len()).take(MOST_ZEROS).find(|&index| word(index) != 0)
                    && let Some(target) = function(index)
                {
                    found.push((section, index, target));
                    end = index + 1;
                }
                if has_type && found.len() > before {
                    found.push((section, point - 1, self.pointers[&reached(point - 1)]));
                }
                point = if end > point { end + 2 } else { point + 1 };
            }
        }
        for (section, index, target) in found {
            self.reader.room.take(ENTRY_BYTES)?;
            let (offset, size) = ((index * WORD) as u64, WORD as u8);
            let site = Site { offset, size, kind: 0, origin: Origin::None, is_direct: false, target };
            self.reader.draft.sections[section as usize].sites.push(site);
        }
        Ok(())
    }
}
