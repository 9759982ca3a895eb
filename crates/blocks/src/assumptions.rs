//! What blocks and drafts assume.

use hashbrown::HashTable;
use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_base::room::no_memory;
use jitcore_base::text;

use super::MOST_KINDS;
use super::tables::{Field, Indices, Lists, NONE, Pool, hash, try_collect};

/// A kind of assumption, from [`CodeCache::define_kind`](super::CodeCache::define_kind). It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(pub u32);

#[derive(Default)]
pub struct Assumptions {
    pub kinds: Vec<KindTable>,
    /// The kinds, by name.
    names: HashTable<u32>,
    pub keys: Pool<Key>,
    pub links: Lists,
}

pub struct KindTable {
    pub name: Box<[u8]>,
    pub keys_are_objects: bool,
    /// After a collector has moved keys, two may be equal.
    pub keys: HashTable<u32>,
    pub invalidations: u64,
}

pub struct Key {
    pub value: u64,
    kind: u32,
    /// The list of links to the blocks that assume it. A key whose list is empty is freed.
    pub first: u32,
}

impl Assumptions {
    pub fn define_kind(&mut self, name: &[u8], keys_are_objects: bool) -> Result<Kind> {
        let Self { kinds, names, .. } = self;
        let known = names.find(hash(name), |&index| *kinds[index as usize].name == *name);
        let index = known.map_or(kinds.len(), |&index| index as usize);
        if index == kinds.len() {
            Error::check_limit("the number of kinds of assumption", index as u64 + 1, MOST_KINDS)?;
            kinds.push(KindTable {
                name: name.into(),
                keys_are_objects,
                keys: HashTable::new(),
                invalidations: 0,
            });
            names.insert_unique(hash(name), index as u32, |&index| hash(&*kinds[index as usize].name));
        }
        if kinds[index].keys_are_objects != keys_are_objects {
            let name = text::printable(name);
            return Err(Error::argument(format_args!(
                "the kind '{name}' is already defined with other keys"
            )));
        }
        Ok(Kind(index as u32 + 1))
    }

    #[inline]
    pub fn kind(&self, Kind(kind): Kind) -> Result<usize> {
        let index = (kind as usize).checked_sub(1).filter(|&index| index < self.kinds.len());
        index.ok_or_else(|| Error::argument(format_args!("no kind of assumption has the number {kind}")))
    }

    #[inline]
    fn find(&self, kind: usize, value: u64) -> Option<u32> {
        self.kinds[kind].keys.find(hash(value), |&key| self.keys[key].value == value).copied()
    }

    pub fn find_all(&self, kind: usize, value: u64) -> impl Iterator<Item = u32> {
        self.kinds[kind]
            .keys
            .iter_hash(hash(value))
            .copied()
            .filter(move |&key| self.keys[key].value == value)
    }

    /// The blocks and drafts that assume these keys, some perhaps more than once.
    pub fn dependants(&self, keys: impl Iterator<Item = u32>) -> Result<Indices> {
        let links = keys.flat_map(|key| self.links.list(self.keys[key].first));
        try_collect(links.map(|link| self.links[link].block))
    }

    #[inline]
    pub fn add(&mut self, block: u32, chain: &Field, kind: usize, value: u64) -> Result<()> {
        self.links.reserve(1)?;
        let key = self.find(kind, value).map_or_else(|| self.add_key(kind, value), Ok)?;
        let first = &mut self.keys[key].first;
        if *first == NONE || self.links[*first].block != block {
            let link = self.links.add(block, chain.get());
            chain.set(link);
            self.links.join(link, key, first);
        }
        Ok(())
    }

    #[inline]
    fn add_key(&mut self, kind: usize, value: u64) -> Result<u32> {
        self.keys.reserve(1)?;
        self.kinds[kind].keys.try_reserve(1, |&key| hash(self.keys[key].value)).map_err(|_| no_memory())?;
        let key = self.keys.insert(Key { value, kind: kind as u32, first: NONE });
        self.enter(key);
        Ok(key)
    }

    /// Frees a block's chain, and the keys that nothing else assumes.
    #[inline]
    pub fn remove(&mut self, chain: &Field) {
        let mut chain = chain.replace(NONE);
        while let Some(link) = self.links.pop(&mut chain) {
            if let Some((key, first)) = self.links.leave(link) {
                self.keys[key].first = first;
                if first == NONE {
                    self.take_out(key);
                    self.keys.release(key);
                }
            }
        }
    }

    fn enter(&mut self, key: u32) {
        let Key { value, kind, .. } = self.keys[key];
        self.kinds[kind as usize].keys.insert_unique(hash(value), key, |&key| hash(self.keys[key].value));
    }

    fn take_out(&mut self, key: u32) {
        let Key { value, kind, .. } = self.keys[key];
        let table = &mut self.kinds[kind as usize].keys;
        if let Ok(entry) = table.find_entry(hash(value), |&other| other == key) {
            entry.remove();
        }
        // Walking a kind's keys must cost what it has now, not what it once had.
        if table.capacity() > 64 + 8 * table.len() && check_room(table.allocation_size() / 2).is_ok() {
            table.shrink_to(2 * table.len(), |&key| hash(self.keys[key].value));
        }
    }

    /// Follows an object that has moved, unless the key has been freed since it was read.
    pub fn move_key(&mut self, key: u32, from: u64, to: u64) {
        let Key { value, kind, first } = self.keys[key];
        if value == from && first != NONE && self.kinds[kind as usize].keys_are_objects {
            self.take_out(key);
            self.keys[key].value = to;
            self.enter(key);
        }
    }

    pub fn bytes(&self) -> usize {
        let tables =
            self.kinds.iter().map(|kind| size_of_val(kind) + kind.name.len() + kind.keys.allocation_size());
        tables.sum::<usize>() + self.names.allocation_size() + self.keys.bytes() + self.links.bytes()
    }
}
