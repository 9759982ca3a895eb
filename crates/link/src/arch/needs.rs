//! What relocations ask of their symbols.

use super::STUB_SIZE;
#[cfg(doc)]
use super::{Arch, LOW_LIMIT};

bitflags::bitflags! {
    /// What a relocation asks of its symbol. A symbol's needs are the union over its relocations.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Needs: u32 {
        /// Some relocation names the symbol.
        const USED = 1;
        /// Some relocation outside the unwind tables names it. Those may name discarded code.
        const LIVE = 1 << 1;
        /// The symbol must have an ordinary address.
        const ADDRESS = 1 << 2;
        /// A GOT entry.
        const GOT = 1 << 3;
        /// A call, which may go through a stub. Without `ADDRESS`, the stub can stand for the symbol.
        const CALL = 1 << 4;
        /// The address must be within [`Arch::NEAR_REACH`] of the library.
        const NEAR = 1 << 5;
        /// The address must be below [`LOW_LIMIT`].
        const LOW = 1 << 6;
        /// The symbol must be thread-local.
        const THREAD = 1 << 7;
        /// Its offset from the thread pointer must be the same in every thread.
        const THREAD_STATIC = 1 << 8;
        /// A GOT entry with that offset.
        const THREAD_GOT = 1 << 9;
        /// A (module, offset) pair for `__tls_get_addr`.
        const THREAD_PAIR = 1 << 10;
        /// A (module, 0) pair.
        const THREAD_MODULE = 1 << 11;
        /// A TLS descriptor.
        const THREAD_DESCRIPTOR = 1 << 12;
        /// `NEAR`, `LOW` or `THREAD_STATIC` cannot be met, so the accesses are rewritten.
        const FAR = 1 << 13;
        /// The relocation type is not known, as applying it will report.
        const UNKNOWN = 1 << 14;
        /// An instruction whose reach is so short that no placement can promise it.
        const SHORT = 1 << 15;
        /// A call or jump with a reach of [`Arch::BRANCH_REACH`].
        const BRANCH = 1 << 16;
        /// The linkage entry is for S + A, so each addend needs its own.
        const ADDEND_IN_ENTRY = 1 << 17;
        /// The GOT entry must be among the first 32 KiB of the GOT.
        const SMALL_GOT = 1 << 18;
        /// The symbol is weak, and nothing defines it.
        const ABSENT = 1 << 19;
        /// The symbol's size.
        const SIZE = 1 << 20;
        /// Its module and its offset in the module are used separately, as in local-dynamic code.
        const THREAD_OFFSET = 1 << 21;
    }
}

impl Needs {
    /// The linkage entries, with their sizes, in the order that a symbol's are laid out.
    const ENTRIES: [(Self, u64); 6] = [
        (Self::CALL, STUB_SIZE as u64 + 8),
        (Self::GOT, 8),
        (Self::THREAD_GOT, 8),
        (Self::THREAD_PAIR, 16),
        (Self::THREAD_MODULE, 16),
        (Self::THREAD_DESCRIPTOR, 16),
    ];
    pub const ANY_ENTRY: Self = Self::CALL
        .union(Self::GOT)
        .union(Self::THREAD_GOT)
        .union(Self::THREAD_PAIR)
        .union(Self::THREAD_MODULE)
        .union(Self::THREAD_DESCRIPTOR);

    /// The bytes of the entries that come before `kind`.
    #[inline(always)]
    pub(super) fn entry_offset(self, kind: Self) -> u64 {
        let before = Self::ENTRIES.iter().take_while(|entry| entry.0 != kind);
        before.map(|&(entry, size)| if self.contains(entry) { size } else { 0 }).sum()
    }

    /// The bytes of all the entries.
    #[inline(always)]
    pub fn entry_bytes(self) -> u64 {
        self.entry_offset(Self::empty())
    }
}
