//! A region that one code cache has to itself, so that all its code is within reach of one branch.

use std::ops::Range;
use std::sync::Arc;

use jitcore_base::error::Result;
use jitcore_link::arch::{Arch, Frame, Host};
use jitcore_platform::fork;
use jitcore_platform::shared_pages::Backing;
use jitcore_platform::{huge_pages, pages};

use super::allocation::no_memory;
use super::marks::Marks;
use super::packer::Packer;
use super::placement::ANYWHERE;
use super::region::{Capacity, Region};
use super::{Area, CHUNK, Frames, GRANULE};
use crate::unwind::frame_pointer;

/// Chunks are mapped in aligned pairs, each of which can be one huge page.
const PAIR: usize = 2;
const _: () = assert!(PAIR * CHUNK == huge_pages::SIZE);
/// A section keeps to small pages until it has used this much, so that a small cache stays small. From then on it
/// faults in this much at a time.
const STEP: usize = 64 << 10;

/// Each section has chunks of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Inline,
    Outlined,
    /// For code that keeps the frame pointer. One unwind entry, at the end of each mapping, describes all of it.
    FramedInline,
    FramedOutlined,
    StubCode,
    /// These are private, writable data that the code can reach.
    StubData,
    Data,
    Notes,
}

impl Section {
    const ALL: [Self; 8] = {
        use Section::*;
        [Inline, Outlined, FramedInline, FramedOutlined, StubCode, StubData, Data, Notes]
    };

    #[inline]
    fn area(self) -> Area {
        if matches!(self, Self::StubData | Self::Data | Self::Notes) { Area::Data } else { Area::Code }
    }

    fn is_framed(self) -> bool {
        matches!(self, Self::FramedInline | Self::FramedOutlined)
    }

    /// The unit in which its packer tracks free memory. Stubs are allocated many at a time.
    fn line(self) -> usize {
        if matches!(self, Self::StubCode | Self::StubData) { 4096 } else { 128 }
    }
}

/// It has no lock of its own. Dropping it unmaps everything, so frames must be withdrawn first.
pub struct CodeSpace {
    region: Region,
    /// How far from the code its alias is.
    to_alias: usize,
    /// The fork generation that it was made in.
    generation: u64,
    packers: [Packer; Section::ALL.len()],
    /// For each mapping of a framed section, its start and its unwind entry.
    framed: Vec<(usize, Frames)>,
    pub marks: Arc<Marks>,
}

impl CodeSpace {
    /// Calls the dynamic loader.
    ///
    /// # Safety
    /// The space is used only under a lock that `fork` waits for, so that none comes between a check and a write.
    pub unsafe fn new(code_bytes: usize, backing: Backing) -> Result<Self> {
        let region = (Region::create(&ANYWHERE, Capacity::exclusive(code_bytes, backing)))
            .and_then(|region| region.ok_or(std::io::ErrorKind::OutOfMemory.into()))
            .map_err(no_memory)?;
        let start = region.code().start;
        Ok(Self {
            marks: Arc::new(Marks::new(region.code().clone()).map_err(no_memory)?),
            to_alias: region.code_pages.alias_of(start).wrapping_sub(start),
            region,
            generation: fork::generation(),
            packers: Section::ALL.map(|section| Packer::new(section.line())),
            framed: Vec::new(),
        })
    }

    /// The addresses that code may get.
    #[inline]
    pub fn code(&self) -> &Range<usize> {
        self.region.code()
    }

    /// The addresses that data may get.
    #[inline]
    pub fn data(&self) -> &Range<usize> {
        self.region.area(Area::Data)
    }

    /// Where the section's next allocation goes, if it fits there.
    #[inline]
    pub fn cursor(&self, section: Section) -> usize {
        self.packers[section as usize].cursor()
    }

    /// `fit` gives the allocation if the free memory starts at a given address. It takes at least four bytes, and is
    /// aligned to no more than 16 KiB. `None` means that the space is full.
    #[inline]
    pub fn allocate(
        &mut self,
        section: Section,
        fit: impl Fn(usize) -> Range<usize>,
    ) -> Result<Option<Range<usize>>> {
        loop {
            if let Some((taken, extent)) = self.packers[section as usize].allocate(&fit) {
                let (start, untouched) = (extent.addresses.start, extent.untouched);
                if taken.end > untouched {
                    extent.untouched = taken.end;
                    let step = |address: usize| start + (address - start).next_multiple_of(STEP);
                    if step(untouched) < taken.end {
                        self.touch(section, start, step(untouched)..step(taken.end));
                    }
                }
                return Ok(Some(taken));
            }
            if !self.grow(section, fit(0).end + STEP)? && !self.return_idle(&Section::ALL, 0) {
                return Ok(None);
            }
        }
    }

    /// Gives a section at least `bytes` more. Tells whether the area had room.
    #[cold]
    fn grow(&mut self, section: Section, bytes: usize) -> Result<bool> {
        let (area, count) = (section.area(), bytes.div_ceil(CHUNK).next_multiple_of(PAIR));
        let Some(first) = self.region.take_span(area, count, usize::MAX).map_err(no_memory)? else {
            return Ok(false);
        };
        let start = self.region.area(area).start + first * CHUNK;
        let mut usable = start..start + count * CHUNK;
        let described = if section.is_framed() { self.describe_frames(&mut usable) } else { Ok(()) };
        described.and_then(|()| self.packers[section as usize].add(usable.clone())).inspect_err(|_| {
            self.unmap(area, &usable);
        })?;
        Ok(true)
    }

