//! Sizes, the window in which the library must lie, and then addresses.

use std::ops::Range;

use bumpalo::collections::Vec;
use jitcore_base::error::{Error, Result};
use jitcore_base::limits;

use super::gather::Resolver;
use super::parts::Part;
use super::{Environment, Link, Origin};
use crate::arch::{Arch, Extent, LOW_LIMIT, Needs, STUB_SIZE};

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
    /// How many bytes at its start may hold instructions.
    pub instructions: u64,
    pub data: Extent,
    /// The data from this offset on must be zero; the linker does not write it.
    pub zero_from: u64,
    pub thread_block: Extent,
    /// At least the number of frames.
    pub frames: usize,
}

impl<A: Arch> Link<'_, A> {
    /// Makes the code, the constants and the variables each start on a page, as they do in a program.
    pub fn separate_pages(&mut self, page_size: u64) {
        for part in [Part::ReadOnly, Part::Data] {
            self.parts[part as usize].align = self.parts[part as usize].align.max(page_size);
        }
    }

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
        let instructions = self.part_offsets[Part::ReadOnly as usize];
        Ok(Layout { window, code, instructions, data, zero_from, thread_block, frames: self.frame_bound })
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

    /// Gives every symbol its address.
    #[inline(never)]
    pub fn place(&mut self, code_address: u64, data_address: u64) {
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

        let (parts, units) = (&self.part_addresses, &self.units[..]);

        for (binding, entry) in self.bindings.iter().zip(&mut self.table.entries) {
            let base = match binding.origin {
                Origin::Section(section) => {
                    let place = &units[binding.unit as usize].places[section as usize];
                    parts[place.part as usize] + place.offset
                }
                Origin::Part(part) => parts[part as usize],
                _ => 0,
            };
            entry.address = entry.address.wrapping_add(base);
            if binding.indirect {
                let stub = parts[Part::Linkage as usize] + u64::from(binding.linkage);
                let function = std::mem::replace(&mut entry.address, stub);
                self.resolvers.push(Resolver { function, slot: stub + STUB_SIZE as u64 });
            }
        }
        self.tell_units();
    }

    /// Gives each unit the addresses of the symbols that it uses.
    #[inline(always)]
    fn tell_units(&mut self) {
        // A host's own functions are usually out of reach. Where they are only called, the units are told of the
        // stub, which keeps those calls in the quick loop.
        let (parts, entries) = (&self.part_addresses, &mut self.table.entries[..]);
        let mut replaced = Vec::new_in(self.arena);
        for &id in &self.linked {
            let (binding, address) = (&self.bindings[id as usize], &mut entries[id as usize].address);
            let stub = parts[Part::Linkage as usize] + u64::from(binding.linkage);
            if binding.needs & (Needs::CALL | Needs::ADDRESS) == Needs::CALL
                && address.abs_diff(stub) > A::NEAR_REACH
            {
                replaced.push((id, std::mem::replace(address, stub)));
            }
        }
        for unit in self.units.iter_mut() {
            unit.place_locals(parts);
            for used in &mut unit.uses[unit.object.first_global..] {
                used.value = entries.get(used.binding as usize).map_or(0, |entry| entry.address);
            }
        }
        for &(unit, index) in &self.promotions {
            let used = &mut self.units[unit as usize].uses[index as usize];
            used.value = entries[used.binding as usize].address;
        }
        replaced.iter().for_each(|&(id, address)| entries[id as usize].address = address);
    }
}
