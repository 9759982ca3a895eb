//! A number for every multiple of [`MARK_STEP`] in a code space, which names whatever last covered that address. Each
//! marked allocation covers at least one, so the two around an address include that of its allocation.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use jitcore_platform::pages::{self, Reservation};

pub const MARK_STEP: usize = 16;

/// Each word is a mark plus one, or 0. Pages cost nothing until they are touched.
pub struct Marks {
    pages: Reservation,
    code: Range<usize>,
}

impl Marks {
    pub fn bytes_for(code_bytes: usize) -> usize {
        code_bytes / MARK_STEP * size_of::<u32>()
    }

    pub fn new(code: Range<usize>) -> io::Result<Self> {
        let bytes = Self::bytes_for(code.len());
        let pages = Reservation::anywhere(bytes)?;
        // SAFETY: the reservation is new.
        unsafe { pages::commit(pages.start()..pages.start() + bytes)? };
        Ok(Self { pages, code })
    }

    #[inline]
    fn words(&self) -> &[AtomicU32] {
        // SAFETY: the reservation has this many words, which are only used atomically.
        unsafe { std::slice::from_raw_parts(self.pages.start() as *const _, self.code.len() / MARK_STEP) }
    }

    #[inline]
    fn words_in(&self, code: Range<usize>) -> &[AtomicU32] {
        let index = |address: usize| (address - self.code.start).div_ceil(MARK_STEP);
        &self.words()[index(code.start)..index(code.end)]
    }

    fn addresses_of_words_in(&self, code: Range<usize>) -> Range<usize> {
        let words = self.words_in(code).as_ptr_range();
        words.start as usize..words.end as usize
    }

    #[inline]
    pub fn set(&self, code: Range<usize>, mark: u32) {
        self.words_in(code).iter().for_each(|word| word.store(mark + 1, Release));
    }

    /// Takes no lock. Freeing leaves marks behind, so the caller must check that what one names is there.
    pub fn around(&self, address: usize) -> impl Iterator<Item = u32> {
        let words = self.words().get(address.wrapping_sub(self.code.start) / MARK_STEP..).unwrap_or_default();
        words.iter().take(2).filter_map(|word| word.load(Acquire).checked_sub(1))
    }

    pub(super) fn prefault(&self, code: Range<usize>) {
        pages::prefault(self.addresses_of_words_in(code));
    }

    /// Returns the words' pages to the system. `code` is whole chunks.
    pub(super) fn discard(&self, code: Range<usize>) {
        // SAFETY: the words lie in the marks' own private pages.
        unsafe { pages::discard(self.addresses_of_words_in(code)) };
    }
}
