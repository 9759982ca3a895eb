//! The roots that blocks and stubs list.
//!
//! ```text
//! note:      | count | count safepoints, by position | offsets from the frame pointer |
//! safepoint: | position | registers, by DWARF number | where its offsets end |
//! ```

use jitcore_base::error::Result;
use jitcore_base::room::check_room;
use jitcore_runtime::roots::listed::Listed;
use smallvec::SmallVec;

use super::code::{Code, Position, Roots, Safepoint};
use super::cpu;
use super::notes::{DataArea, Note, NoteWriter};
use super::plan::{refuse, up_to};

impl NoteWriter {
    pub fn add_safepoints(&mut self, code: &Code<'_>) -> Result<()> {
        for &Safepoint { at, roots } in code.safepoints {
            up_to(code, "safepoint", at, 0)?;
            if at.offset() == 0 {
                return Err(refuse("safepoint", at, "follows no call"));
            }
            if !code.keeps_frame_pointer && code.unwind_sizes[at.part()] == 0 {
                return Err(refuse(
                    "safepoint",
                    at,
                    "needs an unwind table, or a block that keeps the frame pointer",
                ));
            }
            if code.stack_maps[at.part()].is_some() {
                return Err(refuse("safepoint", at, "is in a part that also has a stack map"));
            }
            if let Some(cause) = roots.fault(cpu::KEPT_BY_CALLS) {
                return Err(refuse("safepoint", at, cause));
            }
        }
        check_room(size_of_val(code.safepoints))?;
        let mut all = SmallVec::<[Safepoint<'_>; 8]>::from_slice(code.safepoints);
        all.sort_unstable_by_key(|safepoint| safepoint.at);
        if let Some(pair) = all.windows(2).find(|pair| pair[0].at == pair[1].at) {
            return Err(refuse("safepoint", pair[0].at, "is listed twice"));
        }
        self.add_roots(&all)
    }

    /// They are sorted.
    pub fn add_roots(&mut self, all: &[Safepoint<'_>]) -> Result<()> {
        let count: usize = all.iter().map(|safepoint| safepoint.roots.slots.len()).sum();
        let words = self.add(Note::Safepoints, 4 * (1 + 3 * all.len() + count))?;
        words[0] = all.len() as u32;
        let (heads, offsets) = words[1..].split_at_mut(3 * all.len());
        let (offsets, mut end) = (bytemuck::cast_slice_mut::<_, i32>(offsets), 0);
        for (head, &Safepoint { at, roots }) in heads.as_chunks_mut().0.iter_mut().zip(all) {
            // A root that was visited twice would be moved twice.
            let start = end;
            offsets[start..][..roots.slots.len()].copy_from_slice(roots.slots);
            offsets[start..][..roots.slots.len()].sort_unstable();
            for next in start..start + roots.slots.len() {
                if end == start || offsets[end - 1] != offsets[next] {
                    offsets[end] = offsets[next];
                    end += 1;
                }
            }
            let numbers = cpu::DWARF_NUMBERS.iter().enumerate();
            let registers = numbers.map(|(number, dwarf)| (roots.registers >> number & 1) << dwarf).sum();
            *head = [at.0, registers, end as u32];
        }
        Ok(())
    }
}

impl Roots<'_> {
    /// What is wrong with them, if only the registers in `allowed` can hold one.
    pub(super) fn fault(&self, allowed: u32) -> Option<String> {
        let stray = self.registers & !allowed;
        if stray != 0 {
            return Some(format!(
                "has a root in register {}, which cannot hold one there",
                stray.trailing_zeros()
            ));
        }
        let misaligned = self.slots.iter().find(|&offset| offset % 8 != 0)?;
        Some(format!("has a root at offset {misaligned}, which is not a multiple of 8"))
    }
}

impl DataArea {
    pub fn has_safepoints(&self, notes: u32) -> bool {
        self.find(notes, Note::Safepoints).is_some()
    }

    /// # Safety
    /// The notes stay for as long as the result is used.
    pub unsafe fn roots_at(&self, notes: u32, at: Position) -> Option<Listed<'static>> {
        let (&count, rest) = self.items::<u32>(notes, Note::Safepoints).split_first()?;
        let (heads, offsets) = rest.split_at(3 * count as usize);
        let heads = heads.as_chunks::<3>().0;
        let found = heads.binary_search_by_key(&at.0, |head| head[0]).ok()?;
        let (start, [_, registers, end]) =
            (found.checked_sub(1).map_or(0, |before| heads[before][2]), heads[found]);
        let slots: *const [i32] = bytemuck::cast_slice(&offsets[start as usize..end as usize]);
        // SAFETY: the offsets never change, and the caller keeps them.
        Some(Listed { registers, slots: unsafe { &*slots } })
    }
}
