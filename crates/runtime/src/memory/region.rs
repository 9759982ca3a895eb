//! Address space in which code can reach its data, handed out in chunks. Regions last as long as the process.
//!
//! ```text
//! | stub | code | unwind table | owners | data |        elsewhere: | writable alias of the code |
//! ```

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use jitcore_link::arch::{Arch, Host};
use jitcore_platform::declared_space::DeclaredSpace;
use jitcore_platform::fork::{self, Lock, Section};
use jitcore_platform::huge_pages;
use jitcore_platform::pages::{self, Reservation};
use jitcore_platform::shared_pages::{self, Backing};
use jitcore_platform::stub_object::Span;
use object::elf;
use once_cell::race::OnceRef;

use super::heap::{Block, Heap};
use super::owners::Owners;
use super::unwind_table::UnwindTable;
use super::{Area, CHUNK, placement};

/// The size of each area, unless one library needs more.
const USUAL_CHUNKS: usize = 64;

static FIRST: OnceRef<'static, Region> = OnceRef::new();

pub struct Region {
    next: OnceRef<'static, Region>,
    code: Range<usize>,
    data: Range<usize>,
    alias: usize,
    backing: Backing,
    pub unwind_table: UnwindTable,
    pub owners: Owners,
    /// It declares the data that is in use. Conservative collectors and leak checkers read that much at any time,
    /// so a chunk that has been mapped stays readable. Chunks are taken lowest first, which leaves no gap.
    space: DeclaredSpace,
    /// For each area, the span that each chunk belongs to.
    spans: Lock<[Vec<Option<Range<usize>>>; 2]>,
    /// For each code chunk, the fork generation in which its pages were last known to be this process's alone.
    private_in: Box<[AtomicU64]>,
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

    /// For a region that one code space has to itself. No library asks for so small a data area.
    pub fn exclusive(code_bytes: usize, backing: Backing) -> Self {
        Self([code_bytes.div_ceil(CHUNK).next_power_of_two(), USUAL_CHUNKS - 1], backing)
    }
}

