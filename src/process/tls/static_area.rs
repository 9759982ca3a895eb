//! Our blocks in *static* TLS, the small area next to the thread pointer that local-exec and initial-exec code needs.
//!
//! glibc takes the area back only from its far end, so a stub that holds some stays loaded until those beyond it
//! are gone. A stub that is closed out of order is lost for good, so callers hold one loader turn from loading a
//! stub until it is listed here, and while they trim.

use std::collections::BTreeMap;

use crate::os::fork::Lock;
use crate::os::stub_object::LoadedStub;

/// Blocks are multiples of this, because glibc never takes back the padding between two.
pub const STEP: u64 = 16;
/// The most that the area offers, unless the program or its libraries asked for more at start-up.
pub const ALIGNMENT: u64 = if cfg!(target_arch = "x86_64") { 64 } else { 32 };

/// By the distance of their far edge from the thread pointer. `None` while the library lives.
static BLOCKS: Lock<BTreeMap<u64, Option<Retired>>> = Lock::new(BTreeMap::new());

pub struct Retired {
    pub _stub: Option<LoadedStub>,
    /// What a library gave up; 0 for padding.
    pub freed: u64,
}

/// The area grows down from the thread pointer on x86-64, and up on AArch64.
pub fn far_edge(start: i64, size: u64) -> u64 {
    if start < 0 { start.unsigned_abs() } else { start as u64 + size }
}

pub fn set(edge: u64, retired: Option<Retired>) {
    BLOCKS.lock().insert(edge, retired);
}

/// Gives glibc the retired blocks at the far end.
pub fn trim() {
    let furthest = || Some(BLOCKS.lock().last_entry().filter(|block| block.get().is_some())?.remove());
    // Each stub is closed after the lock is released.
    std::iter::from_fn(furthest).for_each(drop);
}

/// The bytes that unloaded libraries gave up and glibc cannot take back yet.
pub fn stranded_bytes() -> u64 {
    BLOCKS.lock().values().flatten().map(|retired| retired.freed).sum()
}

/// The gap that a block aligned to `align` would leave after our last one.
pub fn gap_before(align: u64) -> Option<u64> {
    let edge = *BLOCKS.lock().last_key_value()?.0;
    Some(edge.next_multiple_of(align) - edge)
        .filter(|&gap| gap != 0 && gap.is_multiple_of(STEP) && align <= ALIGNMENT)
}
