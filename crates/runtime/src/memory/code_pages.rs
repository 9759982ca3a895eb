//! The pages behind a region's code, and copy-on-write for them.
//!
//! Code is mapped twice, so its pages are shared ones, which the kernel does not copy after a fork. Instead, no
//! process writes to a page that it had when it last forked. It first maps a copy in that page's place: a *piece*.
//!
//! Each piece splits both views' mappings, and leaves a stale page in a file that cannot shrink while another process
//! may be using it. So a chunk is copied whole, which undoes both, once that costs no more than its stale pages did,
//! or when the process has too many pieces.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use jitcore_platform::fork::{self, ForkGuard};
use jitcore_platform::pages::{self, Reservation};
use jitcore_platform::shared_pages::{self, Backing, ExecutableView, Views};
use jitcore_platform::{huge_pages, instruction_cache};

use super::CHUNK;

/// A piece takes up to four mappings, and Linux gives a process 65,530.
const MOST_PIECES: usize = 2048;
/// A chunk with no more pieces than this is never copied just to merge them.
const FEW_PIECES: usize = 2;
/// Copying this many pages costs about as much as mapping a piece.
const FEW_PAGES: usize = 8;

static PIECES: AtomicUsize = AtomicUsize::new(0);

// A page's word is the fork generation in which it was mapped, above these flags.
/// It has contents that a copy must keep.
const FILLED: u64 = 1;
/// Its owner may have changed its protection and its contents, so it must stay where it is.
const LENT: u64 = 2;
const FLAGS: u64 = FILLED | LENT;

/// The word of an empty page that no other process has.
#[inline]
fn private() -> u64 {
    fork::generation() * (FLAGS + 1)
}

#[derive(Default)]
struct Chunk {
    /// Writers of code hold this to read, and whoever replaces pages holds it to write, as for the counts.
    lock: RwLock<()>,
    pieces: AtomicUsize,
    stale_pages: AtomicUsize,
}

impl Chunk {
    fn hold_still(&self) -> RwLockReadGuard<'_, ()> {
        self.lock.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> RwLockWriteGuard<'_, ()> {
        self.lock.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_piece(&self, stale_pages: usize) {
        self.stale_pages.fetch_add(stale_pages, Relaxed);
        self.pieces.fetch_add(1, Relaxed);
        PIECES.fetch_add(1, Relaxed);
    }

    fn note_whole(&self) {
        self.stale_pages.store(0, Relaxed);
        PIECES.fetch_sub(self.pieces.swap(0, Relaxed), Relaxed);
    }
}

/// The first chunk's lock, and those of any others.
type Held<'a> = (Option<RwLockReadGuard<'a, ()>>, Vec<RwLockReadGuard<'a, ()>>);

/// Methods take addresses in chunks that are mapped, and are called where no fork can happen, except for those that
/// take a fork guard themselves.
pub struct CodePages {
    start: usize,
    alias: usize,
    _alias_space: Reservation,
    pub backing: Backing,
    /// The fork generation that it was made in. While that lasts, no page is replaced.
    generation: u64,
    has_shared_view: AtomicBool,
    page_shift: u32,
    pages: Box<[AtomicU64]>,
    chunks: Box<[Chunk]>,
}

impl CodePages {
    /// # Safety
    /// The caller owns the address space of `code`, which is whole chunks, for as long as it uses the result.
    pub unsafe fn new(code: Range<usize>, backing: Backing) -> io::Result<Self> {
        let alias_space = Reservation::anywhere(code.len() + huge_pages::SIZE)?;
        Ok(Self {
            start: code.start,
            alias: alias_space.start().next_multiple_of(huge_pages::SIZE),
            _alias_space: alias_space,
            backing,
            generation: fork::generation(),
            has_shared_view: AtomicBool::new(false),
            page_shift: pages::size().ilog2(),
            // SAFETY: zero is a valid word. Those that are never used take no memory.
            pages: unsafe { Box::new_zeroed_slice(code.len() / pages::size()).assume_init() },
            chunks: (0..code.len() / CHUNK).map(|_| Chunk::default()).collect(),
        })
    }

