//! A region that one code cache has to itself, so that all its code is within reach of one branch.

use std::ops::Range;
use std::sync::Arc;

use jitcore_base::error::Result;
use jitcore_link::arch::{Arch, Frame, Host};
use jitcore_platform::fork;
use jitcore_platform::shared_pages::Backing;
use jitcore_platform::{huge_pages, pages};

use super::allocation::no_memory;
use super::heap::{self, Heap};
use super::marks::{Marks, Words};
use super::placement::ANYWHERE;
use super::region::{Capacity, Region};
use super::{Area, CHUNK, Frames, UNIT};

/// Chunks are mapped in aligned pairs, each of which can be one huge page.
const PAIR: usize = 2;
const _: () = assert!(PAIR * CHUNK == huge_pages::SIZE);
/// A section keeps to small pages until it has used this much, so that a small cache stays small.
const SMALL_SECTION: usize = 64 << 10;

/// Each section has chunks of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Inline,
    Outlined,
    /// Private, writable data that the code can reach.
    Data,
}

impl Section {
    const ALL: [Self; 3] = [Self::Inline, Self::Outlined, Self::Data];

    #[inline]
    fn area(self) -> Area {
        if self == Self::Data { Area::Data } else { Area::Code }
    }
}

/// Leads from an address to the mark of its allocation, through the index that libraries use.
pub struct MarkReader {
    region: Arc<Region>,
    marks: Words,
}

impl MarkReader {
    /// Takes no lock. Freeing leaves marks behind, so the caller must check that what it names is still there.
    ///
    /// # Safety
    /// The space is alive.
    pub unsafe fn last_mark(&self, address: usize) -> Option<u32> {
        let code = Some(self.region.area(Area::Code)).filter(|code| code.contains(&address))?;
        // SAFETY: the marks live as long as the space, and cover its code.
        unsafe { self.marks.get(self.region.owners.start_of(address)? - code.start) }
    }
}

/// It has no lock of its own. Dropping it unmaps everything, so frames must be withdrawn first.
pub struct CodeSpace {
    region: Arc<Region>,
    /// Where the code starts, and how far from it its alias is. Every operation needs both.
    start: usize,
    to_alias: usize,
    /// The fork generation that it was made in.
    generation: u64,
    heaps: [Heap; 3],
    /// For each section, the first chunk of the mapping that last fell idle. It is kept, so that a loop never remaps.
    spare: [Option<usize>; 3],
    marks: Marks,
}

impl CodeSpace {
    /// Calls the dynamic loader.
    ///
    /// # Safety
    /// The space is used only under a lock that `fork` waits for, so that none comes between a check and a write.
    pub unsafe fn new(code_bytes: usize, backing: Backing) -> Result<Self> {
        let capacity = Capacity::exclusive(code_bytes, backing);
        let marks = Marks::new(capacity.code_bytes()).map_err(no_memory)?;
        let region = (Region::create(&ANYWHERE, capacity))
            .and_then(|region| region.ok_or(std::io::ErrorKind::OutOfMemory.into()))
            .map_err(no_memory)?;
        let (start, heaps) = (region.area(Area::Code).start, [Heap::new(), Heap::new(), Heap::new()]);
        let (to_alias, generation) =
            (region.code_pages.alias_of(start).wrapping_sub(start), fork::generation());
        Ok(Self { region: Arc::new(region), start, to_alias, generation, heaps, spare: [None; 3], marks })
    }

    /// Where `code` starts.
    #[inline]
    pub fn start(&self) -> usize {
        self.start
    }

    #[inline]
    fn start_of(&self, section: Section) -> usize {
        if section == Section::Data { self.region.area(Area::Data).start } else { self.start }
    }

    /// The addresses that code may get.
    #[inline]
    pub fn code(&self) -> &Range<usize> {
        self.region.area(Area::Code)
    }

    /// `size` is not 0. `None` means that the space is full.
    pub fn allocate(&mut self, section: Section, size: usize) -> Result<Option<usize>> {
        if let Some(offset) = self.heaps[section as usize].allocate_from_slabs(size) {
            return Ok(Some(self.start_of(section) + offset));
        }
        let block = loop {
            if let Some(block) = self.heaps[section as usize].allocate(size) {
                break block;
            }
            if !self.grow(section, size.div_ceil(CHUNK))? {
                if self.spare == [None; 3] {
                    return Ok(None);
                }
                Section::ALL.into_iter().for_each(|section| self.replace_spare(section, None));
            }
        };
        let start = self.start_of(section) + block.offset;
        if section != Section::Data {
            self.region.owners.describe(start, heap::rounded(size), size <= heap::LARGEST_SLOT);
            let units = start..start + size.next_multiple_of(UNIT);
            // Writes skip `prepare` until there is a fork, so this tells the pages that they have contents. If it
            // fails, so does the write that follows.
            let needs_preparing = self.is_unforked() || block.untouched;
            let is_prepared = needs_preparing && self.region.code_pages.prepare(units.clone()).is_ok();
            if is_prepared && block.untouched {
                self.prefault(section, units);
            }
        }
        Ok(Some(start))
    }

    /// Gives a section a span of at least `chunks`. Tells whether the area had room.
    fn grow(&mut self, section: Section, chunks: usize) -> Result<bool> {
        let count = chunks.next_multiple_of(PAIR);
        let Some(first) = self.region.take_span(section.area(), count, usize::MAX).map_err(no_memory)? else {
            return Ok(false);
        };
        let each = if chunks == 1 { 1 } else { count };
        (first..first + count)
            .step_by(each)
            .for_each(|first| self.heaps[section as usize].add_span(first..first + each));
        Ok(true)
    }

