//! A number for each granule of a code space, which names whatever last started there. A library's word in `Owners`
//! is twice as wide, for its count of readers; faulting in twice the pages would slow the placing of small blocks.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::GRANULE;
use crate::os::pages::{self, Reservation};

/// Each word is a mark plus one, or 0. Pages cost nothing until they are touched.
pub struct Marks {
    pages: Reservation,
    len: usize,
}

impl Marks {
    pub fn bytes_for(code_bytes: usize) -> usize {
        code_bytes / GRANULE * size_of::<u32>()
    }

    pub fn new(code_bytes: usize) -> io::Result<Self> {
        let pages = Reservation::anywhere(Self::bytes_for(code_bytes))?;
        // SAFETY: the reservation is new.
        unsafe { pages::commit(pages.start()..pages.start() + Self::bytes_for(code_bytes))? };
        Ok(Self { pages, len: code_bytes / GRANULE })
    }

    #[inline]
    fn words(&self) -> &[AtomicU32] {
        // SAFETY: the pages are ours, and are writable.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len) }
    }

    #[inline]
    pub fn as_ptr(&self) -> *const AtomicU32 {
        self.pages.start() as *const AtomicU32
    }

    #[inline]
    pub fn set(&self, offset: usize, mark: u32) {
        self.words()[offset / GRANULE].store(mark + 1, Release);
    }

    /// # Safety
    /// `words` is from `as_ptr` of marks that are alive and cover `offset`.
    pub unsafe fn get(words: *const AtomicU32, offset: usize) -> Option<u32> {
        // SAFETY: the caller's.
        unsafe { &*words.add(offset / GRANULE) }.load(Acquire).checked_sub(1)
    }

    fn addresses(&self, offsets: Range<usize>) -> Range<usize> {
        let words = self.words()[offsets.start / GRANULE..offsets.end / GRANULE].as_ptr_range();
        words.start as usize..words.end as usize
    }

    pub fn prefault(&self, offsets: Range<usize>) {
        pages::prefault(self.addresses(offsets));
    }

    /// Returns the words' pages to the system.
    pub fn discard(&self, offsets: Range<usize>) {
        // SAFETY: the words are ours.
        unsafe { pages::discard(self.addresses(offsets)) };
    }
}
