//! Accesses to outside symbols that no placement brings within reach.
//!
//! A static linker would copy such a variable next to the code and make everyone use the copy. The rest of the
//! process cannot be told to here, so each instruction is redirected to code that uses the full address.

use std::ops::Range;

use object::{LittleEndian as LE, elf};

use super::sections::{Part, Place};
use super::{Environment, Link, NO_BINDING, Unit, Use, report};
use crate::arch::{Arch, Extent, FarOperand, Fault, Needs, Site, Target};
use crate::error::Result;
use crate::input::{Home, Rela};
use crate::symbols::SymbolId;

#[derive(Default)]
pub struct Detours {
    planned: bool,
    instructions: Vec<Instruction>,
    /// Copies of C++ type information, which exception tables name in 32 bits. It is constant, and compared by
    /// its contents, so a copy is as good. Sorted by symbol.
    copies: Vec<(SymbolId, u64, Vec<u8>)>,
}

struct Instruction {
    unit: usize,
    section: usize,
    bytes: Range<usize>,
    relocations: Vec<Rela>,
    /// The detour's offset in the linkage part.
    detour: u64,
}

struct FarSite<'a> {
    section: usize,
    offset: u64,
    /// Where decoding may start: the last symbol since the previous site, or else 0.
    boundary: u64,
    relocation: &'a Rela,
}

fn find_boundaries(Unit { object, places, .. }: &Unit<'_>, sorted: &mut [FarSite<'_>]) {
    for (index, symbol) in object.symbols.iter().enumerate() {
        if matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE)
            && let Ok(Home::Section(section)) = object.home(index, symbol)
            && places[section as usize].part == Part::Code
        {
            let start = (section as usize, symbol.st_value.get(LE));
            let next = sorted.partition_point(|site| (site.section, site.offset) < start);
            if let Some(site) = sorted.get_mut(next).filter(|site| site.section == start.0) {
                site.boundary = site.boundary.max(start.1);
            }
        }
    }
}

impl Detours {
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.planned
    }
}

