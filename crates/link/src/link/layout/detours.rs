//! Accesses that no placement brings within reach: to outside symbols, or by instructions with a short reach.
//!
//! A static linker would copy an outside variable next to the code and make everyone use the copy. The rest of the
//! process cannot be told to here, so each instruction is redirected to code that uses the full address.

use std::ops::Range;

use jitcore_base::error::Result;
use jitcore_base::room::Room;
use object::{LittleEndian as LE, elf};

use super::islands::{outgrows_branches, place_detours};
use super::sieve::{Sieve, rare};
use crate::arch::{Arch, Extent, Fault, Needs, Site};
use crate::input::{Home, Rela};
use crate::link::bind::{Bound, Environment};
use crate::link::objects::{GROWTH, Objects, Unit, Use};
use crate::link::parts::Part;
use crate::link::report;
use crate::link::symbols::{Origin, Symbols};
use crate::symbols::SymbolId;

pub struct Detours {
    /// Relocations with any of these needs have a detour, whatever their symbol.
    short_kinds: Needs,
    pub instructions: Vec<Instruction>,
    /// Copies of C++ type information, which exception tables name in 32 bits. It is constant, and compared by
    /// its contents, so a copy is as good. Sorted by symbol.
    pub copies: Vec<(SymbolId, u64, Vec<u8>)>,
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

/// The needs of this link's relocations that may fall short wherever the library lies.
#[inline]
pub fn short_kinds<A: Arch>(objects: &Objects<'_>) -> Needs {
    match A::BRANCH_REACH {
        None => Needs::empty(),
        Some(_) if outgrows_branches::<A>(objects) => objects.all_needs & (Needs::SHORT | Needs::BRANCH),
        Some(_) => objects.all_needs & Needs::SHORT,
    }
}

impl Symbols<'_> {
    /// Whether the relocation's field may be too small for its far symbol.
    pub fn is_far<A: Arch>(&self, used: &Use, relocation: &Rela) -> bool {
        let binding = self.bindings.get(used.binding as usize);
        let Some(binding) = binding.filter(|binding| binding.needs.contains(Needs::FAR)) else {
            return false;
        };
        let kind = relocation.r_type(LE, false);
        let trial = Site { section: &mut [0; 8], offset: 0, address: 0 };
        A::needs(kind).intersects(Needs::NEAR | Needs::THREAD_STATIC)
            || A::needs(kind).contains(Needs::LOW)
                && matches!(binding.origin, Origin::Absolute { address }
                    if !A::apply_common(trial, kind, relocation.r_addend.get(LE), address))
    }
}

impl Detours {
    #[cold]
    pub(super) fn plan<A: Arch>(
        bound: &mut Bound<'_, A>,
        environment: &impl Environment,
    ) -> Result<Box<Self>> {
        let Bound { symbols, objects, linkage, .. } = bound;
        let mut detours =
            Self { short_kinds: short_kinds::<A>(objects), instructions: Vec::new(), copies: Vec::new() };
        let (mut far, mut room) = (Sieve::new(), Room::default());
        rare(&symbols.bindings, |binding| binding.needs.contains(Needs::FAR))
            .for_each(|(id, _)| far.insert(id as u64));
        for (index, unit) in objects.units.iter().enumerate() {
            detours.plan_unit::<A>(index, unit, symbols, &far, &mut room)?;
        }
        place_detours::<A>(objects, symbols, &mut detours.instructions);
        for &(id, address) in &linkage.near {
            if symbols.bindings[id as usize].needs.contains(Needs::FAR)
                && symbols.table.name(id).starts_with(b"_ZTI")
                && let Some(bytes) = environment.constant(symbols.name(id), address)
            {
                let copy = Extent { size: bytes.len() as u64, align: 8 };
                detours.copies.push((id, objects.parts[Part::Linkage].append(copy), bytes));
            }
        }
        Ok(Box::new(detours))
    }

    /// Whether a relocation in code is left to a detour.
    #[inline(always)]
    pub fn takes<A: Arch>(&self, symbols: &Symbols<'_>, used: &Use, relocation: &Rela) -> bool {
        let may_fall_short = A::BRANCH_REACH.is_some()
            && A::needs(relocation.r_type(LE, false)).intersects(self.short_kinds)
            && !symbols
                .bindings
                .get(used.binding as usize)
                .is_some_and(|binding| binding.needs.contains(Needs::ABSENT));
        may_fall_short || symbols.is_far::<A>(used, relocation)
    }

    #[inline(never)]
    fn plan_unit<A: Arch>(
        &mut self,
        unit_index: usize,
        unit: &Unit<'_>,
        symbols: &Symbols<'_>,
        far: &Sieve,
        room: &mut Room,
    ) -> Result<()> {
        let may_be_far =
            |used: &Use| used.needs.intersects(self.short_kinds) | far.may_have(used.binding.into());
        let mut candidates = None;
        for (index, _) in rare(unit.uses, may_be_far) {
            candidates.get_or_insert_with(Sieve::new).insert(index as u64);
        }
        let Some(candidates) = &candidates else { return Ok(()) };
        let mut sites = Vec::new();
        for (section, placement) in
            unit.placements.iter().enumerate().filter(|(_, placement)| placement.part == Part::Code)
        {
            let may_be_site = |relocation: &Rela| candidates.may_have(relocation.r_sym(LE, false).into());
            for (index, relocation) in rare(placement.relocations, may_be_site) {
                let used = &unit.uses[relocation.r_sym(LE, false) as usize];
                if self.takes::<A>(symbols, used, relocation) {
                    room.take(GROWTH * size_of::<(FarSite<'_>, Instruction)>())?;
                    let offset = relocation.r_offset.get(LE);
                    let boundary = after_last_call::<A>(&placement.relocations[..index], offset);
                    sites.push(FarSite { section, offset, boundary, relocation });
                }
            }
        }
        sites.sort_unstable_by_key(|site| (site.section, site.offset));
        advance_boundaries(unit, &mut sites);

        for FarSite { section, offset, boundary, relocation } in sites {
            let previous = self
                .instructions
                .last_mut()
                .filter(|last| (last.unit, last.section) == (unit_index, section));
            let decoded_to = previous.as_ref().map_or(0, |previous| previous.bytes.end);
            if let Some(previous) = previous.filter(|_| (offset as usize) < decoded_to) {
                previous.relocations.push(*relocation);
                continue;
            }
            let bytes = A::instruction_at(
                unit.placements[section].bytes,
                decoded_to.max(boundary as usize),
                offset as usize,
            );
            let bytes = bytes.ok_or_else(|| {
                let fault = Fault::CannotRewrite("the code before it cannot be decoded");
                report::fault::<A>(&unit.object, section, relocation, fault)
            })?;
            self.instructions.push(Instruction {
                unit: unit_index,
                section,
                bytes,
                relocations: vec![*relocation],
                detour: (Part::Linkage, 0),
            });
        }
        Ok(())
    }
}
