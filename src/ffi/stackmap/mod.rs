//! The C functions for `stackmap` and `roots`.

mod build;
mod locate;
mod map;
mod registration;
mod safepoint;
mod walk;

pub use self::map::read_format;

/// Stores as many `items` as there is room for, and gives how many there are. A null `array` has no room.
///
/// # Safety
/// `array` is null or has room for `capacity` items.
unsafe fn fill<T>(array: *mut T, capacity: usize, items: impl Iterator<Item = T>) -> usize {
    let mut count = 0;
    for item in items {
        if count < capacity && !array.is_null() {
            // SAFETY: the caller's.
            unsafe { array.add(count).write(item) };
        }
        count += 1;
    }
    count
}

/// Stores `item` if there is one and `place` is not null, and tells whether there is one.
///
/// # Safety
/// `place` is null or writable.
#[inline]
unsafe fn store<T>(place: *mut T, item: Option<T>) -> bool {
    // SAFETY: the caller's.
    unsafe { fill(place, 1, item.into_iter()) == 1 }
}
