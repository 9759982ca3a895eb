//! A region's `.eh_frame_hdr` search table, which changes while unwinders read it.
//!
//! Unwinders find the table through the region's stub, as they would a shared library's, and search it without
//! a lock. It has one slot for each granule of code, and a slot's key always lies inside the allocation that
//! holds its granule. So the table is sorted at every instant, and adding or removing an allocation's frames
//! writes that allocation's slots only.
//!
//! ```text
//! code ... | empty CIE and FDE ... header | slot | slot | ... | sentinel
//! slot: i32 start of a function, i32 its FDE; both from the header
//! ```
//!
//! An idle slot holds its granule's address and the empty FDE. Slots past the highest one in use stay zero,
//! which is the header's own address and so sorts above all code.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::GRANULE;
use crate::arch::Frame;
use crate::os::fork::Lock;
use crate::os::pages;

const HEADER_SIZE: usize = 12;
const SLOTS_PER_STEP: usize = 512;

/// A CIE with no rules, an FDE that covers no code, and a terminator.
#[rustfmt::skip]
const EMPTY_FRAMES: [u8; 44] = [
    16, 0, 0, 0,  0, 0, 0, 0,  1, b'z', b'R', 0,  1, 0x78, 16, 1,  0x1b, 0, 0, 0,
    16, 0, 0, 0,  24, 0, 0, 0,  0, 0, 0, 0,  0, 0, 0, 0,  0, 0, 0, 0,
    0, 0, 0, 0,
];
const EMPTY_FDE_OFFSET: usize = 20;

/// The least an allocation must measure to have slots for `count` frames.
///
/// The first slot stays idle, so that a search for any address in the allocation ends inside it.
#[inline]
pub fn bytes_for_frames(count: usize) -> usize {
    (count + 1) * GRANULE
}

pub struct UnwindTable {
    code: Range<usize>,
    /// Slots from here on are zero.
    initialised: AtomicUsize,
    resizing: Lock<()>,
}

impl UnwindTable {
    pub const HEADER_OFFSET: usize = pages::MAX_SIZE - HEADER_SIZE;

    pub fn bytes_for(code_len: usize) -> usize {
        2 * pages::MAX_SIZE + code_len / GRANULE * size_of::<u64>()
    }

    /// # Safety
    /// `bytes_for` zeroed, writable bytes follow the code, and stay for ever.
    pub unsafe fn new(code: Range<usize>) -> Self {
        let table = Self { code, initialised: AtomicUsize::new(0), resizing: Lock::new(()) };
        let sentinel = table.code.len() / GRANULE;
        let to_frames = table.empty_frames().wrapping_sub(table.header() + 4) as u32;
        // Version 1; then the encodings: pc-relative frames, a plain count, and header-relative slots.
        let header = [u32::from_le_bytes([1, 0x1b, 0x03, 0x3b]), to_frames, sentinel as u32 + 1];
        // SAFETY: the caller's.
        unsafe {
            (table.empty_frames() as *mut [u8; 44]).write(EMPTY_FRAMES);
            table.slots().add(sentinel).write(table.idle_slot(table.header()));
            (table.header() as *mut [u32; 3]).write(header);
        }
        table
    }

    fn header(&self) -> usize {
        self.code.end + Self::HEADER_OFFSET
    }

    fn empty_frames(&self) -> usize {
        self.header() - 52
    }

    fn slots(&self) -> *mut u64 {
        (self.header() + HEADER_SIZE) as *mut u64
    }

    #[inline]
    fn slot(&self, function: usize, fde: usize) -> u64 {
        let from_header = |address: usize| u64::from(address.wrapping_sub(self.header()) as u32);
        from_header(function) | from_header(fde) << 32
    }

    #[inline]
    fn idle_slot(&self, address: usize) -> u64 {
        self.slot(address, self.empty_frames() + EMPTY_FDE_OFFSET)
    }

    #[inline]
    fn index_of(&self, address: usize) -> usize {
        (address - self.code.start) / GRANULE
    }

    /// Makes the slots below `end`, an address in allocated code, ready for use.
    #[inline]
    pub fn prepare(&self, end: usize) {
        if self.index_of(end) > self.initialised.load(Acquire) {
            self.grow_to(self.index_of(end));
        }
    }

    /// Publishes sorted `frames`, and gives how many slots `remove` must restore.
    ///
    /// # Safety
    /// The caller owns the allocation `block`, which holds the frames, the `code` that they cover, and at least `bytes_for_frames`.
    #[inline]
    pub unsafe fn add(&self, block: Range<usize>, code: Range<usize>, frames: &[Frame]) -> usize {
        let first = self.index_of(block.start);
        let count = if block.len() == self.code.len() {
            // Nothing else is in the region, so the slots above stay zero.
            (frames.len() + 1).next_multiple_of(SLOTS_PER_STEP)
        } else {
            (code.end - block.start).div_ceil(GRANULE).max(frames.len() + 1)
        };
        self.prepare(block.start + count * GRANULE);
        // SAFETY: the slots are the caller's. An unwinder that passes through reads only their keys, and old
        // and new keys compare alike with any address outside the allocation.
        unsafe {
            let slots = std::slice::from_raw_parts_mut(self.slots().add(first + 1), count - 1);
            let (used, idle) = slots.split_at_mut(frames.len());
            // Both halves stay negative, so neither carries.
            let origin = self.slot(code.start, code.start);
            for (slot, frame) in used.iter_mut().zip(frames) {
                *slot = origin + (frame.function() as u64 | (frame.entry() as u64) << 32);
            }
            idle.fill(self.idle_slot(code.end));
        }
        count
    }

    /// # Safety
    /// `add` gave `count` for `start`, and the allocation is still the caller's.
    #[inline]
    pub unsafe fn remove(&self, start: usize, count: usize) {
        let first = self.index_of(start);
        // SAFETY: the caller's.
        unsafe { self.make_idle(first..first + count) };
    }

    #[inline]
    unsafe fn make_idle(&self, slots: Range<usize>) {
        // Keys are negative, so stepping one never carries into the FDE's half.
        let mut slot = self.idle_slot(self.code.start + slots.start * GRANULE);
        for index in slots {
            // SAFETY: the caller owns the slots.
            unsafe { self.slots().add(index).write(slot) };
            slot += GRANULE as u64;
        }
    }

    #[cold]
    fn grow_to(&self, end: usize) {
        let _resizing = self.resizing.lock();
        let (start, end) = (self.initialised.load(Relaxed), end.next_multiple_of(SLOTS_PER_STEP));
        if start < end {
            if end - start > 2 * SLOTS_PER_STEP {
                pages::prefault(self.slots() as usize + start * 8..self.slots() as usize + end * 8);
            }
            // SAFETY: no allocation has added these slots yet.
            unsafe { self.make_idle(start..end) };
            self.initialised.store(end, Release);
        }
    }

    /// Returns the pages of the slots from `address` on to the system.
    ///
    /// # Safety
    /// No code is allocated from `address` on.
    pub unsafe fn shrink_to(&self, address: usize) {
        let _resizing = self.resizing.lock();
        let (start, end) = (self.index_of(address), self.initialised.load(Relaxed));
        if start < end {
            // SAFETY: the caller's.
            unsafe { pages::discard(self.slots().add(start) as usize..self.slots().add(end) as usize) };
            self.initialised.store(start, Release);
        }
    }
}
