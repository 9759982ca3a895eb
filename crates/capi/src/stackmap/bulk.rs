//! Many safepoints in one call, for hosts whose calls into C are slow.

use super::map::{JitcoreStackMap, borrow};
use super::safepoint::{JitcoreRoot, JitcoreSafepoint, jitcore_safepoint_roots, jitcore_safepoint_slots};
use crate::arguments::array;
use crate::outputs::{fill, store};

/// As `jitcore_stack_map_get`, for the `count` safepoints from the number `first` on. Returns how many of those there
/// are, which is less than `count` at the end of the map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_get_all(
    map: *const JitcoreStackMap,
    first: usize,
    count: usize,
    safepoints: *mut JitcoreSafepoint,
) -> usize {
    // SAFETY: the header's conventions.
    unsafe {
        let Some(map) = borrow(map) else { return 0 };
        let found = (first..first.saturating_add(count)).map_while(|index| map.get(index));
        fill(safepoints, count, found.map(JitcoreSafepoint::of))
    }
}

/// As `jitcore_stack_map_find`, for each of `count` addresses. Where there is no safepoint, the one stored has a NULL
/// `map`. Returns how many were found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_find_all(
    map: *const JitcoreStackMap,
    addresses: *const u64,
    count: usize,
    safepoints: *mut JitcoreSafepoint,
) -> usize {
    // SAFETY: the header's conventions.
    unsafe {
        let (Some(map), Ok(addresses)) = (borrow(map), array(addresses, count, "addresses")) else {
            return 0;
        };
        let mut found = 0;
        let find = |&address| JitcoreSafepoint::find(map, address).inspect(|_| found += 1);
        fill(safepoints, count, addresses.iter().map(find).map(|it| it.unwrap_or(JitcoreSafepoint::NONE)));
        found
    }
}

/// Puts what `list` gives for each safepoint end to end.
///
/// # Safety
/// The header's conventions.
unsafe fn list_all<T>(
    (safepoints, count): (*const JitcoreSafepoint, usize),
    ends: *mut usize,
    (items, capacity): (*mut T, usize),
    list: impl Fn(&JitcoreSafepoint, *mut T, usize) -> usize,
) -> usize {
    let (mut total, capacity) = (0, if items.is_null() { 0 } else { capacity });
    // SAFETY: the caller's.
    unsafe {
        for (index, safepoint) in array(safepoints, count, "safepoints").into_iter().flatten().enumerate() {
            total += list(safepoint, items.wrapping_add(total), capacity.saturating_sub(total));
            store(if ends.is_null() { ends } else { ends.add(index) }, total);
        }
    }
    total
}

/// As `jitcore_safepoint_roots`, for each of `count` safepoints in turn. `ends[i]` is set to the number of roots up to
/// and including those of safepoint `i`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_safepoint_roots_all(
    safepoints: *const JitcoreSafepoint,
    count: usize,
    ends: *mut usize,
    roots: *mut JitcoreRoot,
    capacity: usize,
) -> usize {
    // SAFETY: the header's conventions.
    unsafe {
        list_all((safepoints, count), ends, (roots, capacity), |safepoint, rest, room| {
            jitcore_safepoint_roots(safepoint, rest, room)
        })
    }
}

/// As `jitcore_safepoint_roots_all`, for the offsets that `jitcore_safepoint_slots` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_safepoint_slots_all(
    safepoints: *const JitcoreSafepoint,
    count: usize,
    ends: *mut usize,
    slots: *mut u64,
    capacity: usize,
) -> usize {
    // SAFETY: the header's conventions.
    unsafe {
        list_all((safepoints, count), ends, (slots, capacity), |safepoint, rest, room| {
            jitcore_safepoint_slots(safepoint, 0, rest, room)
        })
    }
}
