//! Asking for memory ahead of need, since an array that cannot grow aborts the process.

use jitcore_base::room::Room;

use crate::{Error, Result};

/// What so few steps allocate fits the allocator's reserve.
const STEPS_PER_CHECK: u32 = 256;
/// It keeps every number in a module within 29 bits.
const LARGEST_FOOTPRINT: usize = 1 << 31;

#[derive(Default)]
pub struct Meter {
    room: Room,
    footprint: usize,
    steps: u32,
}

impl Meter {
    /// Call this before allocating at most `bytes`.
    #[inline]
    pub fn take(&mut self, bytes: usize) -> Result<()> {
        self.room.take(bytes).map_err(|_| Error::no_memory())
    }

    /// Says how much the work holds, or is about to. Memory that it has held before is taken to be at hand.
    #[inline]
    pub fn reach(&mut self, footprint: usize) -> Result<()> {
        let growth = footprint.saturating_sub(self.footprint);
        self.footprint += growth;
        self.take(growth)
    }

    /// Counts a step of reading that allocates little, and gives whether it is time for `check_reader`.
    #[inline(always)]
    pub(crate) fn step(&mut self) -> bool {
        self.steps = self.steps.wrapping_add(1);
        self.steps.is_multiple_of(STEPS_PER_CHECK)
    }

    pub(crate) fn check_reader(&mut self, footprint: usize) -> Result<()> {
        if footprint > LARGEST_FOOTPRINT {
            return Err(Error::declined("a module that takes more than 2 GiB in memory"));
        }
        self.reach(footprint)
    }
}
