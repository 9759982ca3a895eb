//! Accesses that no placement brings within reach: to outside symbols, or by instructions with a short reach.
//!
//! A static linker would copy an outside variable next to the code and make everyone use the copy. The rest of the
//! process cannot be told to here, so each instruction is redirected to code that uses the full address.

mod sieve;

use std::ops::Range;

use jitcore_base::error::Result;
use jitcore_base::room::Room;
use object::{LittleEndian as LE, elf};

use self::sieve::{Sieve, rare};
use super::parts::{Part, Place};
use super::{Binding, Environment, Link, NO_BINDING, SET_ASIDE_BYTES, Unit, Use, report};
use crate::arch::{Arch, Extent, FarOperand, Fault, Needs, Site, Target};
use crate::input::{Home, Rela};
use crate::symbols::SymbolId;

#[derive(Default)]
pub struct Detours {
    planned: bool,
    /// Relocations with any of these needs have a detour, whatever their symbol.
    short_kinds: Needs,
    instructions: Vec<Instruction>,
    /// Copies of C++ type information, which exception tables name in 32 bits. It is constant, and compared by
    /// its contents, so a copy is as good. Sorted by symbol.
    copies: Vec<(SymbolId, u64, Vec<u8>)>,
}

pub struct Instruction {
    pub unit: usize,
    pub section: usize,
    pub bytes: Range<usize>,
    pub relocations: Vec<Rela>,
    /// The detour's part, and its offset there.
    pub detour: (Part, u64),
}

impl Instruction {
    pub fn detour_size<A: Arch>(&self) -> usize {
        let is_thread = |relocation: &Rela| A::needs(relocation.r_type(LE, false)).contains(Needs::THREAD);
        if self.relocations.iter().any(is_thread) { A::THREAD_DETOUR_SIZE } else { A::DETOUR_SIZE }
    }
}

struct FarSite<'a> {
    section: usize,
    offset: u64,
    /// The start of an instruction, from which to decode.
    boundary: u64,
    relocation: &'a Rela,
}

/// The end of a call shortly before `offset`, or else 0. A call's field ends it if its addend is minus its size.
fn after_last_call<A: Arch>(earlier: &[Rela], offset: u64) -> u64 {
    const LOOKED_AT: usize = 16;
    let calls = (earlier.iter().rev().take(LOOKED_AT))
        .filter(|call| call.r_addend.get(LE) == -4 && A::needs(call.r_type(LE, false)).contains(Needs::CALL));
    calls.map(|call| call.r_offset.get(LE).saturating_add(4)).find(|&end| end < offset).unwrap_or(0)
}

