//! A region's `.eh_frame_hdr` search table, which changes while unwinders read it.
//!
//! Unwinders find the table through the region's stub, as they would a shared library's, and search it without
//! a lock. It has one slot for each granule of code, and a slot's key always lies inside the allocation that
//! holds its granule. So the table is sorted at every instant, and adding or removing an allocation's frames
//! writes that allocation's slots only.
//!
//! ```text
//! code ... | empty CIE and FDE ... header | slot | slot | ...
//! slot: i32 start of a function, i32 its FDE; both from the header
//! ```
//!
//! An idle slot holds its granule's address and the empty FDE. The header counts only the slots that have been
//! written, and the last of those is idle, so a search for code that has no frames ends there. Slots that are given
//! back become zero, which sorts above all code for an unwinder that read the count earlier.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use jitcore_link::arch::Frame;
use jitcore_platform::fork::Lock;
use jitcore_platform::{libunwind, pages};

use super::GRANULE;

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
/// The first slot keeps its key, so that a search for any address in the allocation ends inside it.
#[inline]
pub fn bytes_for_frames(count: usize) -> usize {
    (count + 1) * GRANULE
}

/// One allocation's frames in the table: how many slots they took.
#[derive(Default)]
pub struct Frames(usize);

pub struct UnwindTable {
    code: Range<usize>,
    slots: &'static [AtomicU64],
    /// In the header: how many slots unwinders search.
    initialised: &'static AtomicU32,
    resizing: Lock<()>,
}

impl UnwindTable {
    pub const HEADER_OFFSET: usize = pages::MAX_SIZE - HEADER_SIZE;

    pub fn bytes_for(code_len: usize) -> usize {
        2 * pages::MAX_SIZE + code_len / GRANULE * size_of::<u64>()
    }

    /// # Safety
    /// `bytes_for` zeroed, writable bytes follow the code. They are the table's alone, and outlast it.
    pub unsafe fn new(code: Range<usize>) -> Self {
        let (first_slot, count) = (code.end + pages::MAX_SIZE, code.len() / GRANULE + SLOTS_PER_STEP);
        // SAFETY: the count ends the header, and both it and the slots lie, aligned, in the table's bytes.
        let (initialised, slots) = unsafe {
            let slots = std::slice::from_raw_parts(first_slot as *const AtomicU64, count);
            (AtomicU32::from_ptr((first_slot as *mut u32).sub(1)), slots)
        };
        let table = Self { code, slots, initialised, resizing: Lock::new(()) };
        let to_frames = table.empty_frames().wrapping_sub(table.header() + 4) as u32;
        // Version 1; then the encodings: pc-relative frames, a plain count, and header-relative slots.
        let header = [u32::from_le_bytes([1, 0x1b, 0x03, 0x3b]), to_frames];
        // SAFETY: both lie in the table's bytes, which no unwinder reads before code runs in the region.
        unsafe {
            (table.empty_frames() as *mut [u8; 44]).write(EMPTY_FRAMES);
            (table.header() as *mut [u32; 2]).write(header);
        }
        table.grow_past(0);
        table
    }

    fn header(&self) -> usize {
        self.code.end + Self::HEADER_OFFSET
    }

    fn empty_frames(&self) -> usize {
        self.header() - 52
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
        if self.index_of(end) >= self.initialised.load(Acquire) as usize {
            self.grow_past(self.index_of(end));
        }
    }

    /// Publishes sorted `frames`, which cover `code`.
    ///
    /// # Safety
    /// `block` is an allocation in the region, and holds the frames' entries until they are removed.
    #[inline]
    pub unsafe fn add(&self, block: Range<usize>, code: Range<usize>, frames: &[Frame]) -> Frames {
        assert!(
            bytes_for_frames(frames.len()) <= block.len() && (block.start..=block.end).contains(&code.end)
        );
        let Some(lowest) = frames.first() else { return Frames::default() };
        let first = self.index_of(block.start);
        let mut count = frames.len() + 1;
        if block.len() == self.code.len() {
            // Nothing else is in the region, so the table need not grow to cover padding.
            self.prepare(block.start + count * GRANULE);
            count = self.index_of(block.end).min(self.initialised.load(Relaxed) as usize);
        } else {
            count = count.max((code.end - block.start).div_ceil(GRANULE));
            self.prepare(block.start + count * GRANULE);
        }
        // LLVM's unwinder stops at any slot with the key that it seeks, so no idle one may have a function's.
        let kept = usize::from(code.start + lowest.function() != block.start);
        let (used, idle) = self.slots[first + kept..first + count].split_at(frames.len());
        // An unwinder that passes through meanwhile reads only keys, and old and new keys compare alike with any
        // address outside the allocation. Both halves of a slot stay negative, so neither carries.
        let (origin, past_code) = (self.slot(code.start, code.start), self.idle_slot(code.end));
        for (slot, frame) in used.iter().zip(frames) {
            slot.store(origin + (frame.function() as u64 | (frame.entry() as u64) << 32), Relaxed);
        }
        fill(idle, past_code, 0);
        Frames(count)
    }

