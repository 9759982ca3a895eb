//! Describing blocks without the lock, so that a signal handler can, even one that has stopped the lock's holder.
//!
//! A record's fields are set before it goes live, and its id goes stale before they are reused. In between, only its
//! life and its owner change. So a reader that finds the id and the owner as they were has read one block.

use std::ops::Range;
use std::sync::Arc;

use jitcore_runtime::memory::Marks;
use jitcore_runtime::roots::listed::{Listed, Lister};

use super::code::{BlockId, OwnerId, Position};
use super::node::Life;
use super::notes::DataArea;
use super::owner_table::Owner;
use super::record::{Placed, Record};
use super::state::State;
use super::tables::Slots;

/// A published block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockInfo {
    /// Its id.
    pub id: BlockId,
    /// Where to call it or jump to it.
    pub entry: u64,
    /// Where the inline bytes are. They can be read until the block is reclaimed.
    pub inline: Range<u64>,
    /// Where the outlined bytes are.
    pub outlined: Range<u64>,
    /// Its owner, unless that has been freed.
    pub owner: Option<OwnerId>,
    /// The owner's value, or 0.
    pub owner_value: u64,
    /// The bytecode that it covers.
    pub bytecode: Range<u32>,
    /// Its version key.
    pub version: u64,
    /// Whether it has been neither invalidated nor freed with its owner.
    pub valid: bool,
}

#[derive(Clone)]
pub struct Directory {
    code_start: usize,
    data: DataArea,
    marks: Arc<Marks>,
    records: Arc<Slots<Record>>,
    owners: Arc<Slots<Owner>>,
}

impl Directory {
    /// # Safety
    /// The state outlives every use of the result.
    pub unsafe fn new(state: &State) -> Self {
        Self {
            code_start: state.address(0),
            data: state.data,
            marks: state.space.marks.clone(),
            records: state.records.share(),
            owners: state.owners.all.share(),
        }
    }

    /// The block that has this index, unless that is a draft, or is freed meanwhile.
    pub fn block(&self, index: u32) -> Option<BlockInfo> {
        let (id, record) = self.records.get(index).filter(|(_, record)| !record.node.is_draft())?;
        let bytes = |part: usize| {
            let body = record.parts[part].get(self.code_start).body;
            if body.is_empty() { 0..0 } else { body.start as u64..body.end as u64 }
        };
        let owner_index = record.owner.get();
        let owner = self.owners.get(owner_index).map(|(id, owner)| (OwnerId(id), owner.value()));
        // A record leaves its owner before that is freed, and never joins another.
        let owner = owner.filter(|_| record.owner.get() == owner_index);
        let block = BlockInfo {
            id: BlockId(id),
            entry: self.code_start.wrapping_add(record.entry()) as u64,
            inline: bytes(0),
            outlined: bytes(1),
            owner: owner.map(|(id, _)| id),
            owner_value: owner.map_or(0, |(_, value)| value),
            bytecode: record.bytecode[0].get()..record.bytecode[1].get(),
            version: record.version(),
            valid: record.node.life() == Life::Live,
        };
        self.records.has(id).then_some(block)
    }

    /// The id of the block whose memory holds `address`.
    pub fn id_at(&self, address: u64) -> Option<u64> {
        self.marks.around(address as usize).find_map(|index| {
            let (id, record) = self.records.get(index).filter(|(_, record)| !record.node.is_draft())?;
            let holds = |part: &Placed| part.allocation.contains(&(address as usize));
            (record.placement(self.code_start).iter().any(holds) && self.records.has(id)).then_some(id)
        })
    }
}

impl Lister for Directory {
    unsafe fn roots_at(&self, pc: u64, interrupted: bool) -> Result<Option<Listed<'static>>, &'static str> {
        // A call may be the last instruction of its block.
        let inside = pc - u64::from(!interrupted);
        let Some((_, record)) = self.id_at(inside).and_then(|id| self.records.get(id as u32)) else {
            return Ok(None);
        };
        let (placement, notes) = (record.placement(self.code_start), record.node.notes.get());
        let part = usize::from(placement[1].allocation.contains(&(inside as usize)));
        let has_safepoints = self.data.has_safepoints(notes);
        // The frame pointer may not be the block's yet, or any more.
        if interrupted && (has_safepoints || placement[part].is_framed) {
            return Err("a signal stopped it between safepoints");
        }
        if !has_safepoints {
            return Ok(None);
        }
        let at = [Position::inline, Position::outlined][part](
            (pc as usize).wrapping_sub(placement[part].body.start),
        );
        // SAFETY: the notes last as long as the block, which the caller keeps.
        unsafe { self.data.roots_at(notes, at) }
            .map(Some)
            .ok_or("its block lists safepoints, and this call is not one")
    }
}
