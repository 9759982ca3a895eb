//! Stubs.

use bumpalo::Bump;
use jitcore_blocks::{StubId, StubOptions};

use super::block::JitcoreEntry;
use super::cache::JitcoreCodeCache;
use super::code::JitcoreTarget;
use super::{optional_owner, with_cache};
use crate::arguments::{Growable, Handle, In};
use crate::guard::ErrorOut;
use crate::outputs::Out;

/// A stub to make. Zero the struct, set `size` and `fallback`, then set what you need.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreStubOptions {
    /// `sizeof(JitcoreStubOptions)`.
    pub size: usize,
    /// Where calls go while it has no target, such as the interpreter. They arrive with `r11`, or `x16` on AArch64,
    /// pointing at `value`.
    pub fallback: JitcoreTarget,
    /// The host's own.
    pub value: u64,
    /// The owner that it is freed with, or 0.
    pub owner: u64,
    /// The call that asks the host to compile, counting from 1. The default is 2.
    pub threshold: u32,
}

/// Makes a stub: a stable address that counts calls until it is given a target. Passing through it changes only the
/// flags and `r11`, or `x16` and `x17` on AArch64. It takes code memory, and a failure sets `entry->refusal`, so
/// `entry` must not be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stub_new(
    cache: Handle<JitcoreCodeCache>,
    options: Growable<JitcoreStubOptions>,
    entry: Out<JitcoreEntry>,
    error: ErrorOut,
) -> bool {
    JitcoreEntry::store(entry, error, || {
        let (cache, given, arena) = (&cache.get("cache")?.0, options.read("options")?, Bump::new());
        let mut options = StubOptions::new(given.fallback.required("the fallback", &arena)?);
        (options.value, options.owner) = (given.value, optional_owner(given.owner));
        if given.threshold != 0 {
            options.threshold = given.threshold;
        }
        cache.new_stub(&options).map(|stub| JitcoreEntry::new(stub.id.0, stub.entry))
    })
}

/// Sends a stub's calls to `target`, in one step; with NULL or no target, it counts them again from 0. A stub whose
/// target is invalidated or freed does the same by itself. The library of a symbol that was the target stays loaded
/// until the next `jitcore_cache_reclaim`.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stub_retarget(
    cache: Handle<JitcoreCodeCache>,
    stub: u64,
    target: In<JitcoreTarget>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        let arena = Bump::new();
        let target = target.optional().map_or(Ok(None), |target| target.read(&arena))?;
        cache.retarget_stub(StubId(stub), target).map(|()| true)
    })
}

/// Stores the number of calls that a stub has counted since it was made or last lost its target.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stub_calls(
    cache: Handle<JitcoreCodeCache>,
    stub: u64,
    calls: Out<u64>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        calls.store(cache.stub_calls(StubId(stub))?);
        Ok(true)
    })
}

/// Makes a stub dead code. Branches to it that remain go to its fallback.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stub_free(cache: Handle<JitcoreCodeCache>, stub: u64, error: ErrorOut) -> bool {
    with_cache(cache, error, |cache| cache.free_stub(StubId(stub)).map(|()| true))
}
