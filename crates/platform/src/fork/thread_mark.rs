//! Telling whether the thread that began some work came through a fork.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::process_depth;
use crate::thread_id;

/// Addresses leave these bits free.
const DEPTH_SHIFT: u32 = 56;

/// The thread that made this process by forking.
static SURVIVOR: AtomicUsize = AtomicUsize::new(0);

/// A thread, and the process that it was in. The thread's id alone will not do, since a child gives the ids of lost
/// threads to new ones. It is never 0.
#[derive(Clone, Copy)]
pub struct ThreadMark(pub u64);

impl ThreadMark {
    #[inline]
    pub fn current() -> Self {
        Self(thread_id() as u64 | process_depth() << DEPTH_SHIFT)
    }

    fn thread(self) -> usize {
        (self.0 & ((1 << DEPTH_SHIFT) - 1)) as usize
    }

    /// Whether the thread stayed behind in a parent process.
    pub fn is_lost(self) -> bool {
        self.0 >> DEPTH_SHIFT != Self::current().0 >> DEPTH_SHIFT && self.thread() != SURVIVOR.load(Relaxed)
    }

    /// Whether both marks are of one thread. Neither thread may have stayed behind in a parent process.
    pub fn is_same(self, other: Self) -> bool {
        self.thread() == other.thread()
    }

    pub fn is_current(self) -> bool {
        self.thread() == thread_id() && !self.is_lost()
    }
}

pub(super) fn note_survivor() {
    SURVIVOR.store(thread_id(), Relaxed);
}
