//! Owners, their lists of blocks, and finding a block by its version.

use std::iter::successors;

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
#[derive(Clone, Copy)]
pub struct Owner {
    pub value: u64,
    /// Not a `bool`, so that any bytes make an owner.
    is_object: u8,
    /// The newest of its blocks and stubs. Dead ones stay in the list, since their objects may still be used.
    first: u32,
}

impl Owner {
    pub fn is_object(&self) -> bool {
        self.is_object != 0
    }
}

impl Vacancy for Owner {
    fn next_free(&mut self) -> &mut u32 {
        &mut self.first
    }
}

/// An owner, the start of a bytecode range, and a version key.
#[derive(Clone, Copy)]
pub struct Version {
    owner: u32,
    bytecode: u32,
    key: u64,
    hash: u64,
}

impl Version {
    #[inline(always)]
    pub fn new(owner: u32, bytecode: u32, key: u64) -> Self {
        let hash = hash(u128::from(key) << 64 | u128::from(owner) << 32 | u128::from(bytecode));
        Self { owner, bytecode, key, hash }
    }
}

impl Owners {
    pub fn bytes(&self) -> usize {
        self.all.bytes() + self.versions.bytes()
    }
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

    #[inline(always)]
    pub fn find_version(&self, wanted: Version) -> Option<u32> {
        self.owners.versions.find(wanted.hash, |index| {
            let (record, &Details { owner, bytecode, version, .. }) =
                (&self.records[index], self.records.details(index));
            (owner, bytecode[0], version) == (wanted.owner, wanted.bytecode, wanted.key)
                && record.life() == Life::Live
                && !record.is_stub()
        })
    }

    #[inline]
    pub fn prefetch_version(&self, version: Version) {
        self.owners.versions.prefetch(version.hash);
    }

    #[inline]
    pub fn add_version(&mut self, version: Version, index: u32) {
        self.owners.versions.insert(version.hash, index);
    }

    #[inline]
    pub fn remove_version(&mut self, index: u32) {
        let details = self.records.details(index);
        if details.owner != NONE {
            self.owners
                .versions
                .remove(Version::new(details.owner, details.bytecode[0], details.version).hash, index);
        }
    }
}

impl CodeCache {
    /// A new owner. `value` is the host's own; if it is an object, [`visit_objects`](Self::visit_objects)
    /// visits it.
    pub fn new_owner(&self, value: u64, is_object: bool) -> OwnerId {
        let owners = &mut self.lock().owners.all;
        let index = owners.insert(Owner { value, is_object: is_object.into(), first: NONE });
        OwnerId(owners.id(index))
    }

    /// The valid block that starts at `bytecode` and has this version key.
    pub fn find_version(&self, owner: OwnerId, bytecode: u32, version: u64) -> Result<Option<Published>> {
        let state = self.lock();
        Ok(state
            .find_version(Version::new(state.owner(owner)?, bytecode, version))
            .map(|index| state.published(index)))
    }

    /// The name that a block was published with.
    pub fn block_name(&self, id: BlockId) -> Result<Option<Vec<u8>>> {
        let state = self.lock();
        Ok(state.attachments(state.block(id)?).and_then(|held| held.name.as_deref()).map(Vec::from))
    }
}
