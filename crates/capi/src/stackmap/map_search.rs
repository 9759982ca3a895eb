//! Finding a map's safepoints.

use super::map::{JitcoreStackMap, borrow};
use super::safepoint::JitcoreSafepoint;
use crate::outputs::store_found;

/// Stores the safepoint with this number, in order of address. Returns false past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_get(
    map: *const JitcoreStackMap,
    index: usize,
    safepoint: *mut JitcoreSafepoint,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe { store_found(safepoint, borrow(map).and_then(|map| map.get(index)).map(JitcoreSafepoint::of)) }
}

/// Stores the safepoint at exactly `address`, or returns false. In a Wasmtime map, that means that nothing is live.
/// Where several LLVM records share an address, a statepoint comes first and the others have the next indices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_find(
    map: *const JitcoreStackMap,
    address: u64,
    safepoint: *mut JitcoreSafepoint,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe { store_found(safepoint, borrow(map).and_then(|map| JitcoreSafepoint::find(map, address))) }
}
