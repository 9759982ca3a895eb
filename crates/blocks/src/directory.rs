//! Describing blocks without the lock, so that a signal handler can, even one that has stopped the lock's holder.
//!
//! A record's fields are set before it goes live, and its id goes stale before they are reused. In between, only its
//! life and its owner change. So a reader that finds the id and the owner as they were has read one block.

use std::ops::Range;
use std::sync::Arc;

use jitcore_runtime::memory::MarkReader;

use super::code::{BlockId, OwnerId};
use super::owner_table::Owner;
use super::record::{Life, Record};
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

pub struct Directory {
    code_start: usize,
    marks: MarkReader,
    records: Arc<Slots<Record>>,
    owners: Arc<Slots<Owner>>,
}

impl Directory {
    /// # Safety
    /// The state outlives every use of the result.
    pub unsafe fn new(state: &State) -> Self {
        Self {
            code_start: state.address(0),
            marks: state.space.mark_reader(),
            records: state.records.share(),
            owners: state.owners.all.share(),
        }
    }

    /// The block that has this index, unless that is a draft or a stub, or is freed meanwhile.
    pub fn block(&self, index: u32) -> Option<BlockInfo> {
        let (id, record) = self.records.get(index).filter(|(_, record)| record.is_published_block())?;
        let bytes = |part: usize| {
            let start = (self.code_start + record.start(part) + record.header_size(part)) as u64;
            let len = u64::from(record.lens[part].get());
            if len == 0 { 0..0 } else { start..start + len }
        };
        let owner_index = record.owner.get();
        let owner = self.owners.get(owner_index).map(|(id, owner)| (OwnerId(id), owner.value()));
        // A record leaves its owner before that is freed, and never joins another.
        let owner = owner.filter(|_| record.owner.get() == owner_index);
        let block = BlockInfo {
            id: BlockId(id),
            entry: (self.code_start + record.entry()) as u64,
            inline: bytes(0),
            outlined: bytes(1),
            owner: owner.map(|(id, _)| id),
            owner_value: owner.map_or(0, |(_, value)| value),
            bytecode: record.bytecode[0].get()..record.bytecode[1].get(),
            version: record.version(),
            valid: record.life() == Life::Live,
        };
        self.records.has(id).then_some(block)
    }

    /// The id of the block or stub whose memory holds `address`.
    pub fn id_at(&self, address: u64) -> Option<u64> {
        // SAFETY: `new`'s caller keeps the space alive.
        let index = unsafe { self.marks.last_mark(address as usize) }?;
        let (id, record) = self.records.get(index).filter(|(_, record)| !record.is_draft())?;
        let holds = record.placement(self.code_start).iter().any(|part| part.contains(&(address as usize)));
        (holds && self.records.has(id)).then_some(id)
    }
}
