//! Accesses to outside symbols that no placement brings within reach.
//!
//! A static linker would copy such a variable next to the code and make everyone use the copy. The rest of the
//! process cannot be told to here, so each instruction is redirected to code that uses the full address.

use std::ops::Range;

use object::LittleEndian as LE;

use super::sections::{Part, Place};
use super::{Environment, Link, NO_BINDING, Use, report};
use crate::arch::{Arch, Extent, FarOperand, Fault, Needs, Target};
use crate::error::Result;
use crate::input::Rela;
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
        let value = self.table.entries[used.binding as usize]
            .address
            .wrapping_add_signed(relocation.r_addend.get(LE));
        let needs = A::needs(kind);
        needs.contains(Needs::NEAR)
            || needs.contains(Needs::LOW) && !A::apply_common(&mut [0; 8], 0, kind, value, 0)
    }

    #[cold]
    pub(super) fn plan_detours(&mut self, environment: &impl Environment) -> Result<()> {
        let mut linkage = self.parts[Part::Linkage as usize];
        let mut detours = Detours { planned: true, ..Detours::default() };
        for (unit_index, unit) in self.units.iter().enumerate() {
            let is_far_symbol = |used: &Use| {
                self.bindings
                    .get(used.binding as usize)
                    .is_some_and(|binding| binding.needs.contains(Needs::FAR))
            };
            if !unit.uses.iter().any(is_far_symbol) {
                continue;
            }
            let functions = report::Locator::new(&unit.object);
            for (section, place) in
                unit.places.iter().enumerate().filter(|(_, place)| place.part == Part::Code)
            {
                let is_far = |relocation: &&Rela| {
                    self.is_far(&unit.uses[relocation.r_sym(LE, false) as usize], relocation)
                };
                let mut far: Vec<&Rela> = place.relocations.iter().filter(is_far).collect();
                far.sort_by_key(|relocation| relocation.r_offset.get(LE));
                let mut decoded_to = 0;
                for relocation in far {
                    let offset = relocation.r_offset.get(LE) as usize;
                    if let Some(last) = detours.instructions.last_mut().filter(|_| offset < decoded_to) {
                        last.relocations.push(*relocation);
                        continue;
                    }
                    let function = functions
                        .symbol_before(section, offset as u64)
                        .map_or(0, |(start, _)| start as usize);
                    let bytes = A::instruction_at(place.bytes, function.max(decoded_to), offset).ok_or_else(
                        || {
                            let fault = Fault::CannotRewrite("the code before it cannot be decoded");
                            report::out_of_reach::<A>(&unit.object, section, relocation, fault)
                        },
                    )?;
                    decoded_to = bytes.end;
                    let detour = linkage.append(Extent { size: A::DETOUR_SIZE as u64, align: 16 });
                    detours.instructions.push(Instruction {
                        unit: unit_index,
                        section,
                        bytes,
                        relocations: vec![*relocation],
                        detour,
                    });
                }
            }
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

    /// What an unwind or exception table may name in place of a far symbol.
    pub(super) fn stand_in(&self, id: SymbolId, place: &Place<'_>, target: &Target) -> Option<u64> {
        if place.part == Part::EhFrame {
            // The only outside symbol here is a personality routine.
            return target.stub;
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
