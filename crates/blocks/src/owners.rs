//! Owners, their lists of blocks, and finding a block by its version.

use std::iter::successors;

use jitcore_base::error::Result;

use super::cache::CodeCache;
use super::code::OwnerId;
use super::owner_table::{Owner, Version};
use super::record::{Details, Life};
use super::state::{State, stale};
use super::tables::NONE;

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
        let joined = &mut self.owners.all[owner];
        if !joined.is_indexed() {
            joined.members += 1;
            if joined.is_indexed() {
                self.index_versions(owner);
            }
        }
        let next = std::mem::replace(&mut self.owners.all[owner].first, index);
        let details = self.records.details_mut(index);
        (details.owner, details.next) = (owner, next);
        if next != NONE {
            self.records.details_mut(next).previous = index;
        }
    }

    #[cold]
    fn index_versions(&mut self, owner: u32) {
        for index in self.owned_by(owner).filter(|&index| self.is_valid_block(index)).collect::<Vec<_>>() {
            self.owners.versions.insert(Version::of(self.records.details(index)).hash(), index);
        }
    }

    #[inline]
    fn is_valid_block(&self, index: u32) -> bool {
        self.records[index].life() == Life::Live && !self.records[index].is_stub()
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
        let left = &mut self.owners.all[owner];
        left.members -= u8::from(!left.is_indexed());
    }

    #[inline]
    fn is_indexed(&self, version: Version) -> bool {
        version.owner != NONE && self.owners.all[version.owner].is_indexed()
    }

    #[inline]
    pub fn find_version(&self, wanted: Version) -> Option<u32> {
        let is_wanted =
            |index| Version::of(self.records.details(index)) == wanted && self.is_valid_block(index);
        if self.is_indexed(wanted) {
            return self.owners.versions.find(wanted.hash(), is_wanted);
        }
        self.owned_by(wanted.owner).find(|&index| is_wanted(index))
    }

    #[inline]
    pub fn prefetch_version(&self, version: Version) {
        if self.is_indexed(version) {
            self.owners.versions.prefetch(version.hash());
        }
    }

    /// For a block that has just joined its owner.
    #[inline]
    pub fn add_version(&mut self, version: Version, index: u32) {
        if self.is_indexed(version) {
            self.owners.versions.insert(version.hash(), index);
        }
    }

    #[inline]
    pub fn remove_version(&mut self, index: u32) {
        let version = Version::of(self.records.details(index));
        if self.is_indexed(version) {
            self.owners.versions.remove(version.hash(), index);
        }
    }
}

impl CodeCache {
    /// A new owner. `value` is the host's own; if it is an object, [`visit_objects`](Self::visit_objects)
    /// visits it.
    ///
    /// # Panics
    /// If there is no memory for a larger table of owners.
    pub fn new_owner(&self, value: u64, is_object: bool) -> OwnerId {
        self.try_new_owner(value, is_object).expect("there is memory for an owner")
    }

    #[doc(hidden)]
    pub fn try_new_owner(&self, value: u64, is_object: bool) -> Result<OwnerId> {
        let owners = &mut self.lock().owners.all;
        owners.reserve(|_| Ok(()))?;
        let index = owners.insert(Owner { value, is_object: is_object.into(), members: 0, first: NONE });
        Ok(OwnerId(owners.id(index)))
    }
}
