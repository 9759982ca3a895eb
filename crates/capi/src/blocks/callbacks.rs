//! A cache's callbacks, and what they are given.

use jitcore_blocks::{Notice, StubCall};

use super::owner_number;
use crate::arguments::Context;

/// A block that has just been invalidated.
#[repr(C)]
pub struct JitcoreInvalidated {
    /// Its id.
    pub block: u64,
    /// Its owner, or 0.
    pub owner: u64,
    /// The owner's value, or 0.
    pub owner_value: u64,
    /// Its version key.
    pub version: u64,
    /// The start of the range of bytecode that it covered.
    pub bytecode_start: u32,
    /// The end of that range.
    pub bytecode_end: u32,
}

// The callback is lent the cache's own list.
const _: () = assert!(size_of::<JitcoreInvalidated>() == size_of::<Notice>());

/// Called once for each invalidation that hits any block, on its thread, after the code is patched. `blocks` is
/// borrowed for the call. No lock is held, so it may use the cache. It must not throw or `longjmp`.
pub type JitcoreInvalidationCallback =
    Option<unsafe extern "C" fn(context: Context, blocks: *const JitcoreInvalidated, count: usize)>;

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
    /// The general registers at the stub's entry, numbered as instructions encode them. The callback may change them,
    /// as a collector would, and the call goes on with the new values. Changes to the stack pointer and to the stub's
    /// scratch registers are ignored.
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
pub type JitcoreCompileCallback = Option<extern "C" fn(context: Context, call: &JitcoreStubCall)>;
