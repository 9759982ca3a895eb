//! Our blocks in *static* TLS, the small area next to the thread pointer that local-exec and initial-exec code needs.
//!
//! glibc takes the area back only from its far end, so a stub that holds some stays loaded until those beyond it
//! are gone. A stub that is closed out of order is lost for good, so one thread at a time has a [`Claim`], from
//! loading a stub until it is listed here, and while it closes one.

use std::collections::BTreeMap;

use jitcore_platform::fork::{self, Lock};
use jitcore_platform::stub_object::LoadedStub;

/// Blocks are multiples of this, because glibc never takes back the padding between two.
pub const STEP: u64 = 16;
/// The most that the area offers, unless the program or its libraries asked for more at start-up.
pub const ALIGNMENT: u64 = if cfg!(target_arch = "x86_64") { 64 } else { 32 };

static AREA: Lock<Area> = Lock::new(Area { blocks: BTreeMap::new(), claimed_in: None });

struct Area {
    /// By the distance of their far edge from the thread pointer. `None` while the library lives.
    blocks: BTreeMap<u64, Option<Retired>>,
    /// The process in which the area was claimed; a child has lost that thread.
    claimed_in: Option<u64>,
}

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
    AREA.lock().blocks.insert(edge, retired);
}

/// The right to change the area. Dropping it gives glibc the retired blocks at the far end.
pub struct Claim(());

impl Claim {
    /// Callers have a loader turn, so this fails only if they took it over. They cannot wait: the claim's holder may
    /// be waiting for them.
    pub fn try_take() -> Option<Self> {
        let process = fork::process_depth();
        (AREA.lock().claimed_in.replace(process) != Some(process)).then(|| Self(()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let furthest = || {
            let mut area = AREA.lock();
            let retired =
                area.blocks.last_entry().filter(|block| block.get().is_some()).map(|block| block.remove());
            area.claimed_in.take_if(|_| retired.is_none());
            retired
        };
        // Each stub is closed after the lock is released.
        std::iter::from_fn(furthest).for_each(drop);
    }
}

/// The bytes that unloaded libraries gave up and glibc cannot take back yet.
pub fn stranded_bytes() -> u64 {
    AREA.lock().blocks.values().flatten().map(|retired| retired.freed).sum()
}

/// The gap that a block aligned to `align` would leave after our last one.
pub fn gap_before(align: u64) -> Option<u64> {
    let edge = *AREA.lock().blocks.last_key_value()?.0;
    Some(edge.next_multiple_of(align) - edge)
        .filter(|&gap| gap != 0 && gap.is_multiple_of(STEP) && align <= ALIGNMENT)
}
