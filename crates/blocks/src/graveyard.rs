//! What waits to be reclaimed.

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;
use jitcore_platform::fork::ThreadMark;
use jitcore_runtime::library::Library;

#[derive(Default)]
pub struct Graveyard {
    /// The last epoch given out. What happens now is before every later one.
    pub clock: u64,
    /// Dead records, each with the clock at its death. Those freed one at a time leave stale ids.
    pub dead: Vec<(u64, u64)>,
    /// Libraries that no code leads to any more, but that a thread may have jumped into.
    pub libraries: Vec<(Library, u64)>,
    /// Records that stay, each for a thread that is in a callback.
    pub pins: Vec<(u32, ThreadMark)>,
}

impl Graveyard {
    pub fn retire(&mut self, library: Library) {
        self.libraries.push((library, self.clock));
    }

    /// Comes before that many are buried.
    #[inline]
    pub fn reserve(&mut self, records: usize) -> Result<()> {
        self.dead.try_reserve(records).map_err(|_| no_memory())
    }

    pub fn pin(&mut self, index: u32, thread: ThreadMark) {
        self.pins.push((index, thread));
    }

    pub fn unpin(&mut self, index: u32, thread: ThreadMark) {
        self.pins.extract_if(.., |&mut (pinned, by)| (pinned, by.0) == (index, thread.0)).next();
    }

    pub fn bytes(&self) -> usize {
        self.dead.capacity() * size_of::<(u64, u64)>()
            + self.libraries.capacity() * size_of::<(Library, u64)>()
    }
}
