//! Writing what C asks for. A null pointer means that it is not wanted.

/// # Safety
/// `place` is null or writable.
#[inline]
pub unsafe fn store<T>(place: *mut T, item: T) {
    if !place.is_null() {
        // SAFETY: the caller's.
        unsafe { place.write(item) };
    }
}

/// Stores `item` if there is one, and tells whether there is.
///
/// # Safety
/// As for [`store`].
#[inline]
pub unsafe fn store_found<T>(place: *mut T, item: Option<T>) -> bool {
    // SAFETY: the caller's.
    item.map(|item| unsafe { store(place, item) }).is_some()
}

/// Stores as many `items` as there is room for, and gives how many there are.
///
/// # Safety
/// `array` is null or has room for `capacity` items.
#[inline]
pub unsafe fn fill<T>(array: *mut T, capacity: usize, items: impl Iterator<Item = T>) -> usize {
    let room = if array.is_null() { 0 } else { capacity };
    items.fold(0, |count, item| {
        if count < room {
            // SAFETY: the caller's.
            unsafe { array.add(count).write(item) };
        }
        count + 1
    })
}

/// Lends an array, and stores its length in `*count`.
///
/// # Safety
/// As for [`store`].
pub unsafe fn lend<T>(items: Option<&[T]>, count: *mut usize) -> *const T {
    // SAFETY: the caller's.
    unsafe { store(count, items.map_or(0, <[T]>::len)) };
    items.map_or(std::ptr::null(), <[T]>::as_ptr)
}
