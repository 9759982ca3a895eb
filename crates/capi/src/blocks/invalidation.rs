//! Assuming and invalidating.

use jitcore_base::error::Result;
use jitcore_blocks::{BlockId, CodeCache, Kind};

use super::cache::JitcoreCodeCache;
use super::{grow_cache, with_cache};
use crate::arguments::{Handle, Text};
use crate::guard::ErrorOut;
use crate::outputs::Out;

/// Returns the kind of assumption called `name`, which the first call defines. If its keys are objects,
/// `jitcore_cache_visit_objects` visits them.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_assumption_kind(
    cache: Handle<JitcoreCodeCache>,
    name: Text,
    keys_are_objects: bool,
    error: ErrorOut,
) -> u32 {
    grow_cache(cache, error, |cache| Ok(cache.define_kind(name.get("name")?, keys_are_objects)?.0))
}

/// Starts a block that will make assumptions. The caller publishes the draft or discards it.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_draft_new(cache: Handle<JitcoreCodeCache>, error: ErrorOut) -> u64 {
    grow_cache(cache, error, |cache| Ok(cache.new_draft()?.0))
}

/// Makes the draft depend on a fact. Call it before reading the fact: from then on, an invalidation of it either
/// makes publishing fail or invalidates the block.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_draft_assume(
    cache: Handle<JitcoreCodeCache>,
    draft: u64,
    kind: u32,
    key: u64,
    error: ErrorOut,
) -> bool {
    grow_cache(cache, error, |cache| cache.assume(BlockId(draft), Kind(kind), key).map(|()| true))
}

/// Frees a draft that has not been published.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_draft_discard(
    cache: Handle<JitcoreCodeCache>,
    draft: u64,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| cache.discard(BlockId(draft)).map(|()| true))
}

fn invalidate(
    cache: Handle<JitcoreCodeCache>,
    count: Out<u64>,
    error: ErrorOut,
    work: impl FnOnce(&CodeCache) -> Result<u64>,
) -> bool {
    with_cache(cache, error, |cache| {
        count.store(work(cache)?);
        Ok(true)
    })
}

/// Invalidates the blocks and drafts that assume this key, and stores the number of blocks in `*count`. Other
/// threads may be running them; when this returns, none enters them or passes their resume points.
///
/// It needs no code memory. It fails only on a bad argument, or for lack of memory to list very many blocks or to copy
/// a page of code after a fork. A failure changes nothing.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_invalidate_key(
    cache: Handle<JitcoreCodeCache>,
    kind: u32,
    key: u64,
    count: Out<u64>,
    error: ErrorOut,
) -> bool {
    invalidate(cache, count, error, |cache| cache.invalidate_key(Kind(kind), key))
}

/// As `jitcore_invalidate_key`, for every key of a kind.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_invalidate_kind(
    cache: Handle<JitcoreCodeCache>,
    kind: u32,
    count: Out<u64>,
    error: ErrorOut,
) -> bool {
    invalidate(cache, count, error, |cache| cache.invalidate_kind(Kind(kind)))
}

/// As `jitcore_invalidate_key`, for every draft and every block that has an exit.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_invalidate_all(
    cache: Handle<JitcoreCodeCache>,
    count: Out<u64>,
    error: ErrorOut,
) -> bool {
    invalidate(cache, count, error, CodeCache::invalidate_all)
}

/// As `jitcore_invalidate_key`, for one block, which must have an exit.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_invalidate_block(
    cache: Handle<JitcoreCodeCache>,
    block: u64,
    count: Out<u64>,
    error: ErrorOut,
) -> bool {
    invalidate(cache, count, error, |cache| cache.invalidate_block(BlockId(block)))
}
