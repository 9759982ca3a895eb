//! Choosing where a block goes. Each part follows the last one in its section.
//!
//! A *continuation* is the block that the jump at the end of the last one is about to lead to. That jump will become a
//! no-op, so nothing else is put between them: its entry goes with the cold code, and it is not aligned unless it may
//! depend on that.

use std::ops::Range;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_runtime::memory::{GRANULE, MARK_STEP, Section};

use super::code::{Code, ReferenceKind, Target};
use super::cpu::{self, JUMP};
use super::plan::Plan;
use super::record::{ENTRY_SIZE, LONGEST_LEAD, Placed, Placement, section};
use super::state::State;

const USUAL_ALIGNMENT: usize = 16;

/// What one part needs.
#[derive(Clone, Copy)]
struct Shape {
    entry: usize,
    alignment: usize,
    size: usize,
    /// The offset of a jump that ends it, if it can move so that this may fall through.
    jump: Option<usize>,
}

impl Shape {
    /// The body's address and the allocation, if the free memory starts at `free`.
    #[inline]
    fn place(self, free: usize) -> (usize, Range<usize>) {
        let align = |address: usize| (address + self.alignment - 1) & !(self.alignment - 1);
        let to_cover_a_mark = (free.next_multiple_of(MARK_STEP) + 1).saturating_sub(self.size);
        let mut body = align((free + self.entry).max(to_cover_a_mark));
        if self.jump.is_some_and(|jump| !cpu::can_fall_through(body + jump)) {
            body += self.alignment;
        }
        let start = if body - free <= LONGEST_LEAD { free } else { body - self.entry };
        (body, start..(body + self.size).max(start.next_multiple_of(MARK_STEP) + 1))
    }
}

#[derive(Default)]
pub struct Layout {
    pub placement: Placement,
    pub has_cold_entry: bool,
    pub data: Range<usize>,
}

/// Whether the inline bytes may hold constants that need the usual alignment.
#[inline]
fn may_hold_constants(code: &Code<'_>) -> bool {
    let reads_them = code.references.iter().any(|reference| {
        matches!(reference.target, Target::Own(to) if to.part() == 0)
            && matches!(reference.kind, ReferenceKind::Absolute | ReferenceKind::Relative)
    });
    let last_field = code.inline.len().wrapping_sub(4);
    let ends_in_jump = code.references.iter().any(|reference| reference.at.0 as usize == last_field)
        && cpu::ends_in_jump(code.inline);
    reads_them || !ends_in_jump || cpu::may_read_itself(code.inline)
}

impl State {
    /// Whether the last block ends in a jump to a stub that this block is meant for.
    #[inline]
    fn continues(&self, code: &Code<'_>, section: Section) -> bool {
        self.open_end.is_some_and(|(end, stub)| {
            let is_exit = matches!(code.exit, Some(Target::Stub(exit)) if exit == stub);
            end == self.space.cursor(section)
                && (is_exit || self.askers.iter().any(|asker| asker.stub == stub.0 as u32))
        })
    }

