//! Copying each section to its final place and relocating it there.

use jitcore_base::error::Result;
use object::LittleEndian as LE;

use crate::arch::{Arch, Fault, Needs, RelocationTarget, Site, ThreadLocal};
use crate::input::{Rela, kind_and_symbol};
use crate::link::load::has_addend_in_entry;
use crate::link::objects::{NO_BINDING, SectionPlacement, Unit};
use crate::link::parts::Part;
use crate::link::place::Placed;
use crate::link::report;

/// Everything that a relocation can ask for.
pub struct Writer<'p, 'a, A> {
    pub placed: &'p Placed<'a, A>,
    pub thread_locals: &'p [ThreadLocal],
}

impl<'a, A: Arch> Writer<'_, 'a, A> {
    #[inline(always)]
    pub fn emit_section<'s>(
        &self,
        unit: &Unit<'a>,
        values: &[u64],
        index: usize,
        placement: &SectionPlacement<'a>,
        segment: &'s mut [u8],
    ) -> Result<&'s mut [u8]> {
        let section = &mut segment[self.placed.offset_of(placement)..][..placement.bytes.len()];
        section.copy_from_slice(placement.bytes);
        if !placement.relocations.is_empty() {
            let address = self.placed.address_of(placement);
            let rest = relocate_common::<A>(section, address, values, placement.relocations);
            if !rest.is_empty() {
                self.relocate_rest(unit, values, index, rest, section)?;
            }
        }
        Ok(section)
    }

    /// Goes on from a relocation that the quick loop stopped at.
    #[inline(never)]
    fn relocate_rest(
        &self,
        unit: &Unit<'a>,
        values: &[u64],
        index: usize,
        mut rest: &[Rela],
        section: &mut [u8],
    ) -> Result<()> {
        let address = self.placed.address_of(&unit.placements[index]);
        while let [uncommon, after @ ..] = rest {
            self.relocate(unit, values, index, uncommon, section)?;
            rest = relocate_common::<A>(section, address, values, after);
        }
        Ok(())
    }

    /// Applies a relocation that needs more than its symbol's address.
    #[inline(always)]
    fn relocate(
        &self,
        unit: &Unit<'a>,
        values: &[u64],
        index: usize,
        relocation: &Rela,
        section: &mut [u8],
    ) -> Result<()> {
        let (placement, symbol) = (&unit.placements[index], relocation.r_sym(LE, false) as usize);
        let used = &unit.uses[symbol];
        let (offset, kind) = (relocation.r_offset.get(LE), relocation.r_type(LE, false));
        let mut target = match used.binding {
            NO_BINDING => RelocationTarget {
                value: values[symbol],
                size: unit.object.symbols.get(symbol).map_or(0, |symbol| symbol.st_size.get(LE)),
                got_base: self.got_base(),
                needs: Needs::empty(),
                entries: 0,
                thread: &ThreadLocal::NONE,
            },
            id if has_addend_in_entry::<A>(relocation) => {
                self.target(self.placed.bound.linkage.sum(id, relocation))
            }
            id => self.target(id),
        };
        if let Some(detours) = &self.placed.detours {
            let symbols = &self.placed.bound.symbols;
            if placement.part == Part::Code && detours.takes::<A>(symbols, used, relocation) {
                return Ok(());
            }
            if target.needs.contains(Needs::FAR) && symbols.is_far::<A>(used, relocation) {
                if target.needs.contains(Needs::THREAD) {
                    let fault =
                        Fault::CannotRewrite("data cannot hold an offset that differs between threads");
                    return Err(report::fault::<A>(&unit.object, index, relocation, fault));
                }
                if placement.describes_frames {
                    target.value =
                        self.stand_in(detours, used.binding, placement, &target).unwrap_or(target.value);
                }
            }
        }
        let site = Site {
            section,
            offset: offset as usize,
            address: self.placed.address_of(placement).wrapping_add(offset),
        };
        A::apply(site, kind, relocation.r_addend.get(LE), &target)
            .map_err(|fault| report::fault::<A>(&unit.object, index, relocation, fault))
    }
}

/// The hottest loop. It stops at the first relocation that needs more, and gives those still to do.
#[inline(never)]
fn relocate_common<'r, A: Arch>(
    section: &mut [u8],
    address: u64,
    values: &[u64],
    relocations: &'r [Rela],
) -> &'r [Rela] {
    let mut rest = relocations.iter();
    loop {
        let undone = rest.as_slice();
        let Some(relocation) = rest.next() else { return undone };
        let (offset, (kind, symbol)) = (relocation.r_offset.get(LE), kind_and_symbol(relocation));
        let Some(&value) = values.get(symbol) else { return undone };
        let site = Site { section, offset: offset as usize, address: address.wrapping_add(offset) };
        if !A::apply_common(site, kind, relocation.r_addend.get(LE), value) {
            return undone;
        }
    }
}
