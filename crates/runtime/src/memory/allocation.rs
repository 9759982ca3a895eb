//! One owner's code and data.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::{Arch, Extent, Frame, Host};
use jitcore_platform::pages;
use jitcore_platform::shared_pages::Backing;

use super::placement::ANYWHERE;
use super::pool::{self, Blocks};

use super::region::Capacity;
use super::{CHUNK, Frames, GRANULE, UNIT, bytes_for_frames};

/// Above this, handing pages back costs less than clearing them, and keeps untouched `.bss` free.
const LARGEST_CLEARED: usize = 4 * UNIT;

/// With a larger alignment, a few bytes of input can ask for megabytes of padding.
const LARGEST_DENSE_ALIGNMENT: u64 = 4 << 10;

pub struct Request {
    /// Where the whole allocation must lie.
    pub window: Range<u64>,
    /// Code and read-only data.
    pub code: Extent,
    /// How many bytes at its start may hold instructions.
    pub instructions: u64,
    pub data: Extent,
    /// The data from this offset on reads as zero.
    pub zero_from: u64,
    /// At most this many frames will be added.
    pub frames: usize,
    pub backing: Backing,
    /// Both extents are aligned to pages. They get whole ones, whose protection the owner may change.
    pub owns_pages: bool,
}

/// Dropping it withdraws its frames, fills the code with traps, and frees everything. That may call the dynamic
/// loader.
pub struct Allocation {
    blocks: Blocks,
    code: Range<usize>,
    /// How many bytes of the code to fill with traps. `None` where it may be mostly padding that was never touched.
    instructions: Option<u32>,
    data_start: usize,
    frames: Frames,
    owns_pages: bool,
}

impl Allocation {
    /// `None` means that the window has no room.
    #[inline]
    pub fn new(request: &Request) -> Result<Option<Self>> {
        let padded = |Extent { size, align }| {
            let size = if request.owns_pages {
                (size as usize).next_multiple_of(pages::size())
            } else {
                size as usize
            };
            size + (align as usize).saturating_sub(GRANULE)
        };
        let mut code_size = padded(request.code).max(bytes_for_frames(request.frames));
        let is_sparse = request.code.align > LARGEST_DENSE_ALIGNMENT && code_size > CHUNK;
        if is_sparse && code_size > pool::LARGEST_KEPT {
            // With a region to itself, its padding needs no slots in the unwind table.
            code_size = Capacity::holding(code_size, 0, request.backing).code_bytes();
        }
        let blocks = pool::allocate(&request.window, request.backing, code_size, padded(request.data))
            .map_err(no_memory)?;
        let Some(blocks) = blocks else { return Ok(None) };
        let code_start = request.code.align_up(blocks.code.start as u64) as usize;
        let data_start = request.data.align_up(blocks.data.start as u64) as usize;

        let zeroes = data_start + request.zero_from as usize..data_start + request.data.size as usize;
        match zeroes.len() {
            _ if blocks.untouched[1] => {}
            0 => {}
            // SAFETY: the data is ours.
            len @ ..=LARGEST_CLEARED => unsafe { (zeroes.start as *mut u8).write_bytes(0, len) },
            // SAFETY: the data is ours, and is private memory.
            _ => unsafe { pages::discard(zeroes) },
        }
        let code = code_start..code_start + request.code.size as usize;

        let instructions = (!is_sparse).then_some(request.instructions as u32);
        Ok(Some(Self {
            blocks,
            code,
            instructions,
            data_start,
            frames: Frames::default(),
            owns_pages: request.owns_pages,
        }))
    }

    /// The addresses of the code and read-only data.
    #[inline]
    pub fn code(&self) -> Range<usize> {
        self.code.clone()
    }

    #[inline]
    pub fn data(&self) -> Range<usize> {
        self.data_start..self.blocks.data.end.max(self.data_start)
    }

    /// Lets `fill` write the code and the data before anything uses them. It runs under a fork guard.
    #[inline(always)]
    pub fn fill<T>(&mut self, fill: impl FnOnce(&mut [u8], &mut [u8]) -> Result<T>) -> Result<T> {
        let is_new = std::mem::take(&mut self.blocks.untouched[0]) && self.instructions.is_some();
        let (len, data) = (self.code.len(), self.data());
        let result = self.write(self.code(), |alias| {
            if is_new && len > UNIT {
                pages::prefault(alias as usize..alias as usize + len);
            }
            // SAFETY: both ranges are ours, and `&mut self` shows that nothing else uses them.
            unsafe {
                let code = std::slice::from_raw_parts_mut(alias, len);
                fill(code, std::slice::from_raw_parts_mut(data.start as *mut u8, data.len()))
            }
        })?;
        jitcore_platform::instruction_cache::share_new_code();
        result
    }

