//! Containers that name their items by 32-bit index, which keeps a block's bookkeeping small.
//!
//! Each grows in a `reserve` that can fail, and frees without allocating. So running out of memory fails one call and
//! changes nothing, where the `slab` crate would abort the process.

mod lists;
mod pool;
mod slab;

use std::hash::{BuildHasher, Hash};

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;
pub use lists::Lists;
pub use pool::Pool;
pub use slab::{Field, Slab, Slots, first_generation};
use smallvec::SmallVec;

/// The index of nothing.
pub const NONE: u32 = u32::MAX;
const MOST_ITEMS: usize = 1 << 28;

pub type Indices = SmallVec<[u32; 32]>;

#[inline]
pub fn hash(value: impl Hash) -> u64 {
    foldhash::fast::FixedState::default().hash_one(value)
}

/// As `collect`, for what may be too many.
#[inline]
pub fn try_collect(indices: impl Iterator<Item = u32>) -> Result<Indices> {
    let mut all = Indices::new();
    for index in indices {
        try_push(&mut all, index)?;
    }
    Ok(all)
}

#[inline]
pub fn try_push<A: smallvec::Array>(list: &mut SmallVec<A>, item: A::Item) -> Result<()> {
    if list.len() == list.capacity() {
        list.try_reserve(1).map_err(|_| no_memory())?;
    }
    list.push(item);
    Ok(())
}

/// Lets a table's list of free indices hold all that there will be.
#[inline]
fn reserve_free_list(free: &mut Vec<u32>, indices: usize) -> Result<()> {
    if indices > MOST_ITEMS {
        return Err(no_memory());
    }
    free.try_reserve(indices - free.len()).map_err(|_| no_memory())
}
