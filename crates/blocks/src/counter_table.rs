//! Where each counter is, by kind and name.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

/// What a counter counts. Counters of one kind are told apart by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CounterKind {
    /// Anything.
    Plain,
    /// Side exits; the name is the reason.
    SideExit,
    /// Instructions run in compiled code. The statistics add up all such counters.
    CompiledInstructions,
    /// Instructions run in the interpreter, likewise.
    InterpretedInstructions,
}

#[derive(Default)]
pub struct Counters {
    pub addresses: BTreeMap<(CounterKind, Box<[u8]>), usize>,
    pub unused: std::ops::Range<usize>,
}

impl Counters {
    pub fn iter(&self) -> impl Iterator<Item = (CounterKind, &[u8], &AtomicU64)> {
        // SAFETY: counters last as long as the cache.
        self.addresses
            .iter()
            .map(|((kind, name), &at)| (*kind, &**name, unsafe { &*(at as *const AtomicU64) }))
    }

    pub fn bytes(&self) -> usize {
        let entry = size_of::<((CounterKind, Box<[u8]>), usize)>();
        self.addresses.keys().map(|(_, name)| entry + name.len()).sum()
    }
}
