//! Address space in which code can reach its data, handed out in chunks.
//!
//! ```text
//! | stub | code | unwind table | owners | data |        elsewhere: | writable alias of the code |
//! ```

use std::io;
use std::ops::Range;

use jitcore_link::arch::{Arch, Host};
use jitcore_platform::declared_space::DeclaredSpace;
use jitcore_platform::fork::Lock;
use jitcore_platform::pages;
use jitcore_platform::shared_pages::Backing;
use jitcore_platform::stub_object::Span;
use object::elf;

use super::code_pages::CodePages;
use super::owners::Owners;
use super::unwind_table::UnwindTable;
use super::{Area, CHUNK, placement};

/// The size of each area, unless one library needs more.
const USUAL_CHUNKS: usize = 64;

/// Dropping it calls the dynamic loader, and returns all its address space.
pub struct Region {
    code: Range<usize>,
    data: Range<usize>,
    pub code_pages: CodePages,
    pub unwind_table: UnwindTable,
    pub owners: Owners,
    /// It declares the data that is in use. Conservative collectors and leak checkers read that much at any time,
    /// so a chunk that has been mapped stays readable. Chunks are taken lowest first, which leaves no gap.
    space: DeclaredSpace,
    /// For each area, whether each chunk is mapped.
    mapped: Lock<[Vec<bool>; 2]>,
}

/// The chunks that each area of a region needs, and the kind of pages for its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Capacity([usize; 2], Backing);

impl Capacity {
    #[inline]
    pub fn holding(code_bytes: usize, data_bytes: usize, backing: Backing) -> Self {
        let chunks = |bytes: usize| {
            if bytes <= USUAL_CHUNKS * CHUNK {
                USUAL_CHUNKS
            } else {
                bytes.div_ceil(CHUNK).next_power_of_two()
            }
        };
        Self([chunks(code_bytes), chunks(data_bytes)], backing)
    }

    pub fn code_bytes(self) -> usize {
        self.0[0] * CHUNK
    }

    /// For a region that one code space has to itself. Its data is as large as its code, as far as that stays in reach.
    pub fn exclusive(code_bytes: usize, backing: Backing) -> Self {
        let chunks = code_bytes.div_ceil(CHUNK).next_power_of_two();
        Self([chunks, chunks.clamp(2 * USUAL_CHUNKS, 8 * USUAL_CHUNKS)], backing)
    }

    pub fn is_usual(self) -> bool {
        self.0 == [USUAL_CHUNKS; 2]
    }
}

impl Region {
    /// Makes a region inside `window`, or gives `None` if there is no room there. Calls the dynamic loader.
    pub fn create(window: &Range<u64>, capacity: Capacity) -> io::Result<Option<Self>> {
        let [code_len, data_len] = capacity.0.map(|chunks| chunks * CHUNK);
        let table_len = UnwindTable::bytes_for(code_len);
        let metadata_len = table_len + Owners::bytes_for(code_len);
        let len = pages::MAX_SIZE + code_len + metadata_len + data_len;
        // Only the start of a huge data area has to be within reach.
        let window = window.start..window.end.saturating_add(data_len.saturating_sub(1 << 30) as u64);

        let metadata = pages::MAX_SIZE + code_len..pages::MAX_SIZE + code_len + metadata_len;
        let space = DeclaredSpace::new(
            Host::MACHINE,
            || placement::reserve(&window, len),
            |start| placement::fits(&window, start, len),
            &spans_for(metadata, table_len, len),
        );
        let Some(space) = space? else { return Ok(None) };

        let code = space.start() + pages::MAX_SIZE..space.start() + pages::MAX_SIZE + code_len;
        let data = code.end + metadata_len..code.end + metadata_len + data_len;
        // SAFETY: the metadata lies in the new space, which the region keeps for as long as the tables.
        let (unwind_table, owners) = unsafe {
            pages::commit(code.end..data.start)?;
            (UnwindTable::new(code.clone()), Owners::new(code.clone(), code.end + table_len))
        };
        Ok(Some(Self {
            // SAFETY: the region keeps the space. The alias is reserved last, so that the code lands closest to the
            // system's libraries.
            code_pages: unsafe { CodePages::new(code.clone(), capacity.1)? },
            code,
            data,
            unwind_table,
            owners,
            space,
            mapped: Lock::new(capacity.0.map(|chunks| vec![false; chunks])),
        }))
    }

    #[inline]
    pub fn capacity(&self) -> Capacity {
        Capacity([self.code.len() / CHUNK, self.data.len() / CHUNK], self.code_pages.backing)
    }

