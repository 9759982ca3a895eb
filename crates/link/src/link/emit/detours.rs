//! Writing the detours that the layout planned.

use jitcore_base::error::Result;
use object::LittleEndian as LE;

use super::relocate::Writer;
use crate::arch::{Arch, FarOperand, Needs, RelocationTarget};
use crate::link::layout::Detours;
use crate::link::objects::{SectionPlacement, Unit};
use crate::link::parts::Part;
use crate::link::report;
use crate::link::symbols::Origin;
use crate::symbols::{SymbolId, SymbolKind};

impl<A: Arch> Writer<'_, '_, A> {
    /// What an unwind or exception table may name in place of a far symbol.
    pub fn stand_in(
        &self,
        detours: &Detours,
        id: SymbolId,
        placement: &SectionPlacement<'_>,
        target: &RelocationTarget<'_>,
    ) -> Option<u64> {
        if placement.part == Part::EhFrame {
            // The only outside symbol here is a personality routine.
            return target.stub();
        }
        let copy = detours.copies.binary_search_by_key(&id, |&(id, ..)| id).ok()?;
        Some(self.placed.addresses[Part::Linkage] + detours.copies[copy].1)
    }

    fn is_outside(&self, unit: &Unit<'_>, symbol: usize) -> bool {
        let (symbols, id) = (&self.placed.bound.symbols, unit.uses[symbol].binding as usize);
        symbol >= unit.object.first_global
            && symbols
                .bindings
                .get(id)
                .is_some_and(|binding| matches!(binding.origin, Origin::Absolute { .. }))
            && symbols.table.entries[id].kind != Some(SymbolKind::Absolute)
    }

    #[cold]
    pub fn write_detours(&self, detours: &Detours, code: &mut [u8]) -> Result<()> {
        let linkage = &mut code[self.placed.offsets[Part::Linkage] as usize..];
        for (_, offset, bytes) in &detours.copies {
            linkage[*offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        for instruction in &detours.instructions {
            let unit = &self.placed.bound.objects.units[instruction.unit];
            let placement = &unit.placements[instruction.section];
            let operands: Vec<_> = (instruction.relocations.iter())
                .map(|relocation| {
                    let (symbol, kind) = (relocation.r_sym(LE, false) as usize, relocation.r_type(LE, false));
                    let is_thread = A::needs(kind).contains(Needs::THREAD);
                    FarOperand {
                        is_outside: self.is_outside(unit, symbol),
                        offset: relocation.r_offset.get(LE) as usize - instruction.bytes.start,
                        kind,
                        value: if is_thread { 0 } else { self.placed.values[instruction.unit][symbol] }
                            .wrapping_add_signed(relocation.r_addend.get(LE)),
                        descriptor: is_thread
                            .then(|| self.target(unit.uses[symbol].binding).entry(Needs::THREAD_DESCRIPTOR)),
                    }
                })
                .collect();
            let (part, offset) = instruction.detour;
            let (start, detour) =
                (self.placed.offset_of(placement), (self.placed.offsets[part] + offset) as usize);
            let ranges = [
                start + instruction.bytes.start..start + instruction.bytes.end,
                detour..detour + instruction.detour_size::<A>(),
            ];
            let [bytes, detour] = code.get_disjoint_mut(ranges).expect("a detour lies outside every section");
            A::write_detour(
                bytes,
                self.placed.address_of(placement) + instruction.bytes.start as u64,
                &operands,
                detour,
                self.placed.addresses[part] + offset,
            )
            .map_err(|fault| {
                report::fault::<A>(&unit.object, instruction.section, &instruction.relocations[0], fault)
            })?;
        }
        Ok(())
    }
}
