//! The C functions for `blocks`.

mod block;
mod cache;
mod code;
mod invalidation;
mod objects;
mod statistics;
mod stub;

use std::ffi::c_char;

use self::cache::JitcoreCodeCache;
use super::arguments::{null, read_sized, reference, size_of_given};
use super::guard::guard;
use crate::blocks::{CodeCache, OwnerId};
use crate::error::Result;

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

/// Stores as many `items` as there is room for.
///
/// # Safety
/// `array` is null or has room for `capacity` items.
unsafe fn store_all<T>(array: *mut T, capacity: usize, items: impl Iterator<Item = T>) -> Result<()> {
    if array.is_null() && capacity != 0 {
        return Err(null("the output"));
    }
    // SAFETY: the caller's.
    items.take(capacity).enumerate().for_each(|(index, item)| unsafe { array.add(index).write(item) });
    Ok(())
}

/// # Safety
/// `place` is null or writable.
#[inline]
unsafe fn store_if_wanted<T>(place: *mut T, item: T) {
    if !place.is_null() {
        // SAFETY: the caller's.
        unsafe { place.write(item) };
    }
}

#[inline]
fn optional_owner(id: u64) -> Option<OwnerId> {
    (id != 0).then_some(OwnerId(id))
}

fn owner_number(owner: Option<OwnerId>) -> u64 {
    owner.map_or(0, |owner| owner.0)
}