    /// Fills in an empty `layout`. A failure takes nothing.
    #[inline]
    pub fn lay_out(&mut self, code: &Code<'_>, plan: &Plan<'_>, layout: &mut Layout) -> Result<()> {
        let is_framed = |part: usize| code.keeps_frame_pointer && code.unwind_sizes[part] == 0;
        let is_packed = plan.alignments[0].max(code.alignments[0]) <= cpu::ALIGNMENT
            && self.continues(code, section(0, is_framed(0)))
            && (code.alignments[0] != 0 || !may_hold_constants(code));
        let entry_part = code.exit.is_some().then_some(usize::from(is_packed));
        layout.has_cold_entry = entry_part == Some(1);
        for part in 0..2 {
            let (len, entry) =
                (code.parts()[part].len(), if entry_part == Some(part) { ENTRY_SIZE } else { 0 });
            let asked = match code.alignments[part] {
                _ if len == 0 || part == 0 && is_packed => 0,
                0 => USUAL_ALIGNMENT,
                asked => asked,
            };
            let alignment = asked.max(plan.alignments[part]).max(entry).max(cpu::ALIGNMENT);
            // The unwind table's slots are for whole granules.
            let size = if code.unwind_sizes[part] == 0 {
                plan.sizes[part]
            } else {
                plan.sizes[part].next_multiple_of(GRANULE)
            };
            let jump = len.checked_sub(JUMP.len()).filter(|_| part == 0 && alignment == cpu::ALIGNMENT);
            if entry + size != 0 {
                let shape = Shape { entry, alignment, size, jump };
                let taken = self.allocate_part(part, is_framed(part), shape);
                let (body, allocation) = taken.inspect_err(|_| self.deallocate(&layout.placement, 0..0))?;
                layout.placement[part] =
                    Placed { allocation, body: body..body + len, is_framed: is_framed(part) };
            }
        }
        if !code.data.is_empty() {
            let alignment = if code.data_alignment == 0 { USUAL_ALIGNMENT } else { code.data_alignment };
            let data = self.allocate_data(Section::Data, code.data.len(), alignment);
            layout.data = data.inspect_err(|_| self.deallocate(&layout.placement, 0..0))?;
        }
        Ok(())
    }

    /// Gives the body's address and the allocation.
    #[inline(always)]
    fn allocate_part(&mut self, part: usize, is_framed: bool, shape: Shape) -> Result<(usize, Range<usize>)> {
        let (section, body) = (section(part, is_framed), std::cell::Cell::new(0));
        self.check_limit(shape.entry + shape.size)?;
        // The allocation is the last one that this proposes.
        let fit = |free| {
            let (start, allocation) = shape.place(free);
            body.set(start);
            allocation
        };
        let allocation = self.space.allocate(section, fit)?.ok_or_else(|| self.full())?;
        if let Err(full) = self.check_limit(allocation.len()) {
            // SAFETY: nothing leads to it yet.
            unsafe { self.space.free(section, allocation) };
            return Err(full);
        }
        *self.totals.code_bytes(part) += allocation.len() as u64;
        Ok((body.get(), allocation))
    }

    #[inline]
    pub fn check_limit(&self, more: usize) -> Result<()> {
        let fits =
            self.totals.inline_bytes + self.totals.outlined_bytes + more as u64 <= self.totals.code_limit;
        if fits { Ok(()) } else { Err(self.full()) }
    }

    #[cold]
    pub fn full(&self) -> Error {
        ErrorKind::CodeLimit { limit: self.totals.code_limit }.into()
    }

    /// The size is rounded up to a word.
    #[inline]
    pub fn allocate_data(&mut self, section: Section, size: usize, alignment: usize) -> Result<Range<usize>> {
        let fit = |free: usize| {
            let start = (free + alignment - 1) & !(alignment - 1);
            start..start + size.next_multiple_of(4)
        };
        let full = || Error::system("add to a code cache's data", std::io::ErrorKind::OutOfMemory.into());
        let taken = self.space.allocate(section, fit)?.ok_or_else(full)?;
        self.data_bytes += taken.len();
        Ok(taken)
    }

    /// `taken` is from `allocate_data`, and nothing uses it any more.
    #[inline]
    pub fn free_data(&mut self, section: Section, taken: Range<usize>) {
        self.data_bytes -= taken.len();
        // SAFETY: the caller has unlinked it from every table, and from all code that can run.
        unsafe { self.space.free(section, taken) };
    }

    /// Frees what `lay_out` gave, once no thread can get to it.
    pub fn deallocate(&mut self, placement: &Placement, data: Range<usize>) {
        for (part, placed) in placement.iter().enumerate().filter(|(_, placed)| !placed.allocation.is_empty())
        {
            *self.totals.code_bytes(part) -= placed.allocation.len() as u64;
            // SAFETY: this came from `allocate_part`, and no thread can get to it.
            unsafe { self.space.free(section(part, placed.is_framed), placed.allocation.clone()) };
        }
        if !data.is_empty() {
            self.free_data(Section::Data, data);
        }
    }
}
