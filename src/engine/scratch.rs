//! Working memory that a thread reuses from link to link.

use std::alloc::Layout;
use std::cell::Cell;

use bumpalo::Bump;
use jitcore_platform::allocator;
use jitcore_runtime::process::export_filter::ExportFilter;
use jitcore_runtime::process::symbols::Cache;

/// An arena that grew beyond this is given back, as is one that lies in the allocator's reserve.
const LARGEST_ARENA_KEPT: usize = 8 << 20;

#[derive(Default)]
pub struct Scratch {
    pub arena: Bump,
    pub caches: Caches,
}

#[derive(Default)]
pub struct Caches {
    pub process: Cache,
    pub runtime: Cache,
    pub exports: ExportFilter,
}

thread_local! {
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// A link inside another, or on a thread that is exiting, gets fresh memory.
#[inline]
pub fn with_scratch<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
    let mut scratch = SCRATCH.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let result = work(&mut scratch);
    scratch.arena.reset();
    if scratch.arena.allocated_bytes() > LARGEST_ARENA_KEPT
        || allocator::is_in_reserve(scratch.arena.alloc_layout(Layout::new::<()>()).as_ptr())
    {
        scratch.arena = Bump::new();
    }
    SCRATCH.try_with(|slot| slot.set(Some(scratch))).ok();
    result
}
