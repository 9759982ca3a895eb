//! What is kept about owners, and the key of a version.

use jitcore_base::error::Result;

use super::record::Details;
use super::tables::{HashIndex, Slab, Vacancy, hash};

/// An owner's list is searched until it grows past this. A short list is quicker than the index, which is seldom in
/// the CPU's cache.
const MOST_SEARCHED: u8 = 16;

#[derive(Default)]
pub struct Owners {
    pub all: Slab<Owner>,
    /// The live blocks of the owners that are indexed.
    pub versions: HashIndex,
}

#[repr(Rust, packed(4))]
#[derive(Clone, Copy)]
pub struct Owner {
    pub value: u64,
    /// Not a `bool`, so that any bytes make an owner.
    pub is_object: u8,
    /// How long its list is, or for ever more than `MOST_SEARCHED` once it is indexed.
    pub members: u8,
    /// The newest of its blocks and stubs. Dead ones stay in the list, since their objects may still be used.
    pub first: u32,
}

impl Owner {
    #[inline]
    pub fn is_indexed(&self) -> bool {
        self.members > MOST_SEARCHED
    }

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
#[derive(Clone, Copy, PartialEq)]
pub struct Version {
    pub owner: u32,
    pub bytecode: u32,
    pub key: u64,
}

impl Version {
    #[inline(always)]
    pub fn of(details: &Details) -> Self {
        Self { owner: details.owner, bytecode: details.bytecode[0], key: details.version }
    }

    #[inline(always)]
    pub fn hash(self) -> u64 {
        hash(u128::from(self.key) << 64 | u128::from(self.owner) << 32 | u128::from(self.bytecode))
    }
}

impl Owners {
    /// Comes before a block or a stub joins its owner, whose list may then be indexed.
    #[inline]
    pub fn reserve_versions(&mut self) -> Result<()> {
        self.versions.reserve(usize::from(MOST_SEARCHED) + 1)
    }

    pub fn bytes(&self) -> usize {
        self.all.bytes() + self.versions.bytes()
    }
}
