//! What is at an address. Everything here is safe in a signal handler, and while other threads link and dispose.

use jitcore_link::symbols::FunctionSymbol;
use jitcore_stackmap::{Safepoint, StackMap};

use super::registry;
use crate::library::Library;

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
    #[doc(hidden)]
    pub handle: usize,
}

/// Calls `visit` if `address` is in a library, or in code with a [`Registration`](super::Registration).
///
/// It takes no lock and allocates nothing. Disposing of the library waits for `visit`, which must not do so itself.
pub fn locate<T>(address: u64, mut visit: impl FnMut(Location<'_>) -> T) -> Option<T> {
    // The library is looked up once, so that the answer is whole even if it comes or goes meanwhile.
    let mut report = |library: Option<&Library>, safepoint: Option<Safepoint<'_>>| {
        visit(Location {
            library: library.map(Library::name),
            function: library.and_then(|library| library.function_at(address)),
            safepoint,
            handle: library.map_or(0, |library| library.as_raw().as_ptr() as usize),
        })
    };
    let in_library = Library::with_owner_of(address, |library| match safepoint_in(library, address) {
        None => with_registered(address, |safepoint| report(Some(library), Some(safepoint)))
            .unwrap_or_else(|| report(Some(library), None)),
        own => report(Some(library), own),
    });
    in_library
        .or_else(|| with_registered(address, |safepoint| report(None, Some(safepoint))))
        .or_else(|| registry::with_map(address, |map| report(None, map.find(address))))
}

/// Calls `visit` with the safepoint at exactly `address`, if any registered map has one. See [`locate`].
#[inline]
pub fn with_safepoint<T>(address: u64, mut visit: impl FnMut(Safepoint<'_>) -> T) -> Option<T> {
    search(address, |map| map.find(address).map(&mut visit))
}

/// Offers `find` each map that may have a safepoint at `address`, until it answers.
#[inline(always)]
#[doc(hidden)]
pub fn search<T>(address: u64, mut find: impl FnMut(&StackMap<'_>) -> Option<T>) -> Option<T> {
    let in_library = Library::with_owner_of(address, |library| {
        on_either_side(address, |inside| find(library.stack_map_at(inside)?))
    });
    in_library.flatten().or_else(|| search_registered(address, find))
}

/// Tries the code before `address` and then the code at it: a call may be the last instruction of its code, and a
/// patchpoint the first.
#[inline(always)]
fn on_either_side<T>(address: u64, mut find: impl FnMut(u64) -> Option<T>) -> Option<T> {
    for inside in [address.wrapping_sub(1), address] {
        if let found @ Some(_) = find(inside) {
            return found;
        }
    }
    None
}

#[inline(always)]
fn safepoint_in(library: &Library, address: u64) -> Option<Safepoint<'_>> {
    on_either_side(address, |inside| library.stack_map_at(inside)?.find(address))
}

#[inline(always)]
fn with_registered<T>(address: u64, mut visit: impl FnMut(Safepoint<'_>) -> T) -> Option<T> {
    search_registered(address, |map| map.find(address).map(&mut visit))
}

#[inline(always)]
fn search_registered<T>(address: u64, mut find: impl FnMut(&StackMap<'_>) -> Option<T>) -> Option<T> {
    on_either_side(address, |inside| registry::with_map(inside, |map| find(map))?)
}

/// Calls `visit` with the map for the code at `inside`. A registration for part of a library outranks the library's
/// map, unless that has a safepoint at `pc`.
pub(super) fn with_map<T>(inside: u64, pc: u64, mut visit: impl FnMut(&StackMap<'_>) -> T) -> Option<T> {
    let in_library = Library::with_owner_of(inside, |library| {
        let own = library.stack_map_at(inside)?;
        let registered = own.position(pc).is_none().then(|| registry::with_map(inside, |map| visit(map)));
        Some(registered.flatten().unwrap_or_else(|| visit(own)))
    });
    in_library.flatten().or_else(|| registry::with_map(inside, |map| visit(map)))
}
