//! Owners, their lists of blocks, and finding a block by its version.

use std::iter::successors;

use jitcore_base::error::Result;

use super::cache::CodeCache;
use super::code::OwnerId;
use super::node::{Life, is_stub};
use super::notes::Note;
use super::owner_table::Version;
use super::state::{State, stale};
use super::tables::{NONE, hash};

impl State {
    #[inline]
    pub fn owner(&self, id: OwnerId) -> Result<u32> {
        self.owners.all.find(id.0).ok_or_else(|| stale("owner", id.0))
    }

    /// The edge that lists a stub under its owner, if it was made with one.
    #[inline]
    pub fn membership(&self, stub: u32) -> Option<u32> {
        self.data.find(self.node(stub).notes.get(), Note::Membership).map(|contents| contents.start)
    }

    /// The owner of a block or a live stub, and the owner's value.
    #[inline]
    pub fn owner_of(&self, node: u32) -> (Option<OwnerId>, u64) {
        let of_stub = || self.membership(node).map_or(NONE, |edge| self.data.edge(edge).target());
        match if is_stub(node) { of_stub() } else { self.records[node].owner.get() } {
            NONE => (None, 0),
            owner => (Some(OwnerId(self.owners.all.id(owner))), self.owners.all[owner].value()),
        }
    }

    /// An owner's blocks, newest first.
    pub fn owned_by(&self, owner: u32) -> impl Iterator<Item = u32> {
        let some = |index: u32| (index != NONE).then_some(index);
        successors(some(self.owners.all[owner].first.get()), move |&index| {
            some(self.records[index].next.get())
        })
    }

    pub fn stubs_of(&self, owner: u32) -> impl Iterator<Item = u32> + use<> {
        let data = self.data;
        data.list(&self.owners.all[owner].stubs).map(move |edge| data.site(edge))
    }

    #[inline]
    pub fn join_owner(&mut self, index: u32, owner: u32) {
        let joined = &self.owners.all[owner];
        if !joined.is_indexed() {
            joined.members.set(joined.members.get() + 1);
            if joined.is_indexed() {
                self.index_versions(owner);
            }
        }
        let (record, next) = (&self.records[index], self.owners.all[owner].first.replace(index));
        record.owner.set(owner);
        record.next.set(next);
        if next != NONE {
            self.records[next].previous.set(index);
        }
    }

    #[cold]
    fn index_versions(&mut self, owner: u32) {
        for index in self.owned_by(owner).filter(|&index| self.is_valid_block(index)).collect::<Vec<_>>() {
            self.owners.index_version(&self.records, index);
        }
    }

    #[inline]
    fn is_valid_block(&self, index: u32) -> bool {
        self.records[index].node.life() == Life::Live
    }

    #[inline]
    pub fn leave_owner(&mut self, index: u32) {
        let record = &self.records[index];
        let (owner, previous, next) = (record.owner.replace(NONE), record.previous.get(), record.next.get());
        if owner == NONE {
            return;
        }
        let left = &self.owners.all[owner];
        if previous == NONE { &left.first } else { &self.records[previous].next }.set(next);
        if next != NONE {
            self.records[next].previous.set(previous);
        }
        left.members.set(left.members.get() - u32::from(!left.is_indexed()));
    }

    #[inline]
    fn is_indexed(&self, version: Version) -> bool {
        version.owner != NONE && self.owners.all[version.owner].is_indexed()
    }

    #[inline]
    pub fn find_version(&self, wanted: Version) -> Option<u32> {
        let is_wanted =
            |&index: &u32| Version::of(&self.records[index]) == wanted && self.is_valid_block(index);
        if self.is_indexed(wanted) {
            return self.owners.versions.find(hash(wanted), is_wanted).copied();
        }
        self.owned_by(wanted.owner).find(is_wanted)
    }

    /// For a block that has just gone live.
    #[inline]
    pub fn add_version(&mut self, index: u32) {
        if self.is_indexed(Version::of(&self.records[index])) {
            self.owners.index_version(&self.records, index);
        }
    }

    #[inline]
    pub fn remove_version(&mut self, index: u32) {
        let version = Version::of(&self.records[index]);
        if self.is_indexed(version)
            && let Ok(entry) = self.owners.versions.find_entry(hash(version), |&other| other == index)
        {
            entry.remove();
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
        owners.reserve()?;
        let index = owners.insert(|owner| owner.start(value, is_object));
        Ok(OwnerId(owners.id(index)))
    }
}
