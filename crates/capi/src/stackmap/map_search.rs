//! Finding a map's safepoints.

use super::map::JitcoreStackMap;
use super::safepoint::JitcoreSafepoint;
use crate::arguments::In;
use crate::outputs::Out;

/// Stores the safepoint with this number, in order of address. Returns false past the last.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_get(
    map: In<JitcoreStackMap>,
    index: usize,
    safepoint: Out<JitcoreSafepoint>,
) -> bool {
    safepoint.store_found(map.stack_map().and_then(|map| map.get(index)).map(JitcoreSafepoint::of))
}

/// Stores the safepoint at exactly `address`, or returns false. For a call in code that has a Wasmtime map, false means
/// that no reference is live. Where several LLVM records share an address, a statepoint comes first and the others
/// have the next indices.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_find(
    map: In<JitcoreStackMap>,
    address: u64,
    safepoint: Out<JitcoreSafepoint>,
) -> bool {
    safepoint.store_found(map.stack_map().and_then(|map| JitcoreSafepoint::find(map, address)))
}
