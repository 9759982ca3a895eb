//! Asking for memory before it is needed. A collection that outgrows the allocator's reserve aborts the process, so
//! these checks are what makes a huge input an error in a process whose memory is limited.
//!
//! Nothing is reserved, so another thread may still take the memory first.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Error, Result};

/// `malloc` has failed, and has not been seen to work since.
static IS_SHORT: AtomicBool = AtomicBool::new(false);
/// A shortage is over once `malloc` gives this much.
const PROBE_BYTES: usize = 1 << 20;
/// Less than this is not worth two system calls, and fits the reserve.
const ASSUMED_BYTES: usize = 4 << 20;

/// Fails unless the process could have `bytes` more memory now. None of it is touched or kept.
#[inline]
pub fn check_room(bytes: usize) -> Result<()> {
    if bytes <= ASSUMED_BYTES { check_shortage() } else { probe(bytes) }
}

/// Fails while the process is out of memory.
#[inline(always)]
pub fn check_shortage() -> Result<()> {
    if IS_SHORT.load(Relaxed) { probe(PROBE_BYTES) } else { Ok(()) }
}

/// The allocator calls this when it has to use its reserve.
pub fn note_shortage() {
    IS_SHORT.store(true, Relaxed);
}

#[cold]
fn probe(bytes: usize) -> Result<()> {
    IS_SHORT.store(false, Relaxed);
    let mut block = Vec::<u8>::new();
    block.try_reserve_exact(bytes).map_err(|_| no_memory())?;
    // Freed at its full size, the block would teach `malloc` to keep such blocks, and to copy them when they grow.
    std::hint::black_box(&mut block).shrink_to(1);
    if IS_SHORT.load(Relaxed) { Err(no_memory()) } else { Ok(()) }
}

/// The error for an allocation that failed.
#[cold]
pub fn no_memory() -> Error {
    Error::system("allocate working memory", io::ErrorKind::OutOfMemory.into())
}

/// Working memory that grows in many steps.
#[derive(Default)]
pub struct Room {
    taken: usize,
    /// There was room to grow this far.
    checked: usize,
}

impl Room {
    /// An arena grows by more than it is asked for, and so may have used up the room for everything else.
    #[inline]
    pub fn confirm(&self) -> Result<()> {
        check_room(self.taken / 2)
    }

    /// Call this before allocating at most `bytes`.
    #[inline]
    pub fn take(&mut self, bytes: usize) -> Result<()> {
        self.taken += bytes;
        if self.taken > ASSUMED_BYTES && self.taken > self.checked {
            // The tables that hold what was taken before may double.
            check_room(self.taken + self.taken / 4)?;
            self.checked = self.taken + self.taken / 4;
        }
        Ok(())
    }
}
