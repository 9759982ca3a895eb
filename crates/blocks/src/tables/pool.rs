//! Arrays that reuse their free places.

use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};

use jitcore_base::error::Result;

use super::{Array, NONE, SMALL_BYTES, Window};

/// A released item stays readable until its place is reused.
pub struct Pool<T> {
    items: Array<T>,
    free: Array<u32>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { items: Array::default(), free: Array::default() }
    }
}

impl<T> Pool<T> {
    /// Comes before that many are inserted. It covers their release too.
    #[inline]
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        let len = self.items.len() + count;
        if len <= SMALL_BYTES / 2 / size_of::<T>() || len <= self.items.capacity() {
            return Ok(());
        }
        self.free.reserve(2 * len)?;
        self.items.reserve(len)
    }

    #[inline]
    pub fn insert(&mut self, item: T) -> u32 {
        if let Some(index) = self.free.pop() {
            self.items[index as usize] = item;
            return index;
        }
        self.items.push(item)
    }

    #[inline]
    pub fn release(&mut self, index: u32) {
        self.free.push(index);
    }

    pub fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }

    pub fn bytes(&self) -> usize {
        self.items.bytes() + self.free.bytes()
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.items[index as usize]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.items[index as usize]
    }
}

/// An item of a slab, which lends one of its fields to the list of free places once it is released.
pub trait Vacancy {
    fn next_free(&mut self) -> &mut u32;
}

#[derive(Clone, Copy)]
pub struct Place<T> {
    /// Odd while the place is taken.
    generation: u32,
    pub item: T,
}

impl<T> Place<T> {
    #[inline]
    pub fn is_taken(&self) -> bool {
        self.generation % 2 == 1
    }

    #[inline]
    pub fn id(&self, index: u32) -> u64 {
        u64::from(self.generation) << 32 | u64::from(index)
    }
}

/// A pool whose items have ids that go stale. Through a window, a place that is taken never shows another item.
pub struct Slab<T> {
    places: Array<Place<T>>,
    first_free: u32,
    len: usize,
    first_generation: u32,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        // Slabs start far apart, so that one slab's id means nothing to another.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let first_generation = NEXT.fetch_add(0x9e37_79b9, Relaxed) >> 1 | 1;
        Self { places: Array::default(), first_free: NONE, len: 0, first_generation }
    }
}

impl<T: Vacancy + Copy> Slab<T> {
    pub fn window(&mut self) -> Arc<Window<Place<T>>> {
        self.places.window()
    }

    /// Comes before an insertion. Now and then, `reserve_alongside` is told how many places there may be by next time.
    #[inline(always)]
    pub fn reserve(&mut self, reserve_alongside: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        if (self.first_free as usize) < self.places.len() || !self.places.is_at_step() {
            return Ok(());
        }
        let len = self.places.next_step();
        reserve_alongside(len)?;
        self.places.reserve(len)
    }

    #[inline(always)]
    pub fn insert(&mut self, item: T) -> u32 {
        self.len += 1;
        let index = self.first_free;
        if let Some(place) = self.places.get_mut(index as usize) {
            self.first_free = *place.item.next_free();
            place.item = item;
            fence(Release);
            place.generation += 1;
            return index;
        }
        self.places.push(Place { generation: self.first_generation, item })
    }

    #[inline]
    pub fn release(&mut self, index: u32) {
        self.len -= 1;
        let Place { generation, item } = &mut self.places[index as usize];
        *generation = generation.wrapping_add(1);
        fence(Release);
        // A place that has used up its generations is retired.
        if *generation != 0 {
            *item.next_free() = std::mem::replace(&mut self.first_free, index);
        }
    }

    #[inline]
    pub fn id(&self, index: u32) -> u64 {
        self.places[index as usize].id(index)
    }

    #[inline]
    pub fn find(&self, id: u64) -> Option<u32> {
        let place = self.places.get(id as u32 as usize)?;
        (place.is_taken() && place.generation == (id >> 32) as u32).then_some(id as u32)
    }

    /// Every index, free ones included.
    pub fn places(&self) -> std::ops::Range<u32> {
        0..self.places.len() as u32
    }

    #[inline]
    pub fn is_taken(&self, index: u32) -> bool {
        self.places[index as usize].is_taken()
    }

    pub fn indices(&self) -> impl Iterator<Item = u32> {
        self.places().filter(|&index| self.is_taken(index))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.places.bytes()
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.places[index as usize].item
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.places[index as usize].item
    }
}

#[test]
fn a_place_is_retired_before_its_ids_repeat() {
    #[derive(Clone, Copy)]
    struct Item(u32);

    impl Vacancy for Item {
        fn next_free(&mut self) -> &mut u32 {
            &mut self.0
        }
    }

    let mut slab = Slab { first_generation: u32::MAX - 2, ..Slab::default() };
    let places = [(); 3].map(|()| {
        let index = slab.insert(Item(0));
        let id = slab.id(index);
        assert_eq!(slab.find(id), Some(index));
        slab.release(index);
        assert_eq!((slab.find(id), slab.find(slab.id(index))), (None, None));
        index
    });
    assert_eq!(places, [0, 0, 1]);
}