impl<A: Arch> Link<'_, A> {
    /// Whether the relocation's field may be too small for its far symbol.
    pub(super) fn is_far(&self, used: &Use, relocation: &Rela) -> bool {
        if used.binding == NO_BINDING || !self.bindings[used.binding as usize].needs.contains(Needs::FAR) {
            return false;
        }
        let kind = relocation.r_type(LE, false);
        let (address, needs) = (self.table.entries[used.binding as usize].address, A::needs(kind));
        let trial = Site { section: &mut [0; 8], offset: 0, address: 0 };
        needs.contains(Needs::NEAR)
            || needs.contains(Needs::LOW)
                && !A::apply_common(trial, kind, relocation.r_addend.get(LE), address)
    }

    #[cold]
    pub(super) fn plan_detours(&mut self, environment: &impl Environment) -> Result<()> {
        let mut linkage = self.parts[Part::Linkage as usize];
        let mut detours = Detours { planned: true, ..Detours::default() };
        for unit in 0..self.units.len() {
            self.plan_unit(unit, &mut linkage, &mut detours.instructions)?;
        }
        for &id in &self.near {
            if self.bindings[id as usize].needs.contains(Needs::FAR)
                && self.table.name(id).starts_with(b"_ZTI")
                && let Some(bytes) =
                    environment.constant(self.name(id), self.table.entries[id as usize].address)
            {
                detours.copies.push((
                    id,
                    linkage.append(Extent { size: bytes.len() as u64, align: 8 }),
                    bytes,
                ));
            }
        }
        (self.parts[Part::Linkage as usize], self.detours) = (linkage, detours);
        Ok(())
    }

    #[inline(never)]
    fn plan_unit(
        &self,
        unit_index: usize,
        linkage: &mut Extent,
        planned: &mut Vec<Instruction>,
    ) -> Result<()> {
        let unit = &self.units[unit_index];
        let binding_is_far = |used: &Use| {
            self.bindings.get(used.binding as usize).is_some_and(|binding| binding.needs.contains(Needs::FAR))
        };
        let symbol_is_far = self.arena.alloc_slice_fill_iter(unit.uses.iter().map(binding_is_far));
        if !symbol_is_far.contains(&true) {
            return Ok(());
        }
        let mut sites = Vec::new();
        for (section, place) in unit.places.iter().enumerate().filter(|(_, place)| place.part == Part::Code) {
            let symbol = |relocation: &Rela| relocation.r_sym(LE, false) as usize;
            let mut rest = place.relocations.iter();
            while let Some(relocation) = rest.find(|relocation| symbol_is_far[symbol(relocation)]) {
                if self.is_far(&unit.uses[symbol(relocation)], relocation) {
                    sites.push(FarSite {
                        section,
                        offset: relocation.r_offset.get(LE),
                        boundary: 0,
                        relocation,
                    });
                }
            }
        }
        sites.sort_unstable_by_key(|site| (site.section, site.offset));
        find_boundaries(unit, &mut sites);

        for FarSite { section, offset, boundary, relocation } in sites {
            let previous =
                planned.last_mut().filter(|last| (last.unit, last.section) == (unit_index, section));
            let decoded_to = previous.as_ref().map_or(0, |previous| previous.bytes.end);
            if let Some(previous) = previous.filter(|_| (offset as usize) < decoded_to) {
                previous.relocations.push(*relocation);
                continue;
            }
            let bytes = A::instruction_at(
                unit.places[section].bytes,
                decoded_to.max(boundary as usize),
                offset as usize,
            );
            let bytes = bytes.ok_or_else(|| {
                let fault = Fault::CannotRewrite("the code before it cannot be decoded");
                report::out_of_reach::<A>(&unit.object, section, relocation, fault)
            })?;
            let detour = linkage.append(Extent { size: A::DETOUR_SIZE as u64, align: 16 });
            planned.push(Instruction {
                unit: unit_index,
                section,
                bytes,
                relocations: vec![*relocation],
                detour,
            });
        }
        Ok(())
    }

    /// What an unwind or exception table may name in place of a far symbol.
    pub(super) fn stand_in(&self, id: SymbolId, place: &Place<'_>, target: &Target<'_>) -> Option<u64> {
        if place.part == Part::EhFrame {
            // The only outside symbol here is a personality routine.
            return target.stub();
        }
        let copy = self.detours.copies.binary_search_by_key(&id, |&(id, ..)| id).ok()?;
        Some(self.part_addresses[Part::Linkage as usize] + self.detours.copies[copy].1)
    }

    #[cold]
    pub(super) fn write_detours(&self, code: &mut [u8]) -> Result<()> {
        let (code, linkage) = code.split_at_mut(self.part_offsets[Part::Linkage as usize] as usize);
        for (_, offset, bytes) in &self.detours.copies {
            linkage[*offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        for instruction in &self.detours.instructions {
            let unit = &self.units[instruction.unit];
            let place = &unit.places[instruction.section];
            let operands: Vec<_> = (instruction.relocations.iter())
                .map(|relocation| FarOperand {
                    offset: relocation.r_offset.get(LE) as usize - instruction.bytes.start,
                    kind: relocation.r_type(LE, false),
                    value: unit.uses[relocation.r_sym(LE, false) as usize]
                        .value
                        .wrapping_add_signed(relocation.r_addend.get(LE)),
                })
                .collect();
            A::write_detour(
                &mut code[self.offset_of(place)..][instruction.bytes.clone()],
                self.address_of(place) + instruction.bytes.start as u64,
                &operands,
                &mut linkage[instruction.detour as usize..][..A::DETOUR_SIZE],
                self.part_addresses[Part::Linkage as usize] + instruction.detour,
            )
            .map_err(|fault| {
                report::out_of_reach::<A>(
                    &unit.object,
                    instruction.section,
                    &instruction.relocations[0],
                    fault,
                )
            })?;
        }
        Ok(())
    }
}
