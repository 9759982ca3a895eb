//! Dividing chunks into allocations. This is arithmetic on offsets: the bookkeeping lives outside the memory.
//!
//! Small sizes round up to a class and share a one-unit slab. Larger ones take a run of units in a chunk, and
//! those above a chunk take a span of chunks to themselves.

mod unused;

use std::ops::Range;

use super::{CHUNK, GRANULE, UNIT};

const UNITS: usize = CHUNK / UNIT;
pub const LARGEST_SLOT: usize = UNIT / 2;
const CLASSES: usize = 24;
const NONE: u32 = u32::MAX;

/// Steps of a granule up to 512 bytes, then four steps to each doubling: the class, and its slot size.
#[inline]
fn class_of(size: usize) -> (usize, usize) {
    if size <= 8 * GRANULE {
        return ((size - 1) / GRANULE, ((size - 1) | (GRANULE - 1)) + 1);
    }
    let step = (1 << (size - 1).ilog2()) / 4;
    let steps = size.div_ceil(step);
    ((step / GRANULE).ilog2() as usize * 4 + steps - 1, steps * step)
}

/// What an allocation of `size` bytes really occupies.
#[inline]
pub fn rounded(size: usize) -> usize {
    if size <= LARGEST_SLOT { class_of(size).1 } else { size.next_multiple_of(UNIT) }
}

#[derive(Clone, Copy, Default)]
struct Slab {
    taken: [u64; UNIT / GRANULE / 64],
    /// Narrower counts would be stored as halves and loaded as wholes, which stalls.
    live: u32,
    capacity: u32,
    slot_size: u32,
    /// Slots from here on have never been written.
    untouched_from: u32,
    /// Neighbours, as unit numbers, among the slabs of this class that have room.
    previous: u32,
    next: u32,
}

struct Span {
    chunks: usize,
    /// A bit for each unit. A span of several chunks is taken whole, with all bits set.
    taken: u64,
    touched: u64,
    /// The units in which something has been freed since `take_unused`.
    freed: u64,
    slabs: [Slab; UNITS],
}

pub struct Heap {
    /// By first chunk.
    spans: Vec<Option<Box<Span>>>,
    /// The first chunks of the spans above, in ascending order.
    owned: Vec<usize>,
    with_room: [u32; CLASSES],
}

pub struct Block {
    pub offset: usize,
    /// Never written since it was mapped, and so all zero.
    pub untouched: bool,
}

#[inline]
fn unit_mask(first: usize, count: usize) -> u64 {
    (u64::MAX >> (UNITS - count.min(UNITS))) << first
}

/// The lowest position of `count` clear bits in a row.
#[inline]
fn find_run(taken: u64, count: usize) -> Option<usize> {
    let (mut starts, mut length) = (!taken, 1);
    while length < count {
        let shift = length.min(count - length);
        starts &= starts >> shift;
        length += shift;
    }
    (starts != 0).then(|| starts.trailing_zeros() as usize)
}

impl Heap {
    pub fn new() -> Self {
        Self { spans: Vec::new(), owned: Vec::new(), with_room: [NONE; CLASSES] }
    }

    /// Adds freshly mapped chunks.
    pub fn add_span(&mut self, chunks: Range<usize>) {
        if self.spans.len() <= chunks.start {
            self.spans.resize_with(chunks.start + 1, || None);
        }
        let span =
            Span { chunks: chunks.len(), taken: 0, touched: 0, freed: 0, slabs: [Slab::default(); UNITS] };
        self.spans[chunks.start] = Some(Box::new(span));
        self.owned.insert(self.owned.partition_point(|&first| first < chunks.start), chunks.start);
    }

    /// The chunks of the span at `first`, if it has no allocations.
    #[inline]
    pub fn idle_span(&self, first: usize) -> Option<Range<usize>> {
        self.spans[first].as_ref().filter(|span| span.taken == 0).map(|span| first..first + span.chunks)
    }

    /// How many bytes of the span at `first` have been handed out at some time.
    pub fn touched_bytes(&self, first: usize) -> usize {
        self.spans[first].as_ref().map_or(0, |span| span.touched.count_ones() as usize * UNIT * span.chunks)
    }

