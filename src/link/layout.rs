//! Sizes, the window in which the library must lie, and then addresses.

use std::ops::Range;

use object::LittleEndian as LE;

use super::sections::Part;
use super::{Environment, Link, NO_BINDING, Origin};
use crate::arch::{Arch, Extent, LOW_LIMIT, Needs, STUB_SIZE};
use crate::error::{Error, Result};
use crate::input::Home;
use crate::limits;

/// Left at each end of a window for addends.
const ADDEND_MARGIN: u64 = 16 << 20;
/// A narrower window is unlikely to have room.
const NARROWEST_WINDOW: u64 = 512 << 20;

/// What memory a link needs.
pub struct Layout {
    /// Every relocation reaches if all of the library lies in here.
    pub window: Range<u64>,
    /// Code and read-only data.
    pub code: Extent,
    pub data: Extent,
    /// The data from this offset on must be zero; the linker does not write it.
    pub zero_from: u64,
    pub thread_block: Extent,
    /// At least the number of frames.
    pub frames: usize,
    /// About how many bytes of code and read-only data are not padding.
    pub stored: usize,
}

/// A function that chooses an address, and the word in the code where that address belongs.
pub struct Resolver {
    pub function: u64,
    pub slot: u64,
}

impl<A: Arch> Link<'_, A> {
    /// With `stay_near`, the window is narrowed to reach outside data directly. Without it, or where that cannot
    /// be, those accesses are rewritten. It may be called again if the window had no room.
    #[inline]
    pub fn lay_out(&mut self, stay_near: bool, environment: &impl Environment) -> Result<Layout> {
        let mut window = 0..if self.needs_low { LOW_LIMIT - ADDEND_MARGIN } else { u64::MAX };
        let any_far = !self.near.is_empty() && self.narrow(&mut window, stay_near);
        if any_far || self.avoids_static_tls || !self.short_kinds().is_empty() {
            self.plan_detours(environment)?;
        }

        let mut segments = [Extent::EMPTY; 3];
        let mut append = |segment: usize, part: Part| {
            self.part_offsets[part as usize] = segments[segment].append(self.parts[part as usize]);
        };
        [Part::Code, Part::Linkage, Part::ReadOnly, Part::EhFrame]
            .into_iter()
            .for_each(|part| append(0, part));
        [Part::Data, Part::Bss, Part::LargeBss].into_iter().for_each(|part| append(1, part));
        [Part::ThreadData, Part::ThreadBss].into_iter().for_each(|part| append(2, part));
        let [mut code, data, thread_block] = segments;
        // The zero that ends `.eh_frame`.
        code.append(Extent { size: 4, align: 1 });
        Error::check_limit("the size of the code and read-only data", code.size, limits::CODE_BYTES)?;
        Error::check_limit("the size of the writable data", data.size, limits::DATA_BYTES)?;
        Error::check_limit(
            "the size of the thread-local data",
            thread_block.size,
            limits::THREAD_LOCAL_BYTES,
        )?;
        Error::check_limit(
            "the alignment of the thread-local data",
            thread_block.align,
            limits::THREAD_LOCAL_ALIGNMENT,
        )?;
        let zero_from = self.part_offsets[Part::Bss as usize];
        let stored = if code.align <= 4096 { code.size as usize } else { 0 };
        Ok(Layout { window, code, data, zero_from, thread_block, frames: self.frame_bound, stored })
    }

    /// Marks the symbols that stay out of reach, and tells whether there are any.
    fn narrow(&mut self, window: &mut Range<u64>, stay_near: bool) -> bool {
        let reach = A::NEAR_REACH - ADDEND_MARGIN;
        let mut any_far = false;
        for &id in &self.near {
            let (needs, address) =
                (&mut self.bindings[id as usize].needs, self.table.entries[id as usize].address);
            let mut is_far = needs.contains(Needs::LOW) && address >= LOW_LIMIT;
            if needs.contains(Needs::NEAR) {
                let both = window.start.max(address.saturating_sub(reach))
                    ..window.end.min(address.saturating_add(reach));
                if stay_near && both.end.saturating_sub(both.start) >= NARROWEST_WINDOW {
                    *window = both;
                } else {
                    is_far = true;
                }
            }
            needs.set(Needs::FAR, is_far);
            any_far |= is_far;
        }
        any_far
    }

    /// Gives every symbol its address, and returns the indirect functions' resolvers.
    #[inline]
    pub fn place(&mut self, code_address: u64, data_address: u64) -> Vec<Resolver> {
        for (part, address) in self.part_addresses.iter_mut().enumerate() {
            let segment = match part {
                _ if part < Part::Data as usize => code_address,
                _ if part < Part::ThreadData as usize => data_address,
                _ => 0,
            };
            *address = segment + self.part_offsets[part];
        }
        // What unwind tables say about discarded code lands here: within reach, and outside the code.
        let nowhere = self.part_addresses[Part::EhFrame as usize];
        self.part_addresses[Part::Unloaded as usize..].fill(nowhere);

        let parts = &self.part_addresses;
        let mut resolvers = Vec::new();
        for (binding, entry) in self.bindings.iter().zip(&mut self.table.entries) {
            let base = match binding.origin {
                Origin::Section(section) => {
                    let place = &self.units[binding.unit as usize].places[section as usize];
                    parts[place.part as usize] + place.offset
                }
                Origin::Part(part) => parts[part as usize],
                _ => 0,
            };
            entry.address = entry.address.wrapping_add(base);
            if binding.indirect {
                let stub = parts[Part::Linkage as usize] + u64::from(binding.linkage);
                let function = std::mem::replace(&mut entry.address, stub);
                resolvers.push(Resolver { function, slot: stub + STUB_SIZE as u64 });
            }
        }
        for unit in self.units.iter_mut() {
            for (index, (used, symbol)) in unit.uses.iter_mut().zip(unit.object.symbols).enumerate() {
                if used.binding != NO_BINDING {
                    used.value = self.table.entries[used.binding as usize].address;
                } else if !used.needs.is_empty()
                    && let Ok(Home::Section(section)) = unit.object.home(index, symbol)
                {
                    let place = &unit.places[section as usize];
                    let offset = if place.part.is_loaded() { symbol.st_value.get(LE) } else { 0 };
                    used.value = (parts[place.part as usize] + place.offset).wrapping_add(offset);
                }
            }
        }
        resolvers
    }
}
