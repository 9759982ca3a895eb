//! The C functions for `blocks`.

mod block;
mod cache;
mod callbacks;
mod code;
mod invalidation;
mod objects;
mod statistics;
mod stub;

use jitcore_base::error::Result;
use jitcore_blocks::{CodeCache, OwnerId};

pub use self::cache::JitcoreCodeCache;
use crate::arguments::Handle;
use crate::guard::{ErrorOut, guard, guard_growth};

/// Runs `body` on the cache, under `guard`. Failure is 0 or false.
#[inline]
fn with_cache<T: Default>(
    cache: Handle<JitcoreCodeCache>,
    error: ErrorOut,
    body: impl FnOnce(&CodeCache) -> Result<T>,
) -> T {
    guard(error, || body(&cache.get("cache")?.0))
}

/// As `with_cache`, under `guard_growth`.
#[inline]
fn grow_cache<T: Default>(
    cache: Handle<JitcoreCodeCache>,
    error: ErrorOut,
    body: impl FnOnce(&CodeCache) -> Result<T>,
) -> T {
    guard_growth(error, || body(&cache.get("cache")?.0))
}

#[inline]
fn optional_owner(id: u64) -> Option<OwnerId> {
    (id != 0).then_some(OwnerId(id))
}

fn owner_number(owner: Option<OwnerId>) -> u64 {
    owner.map_or(0, |owner| owner.0)
}
