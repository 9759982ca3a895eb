//! What is at an address. Everything here is safe in a signal handler, and while other threads link and dispose.

use super::registry;
use crate::library::Library;
use crate::stackmap::{Safepoint, StackMap};
use crate::symbols::FunctionSymbol;

/// What is known about an address.
#[derive(Clone, Copy, Debug)]
pub struct Location<'a> {
    /// The name of the library that it is in. `None` in code that the host placed.
    pub library: Option<&'a [u8]>,
    /// See [`Library::function_at`].
    pub function: Option<FunctionSymbol<'a>>,
    /// The safepoint at exactly this address.
    pub safepoint: Option<Safepoint<'a>>,
    /// What the library's handles point to, or 0.
    pub(crate) handle: usize,
}

/// Calls `visit` if `address` is in a library, or in code with a [`Registration`](super::Registration).
///
/// It takes no lock and allocates nothing. Disposing of the library waits for `visit`, which must not do so itself.
pub fn locate<T>(address: u64, mut visit: impl FnMut(Location<'_>) -> T) -> Option<T> {
    let in_library = Library::with_owner_of(address, |library| {
        let mut visit = |safepoint: Option<Safepoint<'_>>| {
            let (function, handle) = (library.function_at(address), library.as_raw().as_ptr() as usize);
            visit(Location { library: Some(library.name()), function, safepoint, handle })
        };
        with_safepoint(address, |safepoint| visit(Some(safepoint))).unwrap_or_else(|| visit(None))
    });
    in_library.or_else(|| {
        let mut visit = |safepoint: Option<Safepoint<'_>>| {
            visit(Location { library: None, function: None, safepoint, handle: 0 })
        };
        with_safepoint(address, |safepoint| visit(Some(safepoint)))
            .or_else(|| registry::with_map(address, |_| visit(None)))
    })
}

/// Calls `visit` with the safepoint at exactly `address`, if any registered map has one. See [`locate`].
#[inline]
pub fn with_safepoint<T>(address: u64, mut visit: impl FnMut(Safepoint<'_>) -> T) -> Option<T> {
    // A call may be the last instruction of its code, and a patchpoint the first.
    for inside in [address.wrapping_sub(1), address] {
        if let Some(found) = with_map(inside, |map| map.find(address).map(&mut visit)).flatten() {
            return Some(found);
        }
    }
    None
}

/// Calls `visit` with the map for the code at `address`.
#[inline(always)]
pub(super) fn with_map<T>(address: u64, mut visit: impl FnMut(&StackMap<'_>) -> T) -> Option<T> {
    let in_library = Library::with_owner_of(address, |library| library.stack_map_at(address).map(&mut visit));
    in_library.flatten().or_else(|| registry::with_map(address, |map| visit(map)))
}
