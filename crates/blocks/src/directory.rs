//! Describing blocks without the lock, so that a signal handler can, even one that has stopped the lock's holder.
//!
//! Writers keep a record true after each store: its details come before it goes live, and its id goes stale before
//! anything else is reused. So a reader that sees the same twice has seen the whole of it.

use std::ops::Range;
use std::sync::Arc;

use jitcore_runtime::memory::MarkReader;

use super::code::{BlockId, OwnerId};
use super::owner_table::Owner;
use super::record::{BLANK, Details, Life, Record};
use super::state::State;
use super::tables::{NONE, Place, Window};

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
    records: Arc<Window<Place<Record>>>,
    details: Arc<Window<Details>>,
    tails: Arc<Window<[u32; 2]>>,
    owners: Arc<Window<Place<Owner>>>,
}

/// A block or a stub, as it was read.
#[derive(PartialEq)]
pub struct Sighting {
    pub block: BlockInfo,
    /// Each part's allocation.
    memory: [Range<usize>; 2],
    pub is_stub: bool,
}

impl Directory {
    /// # Safety
    /// The state is new, and outlives every use of the result.
    pub unsafe fn new(state: &mut State) -> Self {
        Self {
            code_start: state.address(0),
            marks: state.space.mark_reader(),
            records: state.records.window(),
            details: state.records.details.window(),
            tails: state.records.tails.window(),
            owners: state.owners.all.window(),
        }
    }

    /// It may be torn, unless the lock is held.
    pub fn glimpse(&self, index: u32) -> Option<Sighting> {
        // SAFETY: `new`'s caller keeps the arrays alive, and their items are made of integers.
        let (place, details, tails, owner) = unsafe {
            let place =
                self.records.read(index).filter(|place| place.is_taken() && !place.item.is_draft())?;
            let details = if place.item.is_plain() { BLANK } else { self.details.read(index)? };
            let tails = if place.item.has_tails() { self.tails.read(index)? } else { [0; 2] };
            (place, details, tails, self.owners.read(details.owner).filter(|_| details.owner != NONE))
        };
        let record = place.item;
        let memory = record.placement(self.code_start, &details, tails);
        let bytes = |part: usize, len: u32| {
            let start = (memory[part].start + record.header_size(part)) as u64;
            if len == 0 { 0..0 } else { start..start + u64::from(len) }
        };
        let block = BlockInfo {
            id: BlockId(place.id(index)),
            entry: (self.code_start + record.entry()) as u64,
            inline: bytes(0, record.len),
            outlined: bytes(1, details.outlined_len),
            owner: owner.map(|owner| OwnerId(owner.id(details.owner))),
            owner_value: owner.map_or(0, |owner| owner.item.value),
            bytecode: details.bytecode[0]..details.bytecode[1],
            version: details.version,
            valid: record.life() == Life::Live,
        };
        Some(Sighting { block, memory, is_stub: record.is_stub() })
    }

    pub fn at(&self, address: u64) -> Option<Sighting> {
        // SAFETY: `new`'s caller keeps the space alive.
        let index = unsafe { self.marks.last_mark(address as usize) }?;
        let mut seen = self.glimpse(index)?;
        loop {
            let again = self.glimpse(index)?;
            if std::mem::replace(&mut seen, again) == seen {
                return seen.memory.iter().any(|part| part.contains(&(address as usize))).then_some(seen);
            }
        }
    }

    /// The block or stub whose memory holds `address`.
    pub fn record_at(&self, address: u64) -> Option<u32> {
        self.at(address).map(|seen| seen.block.id.0 as u32)
    }
}
