//! Asking for memory before it is needed. A collection that outgrows the allocator's reserve aborts the process.
//!
//! Nothing is reserved, so another thread may still take the memory first.

use region::Protection;

use crate::error::Result;
use crate::os::allocator::{check_shortage, no_memory};

/// Less than this is not worth two system calls, and fits the reserve.
const ASSUMED_BYTES: usize = 4 << 20;

/// Fails unless the process could have `bytes` more memory now. None of it is touched or kept.
#[inline]
pub fn check_room(bytes: usize) -> Result<()> {
    if bytes <= ASSUMED_BYTES { check_shortage() } else { try_mapping(bytes) }
}

#[cold]
fn try_mapping(bytes: usize) -> Result<()> {
    let mapping = region::alloc(bytes.min(isize::MAX as usize), Protection::READ_WRITE);
    mapping.map(drop).map_err(|_| no_memory())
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
