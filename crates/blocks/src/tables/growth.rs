//! Keeping a cache's allocations from aborting the process. The allocator's reserve covers small ones, so a table
//! grows as it likes while it is small. Once it is large, it grows in a `reserve`, which comes before any change.

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;
use smallvec::SmallVec;

/// The most that an allocation may take without asking first.
pub const SMALL_BYTES: usize = 2 << 20;

pub type Indices = SmallVec<[u32; 32]>;

/// As `collect`, for what may be too many.
#[inline]
pub fn try_collect(indices: impl Iterator<Item = u32>) -> Result<Indices> {
    let mut all = Indices::new();
    for index in indices {
        try_push(&mut all, index)?;
    }
    Ok(all)
}

#[inline(always)]
pub fn try_push<A: smallvec::Array>(list: &mut SmallVec<A>, item: A::Item) -> Result<()> {
    if list.len() == list.capacity() {
        list.try_reserve(1).map_err(|_| no_memory())?;
    }
    list.push(item);
    Ok(())
}
