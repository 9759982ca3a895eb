//! Reading only what a link needs of an archive's file.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::path::Path;

use bumpalo::Bump;
use jitcore_base::error::Result;
use jitcore_link::input::FileParts;
use jitcore_platform::file::Revision;

use super::read::unreadable;

/// One more read takes about as long as this many more bytes do.
pub const READ_COST: u64 = 32 << 10;
/// Enough for several headers, or for a header and a small member.
const SHORTEST_READ: u64 = 4 << 10;

/// It holds no descriptor between reads, so a link may have any number of these.
pub struct LazyFile<'a> {
    arena: &'a Bump,
    path: &'a Path,
    revision: Revision,
    reads: Cell<u64>,
    /// The last read's offset and bytes.
    last: Cell<(u64, &'a [u8])>,
}

impl<'a> LazyFile<'a> {
    pub fn new(arena: &'a Bump, path: &'a Path, revision: Revision) -> Self {
        Self { arena, path, revision, reads: Cell::new(0), last: Cell::default() }
    }

    fn fetch(&self, needed: &Range<u64>) -> io::Result<()> {
        self.reads.set(self.reads.get() + 1);
        // Once the parts have cost as much as the whole would, the whole is read.
        let range = if self.reads.get() * READ_COST >= self.size() {
            0..self.size()
        } else {
            needed.start..needed.end.max(needed.start + SHORTEST_READ).min(self.size())
        };
        let bytes = self.arena.try_alloc_slice_fill_copy((range.end - range.start) as usize, 0);
        let bytes = bytes.map_err(|_| io::ErrorKind::OutOfMemory)?;
        self.revision.read_at(self.path, range.start, bytes)?;
        self.last.set((range.start, bytes));
        Ok(())
    }
}

impl FileParts for LazyFile<'_> {
    fn size(&self) -> u64 {
        self.revision.size
    }

    fn read(&self, range: Range<u64>) -> Result<&[u8]> {
        let (start, bytes) = self.last.get();
        if range.start < start || range.end > start + bytes.len() as u64 {
            self.fetch(&range).map_err(|cause| unreadable(self.path, cause))?;
        }
        let (start, bytes) = self.last.get();
        Ok(&bytes[(range.start - start) as usize..(range.end - start) as usize])
    }
}
