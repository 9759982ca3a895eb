//! A region that one code cache has to itself, so that all its code is within reach of one branch.

use std::ops::Range;

use super::allocation::{fill_with_traps, no_memory};
use super::frames::Frames;
use super::heap::{self, Heap};
use super::owners::Owner;
use super::placement::ANYWHERE;
use super::region::{Capacity, Region};
use super::{Area, CHUNK, GRANULE};
use crate::arch::Frame;
use crate::error::Result;
use crate::os::fork::Lock;
use crate::os::pages;
use crate::os::shared_pages::Backing;

/// Fresh code pages are faulted in this many bytes at a time.
const PREFAULT_STEP: usize = 64 << 10;

/// Regions last as long as the process, so those of dropped spaces wait here for the next.
static VACANT: Lock<Vec<&'static Region>> = Lock::new(Vec::new());

/// Each shelf has chunks of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    Inline,
    Outlined,
    /// Private, writable data that the code can reach.
    Data,
}

impl Shelf {
    const ALL: [Self; 3] = [Self::Inline, Self::Outlined, Self::Data];

    #[inline]
    fn area(self) -> Area {
        if self == Self::Data { Area::Data } else { Area::Code }
    }
}

/// It has no lock of its own. Dropping it unmaps everything, so owners and frames must be withdrawn first.
pub struct CodeSpace {
    region: &'static Region,
    heaps: [Heap; 3],
    /// For each shelf, the span that last fell idle. It is kept, so that a loop never remaps.
    spare: [Option<usize>; 3],
}

impl CodeSpace {
    /// Calls the dynamic loader.
    ///
    /// # Safety
    /// The space is used only under a lock that `fork` waits for, so that none comes between a check and a write.
    pub unsafe fn new(code_bytes: usize, backing: Backing) -> Result<Self> {
        let capacity = Capacity::exclusive(code_bytes, backing);
        let vacant = VACANT.lock().extract_if(.., |region| region.serves(&ANYWHERE, capacity)).next();
        let region = match vacant {
            Some(region) => region,
            None => (Region::create(&ANYWHERE, capacity))
                .and_then(|region| region.ok_or(std::io::ErrorKind::OutOfMemory.into()))
                .map_err(no_memory)?,
        };
        Ok(Self { region, heaps: [Heap::new(), Heap::new(), Heap::new()], spare: [None; 3] })
    }

    /// The addresses that code may get.
    #[inline]
    pub fn code(&self) -> &Range<usize> {
        self.region.area(Area::Code)
    }

    /// `size` is not 0. `None` means that the space is full.
    #[inline(always)]
    pub fn allocate(&mut self, shelf: Shelf, size: usize) -> Result<Option<usize>> {
        let (region, area) = (self.region, shelf.area());
        let block = match region.allocate(area, &mut self.heaps[shelf as usize], size).map_err(no_memory)? {
            Some(block) => block,
            None => return self.allocate_from_spares(shelf, size),
        };
        let start = region.area(area).start + block.offset;
        if area == Area::Code {
            region.owners.describe(start, heap::rounded(size), size <= heap::LARGEST_SLOT);
            if block.untouched && block.offset.is_multiple_of(PREFAULT_STEP) && block.offset > 0 {
                self.prefault(start);
            }
        }
        Ok(Some(start))
    }

    #[cold]
    #[inline(never)]
    fn allocate_from_spares(&mut self, shelf: Shelf, size: usize) -> Result<Option<usize>> {
        if self.spare == [None; 3] {
            return Ok(None);
        }
        Shelf::ALL.into_iter().for_each(|shelf| self.replace_spare(shelf, None));
        self.allocate(shelf, size)
    }

    #[cold]
    fn prefault(&self, start: usize) {
        if let Ok(alias) = self.writable(start) {
            pages::prefault(alias as usize..alias as usize + PREFAULT_STEP);
        }
    }

    /// Freed code traps.
    ///
    /// # Safety
    /// `allocate` gave `start` for this shelf and size, and nothing uses the memory any more.
    #[inline(always)]
    pub unsafe fn free(&mut self, shelf: Shelf, start: usize, size: usize) {
        if shelf != Shelf::Data {
            self.withdraw_owner(start);
            if let Ok(alias) = self.writable(start) {
                // SAFETY: the caller's.
                unsafe { fill_with_traps(self.region, start..start + size, alias as usize) };
            }
        }
        let offset = start - self.region.area(shelf.area()).start;
        if self.heaps[shelf as usize].free(offset, size) && self.spare[shelf as usize] != Some(offset / CHUNK)
        {
            self.replace_spare(shelf, Some(offset / CHUNK));
        }
    }

    #[cold]
    fn replace_spare(&mut self, shelf: Shelf, span: Option<usize>) {
        let heap = &mut self.heaps[shelf as usize];
        if let Some(first) = std::mem::replace(&mut self.spare[shelf as usize], span)
            && let Some(chunks) = heap.idle_span(first)
            // SAFETY: the span is idle. If the system refuses it, it stays in the heap.
            && unsafe { self.region.return_span(shelf.area(), chunks) }.is_ok()
        {
            heap.remove_span(first);
        }
    }

    /// Where the allocated code at `address` can be written until the lock is released. It fails only if the
    /// system refuses the copy that a fork made necessary.
    #[inline]
    pub fn writable(&self, address: usize) -> Result<*mut u8> {
        // SAFETY: `new`'s caller promised such a lock.
        Ok(unsafe { self.region.writable_until_fork(address) }.map_err(no_memory)? as *mut u8)
    }

    /// Follows every write to code.
    #[inline]
    pub fn finish_write(&self, code: Range<usize>) {
        self.region.finish_write(code);
    }

    /// Makes [`with_owner`](super::with_owner) give `owner` for the allocation at `start`, until it is freed.
    #[inline]
    pub fn publish_owner(&self, start: usize, owner: Owner) {
        self.region.owners.publish(start, owner);
    }

    #[inline]
    pub fn withdraw_owner(&self, start: usize) {
        self.region.owners.withdraw(start);
    }

    /// `frames` are sorted, cover `code`, and lie in the zero-terminated table at `eh_frame`.
    ///
    /// # Safety
    /// `block` is an allocation that holds the table, and stays until `withdraw_frames`.
    pub unsafe fn add_frames(
        &self,
        block: Range<usize>,
        code: Range<usize>,
        frames: &[Frame],
        eh_frame: usize,
    ) -> Frames {
        // SAFETY: the caller's.
        unsafe { Frames::add(self.region, block, code, frames, eh_frame) }
    }

    /// # Safety
    /// `add_frames` gave `frames` for the allocation at `start`.
    pub unsafe fn withdraw_frames(&self, start: usize, frames: Frames) {
        // SAFETY: the caller's.
        unsafe { frames.withdraw(self.region, start) };
    }

    /// What the heaps' bookkeeping takes, and the owner table for `code_bytes` of allocations.
    pub fn metadata_bytes(&self, code_bytes: usize) -> usize {
        self.heaps.iter().map(Heap::metadata_bytes).sum::<usize>() + code_bytes / GRANULE * size_of::<u64>()
    }
}

impl Drop for CodeSpace {
    fn drop(&mut self) {
        for shelf in Shelf::ALL {
            for chunks in self.heaps[shelf as usize].spans() {
                // SAFETY: nothing outlives the space. A span that the system refuses stays taken.
                unsafe { self.region.return_span(shelf.area(), chunks) }.ok();
            }
        }
        VACANT.lock().push(self.region);
    }
}
