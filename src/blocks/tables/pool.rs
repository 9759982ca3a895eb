//! Arrays that reuse their free places.

use std::ops::{Index, IndexMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::NONE;

/// Makes room for one more item. Doubling would leave up to half of the memory idle.
#[inline]
pub fn make_room<T>(items: &mut Vec<T>) {
    #[cold]
    fn grow<T>(items: &mut Vec<T>) {
        assert!(items.len() < 1 << 30, "a table of the code cache is full");
        items.reserve_exact(items.len() / 8 + 64);
    }

    if items.len() == items.capacity() {
        grow(items);
    }
}

/// A released item stays readable until its place is reused.
pub struct Pool<T> {
    items: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }
}

impl<T> Pool<T> {
    #[inline]
    pub fn insert(&mut self, item: T) -> u32 {
        if let Some(index) = self.free.pop() {
            self.items[index as usize] = item;
            return index;
        }
        make_room(&mut self.items);
        self.items.push(item);
        self.items.len() as u32 - 1
    }

    #[inline]
    pub fn release(&mut self, index: u32) {
        self.free.push(index);
    }

    pub fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }

    pub fn bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>() + self.free.capacity() * size_of::<u32>()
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

/// A pool whose items have ids that go stale: a generation, odd while the place is taken, above the index.
pub struct Slab<T> {
    places: Vec<(u32, T)>,
    first_free: u32,
    len: usize,
    first_generation: u32,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        // Slabs start far apart, so that one slab's id means nothing to another.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let first_generation = NEXT.fetch_add(0x9e37_79b9, Relaxed) >> 1 | 1;
        Self { places: Vec::new(), first_free: NONE, len: 0, first_generation }
    }
}

impl<T: Vacancy> Slab<T> {
    #[inline]
    pub fn insert(&mut self, item: T) -> u32 {
        self.len += 1;
        let index = self.first_free;
        if let Some(place) = self.places.get_mut(index as usize) {
            self.first_free = *place.1.next_free();
            *place = (place.0 + 1, item);
            return index;
        }
        make_room(&mut self.places);
        self.places.push((self.first_generation, item));
        self.places.len() as u32 - 1
    }

    #[inline]
    pub fn release(&mut self, index: u32) {
        self.len -= 1;
        let (generation, item) = &mut self.places[index as usize];
        *generation = generation.wrapping_add(1);
        // A place that has used up its generations is retired.
        if *generation != 0 {
            *item.next_free() = std::mem::replace(&mut self.first_free, index);
        }
    }

    #[inline]
    pub fn id(&self, index: u32) -> u64 {
        u64::from(self.places[index as usize].0) << 32 | u64::from(index)
    }

    #[inline]
    pub fn find(&self, id: u64) -> Option<u32> {
        let generation = self.places.get(id as u32 as usize)?.0;
        (generation % 2 == 1 && generation == (id >> 32) as u32).then_some(id as u32)
    }

    /// Every index, free ones included.
    pub fn places(&self) -> std::ops::Range<u32> {
        0..self.places.len() as u32
    }

    #[inline]
    pub fn is_taken(&self, index: u32) -> bool {
        self.places[index as usize].0 % 2 == 1
    }

    pub fn indices(&self) -> impl Iterator<Item = u32> {
        self.places().filter(|&index| self.is_taken(index))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.places.capacity() * size_of::<(u32, T)>()
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.places[index as usize].1
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.places[index as usize].1
    }
}

#[test]
fn a_place_is_retired_before_its_ids_repeat() {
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
