//! Taking a slab's slots, and giving them back, a word of its bitmap at a time.

use super::{GRANULE, Heap, UNIT, class_of};

/// Up to 64 neighbouring slots. The heap counts them all as taken, and the free ones are the holder's to hand out.
#[derive(Clone, Copy, Default)]
pub struct Batch {
    start: usize,
    len: usize,
    slot_size: usize,
    /// A slot's number is its distance in granules times this, in 65,536ths.
    reciprocal: usize,
    /// A bit for each slot.
    all: u64,
    free: u64,
}

impl Batch {
    /// Gives the offset of a slot.
    #[inline(always)]
    pub fn take(&mut self) -> Option<usize> {
        let slot = std::num::NonZero::new(self.free)?.trailing_zeros() as usize;
        self.free &= self.free - 1;
        Some(self.start + slot * self.slot_size)
    }

    #[inline(always)]
    pub fn holds(&self, offset: usize) -> bool {
        offset.wrapping_sub(self.start) < self.len
    }

    /// Frees a slot that it holds, and tells whether they are all free now.
    #[inline(always)]
    pub fn put(&mut self, offset: usize) -> bool {
        self.free |= 1 << (((offset - self.start) / GRANULE * self.reciprocal) >> 16);
        self.free == self.all
    }
}

impl Heap {
    /// The batch that holds the slot that `allocate(size)` gave at `offset`. No other batch holds it.
    #[inline]
    pub fn batch_around(&mut self, offset: usize, size: usize) -> Batch {
        let ((class, slot_size), unit) = (class_of(size), (offset / UNIT) as u32);
        let first = (offset % UNIT) as u32 / slot_size as u32 / 64 * 64;
        let slab = self.slab(unit);
        let count = (slab.capacity - first).min(64);
        let (all, word) = (u64::MAX >> (64 - count), &mut slab.taken[first as usize / 64]);
        let free = all & !std::mem::replace(word, all);
        slab.live += free.count_ones();
        slab.untouched_from = slab.untouched_from.max(first + count);
        if free != 0 && slab.live == slab.capacity {
            self.unlink(class, unit);
        }
        let (start, len) = (unit as usize * UNIT + first as usize * slot_size, count as usize * slot_size);
        let reciprocal = ((GRANULE as u32) << 16).div_ceil(slot_size as u32) as usize;
        Batch { start, len, slot_size, reciprocal, all, free }
    }

    /// Frees a batch's free slots. If their span is now idle, gives an offset in it.
    #[inline]
    pub fn give_back(&mut self, mut batch: Batch) -> Option<usize> {
        // The last goes the usual way, which also frees a slab that it leaves empty.
        let last = batch.take()?;
        let (class, unit) = (class_of(batch.slot_size).0, (last / UNIT) as u32);
        let slab = self.slab(unit);
        let was_full = slab.live == slab.capacity;
        slab.taken[((batch.start % UNIT) as u32 / batch.slot_size as u32) as usize / 64] &= !batch.free;
        slab.live -= batch.free.count_ones();
        if was_full && batch.free != 0 {
            self.link(class, unit);
        }
        self.free(last, batch.slot_size).then_some(last)
    }
}

#[test]
fn batches_hand_out_each_slot_once_and_give_all_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for size in (GRANULE..=8 * GRANULE).step_by(GRANULE) {
        let (mut heap, mut batch, mut live) = (Heap::new(), Batch::default(), Vec::new());
        heap.add_span(0..1);
        for step in 0..6000 {
            if step < 3000 && random.u8(..4) != 0 {
                let offset = batch.take().unwrap_or_else(|| {
                    let offset = heap.allocate(size).unwrap().offset;
                    batch = heap.batch_around(offset, size);
                    offset
                });
                assert!(
                    !live.contains(&offset)
                        && (offset % UNIT).is_multiple_of(size)
                        && offset % UNIT + size <= UNIT
                );
                live.push(offset);
            } else if !live.is_empty() {
                let offset = live.swap_remove(random.usize(..live.len()));
                if !batch.holds(offset) {
                    heap.give_back(batch);
                    batch = heap.batch_around(offset, size);
                }
                if batch.put(offset) {
                    heap.give_back(std::mem::take(&mut batch));
                }
            }
        }
        assert!(live.is_empty() && heap.idle_span(0).is_some());
    }
}
