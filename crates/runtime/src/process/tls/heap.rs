//! Memory for threads' blocks and tables.
//!
//! It is not `malloc`'s, because a thread's first access may come in a signal handler, or from a linked allocator. Sizes
//! are powers of two, and free memory is zero. Every method runs under the threads' lock, and orders its stores as
//! that lock asks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use jitcore_base::limits;
use jitcore_platform::pages;
use jitcore_platform::tls::Anchor;

/// Two threads' blocks never share a cache line.
const SMALLEST: usize = 64;
const FIRST_MAPPING: usize = 256 << 10;

pub struct Heap {
    /// For each size, a list that runs through the first word of each free piece.
    free: [AtomicUsize; usize::BITS as usize],
    /// What is left of the last mapping.
    next: AtomicUsize,
    end: AtomicUsize,
    mapped: AtomicUsize,
}

/// The size of the piece that holds `bytes`. A piece is aligned to its size, up to the limit on alignment.
pub fn piece_size(bytes: usize) -> usize {
    bytes.next_power_of_two().max(SMALLEST)
}

impl Heap {
    pub fn new() -> Self {
        let zero = || AtomicUsize::new(0);
        Self { free: std::array::from_fn(|_| zero()), next: zero(), end: zero(), mapped: zero() }
    }

    /// Zeroes, of a size that [`piece_size`] gave.
    pub fn allocate(&self, size: usize, anchor: &Anchor) -> Option<usize> {
        let list = &self.free[size.ilog2() as usize];
        if let piece @ 1.. = list.load(Relaxed) {
            // SAFETY: a listed piece is the heap's.
            let link = unsafe { AtomicUsize::from_ptr(piece as *mut usize) };
            list.store(link.load(Relaxed), Release);
            link.store(0, Release);
            return Some(piece);
        }
        let align = size.min(limits::THREAD_LOCAL_ALIGNMENT as usize);
        if self.next.load(Relaxed).next_multiple_of(align) + size > self.end.load(Relaxed) {
            let len = (size + align).max(self.mapped.load(Relaxed) / 2).next_multiple_of(FIRST_MAPPING);
            let start = anchor.map(len)?;
            self.mapped.fetch_add(len, Relaxed);
            self.end.store(0, Release);
            self.next.store(start, Release);
            self.end.store(start + len, Release);
        }
        let piece = self.next.load(Relaxed).next_multiple_of(align);
        self.next.store(piece + size, Release);
        Some(piece)
    }

    /// # Safety
    /// `allocate` gave the piece with this size, and nothing uses it or leads to it any more.
    pub unsafe fn free(&self, piece: usize, size: usize) {
        let list = &self.free[size.ilog2() as usize];
        // SAFETY: the piece is private writable memory, and the heap's again.
        unsafe {
            pages::discard(piece..piece + size);
            AtomicUsize::from_ptr(piece as *mut usize).store(list.load(Relaxed), Release);
        }
        list.store(piece, Release);
    }
}
