//! A block's unwind data: an `.eh_frame` table at the end of each part's bytes.

use bumpalo::Bump;
use bumpalo::collections::Vec;
use jitcore_base::error::{Error, Result};
use jitcore_link::link::eh_frame;
use jitcore_runtime::memory::{Frames, GRANULE, bytes_for_frames};

use super::code::Code;
use super::plan::Plan;
use super::record::Placement;
use super::state::State;

const TERMINATOR_SIZE: usize = 4;

fn bad_table(part: usize, cause: &str) -> Error {
    Error::argument(format_args!("the {} unwind table {cause}", ["inline", "outlined"][part]))
}

/// The bytes of code before a part's table.
pub fn code_size(code: &Code<'_>, part: usize) -> usize {
    code.parts()[part].len() - code.unwind_sizes[part]
}

/// Makes room for terminators and for the frames' slots, and counts the frames.
pub fn make_room(code: &Code<'_>, plan: &mut Plan<'_>) -> Result<()> {
    let arena = Bump::new();
    for part in (0..2).filter(|&part| code.unwind_sizes[part] != 0) {
        if code.unwind_sizes[part] >= code.parts()[part].len() {
            return Err(bad_table(part, "leaves no room for code in its part"));
        }
        let table = arena.alloc_slice_copy(&code.parts()[part][code_size(code, part)..]);
        let mut frames = Vec::new_in(&arena);
        eh_frame::collect(table, 0, &(0..u64::MAX), &mut frames)
            .ok_or_else(|| bad_table(part, "is damaged"))?;
        plan.frame_counts[part] = frames.len();
        plan.align(part, GRANULE);
        plan.sizes[part] = (plan.sizes[part] + TERMINATOR_SIZE).max(bytes_for_frames(frames.len()));
    }
    Ok(())
}

/// Terminates the tables, which have been placed and filled in, and tells unwinders about them.
pub fn register(
    state: &State,
    code: &Code<'_>,
    plan: &Plan<'_>,
    placement: &Placement,
) -> Result<[Frames; 2]> {
    let arena = Bump::new();
    let mut frames = [Vec::new_in(&arena), Vec::new_in(&arena)];
    for part in (0..2).filter(|&part| code.unwind_sizes[part] != 0) {
        let start = placement[part].body.start;
        let (address, len) = (start + code_size(code, part), code.unwind_sizes[part]);
        let alias = state.space.writable(address..address + len + TERMINATOR_SIZE)?;
        // SAFETY: the table and the room for its terminator are in a new allocation, which nothing else uses.
        let table = unsafe { std::slice::from_raw_parts_mut(alias, len + TERMINATOR_SIZE) };
        table[len..].fill(0);
        let found =
            eh_frame::collect(table, address as u64, &(start as u64..address as u64), &mut frames[part]);
        if found.is_none() || frames[part].len() != plan.frame_counts[part] {
            return Err(bad_table(part, "describes code outside its part"));
        }
        eh_frame::sort(&mut frames[part]);
    }
    Ok([0, 1].map(|part| {
        if frames[part].is_empty() {
            return Frames::default();
        }
        let start = placement[part].body.start;
        let table = start + code_size(code, part);
        // SAFETY: the block holds the table, and `withdraw` comes before its memory is freed.
        unsafe { state.space.add_frames(start..placement[part].allocation.end, start..table, &frames[part]) }
    }))
}
