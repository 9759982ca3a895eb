//! What is kept about owners, and the key of a version.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use bytemuck::Zeroable;
use hashbrown::HashTable;
use jitcore_base::error::Result;
use jitcore_base::room::no_memory;

use super::record::Record;
use super::tables::{Field, NONE, Slab, hash};

/// An owner's list is searched until it grows past this. That spares most invalidations a cache miss in the index.
const MOST_SEARCHED: u32 = 16;

#[derive(Default)]
pub struct Owners {
    pub all: Slab<Owner>,
    /// The live blocks of the owners that are indexed.
    pub versions: HashTable<u32>,
}

pub struct Owner {
    value: AtomicU64,
    is_object: Field,
    /// How long its list is, or for ever more than `MOST_SEARCHED` once it is indexed.
    pub members: Field,
    /// The newest of its blocks. Dead ones stay in the list, since their objects may still be used.
    pub first: Field,
    /// The membership of the newest of its live stubs.
    pub stubs: Field,
}

// SAFETY: it is made of integers.
unsafe impl Zeroable for Owner {}

impl Owner {
    pub fn start(&self, value: u64, is_object: bool) {
        self.set_value(value);
        self.is_object.set(is_object.into());
        self.members.set(0);
        self.first.set(NONE);
        self.stubs.set(NONE);
    }

    #[inline]
    pub fn value(&self) -> u64 {
        self.value.load(Acquire)
    }

    pub fn set_value(&self, value: u64) {
        self.value.store(value, Release);
    }

    #[inline]
    pub fn is_indexed(&self) -> bool {
        self.members.get() > MOST_SEARCHED
    }

    pub fn is_object(&self) -> bool {
        self.is_object.get() != 0
    }
}

/// An owner, the start of a bytecode range, and a version key.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Version {
    pub owner: u32,
    pub bytecode: u32,
    pub key: u64,
}

impl Version {
    #[inline]
    pub fn of(record: &Record) -> Self {
        Self { owner: record.owner.get(), bytecode: record.bytecode[0].get(), key: record.version() }
    }
}

impl Owners {
    /// Comes before a block joins its owner, whose list may then be indexed.
    #[inline]
    pub fn reserve_versions(&mut self, records: &Slab<Record>) -> Result<()> {
        let hash_of = |&index: &u32| hash(Version::of(&records[index]));
        self.versions.try_reserve(MOST_SEARCHED as usize + 1, hash_of).map_err(|_| no_memory())
    }

    pub fn index_version(&mut self, records: &Slab<Record>, index: u32) {
        let hash_of = |&index: &u32| hash(Version::of(&records[index]));
        self.versions.insert_unique(hash_of(&index), index, hash_of);
    }

    pub fn bytes(&self) -> usize {
        self.all.bytes() + self.versions.allocation_size()
    }
}