impl Region {
    /// Takes no lock and allocates nothing.
    pub fn all() -> impl Iterator<Item = &'static Region> {
        std::iter::successors(FIRST.get(), |region| region.next.get())
    }

    /// Adds a region inside `window`, or gives `None` if there is no room there. Calls the dynamic loader.
    pub fn create(window: &Range<u64>, capacity: Capacity) -> io::Result<Option<&'static Region>> {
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
        // The alias is reserved second, so that the code lands closest to the system's libraries.
        let alias = Reservation::anywhere(code_len + huge_pages::SIZE)?;

        let code = space.start() + pages::MAX_SIZE..space.start() + pages::MAX_SIZE + code_len;
        let data = code.end + metadata_len..code.end + metadata_len + data_len;
        // SAFETY: the metadata lies in the new space, which the region keeps for as long as the tables.
        let (unwind_table, owners) = unsafe {
            pages::commit(code.end..data.start)?;
            (UnwindTable::new(code.clone()), Owners::new(code.clone(), code.end + table_len))
        };
        let region: &Region = Box::leak(Box::new(Region {
            next: OnceRef::new(),
            code,
            data,
            alias: alias.keep().next_multiple_of(huge_pages::SIZE),
            backing: capacity.1,
            unwind_table,
            owners,
            space,
            spans: Lock::new(capacity.0.map(|chunks| vec![None; chunks])),
            private_in: (0..capacity.0[0]).map(|_| AtomicU64::new(0)).collect(),
        }));
        let mut tail = &FIRST;
        while tail.set(region).is_err() {
            tail = tail.get().map_or(tail, |last| &last.next);
        }
        Ok(Some(region))
    }

    /// Whether the whole region is inside `window`, so that no allocation is within reach by luck.
    #[inline]
    pub fn serves(&self, window: &Range<u64>, capacity: Capacity) -> bool {
        let near_end = self.data.end.min(self.data.start + (1 << 30));
        capacity == Capacity([self.code.len() / CHUNK, self.data.len() / CHUNK], self.backing)
            && window.start <= self.code.start as u64
            && near_end as u64 <= window.end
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

    #[inline]
    pub(super) fn alias_of(&self, address: usize) -> usize {
        self.alias + (address - self.code.start)
    }

    /// Allocates from `heap`, giving it more of the area if need be. `None` means that the area is full.
    #[inline(always)]
    pub(super) fn allocate(&self, area: Area, heap: &mut Heap, size: usize) -> io::Result<Option<Block>> {
        loop {
            if let Some(block) = heap.allocate(size) {
                return Ok(Some(block));
            }
            let count = size.div_ceil(CHUNK);
            let Some(first) = self.take_span(area, count)? else { return Ok(None) };
            heap.add_span(first..first + count);
        }
    }

    /// Maps the lowest free run of `count` chunks, and gives the first one's number.
    #[cold]
    pub(super) fn take_span(&self, area: Area, count: usize) -> io::Result<Option<usize>> {
        let spans = &mut self.spans.lock()[area as usize];
        let is_free = |run: &[Option<Range<usize>>]| run.iter().all(Option::is_none);
        let Some(first) = spans.windows(count).position(is_free) else { return Ok(None) };
        let chunks = first..first + count;
        match area {
            // SAFETY: the chunks are free.
            Area::Code => unsafe { self.map_code(&chunks, &[])? },
            // SAFETY: as above.
            Area::Data => unsafe { pages::commit(self.addresses(area, &chunks))? },
        }
        spans[chunks.clone()].fill(Some(chunks));
        self.declare(area, spans);
        Ok(Some(first))
    }

    /// Returns a span's memory to the system.
    ///
    /// # Safety
    /// Nothing in the span is in use.
    pub(super) unsafe fn return_span(&self, area: Area, chunks: Range<usize>) -> io::Result<()> {
        let spans = &mut self.spans.lock()[area as usize];
        let addresses = self.addresses(area, &chunks);
        let decommit = if area == Area::Data { pages::decommit_readable } else { pages::decommit };
        // SAFETY: the caller's.
        unsafe { decommit(addresses.clone())? };
        spans[chunks].fill(None);
        self.declare(area, spans);
        if area == Area::Code {
            let alias = self.alias_of(addresses.start);
            // SAFETY: the caller's. An alias that stays mapped is replaced when the chunk is next taken.
            unsafe {
                pages::decommit(alias..alias + addresses.len()).ok();
                self.owners.discard(addresses);
                self.unwind_table.shrink_to(self.code.start + bytes_in_use(spans));
            }
        }
        Ok(())
    }

    fn declare(&self, area: Area, spans: &[Option<Range<usize>>]) {
        if area == Area::Data {
            self.space.report_size(DATA_SPAN, bytes_in_use(spans));
        }
    }

    /// The address through which the allocated code at `address` can be written while the section lasts.
    ///
    /// After a fork both processes map the same pages, so the first write moves the span to a private copy.
    #[inline]
    pub fn writable(&self, address: usize, _: &Section) -> io::Result<usize> {
        // SAFETY: the section is open.
        unsafe { self.writable_until_fork(address) }
    }

    /// # Safety
    /// No fork can happen until the caller has written.
    #[inline]
    pub(super) unsafe fn writable_until_fork(&self, address: usize) -> io::Result<usize> {
        let chunk = (address - self.code.start) / CHUNK;
        if self.private_in[chunk].load(Acquire) != fork::generation() {
            self.unshare(chunk)?;
        }
        Ok(self.alias_of(address))
    }

    /// Makes what was just written through the alias ready to run. No fork has come between.
    #[inline]
    pub(super) fn finish_write(&self, code: Range<usize>) {
        if self.backing == Backing::Breakable {
            // SAFETY: the writer owns the code, which is mapped at both addresses.
            unsafe { shared_pages::catch_up(code.clone(), self.alias_of(code.start)) };
        }
        jitcore_platform::instruction_cache::flush(code);
    }

    #[cold]
    fn unshare(&self, chunk: usize) -> io::Result<()> {
        let spans = self.spans.lock();
        let Some(chunks) = &spans[Area::Code as usize][chunk] else {
            return Err(io::ErrorKind::NotFound.into());
        };
        if self.private_in[chunk].load(Relaxed) == fork::generation() {
            return Ok(());
        }
        let addresses = self.addresses(Area::Code, chunks);
        let used = self.owners.used_bytes(addresses.clone());
        // SAFETY: the span is mapped. Every writer comes through here first, and waits for the lock.
        unsafe { self.map_code(chunks, std::slice::from_raw_parts(addresses.start as *const u8, used))? };
        jitcore_platform::instruction_cache::flush(addresses.start..addresses.start + used);
        Ok(())
    }

    unsafe fn map_code(&self, chunks: &Range<usize>, contents: &[u8]) -> io::Result<()> {
        let addresses = self.addresses(Area::Code, chunks);
        // SAFETY: the caller owns the chunks.
        unsafe {
            shared_pages::map_twice(
                self.backing,
                addresses.start,
                self.alias_of(addresses.start),
                addresses.len(),
                contents,
            )?
        };
        self.private_in[chunks.clone()].iter().for_each(|chunk| chunk.store(fork::generation(), Release));
        Ok(())
    }
}

/// Calls `visit` with the owner of the allocation whose slot holds `address`. Safe in a signal handler.
#[inline]
pub fn with_owner<T>(address: usize, visit: impl FnOnce(NonNull<u64>) -> T) -> Option<T> {
    Region::all().find(|region| region.code.contains(&address))?.owners.visit(address, visit)
}

/// Up to the end of the last span.
fn bytes_in_use(spans: &[Option<Range<usize>>]) -> usize {
    spans.iter().rposition(Option::is_some).map_or(0, |last| (last + 1) * CHUNK)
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
