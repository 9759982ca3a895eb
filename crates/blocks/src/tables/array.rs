//! An array that grows at its end, and that can be read without the cache's lock.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize, fence};

use jitcore_base::error::Result;
use jitcore_base::room::check_room;
use jitcore_platform::pages;

use super::SMALL_BYTES;

/// Below this, faulting pages in together saves less than the call costs.
const LEAST_PREFAULT: usize = 16 << 10;
const MOST_PREFAULT: usize = 256 << 10;

/// Readies memory that is about to be written.
pub fn prefault<T>(room: &[MaybeUninit<T>]) {
    if size_of_val(room) >= LEAST_PREFAULT {
        pages::prefault(room.as_ptr() as usize..room.as_ptr_range().end as usize);
    }
}

/// Most of its capacity is address space that has never been touched.
pub struct Array<T> {
    items: Vec<T>,
    /// How many items the touched memory holds.
    ready: usize,
    /// Memory that a window may still be looking at.
    outgrown: Vec<Vec<T>>,
    window: Option<Arc<Window<T>>>,
}

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ready: 0, outgrown: Vec::new(), window: None }
    }
}

impl<T> Array<T> {
    /// Gives the item's index.
    #[inline(always)]
    pub fn push(&mut self, item: T) -> u32 {
        let index = self.items.len();
        if index == self.ready {
            self.make_room();
        }
        // SAFETY: `ready` is within the capacity.
        unsafe {
            self.items.as_mut_ptr().add(index).write(item);
            self.items.set_len(index + 1);
        }
        index as u32
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.items.pop()
    }

    #[cold]
    fn make_room(&mut self) {
        let len = self.items.len();
        assert!(len < 1 << 30, "a table of the code cache is full");
        if len == self.items.capacity() {
            self.grow(self.capacity_for(len + 1));
        }
        self.ready = self.next_step().min(self.items.capacity());
        prefault(&self.items.spare_capacity_mut()[..self.ready - len]);
    }

    /// Whether the next push takes its slow way, and so may grow.
    #[inline(always)]
    pub fn is_at_step(&self) -> bool {
        self.items.len() == self.ready
    }

    /// How many items that push readies memory for.
    pub fn next_step(&self) -> usize {
        self.items.len() + (self.items.len() / 8).clamp(64, MOST_PREFAULT / size_of::<T>())
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.items.capacity()
    }

    /// Afterwards, it comes to hold `len` items without a large allocation.
    #[cold]
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        let (ample, modest) = (self.capacity_for(len), len + len / 4);
        if ample > self.capacity() && ample * size_of::<T>() > SMALL_BYTES {
            let checked = |capacity: usize| check_room(capacity * size_of::<T>()).map(|()| capacity);
            self.grow(checked(ample).or_else(|_| checked(modest))?);
        }
        Ok(())
    }

    fn capacity_for(&self, len: usize) -> usize {
        let mut capacity = self.capacity().max(if self.window.is_some() { 32 } else { 64 });
        while capacity < len {
            // The allocator cannot move a window's items for nothing, so they move seldom.
            capacity *= match self.window {
                None => 2,
                Some(_) if capacity < 1 << 18 => 16,
                Some(_) => 4,
            };
        }
        capacity
    }

    fn grow(&mut self, capacity: usize) {
        let len = self.items.len();
        if self.window.is_none() && 2 * len > self.capacity() {
            return self.items.reserve_exact(capacity - len);
        }
        let mut items = Vec::with_capacity(capacity);
        let old = self.items.as_ptr_range();
        prefault(&items.spare_capacity_mut()[..len]);
        items.append(&mut self.items);
        let Some(window) = &self.window else { return self.items = items };
        window.start.store(items.as_mut_ptr(), Release);
        window.capacity.store(items.capacity(), Release);
        self.outgrown.push(std::mem::replace(&mut self.items, items));
        fence(Release);
        // SAFETY: the memory is ours, and holds no items.
        unsafe { pages::discard(old.start as usize..old.end as usize) };
    }

    pub fn bytes(&self) -> usize {
        self.ready * size_of::<T>()
    }
}

impl<T: Copy> Array<T> {
    /// The array is still empty.
    pub fn window(&mut self) -> Arc<Window<T>> {
        let window = || Window { start: AtomicPtr::new(std::ptr::null_mut()), capacity: AtomicUsize::new(0) };
        self.window.get_or_insert_with(|| Arc::new(window())).clone()
    }

    /// Fills the array up to `index` with `blank`, if it is shorter.
    #[inline(always)]
    pub fn extend_to(&mut self, index: u32, blank: T) -> &mut T {
        while index as usize >= self.items.len() {
            self.push(blank);
        }
        &mut self.items[index as usize]
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Array<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

/// A view of an array for threads that do not hold the lock.
pub struct Window<T> {
    /// Only ever replaced by a larger allocation, so a capacity that was loaded first fits it.
    start: AtomicPtr<T>,
    capacity: AtomicUsize,
}

impl<T: Copy> Window<T> {
    /// The item, which is torn if a writer was at work on it. Later reads are ordered after this one.
    ///
    /// # Safety
    /// The array is alive, and any bytes make a valid `T`.
    pub unsafe fn read(&self, index: u32) -> Option<T> {
        (self.capacity.load(Acquire) > index as usize).then(|| {
            loop {
                let start = self.start.load(Acquire);
                // SAFETY: the caller's, and the array frees none of its memory.
                let item = unsafe { start.add(index as usize).read_volatile() };
                fence(Acquire);
                if self.start.load(Relaxed) == start {
                    break item;
                }
            }
        })
    }
}
