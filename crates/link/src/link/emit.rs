//! Copying each section to its final place and relocating it there.

use bumpalo::collections::Vec;
use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::room::check_room;
use object::LittleEndian as LE;

use super::addends::Addends;
use super::parts::{Part, Place};
use super::{Link, NO_BINDING, Unit, Use, eh_frame, report};
use crate::arch::{Arch, Fault, Frame, Needs, Site, Target, ThreadLocal};
use crate::input::{Rela, kind_and_symbol};

/// The emitted code's unwind information.
pub struct Frames<'a> {
    /// Sorted by function.
    pub frames: Vec<'a, Frame>,
    /// The address after the last instruction.
    pub code_end: u64,
    /// The address of the whole zero-terminated table.
    pub eh_frame: u64,
}

impl<'a, A: Arch> Link<'a, A> {
    /// Writes the library into buffers of the sizes that the layout gave.
    #[inline(never)]
    pub fn emit(&self, code: &mut [u8], data: &mut [u8]) -> Result<Frames<'a>> {
        let code_start = self.part_addresses[Part::Code as usize];
        let code_range = code_start..code_start + self.parts[Part::Code as usize].size;
        let mut frames = Vec::with_capacity_in(self.frame_bound, self.arena);
        if !self.gathered.is_empty() {
            self.frame_pieced_functions(code);
        }
        self.write_linkage(&mut code[self.part_offsets[Part::Linkage as usize] as usize..]);
        for unit in &self.units {
            for (index, place) in unit.places.iter().enumerate() {
                if place.part > Part::Data || place.bytes.is_empty() {
                    continue;
                }
                let segment = if place.part == Part::Data { &mut *data } else { &mut *code };
                let section = self.emit_section(unit, index, place, segment)?;
                if place.part == Part::EhFrame {
                    eh_frame::collect(section, self.address_of(place), &code_range, &mut frames)
                        .filter(|()| frames.len() <= self.frame_bound)
                        .ok_or_else(|| {
                            unit.object.section_error(&unit.object.sections[index], "is damaged")
                        })?;
                }
            }
        }
        if !self.detours.is_empty() {
            self.write_detours(code)?;
        }
        let eh_frame_end =
            self.part_offsets[Part::EhFrame as usize] + self.parts[Part::EhFrame as usize].size;
        code[eh_frame_end as usize..][..4].fill(0);
        eh_frame::sort(&mut frames);
        Ok(Frames { frames, code_end: code_range.end, eh_frame: self.part_addresses[Part::EhFrame as usize] })
    }

    /// The initial contents of the thread block. The rest of the block is zero.
    pub fn thread_template(&self) -> Result<std::vec::Vec<u8>> {
        let size = self.parts[Part::ThreadData as usize].size;
        let places = self.units.iter().flat_map(|unit| &*unit.places);
        let stored: usize =
            places.filter(|place| place.part == Part::ThreadData).map(|place| place.bytes.len()).sum();
        Error::check_limit(
            "the padding in the thread-local data",
            size - stored as u64,
            limits::FILLER_BYTES,
        )?;
        // On its way to the dynamic loader it is copied into a growing buffer, and then mapped.
        check_room(4 * size as usize)?;
        let mut template = vec![0; size as usize];
        for unit in &self.units {
            for (index, place) in
                unit.places.iter().enumerate().filter(|(_, place)| place.part == Part::ThreadData)
            {
                let is_thread =
                    |relocation: &&Rela| A::needs(relocation.r_type(LE, false)).contains(Needs::THREAD);
                if let Some(relocation) = place.relocations.iter().find(is_thread) {
                    let cause = "thread-local data cannot hold the offset of a thread-local variable";
                    return Err(report::relocation::<A>(&unit.object, index, relocation, cause));
                }
                self.emit_section(unit, index, place, &mut template)?;
            }
        }
        Ok(template)
    }

    #[inline]
    pub(super) fn address_of(&self, place: &Place<'_>) -> u64 {
        self.part_addresses[place.part as usize] + place.offset
    }

    /// The section's offset in its segment.
    #[inline]
    pub(super) fn offset_of(&self, place: &Place<'_>) -> usize {
        (self.part_offsets[place.part as usize] + place.offset) as usize
    }

    #[inline(always)]
    fn emit_section<'s>(
        &self,
        unit: &Unit<'a>,
        index: usize,
        place: &Place<'a>,
        segment: &'s mut [u8],
    ) -> Result<&'s mut [u8]> {
        let section = &mut segment[self.offset_of(place)..][..place.bytes.len()];
        section.copy_from_slice(place.bytes);
        let mut rest = place.relocations;
        while !rest.is_empty()
            && let [uncommon, after @ ..] =
                relocate_common::<A>(section, self.address_of(place), unit.uses, rest)
        {
            self.relocate(unit, index, uncommon, section)?;
            rest = after;
        }
        Ok(section)
    }

    /// Applies a relocation that needs more than its symbol's address.
    #[inline(never)]
    fn relocate(&self, unit: &Unit<'a>, index: usize, relocation: &Rela, section: &mut [u8]) -> Result<()> {
        let (place, symbol) = (&unit.places[index], relocation.r_sym(LE, false) as usize);
        let used = &unit.uses[symbol];
        let (offset, kind) = (relocation.r_offset.get(LE), relocation.r_type(LE, false));
        let mut target = match used.binding {
            NO_BINDING => Target {
                value: used.value,
                size: unit.object.symbols.get(symbol).map_or(0, |symbol| symbol.st_size.get(LE)),
                got_base: self.got_base(),
                needs: Needs::empty(),
                entries: 0,
                thread: &ThreadLocal::NONE,
            },
            id if Addends::applies::<A>(relocation) => {
                self.target(self.addends.as_ref().map_or(id, |addends| addends.sum(id, relocation)))
            }
            id => self.target(id),
        };
        if place.part == Part::Code && self.may_fall_short(used, relocation) {
            return Ok(());
        }
        if target.needs.contains(Needs::FAR) && self.is_far(used, relocation) {
            if place.part == Part::Code {
                return Ok(());
            }
            if target.needs.contains(Needs::THREAD) {
                let fault = Fault::CannotRewrite("data cannot hold an offset that differs between threads");
                return Err(report::fault::<A>(&unit.object, index, relocation, fault));
            }
            if place.describes_frames {
                target.value = self.stand_in(used.binding, place, &target).unwrap_or(target.value);
            }
        }
        let site =
            Site { section, offset: offset as usize, address: self.address_of(place).wrapping_add(offset) };
        A::apply(site, kind, relocation.r_addend.get(LE), &target)
            .map_err(|fault| report::fault::<A>(&unit.object, index, relocation, fault))
    }
}

/// The hottest loop. It stops at the first relocation that needs more, and gives those still to do.
#[inline(never)]
fn relocate_common<'r, A: Arch>(
    section: &mut [u8],
    address: u64,
    uses: &[Use],
    relocations: &'r [Rela],
) -> &'r [Rela] {
    let mut rest = relocations.iter();
    loop {
        let undone = rest.as_slice();
        let Some(relocation) = rest.next() else { return undone };
        let (offset, (kind, symbol)) = (relocation.r_offset.get(LE), kind_and_symbol(relocation));
        let Some(used) = uses.get(symbol) else { return undone };
        let site = Site { section, offset: offset as usize, address: address.wrapping_add(offset) };
        if !A::apply_common(site, kind, relocation.r_addend.get(LE), used.value) {
            return undone;
        }
    }
}
