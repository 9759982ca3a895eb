//! Constants that a loop would fetch on every trip, kept in the registers that it leaves free.
//!
//! This runs after every temp has its home, so it never causes a spill.

use std::cmp::Reverse;

use jitcore_base::sort::Arrange;
use jitcore_ir::Span;
use smallvec::SmallVec;

use super::Run;
use crate::low::{Class, EdgeCopy, Instruction, Location, Op, Temp, VectorOp};

const MOST_ENTRIES: usize = 4;
const MOST_CONSTANTS: usize = 24;
/// The share of the trips that must use a constant.
const LEAST_SHARE: f32 = 0.25;

/// Blocks that lie together and make no call, and that other blocks enter only at the first.
struct Loop {
    blocks: SmallVec<[u32; 8]>,
    /// The numbers of the edges from outside.
    entries: SmallVec<[usize; MOST_ENTRIES]>,
}

impl Run<'_> {
    pub(super) fn keep_invariants(&mut self) {
        for header in 0..self.function.blocks.len() {
            if self.function.blocks[header].is_loop_header
                && let Some(found) = self.innermost_loop(header as u32)
            {
                self.keep_in(&found);
            }
        }
    }

    fn innermost_loop(&self, header: u32) -> Option<Loop> {
        let (function, liveness) = (&*self.function, &self.allocator.liveness);
        let block = |number: u32| &function.blocks[number as usize];
        let start = block(header).start;
        let end = liveness.predecessors(header).map(|it| block(it).end).max().filter(|&end| end > start)?;
        if liveness.calls_before[start as usize] != liveness.calls_before[end as usize] {
            return None;
        }
        let is_outside = |&number: &u32| !(start..end).contains(&block(number).start);
        let mut found = Loop { blocks: SmallVec::from_slice(&[header]), entries: SmallVec::new() };
        let mut position = block(header).end;
        while position < end {
            let next = function.instructions[position as usize].extra as u32;
            if block(next).is_loop_header || liveness.predecessors(next).any(|it| is_outside(&it)) {
                return None;
            }
            found.blocks.push(next);
            position = block(next).end;
        }
        for before in liveness.predecessors(header).filter(is_outside).map(block) {
            if !matches!(function.instructions[before.end as usize - 1].op, Op::Jump | Op::Branch(_)) {
                return None;
            }
            for edge in before.edges.range().filter(|&edge| function.edges[edge].block == header) {
                if found.entries.len() == MOST_ENTRIES || found.entries.contains(&edge) {
                    return None;
                }
                found.entries.push(edge);
            }
        }
        Some(found)
    }

    fn keep_in(&mut self, found: &Loop) {
        let function = &mut *self.function;
        let mut constants = SmallVec::<[(Location, Temp, f32); MOST_CONSTANTS]>::new();
        let mut taken = self.cpu.callee_saved & !self.used;
        for &number in &found.blocks {
            let block = &function.blocks[number as usize];
            taken |= self.allocator.occupancy.anywhere[number as usize];
            for instruction in &function.instructions[block.start as usize..block.end as usize] {
                for (_, temp, location) in fetched(instruction, &function.locations) {
                    match constants.iter().position(|it| it.0 == location) {
                        Some(known) => constants[known].2 += block.frequency,
                        None if constants.len() == MOST_CONSTANTS => {}
                        None => constants.push((location, temp, block.frequency)),
                    }
                }
            }
        }
        let least = LEAST_SHARE * function.blocks[found.blocks[0] as usize].frequency;
        constants.arrange_by(|it| Reverse(it.2.to_bits()));
        let mut kept = SmallVec::<[EdgeCopy; MOST_CONSTANTS]>::new();
        for &(location, from, _) in constants.iter().take_while(|it| it.2 >= least) {
            let is_vector = matches!(location, Location::Literal(_));
            let free = if is_vector { self.cpu.vector_registers } else { self.cpu.int_registers } & !taken;
            if free != 0 {
                taken |= 1 << free.ilog2();
                kept.push(EdgeCopy { to: Temp(function.locations.len() as u32), from });
                function.locations.push(Location::Register(free.ilog2() as u8));
            }
        }
        if kept.is_empty() {
            return;
        }
        for &number in &found.blocks {
            let block = &function.blocks[number as usize];
            for instruction in &mut function.instructions[block.start as usize..block.end as usize] {
                for (input, _, location) in fetched(instruction, &function.locations) {
                    if let Some(copy) = kept.iter().find(|it| function.locations[it.from.index()] == location)
                    {
                        instruction.inputs[input] = copy.to;
                    }
                }
            }
        }
        for &edge in &found.entries {
            let (copies, start) = (&mut function.edges[edge].copies, function.copies.len());
            function.copies.extend_from_within(copies.range());
            function.copies.extend_from_slice(&kept);
            *copies = Span::since(start, &function.copies);
        }
    }
}

/// The inputs that are constants and cost a load or an instruction of their own, with their numbers.
#[inline(always)]
fn fetched<'a>(
    instruction: &Instruction,
    locations: &'a [Location],
) -> impl Iterator<Item = (usize, Temp, Location)> + use<'a> {
    use Op::*;
    let Instruction { op, mode, inputs, .. } = *instruction;
    let has_address =
        matches!(op, Load { .. } | Store | Address | WideVector(VectorOp::Load | VectorOp::Store));
    let takes_vectors = match op {
        Vector(_) | WideVector(_) => true,
        FAdd | FSub | FMul | FDiv | FMin | FMax | FusedMultiplyAdd | And | Or | Xor | Compare | Store => {
            mode.class() == Class::Vector
        }
        _ => false,
    };
    let count = if takes_vectors { inputs.len() } else { has_address.into() };
    (0..count).map(move |at| (at, inputs[at], locations[inputs[at].index()])).filter(move |&(at, _, it)| {
        match it {
            Location::Literal(_) => takes_vectors,
            Location::Far(_) => has_address && at == 0,
            Location::Near(..) => has_address && at == 0 && inputs[1] != Temp::NONE,
            _ => false,
        }
    })
}