    /// Whether the whole region is inside `window`, so that no allocation is within reach by luck.
    #[inline]
    pub fn serves(&self, window: &Range<u64>, capacity: Capacity) -> bool {
        let near_end = self.data.end.min(self.data.start + (1 << 30));
        capacity == self.capacity() && window.start <= self.code.start as u64 && near_end as u64 <= window.end
    }

    #[inline]
    pub fn code(&self) -> &Range<usize> {
        &self.code
    }

    #[inline]
    pub(super) fn area(&self, area: Area) -> &Range<usize> {
        match area {
            Area::Code => &self.code,
            Area::Data => &self.data,
        }
    }

    fn addresses(&self, area: Area, chunks: &Range<usize>) -> Range<usize> {
        let start = self.area(area).start;
        start + chunks.start * CHUNK..start + chunks.end * CHUNK
    }

    /// Maps the lowest free run of `count` chunks, if it starts below chunk `limit`, and gives the first one's number.
    #[cold]
    pub(super) fn take_span(&self, area: Area, count: usize, limit: usize) -> io::Result<Option<usize>> {
        let mapped = &mut self.mapped.lock()[area as usize];
        let first = mapped.windows(count).take(limit).position(|run| !run.contains(&true));
        let Some(chunks) = first.map(|first| first..first + count) else { return Ok(None) };
        match area {
            Area::Code => self.code_pages.map(chunks.clone())?,
            // SAFETY: the chunks are the region's, and are free.
            Area::Data => unsafe { pages::commit(self.addresses(area, &chunks))? },
        }
        mapped[chunks].fill(true);
        self.declare(area, mapped);
        Ok(first)
    }

    /// Returns a span's memory to the system.
    ///
    /// # Safety
    /// Nothing in the span is in use.
    pub(super) unsafe fn return_span(&self, area: Area, chunks: Range<usize>) -> io::Result<()> {
        let mapped = &mut self.mapped.lock()[area as usize];
        let addresses = self.addresses(area, &chunks);
        // SAFETY: the chunks are the region's, and are unused.
        unsafe {
            match area {
                Area::Code => self.code_pages.unmap(chunks.clone())?,
                Area::Data => pages::decommit_readable(addresses.clone())?,
            }
        }
        mapped[chunks].fill(false);
        self.declare(area, mapped);
        if area == Area::Code {
            // SAFETY: no code is allocated in the span, nor above the last mapped chunk while the lock is held.
            unsafe {
                self.owners.discard(addresses);
                self.unwind_table.shrink_to(self.code.start + bytes_in_use(mapped));
            }
        }
        Ok(())
    }

    /// Returns the whole pages at these offsets in a span to the system, and leaves them mapped.
    ///
    /// # Safety
    /// No allocation overlaps them, and none is made there meanwhile.
    pub(super) unsafe fn discard(&self, area: Area, offsets: Range<usize>) {
        let start = self.area(area).start;
        let Some(unused) = pages::inside(start + offsets.start..start + offsets.end) else { return };
        // SAFETY: the pages are the region's, and are unused.
        unsafe {
            if area == Area::Data {
                return pages::discard(unused);
            }
            self.owners.discard(unused.clone());
            // Pages that another process shares are left by copying the rest. If that fails, they stay for now.
            self.code_pages.discard(unused).ok();
        }
    }

    fn declare(&self, area: Area, mapped: &[bool]) {
        if area == Area::Data {
            self.space.report_size(DATA_SPAN, bytes_in_use(mapped));
        }
    }
}

/// Up to the end of the last span.
fn bytes_in_use(mapped: &[bool]) -> usize {
    mapped.iter().rposition(|&is_mapped| is_mapped).map_or(0, |last| (last + 1) * CHUNK)
}

/// The place of the writable one among the stub's spans. It starts out empty.
const DATA_SPAN: usize = 2;

fn spans_for(metadata: Range<usize>, table_len: usize, len: usize) -> [Span; 5] {
    let span = |kind, flags, range: Range<usize>| Span {
        kind,
        flags,
        offset: range.start as u64,
        size: range.len() as u64,
    };
    let (Range { start, end }, no_access) = (metadata, elf::ProgramFlags::default());
    [
        span(elf::PT_LOAD, no_access, pages::size()..start),
        span(elf::PT_LOAD, elf::PF_R, start..end),
        span(elf::PT_LOAD, elf::PF_R | elf::PF_W, end..end),
        span(elf::PT_LOAD, no_access, end..len),
        span(elf::PT_GNU_EH_FRAME, elf::PF_R, start + UnwindTable::HEADER_OFFSET..start + table_len),
    ]
}
