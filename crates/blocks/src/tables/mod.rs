//! Containers that name their items by 32-bit index, which keeps a block's bookkeeping small.

mod array;
mod growth;
mod index;
mod lists;
mod pool;

use std::hash::{BuildHasher, Hash};

pub use array::{Array, Window};
pub use growth::{Indices, SMALL_BYTES, try_collect, try_push};
pub use index::HashIndex;
pub use lists::Lists;
pub use pool::{Place, Pool, Slab, Vacancy};

/// The index of nothing.
pub const NONE: u32 = u32::MAX;

#[inline]
pub fn hash(value: impl Hash) -> u64 {
    foldhash::fast::FixedState::default().hash_one(value)
}
