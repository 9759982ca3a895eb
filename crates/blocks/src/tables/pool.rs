//! An array that reuses its free places.

use std::ops::{Index, IndexMut};

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;

use super::reserve_free_list;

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
    /// Comes before that many are inserted. It covers their release too.
    #[inline]
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        let new = count.saturating_sub(self.free.len());
        reserve_free_list(&mut self.free, self.items.len() + new)?;
        self.items.try_reserve(new).map_err(|_| no_memory())
    }

    #[inline]
    pub fn insert(&mut self, item: T) -> u32 {
        if let Some(index) = self.free.pop() {
            self.items[index as usize] = item;
            return index;
        }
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
        size_of_val(&*self.items) + size_of_val(&*self.free)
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