    /// Readies untouched units for writing.
    fn prefault(&self, section: Section, code: Range<usize>) {
        let alias = self.alias_of(code.start) as usize..self.alias_of(code.end) as usize;
        let is_small = self.heaps[section as usize].spans().nth(PAIR).is_none();
        let threshold = if is_small { SMALL_SECTION } else { 0 };
        let first_page = alias.start - alias.start % huge_pages::SIZE;
        for page in (first_page..alias.end).step_by(huge_pages::SIZE) {
            if alias.contains(&(page + threshold)) {
                pages::prefault(page + threshold..page + threshold + 1);
                huge_pages::collapse(page);
                let start = page.wrapping_sub(self.to_alias) - self.start;
                self.marks.prefault(start + threshold..start + huge_pages::SIZE);
            }
        }
    }

    /// Freed code traps.
    ///
    /// # Safety
    /// `allocate` gave `start` for this section and size, and nothing uses the memory any more.
    pub unsafe fn free(&mut self, section: Section, start: usize, size: usize) {
        if section != Section::Data
            && let Ok(alias) = self.writable(start..start + size)
        {
            // SAFETY: the allocation is whole granules that nothing uses, in pages that are now writable.
            unsafe { alias.write_bytes(Host::TRAP_BYTE, size) };
            self.finish_write(start..start + size);
        }
        let offset = start - self.start_of(section);
        if self.heaps[section as usize].free(offset, size) {
            self.offer_spare(section, offset);
        }
    }

    #[cold]
    fn offer_spare(&mut self, section: Section, offset: usize) {
        let first = offset / CHUNK / PAIR * PAIR;
        if self.spare[section as usize] != Some(first) && self.idle_mapping(section, first).is_some() {
            self.replace_spare(section, Some(first));
        }
    }

    /// The chunks that were mapped together from `first` on, if they have no allocations.
    fn idle_mapping(&self, section: Section, first: usize) -> Option<Range<usize>> {
        let heap = &self.heaps[section as usize];
        let span = heap.idle_span(first)?;
        Some(first..if span.len() == 1 { heap.idle_span(first + 1)?.end } else { span.end })
    }

    fn replace_spare(&mut self, section: Section, spare: Option<usize>) {
        if let Some(first) = std::mem::replace(&mut self.spare[section as usize], spare)
            && let Some(chunks) = self.idle_mapping(section, first)
            // SAFETY: the chunks are idle. If the system refuses them, they stay in the heap.
            && unsafe { self.region.return_span(section.area(), chunks.clone()) }.is_ok()
        {
            let heap = &mut self.heaps[section as usize];
            if heap.idle_span(first) != Some(chunks.clone()) {
                heap.remove_span(first + 1);
            }
            heap.remove_span(first);
            if section != Section::Data {
                // SAFETY: the chunks are the space's.
                unsafe { self.marks.discard(chunks.start * CHUNK..chunks.end * CHUNK) };
            }
        }
    }

    /// For reading and prefetching only.
    #[inline]
    pub fn alias_of(&self, address: usize) -> *const u8 {
        address.wrapping_add(self.to_alias) as *const u8
    }

    /// Whether no other process has ever shared the code, so that `writable` cannot fail.
    #[inline]
    pub fn is_unforked(&self) -> bool {
        self.generation == fork::generation()
    }

    /// Where the allocated `code` can be written until the lock is released. It fails only if the system refuses
    /// the copy that a fork made necessary.
    #[inline]
    pub fn writable(&self, code: Range<usize>) -> Result<*mut u8> {
        let alias = self.alias_of(code.start).cast_mut();
        if !self.is_unforked() {
            self.region.code_pages.prepare(code).map_err(no_memory)?;
        }
        Ok(alias)
    }

    /// Follows every write to code.
    #[inline]
    pub fn finish_write(&self, code: Range<usize>) {
        self.region.code_pages.finish_write(code);
    }

    /// Makes `last_mark` give `mark` for the addresses in the allocation of code at `start`.
    #[inline]
    pub fn mark(&mut self, start: usize, mark: u32) {
        self.marks.set(start - self.start, mark);
    }

    pub fn mark_reader(&self) -> MarkReader {
        MarkReader { region: self.region.clone(), marks: self.marks.words() }
    }

    /// `frames` are sorted, and cover `code`.
    ///
    /// # Safety
    /// `block` is an allocation that holds their entries, and stays until `withdraw_frames`.
    pub unsafe fn add_frames(&self, block: Range<usize>, code: Range<usize>, frames: &[Frame]) -> Frames {
        // SAFETY: the table asks what this function does, and the space's allocations are in its region.
        unsafe { self.region.unwind_table.add(block, code, frames) }
    }

    /// Undoes `add_frames` for the allocation at `start`.
    pub fn withdraw_frames(&self, start: usize, frames: Frames) {
        self.region.unwind_table.remove(start, frames);
    }

    /// What the heaps' bookkeeping takes, and the marks for `code_bytes` of allocations.
    pub fn metadata_bytes(&self, code_bytes: usize) -> usize {
        self.heaps.iter().map(Heap::metadata_bytes).sum::<usize>() + Marks::bytes_for(code_bytes)
    }
}
