//! Patching the fields that a block has listed as patchable, such as those of an inline cache.

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::STUB_SIZE;

use super::cache::CodeCache;
use super::code::{BlockId, Position, Target};
use super::cpu;
use super::edge::{Branch, EdgeKind};
use super::edges::Destination;
use super::node::Flag;
use super::notes::Note;
use super::plan::refuse;
use super::state::{Resolved, State};
use super::tables::NONE;

/// As it is noted.
#[derive(Clone, Copy)]
#[repr(C)]
struct Noted {
    at: Position,
    size: u32,
    /// For a reference, its number among the block's edges. Otherwise `NONE`.
    edge: u32,
    /// For a call, the place of its veneer. Otherwise `NONE`.
    veneer: u32,
}

impl State {
    #[inline]
    fn patchable(&self, index: u32, at: Position) -> Result<Noted> {
        let all = self.data.items::<Noted>(self.records[index].node.notes.get(), Note::Patchables);
        let found = all.binary_search_by_key(&at, |field| field.at);
        found.map(|found| all[found]).map_err(|_| refuse("field", at, "was not listed as patchable"))
    }
}

/// Other threads may be running the block, and see the old field or the new. Once the call returns, they see the new.
/// The block may be invalid, but has not been reclaimed. A failure changes nothing.
impl CodeCache {
    /// Replaces a patchable constant or object. The value must fit the field, as a signed or an unsigned number.
    #[inline]
    pub fn patch(&self, block: BlockId, at: Position, value: u64) -> Result<()> {
        let state = &*self.lock();
        let index = state.block(block)?;
        let Noted { size, edge, .. } = state.patchable(index, at)?;
        if edge != NONE {
            return Err(refuse("field", at, "is a reference, so retarget it"));
        }
        if size < 8 && value >> (8 * size) != 0 && value as i64 >> (8 * size - 1) != -1 {
            return Err(refuse("field", at, format_args!("has {size} bytes, which cannot hold {value:#x}")));
        }
        let address = state.address(state.records[index].place_of(at));
        state.space.writable(address..address + size as usize)?;
        state.patcher.store(&state.space, address, &value.to_le_bytes()[..size as usize]);
        state.synchronise();
        Ok(())
    }

    /// Points a patchable reference at another target. A symbol's library stays loaded until the block is reclaimed.
    ///
    /// # Errors
    /// [`Invalidated`](jitcore_base::error::ErrorKind::Invalidated), if the target is a block that has been.
    pub fn retarget(&self, block: BlockId, at: Position, target: Target<'_>) -> Result<()> {
        let state = &mut *self.lock();
        let index = state.block(block)?;
        let Noted { edge, veneer, .. } = state.patchable(index, at)?;
        let edges =
            state.data.find(state.records[index].node.notes.get(), Note::Edges).filter(|_| edge != NONE);
        let edges = edges.ok_or_else(|| refuse("field", at, "is not a reference, so patch it"))?;
        let edge = edges.start + edge * size_of::<Branch>() as u32;
        let kind = state.data.edge(edge).kind();
        let Resolved { address, node } = match target {
            Target::Own(to) => {
                let body = &state.placement(index)[to.part()].body;
                let address = body
                    .clone()
                    .nth(to.offset())
                    .ok_or_else(|| refuse("target", to, "is outside the block"))?;
                Resolved { address: address as u64, node: NONE }
            }
            _ => state.resolve(&target)?,
        };
        let is_branch = matches!(kind, EdgeKind::Branch | EdgeKind::Tail);
        let is_far = is_branch && !state.reaches(address);
        if is_far && veneer == NONE || is_branch && !(address as usize).is_multiple_of(cpu::ALIGNMENT) {
            return Err(Error::argument(format_args!("the reference at {at} cannot reach {address:#x}")));
        }
        state.ready_edge(edge)?;
        let mut to = if node != NONE && kind.follows() {
            state.destination(node)
        } else {
            Destination::at(address as usize)
        };
        let far_word = state.address(veneer as usize) + STUB_SIZE;
        if is_far {
            state.space.writable(far_word..far_word + 8)?;
        }
        if let Target::Symbol(library, _) = target {
            state.attachments.reserve()?;
            state.records[index].node.raise(Flag::Attached);
            state.attachments.change(index, |held| {
                if held.libraries.iter().all(|held| held.as_raw() != library.as_raw()) {
                    held.libraries.push(library.clone());
                }
            });
        }
        if is_far {
            state.patcher.store(&state.space, far_word, &address.to_le_bytes());
            // No thread may take the new branch, and then read the old address.
            state.synchronise();
            to = Destination::at(far_word - STUB_SIZE);
        }
        state.move_edge(edge, node);
        state.aim_edge(edge, to);
        state.synchronise();
        Ok(())
    }
}
