//! Many safepoints in one call, for hosts whose calls into C are slow.

use super::map::JitcoreStackMap;
use super::safepoint::{JitcoreRoot, JitcoreSafepoint};
use crate::arguments::{Array, Count, In};
use crate::outputs::{OutArray, fill};

/// As `jitcore_stack_map_get`, for the `count` safepoints from the number `first` on. Returns how many of those there
/// are, which is less than `count` at the end of the map.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_get_all(
    map: In<JitcoreStackMap>,
    first: usize,
    count: Count,
    safepoints: OutArray<JitcoreSafepoint>,
) -> usize {
    let Some(map) = map.stack_map() else { return 0 };
    let found = (first..first.saturating_add(count.get())).map_while(|index| map.get(index));
    safepoints.fill(count, found.map(JitcoreSafepoint::of))
}

/// As `jitcore_stack_map_find`, for each of `count` addresses. Where there is no safepoint, the one stored has a NULL
/// `map`. Returns how many were found.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_find_all(
    map: In<JitcoreStackMap>,
    addresses: Array<u64>,
    count: Count,
    safepoints: OutArray<JitcoreSafepoint>,
) -> usize {
    let (Some(map), Ok(addresses)) = (map.stack_map(), addresses.get(count, "addresses")) else {
        return 0;
    };
    let mut found = 0;
    let find = |&address| JitcoreSafepoint::find(map, address).inspect(|_| found += 1);
    safepoints.fill(count, addresses.iter().map(find).map(|it| it.unwrap_or(JitcoreSafepoint::NONE)));
    found
}

/// Puts what `list` gives for each safepoint end to end.
fn list_all<'a, T, Items: Iterator<Item = T>>(
    (safepoints, count): (&'a Array<JitcoreSafepoint>, Count),
    mut ends: OutArray<usize>,
    (mut items, capacity): (OutArray<T>, Count),
    list: impl Fn(&'a JitcoreSafepoint) -> Option<Items>,
) -> usize {
    let (mut total, mut ends, items) = (0, ends.room(count).iter_mut(), items.room(capacity));
    for safepoint in safepoints.get(count, "safepoints").unwrap_or_default() {
        let rest = items.get_mut(total..).unwrap_or_default();
        total += list(safepoint).map_or(0, |found| fill(rest, found));
        if let Some(end) = ends.next() {
            end.write(total);
        }
    }
    total
}

/// As `jitcore_safepoint_roots`, for each of `count` safepoints in turn. `ends[i]` is set to the number of roots up to
/// and including those of safepoint `i`.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_roots_all(
    safepoints: Array<JitcoreSafepoint>,
    count: Count,
    ends: OutArray<usize>,
    roots: OutArray<JitcoreRoot>,
    capacity: Count,
) -> usize {
    list_all((&safepoints, count), ends, (roots, capacity), JitcoreSafepoint::roots)
}

/// As `jitcore_safepoint_roots_all`, for the offsets that `jitcore_safepoint_slots` gives.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_slots_all(
    safepoints: Array<JitcoreSafepoint>,
    count: Count,
    ends: OutArray<usize>,
    slots: OutArray<u64>,
    capacity: Count,
) -> usize {
    list_all((&safepoints, count), ends, (slots, capacity), |safepoint| safepoint.slots(0))
}
