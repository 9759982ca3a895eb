//! From any address in pooled code to whatever owns it, in constant time, with no lock and no allocation.
//!
//! Each unit records how it is divided, which leads to the start of an allocation. The word for that granule
//! holds the owner and counts the readers who are looking at it:
//!
//! ```text
//! | 63..56 process depth | 55..46 readers | 45..0 owner's address / 8 |
//! ```

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use jitcore_platform::{fork, pages};

use super::{GRANULE, UNIT};

const ONE_READER: u64 = 1 << 46;
const OWNER_MASK: u64 = ONE_READER - 1;
const READER_MASK: u64 = 0x3ff * ONE_READER;
const DEPTH_SHIFT: u32 = 56;
/// In a unit's word: the rest counts units back to the start of a run. Otherwise the word is a slot size.
const IN_RUN: u32 = 1 << 31;

pub struct Owners {
    code_start: usize,
    granules: &'static [OwnerWord],
    units: &'static [AtomicU32],
}

/// The readers in `word`. Those counted before a fork were threads that the child does not have.
fn readers(word: u64) -> u64 {
    if word >> DEPTH_SHIFT == fork::process_depth() & 0xff { word & READER_MASK } else { 0 }
}

/// Counts one more reader in `word` and gives its owner, if it has one. While the count is full this waits, since
/// answering that there is no owner would hide a frame from a collector.
#[inline]
fn pin(word: &AtomicU64) -> Option<u64> {
    loop {
        let pinned = word.fetch_update(Acquire, Relaxed, |word| {
            let (owner, readers) = (word & OWNER_MASK, readers(word));
            (owner != 0 && readers != READER_MASK)
                .then(|| owner | (readers + ONE_READER) | fork::process_depth() << DEPTH_SHIFT)
        });
        match pinned {
            Ok(before) => return Some(before & OWNER_MASK),
            Err(seen) if seen & OWNER_MASK == 0 => return None,
            Err(_) => fork::wait_while(|| readers(word.load(Relaxed)) == READER_MASK),
        }
    }
}

struct Reading<'a>(&'a AtomicU64);

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(ONE_READER, Release);
    }
}

/// A pointer that readers use without a lock.
#[derive(Default)]
#[repr(transparent)]
pub struct OwnerWord(AtomicU64);

impl OwnerWord {
    #[inline]
    pub fn publish(&self, owner: NonNull<u64>) {
        self.0.store((owner.as_ptr() as u64 / 8) & OWNER_MASK, Release);
    }

    /// The owner stays valid while `visit` runs: whoever withdraws it waits.
    #[inline]
    pub fn visit<T>(&self, visit: impl FnOnce(NonNull<u64>) -> T) -> Option<T> {
        let owner = pin(&self.0)?;
        let _reading = Reading(&self.0);
        NonNull::new((owner * 8) as *mut u64).map(visit)
    }

    /// When this returns, no reader sees the owner any more.
    #[inline]
    pub fn withdraw(&self) {
        if readers(self.0.fetch_and(!OWNER_MASK, AcqRel)) != 0 {
            fork::wait_while(|| readers(self.0.load(Acquire)) != 0);
        }
    }
}

impl Owners {
    pub fn bytes_for(code_len: usize) -> usize {
        (code_len / GRANULE * 8 + code_len / UNIT * 4).next_multiple_of(pages::MAX_SIZE)
    }

    /// # Safety
    /// `bytes_for` zeroed, writable bytes lie at `storage` for as long as the result lives.
    pub unsafe fn new(code: Range<usize>, storage: usize) -> Self {
        // SAFETY: the two slices fit, one after the other, in the `bytes_for` bytes, and zero is valid for both.
        unsafe {
            let granules = std::slice::from_raw_parts(storage as *const OwnerWord, code.len() / GRANULE);
            let units = std::slice::from_raw_parts(granules.as_ptr_range().end.cast(), code.len() / UNIT);
            Self { code_start: code.start, granules, units }
        }
    }

    #[inline]
    fn word(&self, start: usize) -> &OwnerWord {
        &self.granules[(start - self.code_start) / GRANULE]
    }

    fn units_of(&self, addresses: Range<usize>) -> &[AtomicU32] {
        &self.units
            [(addresses.start - self.code_start) / UNIT..(addresses.end - self.code_start).div_ceil(UNIT)]
    }

    fn start_of(&self, address: usize) -> Option<usize> {
        let offset = address - self.code_start;
        let start = match self.units[offset / UNIT].load(Acquire) {
            0 => return None,
            run if run & IN_RUN != 0 => (offset / UNIT - (run & !IN_RUN) as usize) * UNIT,
            slot_size => offset - offset % UNIT % slot_size as usize,
        };
        Some(self.code_start + start)
    }

    /// The owner stays valid while `visit` runs: whoever withdraws it waits.
    #[inline]
    pub fn visit<T>(&self, address: usize, visit: impl FnOnce(NonNull<u64>) -> T) -> Option<T> {
        self.word(self.start_of(address)?).visit(visit)
    }

    /// Records the shape of an allocation: one of a slab's equal slots, or a run of units.
    #[inline]
    pub fn describe(&self, start: usize, size: usize, in_slab: bool) {
        if in_slab {
            self.units[(start - self.code_start) / UNIT].store(size as u32, Release);
        } else {
            for (back, unit) in self.units_of(start..start + size).iter().enumerate() {
                unit.store(IN_RUN | back as u32, Release);
            }
        }
    }

    #[inline]
    pub fn publish(&self, start: usize, owner: NonNull<u64>) {
        self.word(start).publish(owner);
    }

    /// When this returns, no reader sees the allocation's owner any more.
    #[inline]
    pub fn withdraw(&self, start: usize) {
        self.word(start).withdraw();
    }

    /// Forgets the whole units in `unused`, and returns the whole pages of its words to the system.
    ///
    /// # Safety
    /// No allocation overlaps it.
    pub unsafe fn discard(&self, unused: Range<usize>) {
        let units = unused.start.next_multiple_of(UNIT)..unused.end - unused.end % UNIT;
        if !units.is_empty() {
            self.units_of(units).iter().for_each(|unit| unit.store(0, Release));
        }
        let start = self.word(unused.start).0.as_ptr() as usize;
        if let Some(words) = pages::inside(start..start + unused.len() / GRANULE * 8) {
            // SAFETY: the words have no owner, so readers leave them alone.
            unsafe { pages::discard(words) };
        }
    }
}
