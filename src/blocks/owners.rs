//! Owners, and the ways to find a block: by version, by owner and by address.

use std::iter::successors;
use std::ops::Range;

use super::cache::CodeCache;
use super::code::{BlockId, OwnerId};
use super::publish::Published;
use super::record::{Details, Life};
use super::state::{State, stale};
use super::tables::{HashIndex, NONE, Slab, Vacancy, hash};
use crate::error::Result;

#[derive(Default)]
pub struct Owners {
    pub all: Slab<Owner>,
    /// The live blocks that have an owner.
    versions: HashIndex,
}

#[repr(Rust, packed(4))]
pub struct Owner {
    pub value: u64,
    pub is_object: bool,
    /// The newest of its blocks and stubs. Dead ones stay in the list, since their objects may still be used.
    first: u32,
}

impl Vacancy for Owner {
    fn next_free(&mut self) -> &mut u32 {
        &mut self.first
    }
}

/// An owner, the start of a bytecode range, and a version key.
pub type Version = (u32, u32, u64);

#[inline]
pub fn version_of(details: &Details) -> Version {
    (details.owner, details.bytecode[0], details.version)
}

impl Owners {
    pub fn bytes(&self) -> usize {
        self.all.bytes() + self.versions.bytes()
    }
}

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

impl State {
    #[inline]
    pub fn owner(&self, id: OwnerId) -> Result<u32> {
        self.owners.all.find(id.0).ok_or_else(|| stale("owner", id.0))
    }

    /// A record's owner, and the owner's value.
    #[inline]
    pub fn owner_of(&self, index: u32) -> (Option<OwnerId>, u64) {
        match self.records.details(index).owner {
            NONE => (None, 0),
            owner => (Some(OwnerId(self.owners.all.id(owner))), self.owners.all[owner].value),
        }
    }

    /// An owner's blocks and stubs, newest first.
    pub fn owned_by(&self, owner: u32) -> impl Iterator<Item = u32> {
        let some = |index: u32| (index != NONE).then_some(index);
        successors(some(self.owners.all[owner].first), move |&index| some(self.records.details(index).next))
    }

    #[inline]
    pub fn join_owner(&mut self, index: u32, owner: u32) {
        let next = std::mem::replace(&mut self.owners.all[owner].first, index);
        let details = self.records.details_mut(index);
        (details.owner, details.next) = (owner, next);
        if next != NONE {
            self.records.details_mut(next).previous = index;
        }
    }

    #[inline]
    pub fn leave_owner(&mut self, index: u32) {
        let &Details { owner, previous, next, .. } = self.records.details(index);
        match previous {
            _ if owner == NONE => return,
            NONE => self.owners.all[owner].first = next,
            _ => self.records.details_mut(previous).next = next,
        }
        if next != NONE {
            self.records.details_mut(next).previous = previous;
        }
        self.records.details_mut(index).owner = NONE;
    }

    #[inline]
    pub fn find_version(&self, version: Version) -> Option<u32> {
        self.owners.versions.find(hash(version), |index| version_of(self.records.details(index)) == version)
    }

    #[inline]
    pub fn prefetch_version(&self, version: Version) {
        self.owners.versions.prefetch(hash(version));
    }

    #[inline]
    pub fn add_version(&mut self, version: Version, index: u32) {
        self.owners.versions.insert(hash(version), index);
    }

    #[inline]
    pub fn remove_version(&mut self, index: u32) {
        let details = self.records.details(index);
        if details.owner != NONE {
            self.owners.versions.remove(hash(version_of(details)), index);
        }
    }

    /// The block or stub whose memory holds `address`.
    pub fn record_at(&self, address: u64) -> Option<u32> {
        let index = self.space.last_mark(address as usize)?;
        let is_placed = self.records.is_taken(index) && !self.records[index].is_draft();
        (is_placed && self.placement(index).iter().any(|part| part.contains(&(address as usize))))
            .then_some(index)
    }

    fn info(&self, index: u32) -> BlockInfo {
        let (record, details) = (&self.records[index], self.records.details(index));
        let [inline, outlined] = [0, 1].map(|part| {
            let (start, len) = self.records.part(index, part);
            let start = self.address(start + record.header_size(part)) as u64;
            if len == 0 { 0..0 } else { start..start + len as u64 }
        });
        let (Published { id, entry }, (owner, owner_value)) = (self.published(index), self.owner_of(index));
        let (bytecode, valid) = (details.bytecode[0]..details.bytecode[1], record.life() == Life::Live);
        BlockInfo {
            id,
            entry,
            inline,
            outlined,
            owner,
            owner_value,
            bytecode,
            version: details.version,
            valid,
        }
    }
}

impl CodeCache {
    /// A new owner. `value` is the host's own; if it is an object, [`visit_objects`](Self::visit_objects)
    /// visits it.
    pub fn new_owner(&self, value: u64, is_object: bool) -> OwnerId {
        let owners = &mut self.lock().owners.all;
        let index = owners.insert(Owner { value, is_object, first: NONE });
        OwnerId(owners.id(index))
    }

    /// The valid block that starts at `bytecode` and has this version key.
    pub fn find_version(&self, owner: OwnerId, bytecode: u32, version: u64) -> Result<Option<Published>> {
        let state = self.lock();
        Ok(state.find_version((state.owner(owner)?, bytecode, version)).map(|index| state.published(index)))
    }

    /// An owner's valid blocks, oldest first.
    pub fn blocks_of(&self, owner: OwnerId) -> Result<Vec<BlockInfo>> {
        let state = self.lock();
        let blocks = state.owned_by(state.owner(owner)?).filter(|&index| !state.records[index].is_stub());
        let mut blocks: Vec<_> = blocks.map(|index| state.info(index)).filter(|block| block.valid).collect();
        blocks.reverse();
        Ok(blocks)
    }

    /// A block that has not been reclaimed.
    pub fn block(&self, id: BlockId) -> Result<BlockInfo> {
        let state = self.lock();
        Ok(state.info(state.block(id)?))
    }

    /// The name that a block was published with.
    pub fn block_name(&self, id: BlockId) -> Result<Option<Vec<u8>>> {
        let state = self.lock();
        Ok(state.attachments(state.block(id)?).and_then(|held| held.name.as_deref()).map(Vec::from))
    }

    /// The block, valid or not, whose code holds `address`.
    pub fn block_at(&self, address: u64) -> Option<BlockInfo> {
        let state = self.lock();
        state
            .record_at(address)
            .filter(|&index| !state.records[index].is_stub())
            .map(|index| state.info(index))
    }
}
