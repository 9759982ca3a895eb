//! The host's objects that the cache refers to. They are copied out, visited with no lock held, and written back
//! only where they moved.

use jitcore_base::error::{Error, Result};
use smallvec::SmallVec;

use super::cache::CodeCache;
use super::code::OwnerId;
use super::node::Flag;
use super::notes::Note;
use super::state::State;
use super::tables::try_push;

bitflags::bitflags! {
    /// Which references to visit.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Objects: u32 {
        /// Those in code, including dead code that has not been reclaimed.
        const EMBEDDED = 1;
        /// Assumptions' keys, of the kinds whose keys are objects. They belong to no one owner.
        const KEYS = 2;
        /// Owners' values that are objects.
        const OWNERS = 4;
    }
}

/// Where a reference was read. By the time that it is written, its holder may be gone.
#[derive(Clone, Copy)]
enum Holder {
    Code { block: u64, place: u32 },
    Key(u32),
    Owner(u64),
}

#[derive(Default)]
struct Found {
    values: SmallVec<[u64; 32]>,
    holders: SmallVec<[(Holder, u64); 32]>,
}

impl Found {
    fn add(&mut self, holder: Holder, value: u64) -> Result<()> {
        try_push(&mut self.values, value)?;
        try_push(&mut self.holders, (holder, value))
    }

    /// Each with its old value and its new one.
    fn moves(&self) -> impl Iterator<Item = (Holder, u64, u64)> {
        let all = self.holders.iter().zip(&self.values).map(|(&(holder, from), &to)| (holder, from, to));
        all.filter(|(_, from, to)| from != to)
    }
}

impl CodeCache {
    /// Calls `visit` once with the references of one owner, or of the whole cache, unless there are none. To mark,
    /// read them; after compacting, replace those that moved, while no thread runs the code that has them. Gives
    /// the number replaced.
    pub fn visit_objects(
        &self,
        owner: Option<OwnerId>,
        which: Objects,
        visit: impl FnOnce(&mut [u64]),
    ) -> Result<u64> {
        let mut found = Found::default();
        self.lock().find_objects(owner, which, &mut found)?;
        if found.values.is_empty() {
            return Ok(0);
        }
        visit(&mut found.values);
        let moved = found.moves().count();
        if moved != 0 {
            self.lock().move_objects(&found)?;
        }
        Ok(moved as u64)
    }
}

impl State {
    fn find_objects(&self, owner: Option<OwnerId>, which: Objects, found: &mut Found) -> Result<()> {
        let owner = owner.map(|id| self.owner(id)).transpose()?;
        if owner.is_some() && which.contains(Objects::KEYS) {
            return Err(Error::argument("keys belong to no one owner, so visit them for the whole cache"));
        }
        if which.contains(Objects::EMBEDDED) {
            let add = |index: u32| {
                let node = &self.records[index].node;
                let places = self.data.items::<u32>(node.notes.get(), Note::Objects);
                for &place in places.iter().filter(|_| !node.has(Flag::Orphaned)) {
                    found
                        .add(Holder::Code { block: self.records.id(index), place }, self.object_at(place))?;
                }
                Ok::<_, Error>(())
            };
            match owner {
                Some(owner) => self.owned_by(owner).try_for_each(add)?,
                None => self.records.indices().try_for_each(add)?,
            }
        }
        if which.contains(Objects::KEYS) {
            let kinds = self.assumptions.kinds.iter().filter(|kind| kind.keys_are_objects);
            for &key in kinds.flat_map(|kind| &kind.keys) {
                found.add(Holder::Key(key), self.assumptions.keys[key].value)?;
            }
        }
        if which.contains(Objects::OWNERS) {
            let owners = &self.owners.all;
            for index in owner.map_or(owners.all_indices(), |owner| owner..owner + 1) {
                if owners.is_taken(index) && owners[index].is_object() {
                    found.add(Holder::Owner(owners.id(index)), owners[index].value())?;
                }
            }
        }
        Ok(())
    }

    /// Reads through the executable view, which needs no copy after a fork.
    fn object_at(&self, place: u32) -> u64 {
        // SAFETY: the place is in a block that has not been freed.
        unsafe { (self.address(place as usize) as *const u64).read_unaligned() }
    }

    /// Where code holds an object, unless its block has been freed or it has been replaced since it was read.
    fn address_in_code(&self, holder: Holder, value: u64) -> Option<usize> {
        let Holder::Code { block, place } = holder else { return None };
        self.records
            .find(block)
            .filter(|_| self.object_at(place) == value)
            .map(|_| self.address(place as usize))
    }

    fn move_objects(&mut self, found: &Found) -> Result<()> {
        // The only step that can fail goes first.
        if !self.space.is_unforked() {
            let mut addresses =
                found.moves().filter_map(|(holder, from, _)| self.address_in_code(holder, from));
            addresses.try_for_each(|address| self.space.writable(address..address + 8).map(drop))?;
        }
        for (holder, from, to) in found.moves() {
            match holder {
                Holder::Code { .. } => {
                    if let Some(address) = self.address_in_code(holder, from) {
                        let alias = self.space.writable(address..address + 8)?;
                        // SAFETY: the host set these bytes aside for an object, and no other field overlaps them.
                        unsafe { alias.cast::<u64>().write_unaligned(to) };
                        self.patcher.finish(&self.space, address..address + 8);
                    }
                }
                Holder::Key(key) => self.assumptions.move_key(key, from, to),
                Holder::Owner(id) => {
                    if let Some(owner) = self.owners.all.find(id) {
                        self.owners.all[owner].set_value(to);
                    }
                }
            }
        }
        self.synchronise();
        Ok(())
    }
}
