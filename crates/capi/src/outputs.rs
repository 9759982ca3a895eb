//! Where C wants results. As in `arguments`, each type is a plain pointer that only C can make. Null means that the
//! result is not wanted.

use std::mem::MaybeUninit;

use jitcore_base::error::Result;

use crate::arguments::{Count, checked_size, null};

/// `T *`: null, or room for a `T`.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const UNWANTED: Self = Self(std::ptr::null_mut());

    #[inline]
    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    /// For a result that would be lost otherwise.
    #[inline]
    pub fn required(&self, name: &str) -> Result<&Self> {
        self.is_wanted().then_some(self).ok_or_else(|| null(name))
    }

    #[inline]
    pub fn store(&self, item: T) {
        if self.is_wanted() {
            // SAFETY: an `Out` that is not null has room.
            unsafe { self.0.write(item) };
        }
    }

    /// For a struct that is too large to store whole.
    #[inline]
    pub fn room(&mut self) -> Option<&mut MaybeUninit<T>> {
        // SAFETY: an `Out` that is not null has room, which nothing else uses during the call.
        unsafe { self.0.cast::<MaybeUninit<T>>().as_mut() }
    }

    /// Stores `item` if there is one, and tells whether there is.
    #[inline]
    pub fn store_found(&self, item: Option<T>) -> bool {
        item.map(|item| self.store(item)).is_some()
    }
}

/// Lends an array, and stores its length in `count`.
pub fn lend<T>(items: Option<&[T]>, count: Out<usize>) -> *const T {
    count.store(items.map_or(0, <[T]>::len));
    items.map_or(std::ptr::null(), <[T]>::as_ptr)
}

/// `T *`: null, or room for as many items as its `Count` says.
#[repr(transparent)]
pub struct OutArray<T>(*mut T);

/// `void *`.
pub type OutBytes = OutArray<u8>;

impl<T> OutArray<T> {
    /// A null array has no room.
    #[inline]
    pub fn room(&mut self, capacity: Count) -> &mut [MaybeUninit<T>] {
        if self.0.is_null() {
            return &mut [];
        }
        // A host that knows there is enough may say `SIZE_MAX`.
        let capacity = capacity.get().min(isize::MAX as usize / size_of::<T>());
        // SAFETY: an `OutArray` that is not null has this room, which nothing else uses during the call.
        unsafe { std::slice::from_raw_parts_mut(self.0.cast(), capacity) }
    }

    /// Stores as many `items` as there is room for, and gives how many there are.
    #[inline]
    pub fn fill(mut self, capacity: Count, items: impl Iterator<Item = T>) -> usize {
        fill(self.room(capacity), items)
    }
}

/// As [`OutArray::fill`], for part of an array.
#[inline]
pub fn fill<T>(room: &mut [MaybeUninit<T>], items: impl Iterator<Item = T>) -> usize {
    items.fold(0, |count, item| {
        if let Some(place) = room.get_mut(count) {
            place.write(item);
        }
        count + 1
    })
}

impl OutBytes {
    /// Stores all the `bytes`, which the caller has found to be within `capacity`.
    pub fn copy(mut self, capacity: Count, bytes: &[u8], name: &str) -> Result<()> {
        let room = self.room(capacity).get_mut(..bytes.len()).ok_or_else(|| null(name))?;
        room.write_copy_of_slice(bytes);
        Ok(())
    }
}

/// `T *`, for a struct that can grow: null, or room for as many bytes as the `size_t` that it begins with says.
#[repr(transparent)]
pub struct GrowableOut<T>(*mut T);

impl<T> GrowableOut<T> {
    /// Stores as much as fits of the struct that `make` builds from the size.
    pub fn store(&self, name: &str, make: impl FnOnce(usize) -> T) -> Result<()> {
        // SAFETY: a `GrowableOut` that is not null begins with its size.
        let size =
            checked_size(*unsafe { self.0.cast::<usize>().as_ref() }.ok_or_else(|| null(name))?, name)?;
        let all = make(size);
        // SAFETY: both structs have this many bytes.
        unsafe { self.0.cast::<u8>().copy_from((&raw const all).cast(), size.min(size_of::<T>())) };
        Ok(())
    }
}
