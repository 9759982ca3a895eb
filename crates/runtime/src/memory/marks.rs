//! A number for each granule of a code space, which names whatever last started there. A library's word in `Owners`
//! is twice as wide, for its count of readers; faulting in twice the pages would slow the placing of small blocks.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use jitcore_platform::pages::{self, Reservation};

use super::GRANULE;

/// Each word is a mark plus one, or 0. Pages cost nothing until they are touched, and many allocations start only on
/// even granules, so the odd ones' words are kept apart, after the rest.
#[derive(Clone, Copy)]
pub struct Words {
    start: usize,
    half_bytes: usize,
}

impl Words {
    #[inline]
    fn address(self, offset: usize) -> usize {
        let (pair, is_odd) = (offset / (2 * GRANULE) * size_of::<u32>(), offset / GRANULE % 2);
        self.start + is_odd * self.half_bytes + pair
    }

    /// # Safety
    /// The marks are alive, and cover `offset`.
    #[inline]
    unsafe fn at<'a>(self, offset: usize) -> &'a AtomicU32 {
        // SAFETY: the word is aligned, lies in the live marks, and is only used atomically.
        unsafe { AtomicU32::from_ptr(self.address(offset) as *mut u32) }
    }

    /// # Safety
    /// As for `at`.
    pub unsafe fn get(self, offset: usize) -> Option<u32> {
        // SAFETY: this function's contract is that of `at`.
        unsafe { self.at(offset) }.load(Acquire).checked_sub(1)
    }
}

pub struct Marks {
    _pages: Reservation,
    words: Words,
}

impl Marks {
    /// At most.
    pub fn bytes_for(code_bytes: usize) -> usize {
        code_bytes / GRANULE * size_of::<u32>()
    }

    pub fn new(code_bytes: usize) -> io::Result<Self> {
        let bytes = Self::bytes_for(code_bytes);
        let pages = Reservation::anywhere(bytes)?;
        // SAFETY: the reservation is new.
        unsafe { pages::commit(pages.start()..pages.start() + bytes)? };
        Ok(Self { words: Words { start: pages.start(), half_bytes: bytes / 2 }, _pages: pages })
    }

    pub fn words(&self) -> Words {
        self.words
    }

    #[inline]
    pub fn set(&self, offset: usize, mark: u32) {
        assert!(Self::bytes_for(offset) < 2 * self.words.half_bytes);
        // SAFETY: checked above.
        unsafe { self.words.at(offset) }.store(mark + 1, Release);
    }

    /// Readies the even granules' words, between offsets that are even too.
    pub fn prefault(&self, offsets: Range<usize>) {
        pages::prefault(self.words.address(offsets.start)..self.words.address(offsets.end));
    }

    /// Returns the words' pages to the system.
    ///
    /// # Safety
    /// The offsets are even, and the marks cover them.
    pub unsafe fn discard(&self, offsets: Range<usize>) {
        for odd in [0, GRANULE] {
            // SAFETY: the words lie in the marks' own private pages.
            unsafe {
                pages::discard(self.words.address(offsets.start + odd)..self.words.address(offsets.end + odd))
            };
        }
    }
}
