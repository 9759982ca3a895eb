//! Stubs.

use std::ffi::{c_char, c_void};

use bumpalo::Bump;

use super::block::JitcoreEntry;
use super::cache::JitcoreCodeCache;
use super::code::JitcoreTarget;
use super::{optional_owner, owner_number, read_sized, store, with_cache};
use crate::blocks::{StubCall, StubId, StubOptions};
use crate::ffi::arguments::reference;

/// A stub to make. Zero the struct, set `size` and `fallback`, then set what you need.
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

/// The call that brought a stub to its threshold.
#[repr(C)]
pub struct JitcoreStubCall {
    /// The stub.
    pub stub: u64,
    /// Where to call it or jump to it.
    pub address: u64,
    /// Its value.
    pub value: u64,
    /// Its owner, or 0.
    pub owner: u64,
    /// The owner's value, or 0.
    pub owner_value: u64,
    /// The general registers at the stub's entry, by their number in instructions. The call goes on with any
    /// changes, such as a collector's, except to the stack pointer and the stub's scratch registers.
    pub registers: *mut u64,
    /// 16 on x86-64, and 32 on AArch64.
    pub register_count: usize,
}

impl JitcoreStubCall {
    pub(super) fn new(
        StubCall { stub, value, owner, owner_value, registers }: StubCall<'_>,
        address: u64,
    ) -> Self {
        let (register_count, registers) = (registers.len(), registers.as_mut_ptr());
        Self {
            stub: stub.0,
            address,
            value,
            owner: owner_number(owner),
            owner_value,
            registers,
            register_count,
        }
    }
}

/// Called by the one thread whose call brings a stub to its threshold. That call then goes on, with its registers, to
/// the stub's target if it has one by now, and to its fallback otherwise. No lock is held, so it may use the cache.
/// It must not throw or `longjmp`.
pub type JitcoreCompileCallback =
    Option<unsafe extern "C" fn(context: *mut c_void, call: *const JitcoreStubCall)>;

/// Makes a stub: a stable address that counts calls until it is given a target. Passing through it changes only the
/// flags and `r11`, or `x16` and `x17` on AArch64. It takes code memory, and a failure sets `entry->refusal`, so
/// `entry` must not be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stub_new(
    cache: *mut JitcoreCodeCache,
    options: *const JitcoreStubOptions,
    entry: *mut JitcoreEntry,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        JitcoreEntry::store(entry, error, || {
            let (cache, given, arena) =
                (&reference(cache, "cache")?.0, read_sized(options, "options")?, Bump::new());
            let mut options = StubOptions::new(given.fallback.required("the fallback", &arena)?);
            (options.value, options.owner) = (given.value, optional_owner(given.owner));
            if given.threshold != 0 {
                options.threshold = given.threshold;
            }
            cache.new_stub(&options).map(|stub| JitcoreEntry::new(stub.id.0, stub.entry))
        })
    }
}

/// Sends a stub's calls to `target`, in one step; with NULL or no target, it counts them again from 0. A stub whose
/// target is invalidated or freed does the same by itself. The library of a symbol that was the target stays loaded
/// until the next `jitcore_cache_reclaim`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stub_retarget(
    cache: *mut JitcoreCodeCache,
    stub: u64,
    target: *const JitcoreTarget,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        with_cache(cache, error, |cache| {
            let arena = Bump::new();
            let target = target.as_ref().map_or(Ok(None), |target| target.read(&arena))?;
            cache.retarget_stub(StubId(stub), target).map(|()| true)
        })
    }
}

/// Stores the number of calls that a stub has counted since it was made or last lost its target.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stub_calls(
    cache: *mut JitcoreCodeCache,
    stub: u64,
    calls: *mut u64,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        with_cache(cache, error, |cache| {
            store(calls, cache.stub_calls(StubId(stub))?);
            Ok(true)
        })
    }
}

/// Makes a stub dead code. Branches to it that remain go to its fallback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stub_free(
    cache: *mut JitcoreCodeCache,
    stub: u64,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe { with_cache(cache, error, |cache| cache.free_stub(StubId(stub)).map(|()| true)) }
}
