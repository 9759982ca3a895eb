//! Roots that a code cache lists itself, for its blocks and stubs, in place of a stack map.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use jitcore_platform::fork::Lock;
use once_cell::race::OnceBox;

use crate::unwind::{Cause, LiveStack, Registers};

/// References of 64 bits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listed<'a> {
    /// A bit for each register, by DWARF number.
    pub registers: u32,
    /// Offsets from the frame pointer.
    pub slots: &'a [i32],
}

/// A code cache.
pub trait Lister: Send + Sync {
    /// The roots of a frame at `pc`, if its block lists any. It takes no lock and allocates nothing.
    ///
    /// # Safety
    /// The block stays for as long as the result is used.
    unsafe fn roots_at(&self, pc: u64, interrupted: bool) -> Result<Option<Listed<'static>>, Cause>;
}

/// Nodes are never freed, and are reused.
#[derive(Default)]
struct Node {
    /// 0 while the node is free.
    code: AtomicU64,
    lister: AtomicPtr<Box<dyn Lister>>,
    next: OnceBox<Node>,
}

static FIRST: OnceBox<Node> = OnceBox::new();
static WRITER: Lock<()> = Lock::new(());
/// A range of code is one word, so that it is read whole: its first page, above this many bits for its count of pages.
const COUNT_BITS: u32 = 20;
const PAGE_BITS: u32 = 12;

/// Makes walks ask a lister about some code, until it is dropped.
pub struct Listing(&'static Node);

impl Listing {
    /// `code` is whole pages, and less than 4 GiB.
    ///
    /// # Safety
    /// The result is dropped before the code is unmapped, and when no stack has a frame there.
    pub unsafe fn new(code: Range<usize>, lister: Box<dyn Lister>) -> Self {
        let _writer = WRITER.lock();
        let mut node = FIRST.get_or_init(Box::default);
        while node.code.load(Acquire) != 0 {
            node = node.next.get_or_init(Box::default);
        }
        node.lister.store(Box::into_raw(Box::new(lister)), Release);
        node.code.store((code.start >> PAGE_BITS << COUNT_BITS | code.len() >> PAGE_BITS) as u64, Release);
        Self(node)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let lister = self.0.lister.load(Acquire);
        self.0.code.store(0, Release);
        // SAFETY: it came from a box, and only a walk with a frame in the code would use it.
        drop(unsafe { Box::from_raw(lister) });
    }
}

pub(super) fn roots_at(_: LiveStack, pc: u64, interrupted: bool) -> Result<Option<Listed<'static>>, Cause> {
    let holds = |node: &&Node| {
        let code = node.code.load(Acquire);
        (pc >> PAGE_BITS).wrapping_sub(code >> COUNT_BITS) < code % (1 << COUNT_BITS)
    };
    let found = std::iter::successors(FIRST.get(), |node| node.next.get()).find(holds);
    // SAFETY: a live stack's code stays, and so do its cache and that cache's listing.
    found.map_or(Ok(None), |node| unsafe { (*node.lister.load(Acquire)).roots_at(pc, interrupted) })
}

/// A thread as it entered a stub that is asking the host to compile.
pub struct StubEntry {
    pub registers: Registers,
    pub roots: Listed<'static>,
    /// Where the return address is, if the stub was called. Otherwise it was jumped to, with the frame pointer kept.
    pub return_address: Option<u64>,
}

/// Is given the frame pointer of a live frame of the routine. `None` if the host has not said how the stub is entered.
pub type ReadStubEntry = unsafe fn(u64) -> Option<StubEntry>;

pub(super) static STUB_ROUTINE: OnceLock<(u64, ReadStubEntry)> = OnceLock::new();

/// Tells walks of the routine at `address`, through which stubs call the host. Its unwind information says that it is
/// the outermost frame, since what is above it depends on the stub. No fork may happen meanwhile.
pub fn set_stub_routine(address: u64, read: ReadStubEntry) {
    STUB_ROUTINE.get_or_init(|| (address, read));
}
