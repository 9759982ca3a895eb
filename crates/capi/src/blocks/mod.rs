//! The C functions for `blocks`.

mod block;
mod cache;
mod callbacks;
mod code;
mod invalidation;
mod objects;
mod statistics;
mod stub;

use std::ffi::c_char;

use jitcore_base::error::Result;
use jitcore_blocks::{CodeCache, OwnerId};

pub use self::cache::JitcoreCodeCache;
use super::arguments::{read_sized, reference, size_of_given};
use super::guard::{guard, guard_growth};
use super::outputs::{fill, store, store_found};

/// Runs `body` on the cache, under `guard`. Failure is 0 or false.
///
/// # Safety
/// The header's conventions.
#[inline]
unsafe fn with_cache<T: Default>(
    cache: *const JitcoreCodeCache,
    error: *mut *mut c_char,
    body: impl FnOnce(&CodeCache) -> Result<T>,
) -> T {
    // SAFETY: the caller's.
    unsafe { guard(error, T::default(), || body(&reference(cache, "cache")?.0)) }
}

/// As `with_cache`, under `guard_growth`.
///
/// # Safety
/// The header's conventions.
#[inline]
unsafe fn grow_cache<T: Default>(
    cache: *const JitcoreCodeCache,
    error: *mut *mut c_char,
    body: impl FnOnce(&CodeCache) -> Result<T>,
) -> T {
    // SAFETY: the caller's.
    unsafe { guard_growth(error, T::default(), || body(&reference(cache, "cache")?.0)) }
}

#[inline]
fn optional_owner(id: u64) -> Option<OwnerId> {
    (id != 0).then_some(OwnerId(id))
}

fn owner_number(owner: Option<OwnerId>) -> u64 {
    owner.map_or(0, |owner| owner.0)
}
