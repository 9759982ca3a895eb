//! Lets writers free what lock-free readers may be looking at. Neither side ever waits.
//!
//! Readers count themselves in the current one of two phases. What a writer has unlinked is freed once each phase
//! has since been seen empty.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use jitcore_platform::fork::{self, Padded};

const SHARDS: usize = 8;

static PHASE: AtomicUsize = AtomicUsize::new(0);
/// The high half of a count is the process depth that it was made at.
static COUNTS: [Padded<[AtomicU64; 2]>; SHARDS] =
    [const { Padded([const { AtomicU64::new(0) }; 2]) }; SHARDS];

/// Readers who were counted before a fork were threads that the child does not have.
#[inline]
fn readers(count: u64) -> u64 {
    if count >> 32 == fork::process_depth() { count & u64::from(u32::MAX) } else { 0 }
}

/// While this lives, nothing that a `SeqCst` load can reach is freed. Safe in a signal handler.
pub struct Reading(&'static AtomicU64);

impl Reading {
    #[inline]
    pub fn begin() -> Self {
        // Thread-local storage may allocate on first use, so the stack's address tells threads apart.
        let marker = 0u8;
        let shard = ((&raw const marker as usize >> 20).wrapping_mul(0x9e37_79b9) >> 16) % SHARDS;
        let count = &COUNTS[shard].0[PHASE.load(Relaxed) % 2];
        let one_more = |count| Some(fork::process_depth() << 32 | (readers(count) + 1));
        count.fetch_update(SeqCst, Relaxed, one_more).ok();
        Self(count)
    }
}

impl Drop for Reading {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

/// What has been unlinked but not yet freed. There is one, behind the writers' lock.
pub struct Retired<T> {
    newer: Vec<T>,
    older: Vec<T>,
}

impl<T> Retired<T> {
    pub const fn new() -> Self {
        Self { newer: Vec::new(), older: Vec::new() }
    }

    /// Takes something that a `SeqCst` store has unlinked.
    pub fn push(&mut self, unlinked: T) {
        self.newer.push(unlinked);
    }

    /// Frees what no reader can still see, which is everything if there is no reader.
    pub fn free_unseen(&mut self) {
        while !(self.newer.is_empty() && self.older.is_empty()) {
            let idle_phase = (PHASE.load(Relaxed) + 1) % 2;
            if COUNTS.iter().any(|shard| readers(shard.0[idle_phase].load(SeqCst)) != 0) {
                return;
            }
            self.older.clear();
            std::mem::swap(&mut self.older, &mut self.newer);
            PHASE.store(idle_phase, Relaxed);
        }
    }
}
