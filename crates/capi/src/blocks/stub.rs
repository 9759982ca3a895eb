//! Stubs.

use bumpalo::Bump;
use jitcore_base::error::Error;
use jitcore_blocks::{Entered, Roots, StubId, StubOptions};

use super::block::JitcoreEntry;
use super::cache::JitcoreCodeCache;
use super::code::JitcoreTarget;
use super::{optional_owner, with_cache};
use crate::arguments::{Array, Count, Growable, Handle, In};
use crate::guard::ErrorOut;
use crate::outputs::Out;

/// jitcore does not know which frame led to the stub, so a stack walk in the `compile` callback fails.
pub const JITCORE_ENTERED_UNKNOWN: u32 = 0;
/// Code calls the stub, or jumps to it after removing its own frame, as for a method's entry. The roots are all in
/// registers.
pub const JITCORE_ENTERED_CALLED: u32 = 1;
/// Code jumps to the stub with its frame in place and keeps the frame pointer, as for a lazy branch.
pub const JITCORE_ENTERED_IN_FRAME: u32 = 2;

/// A stub to make. Zero the struct, set `size` and `fallback`, then set what you need.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreStubOptions {
    /// `sizeof(JitcoreStubOptions)`.
    pub size: usize,
    /// Where calls go while it has no target, such as the interpreter. They arrive with `r11`, or `x16` on AArch64,
    /// pointing at `value`.
    pub fallback: JitcoreTarget,
    /// Any value that the host chooses. The `compile` callback gets it.
    pub value: u64,
    /// The owner that it is freed with, or 0.
    pub owner: u64,
    /// The number of the call that runs the `compile` callback, counting from 1. The default is 2.
    pub threshold: u32,
    /// For a walk in the `compile` callback: the offsets from the frame pointer at which the code that leads to the stub
    /// has 64-bit references. They are multiples of 8, in any order.
    pub root_slots: Array<i32>,
    /// How many there are.
    pub root_slot_count: Count,
    /// A bit for each register that holds such a reference, numbered as instructions encode it.
    pub root_registers: u32,
    /// How code gets to the stub: a `JITCORE_ENTERED_` constant.
    pub entered: u32,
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
        let (mut copy, arena) = (None, Bump::new());
        let (cache, given) = (&cache.get("cache")?.0, options.lend("options", &mut copy)?);
        let mut options = StubOptions::new(given.fallback.required("the fallback", &arena)?);
        (options.value, options.owner) = (given.value, optional_owner(given.owner));
        if given.threshold != 0 {
            options.threshold = given.threshold;
        }
        let slots = given.root_slots.get(given.root_slot_count, "root_slots")?;
        let roots = Roots { registers: given.root_registers, slots };
        let stub = match given.entered {
            JITCORE_ENTERED_UNKNOWN if roots.registers == 0 && slots.is_empty() => cache.new_stub(&options),
            JITCORE_ENTERED_UNKNOWN => Err(Error::argument("a stub with roots must say how it is entered")),
            JITCORE_ENTERED_CALLED => cache.new_stub_with_roots(&options, Entered::Called, roots),
            JITCORE_ENTERED_IN_FRAME => cache.new_stub_with_roots(&options, Entered::InFrame, roots),
            other => Err(Error::argument(format_args!("{other} is not a JITCORE_ENTERED_ constant"))),
        };
        stub.map(|stub| JitcoreEntry::new(stub.id.0, stub.entry))
    })
}

/// Sends a stub's calls to `target`, atomically. With NULL or no target, calls go to the fallback and are counted again
/// from 0. That also happens when the stub's target is invalidated or freed. If the old target was a library's symbol,
/// that library stays loaded until `jitcore_cache_reclaim` releases it.
///
/// It fails with `JITCORE_ERROR_INVALIDATED` if the target was invalidated first. Then retarget the stub to NULL, so
/// that it asks again.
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