    /// Takes the end of a new mapping for the unwind entry of the rest.
    fn describe_frames(&mut self, usable: &mut Range<usize>) -> Result<()> {
        let mapping = usable.clone();
        usable.end -= GRANULE;
        let (table, place) = (frame_pointer::eh_frame(usable.len() as u32), usable.end..mapping.end);
        self.region.code_pages.prepare(place.clone()).map_err(no_memory)?;
        let entry = Frame::new(0, (usable.len() + frame_pointer::FDE_OFFSET) as u32);
        // SAFETY: the place is writable and is never allocated, and `unmap` withdraws the entry.
        let frames = unsafe {
            self.alias_of(place.start).cast_mut().copy_from_nonoverlapping(table.as_ptr(), table.len());
            self.finish_write(place);
            self.add_frames(mapping, usable.clone(), &[entry])
        };
        self.framed.push((usable.start, frames));
        Ok(())
    }

    /// Readies memory that is about to be used for the first time, in the mapping at `start`.
    #[cold]
    fn touch(&self, section: Section, start: usize, new: Range<usize>) {
        let is_first = self.packers[section as usize].extents().len() == 1;
        let is_small = is_first && new.end - start <= STEP;
        if section.area() == Area::Data {
            if !is_small {
                pages::prefault(new);
            }
            return;
        }
        // Writes skip `prepare` until there is a fork, so this tells the pages that they have contents. If it fails,
        // so does the write that follows.
        if self.region.code_pages.prepare(new.clone()).is_err() || is_small {
            return;
        }
        for page in (start..new.end).step_by(huge_pages::SIZE) {
            let threshold = if is_first && page == start { page + STEP } else { page };
            if new.contains(&threshold) {
                let alias = self.alias_of(threshold) as usize;
                pages::prefault(alias..alias + 1);
                huge_pages::collapse(self.alias_of(page) as usize);
            }
        }
        if section != Section::StubCode {
            self.marks.prefault(new);
        }
    }

    /// Freed code traps.
    ///
    /// # Safety
    /// `allocate` gave `taken` for this section, and nothing uses the memory any more.
    #[inline]
    pub unsafe fn free(&mut self, section: Section, taken: Range<usize>) {
        if section.area() == Area::Code
            && let Ok(alias) = self.writable(taken.clone())
        {
            // SAFETY: nothing uses the allocation, and its pages are now writable.
            unsafe { alias.write_bytes(Host::TRAP_BYTE, taken.len()) };
            self.finish_write(taken.clone());
        }
        if self.packers[section as usize].free(taken) {
            // One is kept, so that a loop never remaps.
            self.return_idle(&[section], 1);
        }
    }

    /// Returns the sections' idle mappings to the system, but for the first `kept` of each. Tells whether any went.
    #[cold]
    fn return_idle(&mut self, sections: &[Section], kept: usize) -> bool {
        let mut has_returned = false;
        for &section in sections {
            while let Some(idle) = { self.packers[section as usize].idle().nth(kept) }
                && self.unmap(section.area(), &idle)
            {
                self.packers[section as usize].remove(idle.start);
                has_returned = true;
            }
        }
        has_returned
    }

    /// The mapping has no allocations. If the system refuses, it stays as it was.
    fn unmap(&mut self, area: Area, usable: &Range<usize>) -> bool {
        let start = self.region.area(area).start;
        let chunks = (usable.start - start) / CHUNK..(usable.end - start).div_ceil(CHUNK);
        let mapping = usable.start..start + chunks.end * CHUNK;
        let framed = self.framed.extract_if(.., |(start, _)| *start == usable.start).next();
        let is_framed = framed.map(|(start, frames)| self.withdraw_frames(start, frames)).is_some();
        // SAFETY: the chunks are idle.
        if unsafe { self.region.return_span(area, chunks) }.is_err() {
            if is_framed {
                let entry = Frame::new(0, (usable.len() + frame_pointer::FDE_OFFSET) as u32);
                // SAFETY: the entry is still where `describe_frames` wrote it.
                self.framed
                    .push((usable.start, unsafe { self.add_frames(mapping, usable.clone(), &[entry]) }));
            }
            return false;
        }
        if area == Area::Code {
            self.marks.discard(mapping);
        }
        true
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

    /// `frames` are sorted, and cover `code`.
    ///
    /// # Safety
    /// `block` is whole granules of one allocation that holds their entries, and stays until `withdraw_frames`.
    pub unsafe fn add_frames(&self, block: Range<usize>, code: Range<usize>, frames: &[Frame]) -> Frames {
        // SAFETY: the table asks what this function does, and the space's allocations are in its region.
        unsafe { self.region.unwind_table.add(block, code, frames) }
    }

    /// Undoes `add_frames` for the block at `start`.
    pub fn withdraw_frames(&self, start: usize, frames: Frames) {
        self.region.unwind_table.remove(start, frames);
    }

    /// What the packers' bookkeeping takes, and the marks for `code_bytes` of allocations.
    pub fn metadata_bytes(&self, code_bytes: usize) -> usize {
        self.packers.iter().map(Packer::metadata_bytes).sum::<usize>() + Marks::bytes_for(code_bytes)
    }
}

impl Drop for CodeSpace {
    fn drop(&mut self) {
        for (start, frames) in std::mem::take(&mut self.framed) {
            self.withdraw_frames(start, frames);
        }
    }
}
