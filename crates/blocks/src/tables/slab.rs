//! A pool whose items have ids that go stale, and can be read without the cache's lock. That is what lets a
//! profiler's signal handler describe a block. Items are made of atomics, and never move.

use std::ops::{Index, Range};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;
use jitcore_base::error::Result;
use jitcore_base::room::no_memory;

use super::{MOST_ITEMS, reserve_free_list};

const FIRST_SEGMENT: u32 = 32;
const SEGMENTS: usize = (MOST_ITEMS.ilog2() - FIRST_SEGMENT.ilog2() + 1) as usize;

/// A number that only the holder of the lock sets. Whoever gets it also sees all that was set before it.
#[repr(transparent)]
pub struct Field(AtomicU32);

impl Field {
    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Acquire)
    }

    #[inline]
    pub fn set(&self, value: u32) {
        self.0.store(value, Release);
    }

    #[inline]
    pub fn replace(&self, value: u32) -> u32 {
        let old = self.get();
        self.set(value);
        old
    }
}

struct Slot<T> {
    /// Odd while the slot is taken.
    generation: Field,
    item: T,
}

// SAFETY: the generation is an integer, and the item may be zeroed.
unsafe impl<T: Zeroable> Zeroable for Slot<T> {}

impl<T> Slot<T> {
    #[inline]
    fn id(&self, index: u32) -> Option<u64> {
        let generation = self.generation.get();
        (generation % 2 == 1).then_some(u64::from(generation) << 32 | u64::from(index))
    }
}

/// The part of a slab that readers share. Each segment is twice the size of the one before.
pub struct Slots<T>([OnceLock<Box<[Slot<T>]>>; SEGMENTS]);

/// An index's segment, and its offset in that.
#[inline]
fn locate(index: u32) -> (usize, usize) {
    let position = index as usize + FIRST_SEGMENT as usize;
    ((position.ilog2() - FIRST_SEGMENT.ilog2()) as usize, position - (1 << position.ilog2()))
}

impl<T> Slots<T> {
    #[inline]
    fn slot(&self, index: u32) -> Option<&Slot<T>> {
        let (segment, offset) = locate(index);
        self.0.get(segment)?.get()?.get(offset)
    }

    /// The id and the item, if the index is taken. What is read from the item belongs to that id if `has` says so
    /// afterwards.
    #[inline]
    pub fn get(&self, index: u32) -> Option<(u64, &T)> {
        let slot = self.slot(index)?;
        Some((slot.id(index)?, &slot.item))
    }

    #[inline]
    pub fn has(&self, id: u64) -> bool {
        self.get(id as u32).is_some_and(|(current, _)| current == id)
    }
}

pub struct Slab<T> {
    slots: Arc<Slots<T>>,
    /// How many indices have ever been taken.
    used: u32,
    free: Vec<u32>,
    len: usize,
    first_generation: u32,
}

/// Tables start far apart, so that one table's id means nothing to another. It is odd.
pub fn first_generation() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(0x9e37_79b9, Relaxed) >> 1 | 1
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        let slots = Arc::new(Slots([const { OnceLock::new() }; SEGMENTS]));
        Self { slots, used: 0, free: Vec::new(), len: 0, first_generation: first_generation() }
    }
}

impl<T: Zeroable> Slab<T> {
    pub fn share(&self) -> Arc<Slots<T>> {
        self.slots.clone()
    }

    /// Comes before an insertion. It covers the release too.
    #[inline]
    pub fn reserve(&mut self) -> Result<()> {
        if !self.free.is_empty() {
            return Ok(());
        }
        reserve_free_list(&mut self.free, self.used as usize + 1)?;
        let (segment, _) = locate(self.used);
        if self.slots.0[segment].get().is_none() {
            // Zeroed memory costs nothing until it is touched.
            let slots = bytemuck::try_zeroed_slice_box((FIRST_SEGMENT as usize) << segment);
            let slots = slots.map_err(|()| no_memory())?;
            self.slots.0[segment].get_or_init(|| slots);
        }
        Ok(())
    }

    /// `fill` sets every field that an earlier item may have left, before readers can see the new one.
    #[inline]
    pub fn insert(&mut self, fill: impl FnOnce(&T)) -> u32 {
        let reused = self.free.pop();
        let index = reused.unwrap_or(self.used);
        self.used += u32::from(reused.is_none());
        self.len += 1;
        let Slot { generation, item } = self.slot(index);
        fill(item);
        generation.set(if reused.is_some() { generation.get() + 1 } else { self.first_generation });
        index
    }

    #[inline]
    pub fn release(&mut self, index: u32) {
        let generation = &self.slot(index).generation;
        generation.set(generation.get().wrapping_add(1));
        // An index that has used up its generations is retired.
        if generation.get() != 0 {
            self.free.push(index);
        }
        self.len -= 1;
    }
}

impl<T> Slab<T> {
    #[inline]
    fn slot(&self, index: u32) -> &Slot<T> {
        self.slots.slot(index).expect("the index has been reserved")
    }

    #[inline]
    pub fn id(&self, index: u32) -> u64 {
        self.slot(index).id(index).expect("the index is taken")
    }

    #[inline]
    pub fn find(&self, id: u64) -> Option<u32> {
        self.slots.has(id).then_some(id as u32)
    }

    /// Every index, free ones included.
    pub fn all_indices(&self) -> Range<u32> {
        0..self.used
    }

    #[inline]
    pub fn is_taken(&self, index: u32) -> bool {
        self.slots.get(index).is_some()
    }

    pub fn indices(&self) -> impl Iterator<Item = u32> {
        self.all_indices().filter(|&index| self.is_taken(index))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.used as usize * size_of::<Slot<T>>() + size_of_val(&*self.free)
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.slot(index).item
    }
}

#[test]
fn an_index_is_retired_before_its_ids_repeat() {
    let mut slab = Slab::<()> { first_generation: u32::MAX - 2, ..Slab::default() };
    let indices = [(); 3].map(|()| {
        slab.reserve().unwrap();
        let index = slab.insert(|()| {});
        let id = slab.id(index);
        assert_eq!(slab.find(id), Some(index));
        slab.release(index);
        assert_eq!((slab.find(id), slab.find(id.wrapping_add(1 << 32))), (None, None));
        index
    });
    assert_eq!(indices, [0, 0, 1]);
}