    #[inline]
    pub fn alias_of(&self, address: usize) -> usize {
        self.alias + (address - self.start)
    }

    /// Gives empty pages to chunks that are not in use.
    pub fn map(&self, chunks: Range<usize>) -> io::Result<()> {
        self.renew(self.pages_of_chunks(chunks))
    }

    /// # Safety
    /// Nothing in the chunks is in use.
    pub unsafe fn unmap(&self, chunks: Range<usize>) -> io::Result<()> {
        let _taken: Vec<_> = self.chunks[chunks.clone()].iter().map(Chunk::take).collect();
        let pages = self.pages_of_chunks(chunks.clone());
        // SAFETY: nothing uses the contents.
        unsafe { self.views(pages.clone()).unmap()? };
        self.update(pages, |_| 0);
        self.chunks[chunks].iter().for_each(Chunk::note_whole);
        Ok(())
    }

    /// Calls `write`, under a fork guard, with the address at which the allocated `code` can be written, and makes
    /// the result ready to run.
    #[inline(always)]
    pub fn write<T>(&self, code: Range<usize>, write: impl FnOnce(*mut u8) -> T) -> io::Result<T> {
        let (_no_fork, pages) = (ForkGuard::enter(), self.pages_of(&code));
        let _held = if self.generation == fork::generation() {
            let filled = private() | FILLED;
            self.pages[pages].iter().for_each(|page| page.store(filled, Relaxed));
            None
        } else if jitcore_platform::is_alone() && self.are_writable(pages.clone()) {
            None
        } else {
            Some(self.hold_writable(pages)?)
        };
        let result = write(self.alias_of(code.start) as *mut u8);
        self.finish_write(code);
        Ok(result)
    }

    /// The first step of `write`, for a region that has one writer at a time. It lasts until the next fork.
    #[inline(never)]
    pub fn prepare(&self, code: Range<usize>) -> io::Result<()> {
        let pages = self.pages_of(&code);
        if self.are_writable(pages.clone()) { Ok(()) } else { self.make_writable(pages) }
    }

    /// The last step of `write`. No fork has come between.
    #[inline]
    pub fn finish_write(&self, code: Range<usize>) {
        if self.backing == Backing::Breakable {
            // SAFETY: the writer owns the code, which is mapped at both addresses.
            unsafe { shared_pages::catch_up(code.clone(), self.alias_of(code.start)) };
        }
        instruction_cache::flush(code);
    }

    /// Lets the owner of the pages of `code`, which it has just written, protect them and write to them as private
    /// memory. They stay in place, whatever happens to their neighbours, until `take_back`.
    ///
    /// # Safety
    /// The pages are one allocation's alone, and no thread is running or reading them.
    #[cold]
    pub unsafe fn lend(&self, code: Range<usize>) -> io::Result<()> {
        let _no_fork = ForkGuard::enter();
        self.for_each_chunk(self.pages_of(&code), |_, pages| {
            self.update(pages.clone(), |word| word | LENT);
            if self.has_shared_view.load(Relaxed) {
                // SAFETY: no thread is using the pages.
                unsafe { self.views(pages.clone()).detach()? };
                instruction_cache::flush(self.addresses(pages));
            }
            Ok(())
        })
    }

    /// Undoes `lend`, and whatever the owner did to the pages' protection.
    ///
    /// # Safety
    /// As for `lend`.
    #[cold]
    pub unsafe fn take_back(&self, code: Range<usize>) -> io::Result<()> {
        let _no_fork = ForkGuard::enter();
        self.for_each_chunk(self.pages_of(&code), |chunk, pages| {
            // SAFETY: the pages are the allocation's, and are mapped.
            unsafe { pages::make_executable(self.addresses(pages.clone()))? };
            if self.has_shared_view.load(Relaxed) {
                self.renew(pages.clone())?;
                self.chunks[chunk].note_piece(pages.len());
            }
            self.update(pages, |word| word & !LENT);
            Ok(())
        })
    }

