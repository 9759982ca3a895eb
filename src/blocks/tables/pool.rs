//! Arrays that reuse their free places.

use std::ops::{Index, IndexMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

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

/// A pool whose items have ids that go stale: a generation, odd while the place is taken, above the index.
pub struct Slab<T> {
    places: Pool<(u32, T)>,
    first_generation: u32,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        // Slabs start far apart, so that one slab's id means nothing to another.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self { places: Pool::default(), first_generation: NEXT.fetch_add(0x9e37_79b9, Relaxed) >> 1 | 1 }
    }
}

impl<T> Slab<T> {
    #[inline]
    pub fn insert(&mut self, item: T) -> u32 {
        let reused = self.places.free.last().map(|&index| self.places[index].0 + 1);
        self.places.insert((reused.unwrap_or(self.first_generation), item))
    }

    #[inline]
    pub fn release(&mut self, index: u32) {
        let generation = &mut self.places[index].0;
        *generation = generation.wrapping_add(1);
        // A place that has used up its generations is retired.
        if *generation != 0 {
            self.places.release(index);
        }
    }

    #[inline]
    pub fn id(&self, index: u32) -> u64 {
        u64::from(self.places[index].0) << 32 | u64::from(index)
    }

    #[inline]
    pub fn find(&self, id: u64) -> Option<u32> {
        let generation = self.places.items.get(id as u32 as usize)?.0;
        (generation % 2 == 1 && generation == (id >> 32) as u32).then_some(id as u32)
    }

    /// Every index, free ones included.
    pub fn places(&self) -> std::ops::Range<u32> {
        0..self.places.items.len() as u32
    }

    #[inline]
    pub fn is_taken(&self, index: u32) -> bool {
        self.places[index].0 % 2 == 1
    }

    pub fn indices(&self) -> impl Iterator<Item = u32> {
        self.places().filter(|&index| self.is_taken(index))
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn bytes(&self) -> usize {
        self.places.bytes()
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.places[index].1
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.places[index].1
    }
}

#[test]
fn a_place_is_retired_before_its_ids_repeat() {
    let mut slab = Slab { places: Pool::default(), first_generation: u32::MAX - 2 };
    let places = [(); 3].map(|()| {
        let index = slab.insert(());
        let id = slab.id(index);
        assert_eq!(slab.find(id), Some(index));
        slab.release(index);
        assert_eq!((slab.find(id), slab.find(slab.id(index))), (None, None));
        index
    });
    assert_eq!(places, [0, 0, 1]);
}
