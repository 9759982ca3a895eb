//! Describing a placed link to profilers.

use std::ops::Range;

use object::{LittleEndian as LE, elf};

use super::Emitted;
use crate::arch::Arch;
use crate::input::Home;
use crate::link::objects::Unit;
use crate::link::parts::Part;

/// Profilers get this much of a name.
const LONGEST_NAME: usize = 4096;

impl<'a, A: Arch> Emitted<'_, 'a, A> {
    /// The names and addresses of the functions and the stubs, in order and apart. A function with no size, as
    /// assembly often has, lasts until the next one or the end of its section.
    pub fn named_code(&self) -> Vec<(&'a [u8], Range<u64>)> {
        let mut found = vec![(&b"[stubs]"[..], self.stubs())];
        for Unit { object, placements, .. } in &self.placed.bound.objects.units {
            // Backwards, so that a global name comes before the local ones for the same code.
            found.extend(object.symbols.iter().enumerate().rev().filter_map(|(index, symbol)| {
                let Ok(Home::Section(section)) = object.home(index, symbol) else { return None };
                let placement = &placements[section as usize];
                let is_function = matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC)
                    || symbol.st_type() == elf::STT_NOTYPE && index >= object.first_global;
                (is_function && placement.part == Part::Code).then_some(())?;
                let room = (placement.bytes.len() as u64).checked_sub(symbol.st_value.get(LE))?;
                let start = self.placed.address_of(placement) + symbol.st_value.get(LE);
                let size = Some(symbol.st_size.get(LE))
                    .filter(|&size| size != 0)
                    .map_or(room, |size| size.min(room));
                // Names may share a tail, so their total length needs a bound.
                let name = object.symbol_names.get(symbol.st_name.get(LE) as usize..)?;
                let name = &name[..name.len().min(LONGEST_NAME)];
                Some((&name[..memchr::memchr(0, name).unwrap_or(name.len())], start..start + size))
            }));
        }
        found.retain(|(name, code)| !name.is_empty() && !code.is_empty());
        found.sort_by_key(|(_, code)| code.start);
        found.dedup_by(|(_, next), (_, previous)| {
            if next.start != previous.start {
                previous.end = previous.end.min(next.start);
            }
            next.start == previous.start
        });
        found
    }
}