    /// The chunks of each span.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.owned.iter().filter_map(|&first| Some(first..first + self.spans[first].as_ref()?.chunks))
    }

    pub fn remove_span(&mut self, first: usize) {
        self.spans[first] = None;
        self.owned.retain(|&owned| owned != first);
    }

    #[inline]
    fn span(&mut self, first: usize) -> &mut Span {
        self.spans[first].as_mut().expect("the offset came from this heap")
    }

    #[inline]
    fn slab(&mut self, unit: u32) -> &mut Slab {
        &mut self.span(unit as usize / UNITS).slabs[unit as usize % UNITS]
    }

    #[cfg(test)]
    pub fn allocate(&mut self, size: usize) -> Option<Block> {
        self.allocate_below(size, usize::MAX)
    }

    /// `size` is not 0. A run of units comes from a span that starts below chunk `limit`. `None` means that the heap
    /// needs another span.
    #[inline]
    pub fn allocate_below(&mut self, size: usize, limit: usize) -> Option<Block> {
        if size > LARGEST_SLOT {
            return self.allocate_units(size.div_ceil(UNIT), limit);
        }
        let (class, slot_size) = class_of(size);
        if self.with_room[class] == NONE {
            self.add_slab(class, slot_size)?;
        }
        self.take_slot(class, slot_size)
    }

    #[inline]
    fn add_slab(&mut self, class: usize, slot_size: usize) -> Option<()> {
        let block = self.allocate_units(1, usize::MAX)?;
        let (unit, capacity) = ((block.offset / UNIT) as u32, UNIT as u32 / slot_size as u32);
        let untouched_from = if block.untouched { 0 } else { capacity };
        *self.slab(unit) = Slab { capacity, slot_size: slot_size as u32, untouched_from, ..Slab::default() };
        self.link(class, unit);
        Some(())
    }

    #[inline(always)]
    fn take_slot(&mut self, class: usize, slot_size: usize) -> Option<Block> {
        let unit = self.with_room[class];
        let slab = self.slab(unit);
        let word = slab.taken.iter().position(|&word| word != u64::MAX)?;
        let slot = word * 64 + slab.taken[word].trailing_ones() as usize;
        slab.taken[word] |= 1 << (slot % 64);
        slab.live += 1;
        let untouched = slot as u32 >= slab.untouched_from;
        slab.untouched_from = slab.untouched_from.max(slot as u32 + 1);
        if slab.live == slab.capacity {
            self.unlink(class, unit);
        }
        Some(Block { offset: unit as usize * UNIT + slot * slot_size, untouched })
    }

    #[inline]
    fn allocate_units(&mut self, count: usize, limit: usize) -> Option<Block> {
        let chunks = count.div_ceil(UNITS);
        // A long span is not spent on much less than it holds.
        let suitable = if chunks == 1 { 1..=1 } else { chunks..=2 * chunks };
        self.owned.iter().take_while(|&&first| first < limit).find_map(|&first| {
            let span = self.spans[first].as_mut().filter(|span| suitable.contains(&span.chunks))?;
            let unit = find_run(span.taken, count.min(UNITS))?;
            let mask = unit_mask(unit, count);
            let untouched = span.touched & mask == 0;
            span.taken |= mask;
            span.touched |= mask;
            Some(Block { offset: first * CHUNK + unit * UNIT, untouched })
        })
    }

    /// Frees what `allocate(size)` gave, and tells whether its span is now idle.
    #[inline(always)]
    pub fn free(&mut self, offset: usize, size: usize) -> bool {
        if size <= LARGEST_SLOT {
            let (class, slot_size) = class_of(size);
            let (unit, slot) = ((offset / UNIT) as u32, ((offset % UNIT) as u32 / slot_size as u32) as usize);
            let span = self.span(offset / CHUNK);
            span.freed |= 1 << (unit as usize % UNITS);
            let slab = &mut span.slabs[unit as usize % UNITS];
            slab.taken[slot / 64] &= !(1 << (slot % 64));
            slab.live -= 1;
            let (live, was_full) = (slab.live, slab.live + 1 == slab.capacity);
            if was_full {
                self.link(class, unit);
            }
            if live > 0 {
                return false;
            }
            self.unlink(class, unit);
        }
        let span = self.span(offset / CHUNK);
        let units = unit_mask(offset % CHUNK / UNIT, size.div_ceil(UNIT));
        span.taken &= !units;
        span.freed |= units;
        span.taken == 0
    }

    #[inline]
    fn link(&mut self, class: usize, unit: u32) {
        let next = std::mem::replace(&mut self.with_room[class], unit);
        let slab = self.slab(unit);
        (slab.previous, slab.next) = (NONE, next);
        if next != NONE {
            self.slab(next).previous = unit;
        }
    }

    #[inline]
    fn unlink(&mut self, class: usize, unit: u32) {
        let Slab { previous, next, .. } = *self.slab(unit);
        match previous {
            NONE => self.with_room[class] = next,
            _ => self.slab(previous).next = next,
        }
        if next != NONE {
            self.slab(next).previous = previous;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn classes_are_dense_and_hold_their_sizes() {
        let mut slot_sizes = BTreeMap::new();
        for size in 1..=LARGEST_SLOT {
            let (class, slot_size) = class_of(size);
            assert!(
                slot_size >= size && slot_size % GRANULE == 0 && slot_size < size + GRANULE.max(size / 4 + 1)
            );
            assert_eq!(*slot_sizes.entry(class).or_insert(slot_size), slot_size);
        }
        assert!(slot_sizes.keys().copied().eq(0..CLASSES));
    }

    #[test]
    fn random_allocations_never_overlap_and_all_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut heap, mut chunks) = (Heap::new(), 0);
        let mut live = BTreeMap::<usize, usize>::new();
        let mut written = vec![false; 1 << 24];
        for step in 0..30_000 {
            if random.usize(..100) < if step % 10_000 < 6_000 { 70 } else { 25 } {
                let bits = random.u32(..if step % 50 == 0 { 22 } else { 15 });
                let size = random.usize(1..=1 << bits);
                let block = heap.allocate(size).unwrap_or_else(|| {
                    heap.add_span(chunks..chunks + size.div_ceil(CHUNK));
                    chunks += size.div_ceil(CHUNK);
                    heap.allocate(size).unwrap()
                });
                let end = block.offset + rounded(size);
                let below = live.range(..end).next_back();
                assert!(below.is_none_or(|(&offset, &size)| offset + rounded(size) <= block.offset));
                let granules = &mut written[block.offset / GRANULE..end / GRANULE];
                assert!(!block.untouched || !granules.contains(&true));
                granules.fill(true);
                live.insert(block.offset, size);
            } else if let Some((&offset, &size)) = live.range(random.usize(..=chunks * CHUNK)..).next() {
                live.remove(&offset);
                heap.free(offset, size);
            }
            if step % 100 == 0 {
                heap.take_unused(|unused| {
                    let below = live.range(..unused.end).next_back();
                    assert!(below.is_none_or(|(&offset, &size)| offset + rounded(size) <= unused.start));
                });
            }
        }
        live.into_iter().for_each(|(offset, size)| _ = heap.free(offset, size));
        assert!(heap.owned.iter().all(|&first| heap.idle_span(first).is_some()));
    }
}