/// Moves boundaries up to the last symbol before their site, since data may lie between two functions.
fn advance_boundaries(Unit { object, .. }: &Unit<'_>, sorted: &mut [FarSite<'_>]) {
    // Most symbols are ruled out by their value alone.
    const STEP: u64 = 64;
    let (mut steps, mut previous) = (Sieve::new(), (usize::MAX, 0));
    for site in &*sorted {
        let start = if previous.0 == site.section { site.boundary.max(previous.1) } else { site.boundary };
        (start / STEP..=site.offset / STEP).take(Sieve::SLOTS).for_each(|step| steps.insert(step));
        previous = (site.section, site.offset);
    }
    for (index, symbol) in rare(object.symbols, |symbol| steps.may_have(symbol.st_value.get(LE) / STEP)) {
        if matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE)
            && let Ok(Home::Section(section)) = object.home(index, symbol)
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
        needs.intersects(Needs::NEAR | Needs::THREAD_STATIC)
            || needs.contains(Needs::LOW)
                && !A::apply_common(trial, kind, relocation.r_addend.get(LE), address)
    }

    /// The needs of this link's relocations that may fall short wherever the library lies.
    #[inline]
    pub(super) fn short_kinds(&self) -> Needs {
        match A::BRANCH_REACH {
            None => Needs::empty(),
            Some(_) if self.outgrows_branches() => self.all_needs & (Needs::SHORT | Needs::BRANCH),
            Some(_) => self.all_needs & Needs::SHORT,
        }
    }

    #[inline(always)]
    pub(super) fn may_fall_short(&self, used: &Use, relocation: &Rela) -> bool {
        let is_absent = |binding: &Binding| binding.needs.contains(Needs::ABSENT);
        A::BRANCH_REACH.is_some()
            && A::needs(relocation.r_type(LE, false)).intersects(self.detours.short_kinds)
            && !self.bindings.get(used.binding as usize).is_some_and(is_absent)
    }

    #[cold]
    pub(super) fn plan_detours(&mut self, environment: &impl Environment) -> Result<()> {
        self.detours = Detours { planned: true, short_kinds: self.short_kinds(), ..Detours::default() };
        let (mut instructions, mut room) = (Vec::new(), Room::default());
        let mut far = Sieve::new();
        rare(&self.bindings, |binding| binding.needs.contains(Needs::FAR))
            .for_each(|(id, _)| far.insert(id as u64));
        for unit in 0..self.units.len() {
            self.plan_unit(unit, &far, &mut instructions, &mut room)?;
        }
        self.place_detours(&mut instructions);
        self.detours.instructions = instructions;
        for &id in &self.near {
            if self.bindings[id as usize].needs.contains(Needs::FAR)
                && self.table.name(id).starts_with(b"_ZTI")
                && let Some(bytes) =
                    environment.constant(self.name(id), self.table.entries[id as usize].address)
            {
                let copy = Extent { size: bytes.len() as u64, align: 8 };
                self.detours.copies.push((id, self.parts[Part::Linkage as usize].append(copy), bytes));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn plan_unit(
        &self,
        unit_index: usize,
        far: &Sieve,
        planned: &mut Vec<Instruction>,
        room: &mut Room,
    ) -> Result<()> {
        let unit = &self.units[unit_index];
        let may_be_far =
            |used: &Use| used.needs.intersects(self.detours.short_kinds) | far.may_have(used.binding.into());
        let mut symbols = None;
        for (index, _) in rare(unit.uses, may_be_far) {
            symbols.get_or_insert_with(Sieve::new).insert(index as u64);
        }
        let Some(symbols) = &symbols else { return Ok(()) };
        let mut sites = Vec::new();
        for (section, place) in unit.places.iter().enumerate().filter(|(_, place)| place.part == Part::Code) {
            let may_be_site = |relocation: &Rela| symbols.may_have(relocation.r_sym(LE, false).into());
            for (index, relocation) in rare(place.relocations, may_be_site) {
                let used = &unit.uses[relocation.r_sym(LE, false) as usize];
                if self.is_far(used, relocation) || self.may_fall_short(used, relocation) {
                    room.take(SET_ASIDE_BYTES)?;
                    let offset = relocation.r_offset.get(LE);
                    let boundary = after_last_call::<A>(&place.relocations[..index], offset);
                    sites.push(FarSite { section, offset, boundary, relocation });
                }
            }
        }
        sites.sort_unstable_by_key(|site| (site.section, site.offset));
        advance_boundaries(unit, &mut sites);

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
                report::fault::<A>(&unit.object, section, relocation, fault)
            })?;
            planned.push(Instruction {
                unit: unit_index,
                section,
                bytes,
                relocations: vec![*relocation],
                detour: (Part::Linkage, 0),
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
        let linkage = &mut code[self.part_offsets[Part::Linkage as usize] as usize..];
        for (_, offset, bytes) in &self.detours.copies {
            linkage[*offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        for instruction in &self.detours.instructions {
            let unit = &self.units[instruction.unit];
            let place = &unit.places[instruction.section];
            let operands: Vec<_> = (instruction.relocations.iter())
                .map(|relocation| {
                    let (used, kind) =
                        (&unit.uses[relocation.r_sym(LE, false) as usize], relocation.r_type(LE, false));
                    let is_thread = A::needs(kind).contains(Needs::THREAD);
                    FarOperand {
                        offset: relocation.r_offset.get(LE) as usize - instruction.bytes.start,
                        kind,
                        value: if is_thread { 0 } else { used.value }
                            .wrapping_add_signed(relocation.r_addend.get(LE)),
                        descriptor: is_thread
                            .then(|| self.target(used.binding).entry(Needs::THREAD_DESCRIPTOR)),
                    }
                })
                .collect();
            let (part, offset) = instruction.detour;
            let (start, detour) =
                (self.offset_of(place), (self.part_offsets[part as usize] + offset) as usize);
            let ranges = [
                start + instruction.bytes.start..start + instruction.bytes.end,
                detour..detour + instruction.detour_size::<A>(),
            ];
            let [bytes, detour] = code.get_disjoint_mut(ranges).expect("a detour lies outside every section");
            A::write_detour(
                bytes,
                self.address_of(place) + instruction.bytes.start as u64,
                &operands,
                detour,
                self.part_addresses[part as usize] + offset,
            )
            .map_err(|fault| {
                report::fault::<A>(&unit.object, instruction.section, &instruction.relocations[0], fault)
            })?;
        }
        Ok(())
    }
}