    /// Returns whole pages to the system. They stay mapped.
    ///
    /// # Safety
    /// They hold no allocation.
    pub unsafe fn discard(&self, code: Range<usize>) -> io::Result<()> {
        self.for_each_chunk(self.pages_of(&code), |chunk, pages| {
            for run in self.runs(pages.clone(), |word| word & !FLAGS == private()) {
                // SAFETY: this process does not use the pages, and no other has them.
                unsafe { self.views(run).discard(self.backing) };
            }
            let stale = self.count(pages.clone(), |word| word & FILLED != 0 && word & !FLAGS != private());
            self.update(pages, |word| word & !FILLED);
            self.chunks[chunk].stale_pages.fetch_add(stale, Relaxed);
            if stale != 0 && self.is_worth_copying(chunk, 0) { self.copy_whole(chunk) } else { Ok(()) }
        })
    }

    #[inline]
    fn are_writable(&self, pages: Range<usize>) -> bool {
        let writable = private() | FILLED;
        self.pages[pages].iter().all(|page| page.load(Relaxed) == writable)
    }

    #[inline(never)]
    fn hold_writable(&self, pages: Range<usize>) -> io::Result<Held<'_>> {
        loop {
            let mut held = self.chunks[self.chunks_of(&pages)].iter().map(Chunk::hold_still);
            let held = (held.next(), held.collect());
            if self.are_writable(pages.clone()) {
                return Ok(held);
            }
            drop(held);
            self.make_writable(pages.clone())?;
        }
    }

    #[cold]
    fn make_writable(&self, pages: Range<usize>) -> io::Result<()> {
        let is_shared = |word| word & !FLAGS != private();
        if PIECES.load(Relaxed) >= MOST_PIECES && self.count(pages.clone(), is_shared) != 0 {
            self.merge_pieces()?;
        }
        self.for_each_chunk(pages, |chunk, pages| {
            self.update(pages.clone(), |word| word & !LENT);
            let shared = self.count(pages.clone(), is_shared);
            if shared != 0 && self.is_worth_copying(chunk, shared) {
                self.copy_whole(chunk)?;
            }
            for run in self.runs(pages.clone(), is_shared) {
                // Empty pages cost nothing to take along, and are where the next code will go.
                let rest = &self.pages[run.end..self.pages_of_chunks(chunk..chunk + 1).end];
                let empty = rest.iter().map(|page| page.load(Relaxed));
                let empty = empty.take_while(|&word| word & FLAGS == 0 && is_shared(word)).count();
                self.renew(run.start..run.end + empty)?;
                self.chunks[chunk].note_piece(run.len());
            }
            self.update(pages, |word| word | FILLED);
            Ok(())
        })
    }

    /// Copies the chunk that has the most pieces.
    fn merge_pieces(&self) -> io::Result<()> {
        let pieces = |&chunk: &usize| self.chunks[chunk].pieces.load(Relaxed);
        let Some(chunk) = (0..self.chunks.len()).max_by_key(pieces) else { return Ok(()) };
        let _taken = self.chunks[chunk].take();
        if pieces(&chunk) > FEW_PIECES { self.copy_whole(chunk) } else { Ok(()) }
    }

    fn is_worth_copying(&self, chunk: usize, newly_stale: usize) -> bool {
        let stale = self.chunks[chunk].stale_pages.load(Relaxed) + newly_stale;
        self.count(self.pages_of_chunks(chunk..chunk + 1), |word| word & FLAGS == FILLED)
            <= 2 * stale + FEW_PAGES
    }

    /// The chunk's lock is taken.
    fn copy_whole(&self, chunk: usize) -> io::Result<()> {
        let mut runs = self.runs(self.pages_of_chunks(chunk..chunk + 1), |word| word & LENT == 0);
        runs.try_for_each(|run| self.renew(run))?;
        self.chunks[chunk].note_whole();
        Ok(())
    }

    /// Replaces pages by private ones with the same contents. Nothing writes to them meanwhile.
    fn renew(&self, pages: Range<usize>) -> io::Result<()> {
        let offset = |page: usize| (page - pages.start) << self.page_shift;
        let filled = || self.runs(pages.clone(), |word| word & FILLED != 0);
        let kept: Vec<_> = filled().map(|run| offset(run.start)..offset(run.end)).collect();
        let is_split = Cell::new(false);
        let view = self.views(pages.clone()).renew(self.backing, &kept, &|| is_split.set(true));
        if is_split.get() {
            // Views that differ count as shared, so that the next write renews them.
            self.update(pages.clone(), |word| word & FLAGS | if view.is_ok() { private() } else { 0 });
            filled().for_each(|run| instruction_cache::flush(self.addresses(run)));
        }
        self.has_shared_view.fetch_or(view? == ExecutableView::Shared, Relaxed);
        Ok(())
    }

    /// Calls `visit` for each chunk's share of `pages`, with that chunk's lock taken.
    fn for_each_chunk(
        &self,
        pages: Range<usize>,
        mut visit: impl FnMut(usize, Range<usize>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.chunks_of(&pages).try_for_each(|chunk| {
            let (_taken, all) = (self.chunks[chunk].take(), self.pages_of_chunks(chunk..chunk + 1));
            visit(chunk, pages.start.max(all.start)..pages.end.min(all.end))
        })
    }

    /// The longest runs of pages whose words pass `test`.
    fn runs(
        &self,
        mut pages: Range<usize>,
        test: impl Fn(u64) -> bool,
    ) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let passes = |page: usize| test(self.pages[page].load(Relaxed));
            let start = pages.find(|&page| passes(page))?;
            Some(start..pages.find(|&page| !passes(page)).unwrap_or(pages.end))
        })
    }

    fn count(&self, pages: Range<usize>, test: impl Fn(u64) -> bool) -> usize {
        self.pages[pages].iter().filter(|page| test(page.load(Relaxed))).count()
    }

    fn update(&self, pages: Range<usize>, change: impl Fn(u64) -> u64) {
        self.pages[pages].iter().for_each(|page| page.store(change(page.load(Relaxed)), Relaxed));
    }

    #[inline]
    fn pages_of(&self, code: &Range<usize>) -> Range<usize> {
        let page = |address: usize| (address - self.start) >> self.page_shift;
        page(code.start)..page(code.end + (1 << self.page_shift) - 1)
    }

    fn pages_of_chunks(&self, chunks: Range<usize>) -> Range<usize> {
        (chunks.start * CHUNK) >> self.page_shift..(chunks.end * CHUNK) >> self.page_shift
    }

    fn chunks_of(&self, pages: &Range<usize>) -> Range<usize> {
        let first = (pages.start << self.page_shift) / CHUNK;
        first..if pages.is_empty() { first } else { (pages.end << self.page_shift).div_ceil(CHUNK) }
    }

    fn addresses(&self, pages: Range<usize>) -> Range<usize> {
        self.start + (pages.start << self.page_shift)..self.start + (pages.end << self.page_shift)
    }

    fn views(&self, pages: Range<usize>) -> Views {
        let code = self.addresses(pages);
        // SAFETY: both ranges are the region's. Callers hold the chunk's lock, or have chunks that are not in use.
        unsafe { Views::new(code.clone(), self.alias_of(code.start)) }
    }
}

impl Drop for CodePages {
    fn drop(&mut self) {
        self.chunks.iter().for_each(Chunk::note_whole);
    }
}
