//! Finding each detour a place that its instruction can reach.
//!
//! Detours follow the linkage entries. Where the code is too large for a branch to get there, the sections are
//! moved apart to make islands between them.

use std::collections::HashMap;

use object::LittleEndian as LE;

use super::detours::Instruction;
use crate::arch::{Arch, Extent, Needs};
use crate::link::objects::{NO_BINDING, Objects};
use crate::link::parts::Part;
use crate::link::symbols::Symbols;

struct Island {
    /// The offset in the code before which it goes.
    before: u64,
    size: u64,
    /// How far the code after it moves.
    shift: u64,
}

/// Whether a branch may fall short inside the library. Half the reach is left for detours.
#[inline]
pub(super) fn outgrows_branches<A: Arch>(objects: &Objects<'_>) -> bool {
    A::BRANCH_REACH.is_some_and(|reach| {
        let mut span = objects.parts[Part::Code];
        span.append(objects.parts[Part::Linkage]);
        span.size > reach / 2
    })
}

pub(super) fn place_detours<A: Arch>(
    objects: &mut Objects<'_>,
    symbols: &mut Symbols<'_>,
    instructions: &mut [Instruction],
) {
    let spacing = A::BRANCH_REACH.filter(|_| outgrows_branches::<A>(objects)).map(|reach| reach / 4);
    let mut islands = spacing.map_or_else(Vec::new, |spacing| choose_islands(objects, spacing));
    let code_end = objects.parts[Part::Code].size;

    // Calls to one address share a veneer.
    let mut veneers = HashMap::new();
    let mut homes = Vec::with_capacity(instructions.len());
    for instruction in &*instructions {
        let (unit, relocation) = (&objects.units[instruction.unit], &instruction.relocations[0]);
        let site = unit.placements[instruction.section].offset.saturating_add(instruction.bytes.start as u64);
        let next = islands.partition_point(|island| island.before <= site);
        let ahead = islands.get(next).map_or(code_end, |island| island.before).saturating_sub(site);
        let home = next.checked_sub(1).filter(|&last| site - islands[last].before < ahead).unwrap_or(next);
        let detour = Extent { size: instruction.detour_size::<A>() as u64, align: 16 };
        let mut reserve = || match islands.get_mut(home) {
            Some(island) => {
                island.size += detour.size;
                island.size - detour.size
            }
            None => objects.parts[Part::Linkage].append(detour),
        };
        let offset = if A::needs(relocation.r_type(LE, false)).contains(Needs::BRANCH) {
            let index = relocation.r_sym(LE, false);
            let symbol = match unit.uses[index as usize].binding {
                NO_BINDING => (Some(instruction.unit), index),
                id => (None, id),
            };
            *veneers.entry((home, symbol, relocation.r_addend.get(LE))).or_insert_with(reserve)
        } else {
            reserve()
        };
        homes.push((home, offset));
    }

    let starts = open_islands(objects, symbols, &mut islands);
    for (instruction, (home, offset)) in instructions.iter_mut().zip(homes) {
        instruction.detour = starts
            .get(home)
            .map_or((Part::Linkage, offset), |start| (Part::Code, start.saturating_add(offset)));
    }
}

/// Islands about `spacing` apart, and on both sides of any larger section.
fn choose_islands(objects: &Objects<'_>, spacing: u64) -> Vec<Island> {
    // Gathered sections come last, and must stay together.
    let gathered =
        objects.gathered.iter().map(|member| &objects.units[member.unit].placements[member.section]);
    let gathered =
        gathered.filter(|placement| placement.part == Part::Code).map(|placement| placement.offset);
    let code_end = objects.parts[Part::Code].size;
    let last = gathered.chain(objects.pieced_functions.iter().flatten().map(|piece| piece.0)).min();
    let last = last.unwrap_or(code_end);

    let placements = objects.units.iter().flat_map(|unit| &*unit.placements);
    let mut gaps: Vec<u64> = (placements
        .filter(|placement| placement.part == Part::Code && placement.offset < last))
    .map(|placement| placement.offset)
    .chain([last, code_end])
    .collect();
    gaps.sort_unstable();
    gaps.dedup();
    let mut islands: Vec<Island> = Vec::new();
    for (&before, &next) in gaps.iter().zip(&gaps[1..]) {
        if islands.last().is_none_or(|last| next - last.before > spacing) {
            islands.push(Island { before, size: 0, shift: 0 });
        }
    }
    islands
}

/// Moves the code apart, and gives each island's offset.
fn open_islands(objects: &mut Objects<'_>, symbols: &mut Symbols<'_>, islands: &mut [Island]) -> Vec<u64> {
    if islands.is_empty() {
        return Vec::new();
    }
    let code = &mut objects.parts[Part::Code];
    code.align = code.align.max(4);
    let (mut shift, mut starts) = (0, Vec::new());
    for island in islands.iter_mut() {
        let start = island.before.saturating_add(shift);
        starts.push(start.saturating_add(3) & !3);
        // Every section keeps its alignment.
        shift += code.align_up(island.size + if island.size == 0 { 0 } else { start.wrapping_neg() % 4 });
        island.shift = shift;
    }
    code.size = code.size.saturating_add(shift);

    objects.move_code(symbols, |offset| {
        let passed = &islands[..islands.partition_point(|island| island.before <= offset)];
        offset.saturating_add(passed.last().map_or(0, |island| island.shift))
    });
    starts
}