    /// Undoes `add` for the allocation at `start`, before it is freed.
    #[inline]
    pub fn remove(&self, start: usize, frames: Frames) {
        if frames.0 != 0 {
            self.make_idle(self.index_of(start)..self.index_of(start) + frames.0);
            libunwind::forget_rules();
        }
    }

    #[inline]
    fn make_idle(&self, slots: Range<usize>) {
        // Keys are negative, so stepping one never carries into the FDE's half.
        let first = self.idle_slot(self.code.start + slots.start * GRANULE);
        fill(&self.slots[slots], first, GRANULE as u64);
    }

    fn address_of_slot(&self, index: usize) -> usize {
        self.slots[index..].as_ptr() as usize
    }

    #[cold]
    fn grow_past(&self, index: usize) {
        let _resizing = self.resizing.lock();
        let (start, end) =
            (self.initialised.load(Relaxed) as usize, (index + 1).next_multiple_of(SLOTS_PER_STEP));
        if start < end {
            if end - start > 2 * SLOTS_PER_STEP {
                pages::prefault(self.address_of_slot(start)..self.address_of_slot(end));
            }
            self.make_idle(start..end);
            self.initialised.store(end as u32, Release);
        }
    }

    /// Returns the pages of the slots from a step past `address` on to the system.
    ///
    /// # Safety
    /// No code is allocated from `address` on.
    pub unsafe fn shrink_to(&self, address: usize) {
        let _resizing = self.resizing.lock();
        let (start, end) = (self.index_of(address) + SLOTS_PER_STEP, self.initialised.load(Relaxed) as usize);
        if start < end {
            self.initialised.store(start as u32, Release);
            // Whole pages only, which the kernel zeroes in one step. The slots before them stay idle.
            let [from, to] =
                [start, end].map(|index| self.address_of_slot(index).next_multiple_of(pages::size()));
            // SAFETY: the pages are the table's, and no allocation has slots in them.
            unsafe { pages::discard(from..to) };
        }
    }
}

/// Stores `value`, then `value + step`, and so on, each in one piece.
#[inline]
fn fill(mut slots: &[AtomicU64], mut value: u64, step: u64) {
    // A large library has thousands, and the compiler never widens atomic stores.
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_add_epi64, _mm_set_epi64x, _mm_set1_epi64x};
        let groups;
        (groups, slots) = slots.as_chunks::<8>();
        // SAFETY: every x86-64 has SSE2. Each store covers two slots, and never splits an aligned word.
        unsafe {
            let mut values = _mm_set_epi64x(value.wrapping_add(step) as i64, value as i64);
            for group in groups {
                for pair in group.as_chunks::<2>().0 {
                    std::arch::asm!("movups [{}], {}", in(reg) pair, in(xmm_reg) values, options(nostack, preserves_flags));
                    values = _mm_add_epi64(values, _mm_set1_epi64x(2 * step as i64));
                }
            }
        }
        value = value.wrapping_add(8 * groups.len() as u64 * step);
    }
    while let [slot, rest @ ..] = slots {
        slot.store(value, Relaxed);
        (slots, value) = (rest, value.wrapping_add(step));
    }
}

#[test]
fn unwinders_see_sorted_keys_that_end_idle_and_name_each_function_once() {
    const LEN: usize = 4 << 20;
    let start = pages::Reservation::anywhere(LEN + UnwindTable::bytes_for(LEN)).unwrap().keep();
    let end = start + LEN;
    // SAFETY: the test owns the reservation. The table reads neither the code nor the frames.
    unsafe {
        pages::commit(end..end + UnwindTable::bytes_for(LEN)).unwrap();
        let table = UnwindTable::new(start..end);
        let check = |functions: &[usize]| {
            let count = *(table.header() as *const u32).add(2) as usize;
            let slots = std::slice::from_raw_parts(table.slots.as_ptr().cast::<[i32; 2]>(), count).iter();
            let slots: Vec<_> = slots
                .map(|slot| slot.map(|half| table.header().wrapping_add_signed(half as isize)))
                .collect();
            let is_idle = |slot: &[usize; 2]| slot[1] == table.empty_frames() + EMPTY_FDE_OFFSET;
            assert!(slots.is_sorted_by_key(|slot| slot[0]) && slots.last().is_some_and(is_idle));
            assert!(slots.iter().all(|slot| is_idle(slot) != functions.contains(&slot[0])));
            assert_eq!(slots.iter().filter(|slot| !is_idle(slot)).count(), functions.len());
        };
        let step = SLOTS_PER_STEP * GRANULE;
        // The whole region comes both before and after a block that has made the table long.
        let blocks = [start..end, start + step - 3 * GRANULE..start + step, end - step..end, start..end];
        for (block, lead) in blocks.iter().flat_map(|block| [(block, 0), (block, 16)]) {
            check(&[]);
            let (last, code) = (block.len() - GRANULE, block.start..block.end - 32);
            let frames = [lead, last].map(|function| Frame::new(function as u32, block.len() as u32 - 32));
            let added = table.add(block.clone(), code, &frames);
            check(&[block.start + lead, block.start + last]);
            table.remove(block.start, added);
        }
        table.shrink_to(start);
        check(&[]);
    }
}
