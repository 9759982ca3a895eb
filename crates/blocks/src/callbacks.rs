//! What the host's callbacks are given.

use std::ops::Range;

use super::code::{BlockId, OwnerId, StubId};

/// A block that has just been invalidated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalidated {
    /// Its id.
    pub block: BlockId,
    /// Its owner.
    pub owner: Option<OwnerId>,
    /// The owner's value, or 0.
    pub owner_value: u64,
    /// The bytecode that it covered.
    pub bytecode: Range<u32>,
    /// Its version key.
    pub version: u64,
}

/// An `Invalidated` as C has it, so that a long list is written once. No owner is 0.
#[repr(C)]
#[doc(hidden)]
pub struct Notice {
    pub block: u64,
    pub owner: u64,
    pub owner_value: u64,
    pub version: u64,
    pub bytecode: [u32; 2],
}

impl From<&Notice> for Invalidated {
    fn from(&Notice { block, owner, owner_value, version, bytecode: [start, end] }: &Notice) -> Self {
        let owner = (owner != 0).then_some(OwnerId(owner));
        Self { block: BlockId(block), owner, owner_value, bytecode: start..end, version }
    }
}

/// The call that brought a stub to its threshold.
#[derive(Debug)]
pub struct StubCall<'a> {
    /// The stub.
    pub stub: StubId,
    /// Its value.
    pub value: u64,
    /// Its owner.
    pub owner: Option<OwnerId>,
    /// The owner's value, or 0.
    pub owner_value: u64,
    /// The general registers at the stub's entry, by their number in instructions. The call goes on with any
    /// changes, such as a collector's, except to the stack pointer and the stub's scratch registers.
    pub registers: &'a mut [u64],
}