    /// Stores a word in the code or read-only data, in one step, before the owner's constructors run.
    pub fn patch_word(&self, address: usize, value: u64) -> Result<()> {
        assert!(address.is_multiple_of(8) && self.code.start <= address && address + 8 <= self.code.end);
        // SAFETY: the word is ours and aligned.
        self.write(address..address + 8, |alias| unsafe { alias.cast::<u64>().write_volatile(value) })
    }

    #[inline(always)]
    fn write<T>(&self, code: Range<usize>, write: impl FnOnce(*mut u8) -> T) -> Result<T> {
        let pages = &self.blocks.region().code_pages;
        let result = pages.write(code.clone(), write).map_err(no_memory)?;
        if self.owns_pages {
            // SAFETY: the pages are ours alone, and their code has not started or is between two resolvers.
            unsafe { pages.lend(code) }.map_err(no_memory)?;
        }
        Ok(result)
    }

    /// Tells unwinders about `frames`: sorted, no more than were requested, and covering code below `code_end`.
    #[inline]
    pub fn add_frames(&mut self, frames: &[Frame], code_end: usize) {
        let (region, block) = (self.blocks.region(), &self.blocks.code);
        // SAFETY: the block is ours, and `drop` withdraws the frames before it frees them.
        self.frames = unsafe { region.unwind_table.add(block.clone(), self.code.start..code_end, frames) };
    }

    /// Makes [`with_owner`](super::with_owner) give `owner` for addresses in the code.
    #[inline]
    pub fn publish_owner(&self, owner: NonNull<u64>) {
        self.blocks.region().owners.publish(self.blocks.code.start, owner);
    }

    /// When this returns, nothing looks at the owner any more.
    #[inline]
    pub fn withdraw_owner(&self) {
        self.blocks.region().owners.withdraw(self.blocks.code.start);
    }

    #[cold]
    fn restore_protection(&self) -> io::Result<()> {
        // What is left of the block after the last whole page is padding.
        let data = self.data_start..self.data().end - self.data().end % pages::size();
        // SAFETY: the pages are ours, and no longer in use.
        unsafe {
            self.blocks.region().code_pages.take_back(self.code())?;
            if data.is_empty() { Ok(()) } else { pages::commit(data) }
        }
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        let region = self.blocks.region();
        region.unwind_table.remove(self.blocks.code.start, std::mem::take(&mut self.frames));
        // The next owner would crash on such pages, so they are given up.
        if self.owns_pages && self.restore_protection().is_err() {
            return;
        }
        // Memory that is not kept traps by being unmapped. Code that cannot be made private for want of
        // memory stays as it is, since the other process may be running it.
        let instructions = self.instructions.filter(|_| self.blocks.code.len() <= pool::LARGEST_KEPT);
        if let Some(len) = instructions.map(|len| len as usize) {
            // SAFETY: the code is ours, and no longer in use.
            let fill = |alias: *mut u8| unsafe { alias.write_bytes(Host::TRAP_BYTE, len) };
            region.code_pages.write(self.code.start..self.code.start + len, fill).ok();
        }
        // SAFETY: this is the only place that frees the blocks.
        unsafe { pool::free(&self.blocks, instructions.is_some()) };
    }
}

/// Maps and touches the calling thread's first code and data, in the region that most code goes to.
#[cold]
pub fn warm_up(backing: Backing) -> Result<()> {
    let page = Extent { size: pages::size() as u64, align: 1 };
    let request = Request {
        window: ANYWHERE,
        code: page,
        instructions: page.size,
        data: page,
        zero_from: page.size,
        frames: 1,
        backing,
        owns_pages: false,
    };
    let Some(mut memory) = Allocation::new(&request)? else { return Ok(()) };
    memory.blocks.region().unwind_table.prepare(memory.code.end);
    memory.fill(|_, data| {
        data.fill(0);
        Ok(())
    })
}

#[cold]
pub(super) fn no_memory(source: io::Error) -> Error {
    Error::system("map memory for code and data", source)
}
