//! A number for each granule of a code space, which leads from an address to whatever was last placed there.

use std::io;
use std::ops::Range;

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
    fn words(&mut self, offsets: Range<usize>) -> &mut [u32] {
        // SAFETY: the pages are ours, and are writable.
        let all = unsafe { std::slice::from_raw_parts_mut(self.pages.start() as *mut u32, self.len) };
        &mut all[offsets.start / GRANULE..offsets.end.div_ceil(GRANULE)]
    }

    #[inline]
    pub fn set(&mut self, offsets: Range<usize>, mark: u32) {
        match self.words(offsets) {
            [only] => *only = mark + 1,
            [first, last] => (*first, *last) = (mark + 1, mark + 1),
            words => words.fill(mark + 1),
        }
    }

    pub fn get(&self, offset: usize) -> Option<u32> {
        // SAFETY: the pages are ours.
        let all = unsafe { std::slice::from_raw_parts(self.pages.start() as *const u32, self.len) };
        all.get(offset / GRANULE)?.checked_sub(1)
    }

    /// Returns the words' pages to the system.
    pub fn discard(&mut self, offsets: Range<usize>) {
        let words = self.words(offsets).as_mut_ptr_range();
        // SAFETY: the words are ours.
        unsafe { pages::discard(words.start as usize..words.end as usize) };
    }
}
