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
use super::arguments::{null, reference};
use super::guard::guard;
use crate::blocks::{CodeCache, OwnerId};
use crate::error::{Error, Result};

/// Far beyond any real size, so that an uninitialised struct is noticed.
const LARGEST_SIZE: usize = 4096;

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

/// The size that a struct which can grow begins with.
///
/// # Safety
/// The pointer is null, or leads to a `size_t`.
#[inline]
unsafe fn size_of_given<T>(given: *const T, name: &str) -> Result<usize> {
    // SAFETY: the caller's.
    let &size = unsafe { reference(given.cast::<usize>(), name) }?;
    if !(size_of::<usize>()..=LARGEST_SIZE).contains(&size) || !size.is_multiple_of(4) {
        return Err(Error::argument(format_args!("{name}->size must be the size of the struct")));
    }
    Ok(size)
}

/// Reads a struct that can grow. Fields that the caller lacks are zero.
///
/// # Safety
/// The pointer is null, or leads to as many bytes as the struct's first field says. `T` is valid as zero.
#[inline]
unsafe fn read_sized<T>(given: *const T, name: &str) -> Result<T> {
    // SAFETY: the caller's.
    unsafe {
        let size = size_of_given(given, name)?;
        let (known, newer) =
            std::slice::from_raw_parts(given.cast::<u8>(), size).split_at(size.min(size_of::<T>()));
        if newer.iter().any(|&byte| byte != 0) {
            return Err(Error::argument(format_args!(
                "{name} has a field that this version of jitcore does not know"
            )));
        }
        let mut read: T = std::mem::zeroed();
        (&raw mut read).cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len());
        Ok(read)
    }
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
