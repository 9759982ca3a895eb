//! A standard exception that a library's own `operator new` made would reach the runtime's `operator delete` through
//! its vtable. Names do not tell that from a `throw`, but the relocations do. A `throw` calls
//! `__cxa_allocate_exception`, constructs one object, and takes the address of its destructor. An optimiser may merge
//! either end with that of another `throw`, so one of the two signs is enough.

use jitcore_link::arch::Host;
use jitcore_link::link::Bound;
use jitcore_link::symbols::Name;

use super::harmless::EXCEPTIONS;
use super::is_allocator;

/// How many relocations it takes to load an address.
const PER_ADDRESS: usize = if cfg!(target_arch = "aarch64") { 2 } else { 1 };

/// The deleting destructor of a class from outside, of which the library makes an object that it does not throw.
pub fn unthrown_exception(link: &Bound<'_, Host>) -> Option<String> {
    EXCEPTIONS.split(' ').find(|class| is_unthrown(link, class)).map(|class| format!("_ZNSt{class}D0Ev"))
}

fn is_unthrown(link: &Bound<'_, Host>, class: &str) -> bool {
    let table = link.symbols();
    let id = |name: &str| table.id(Name::new(name.as_bytes()));
    let is_own = |name: String| id(&name).is_some_and(|id| table.entries[id as usize].kind.is_some());
    if is_own(format!("_ZTISt{class}")) {
        return false;
    }
    // A constructor that is inlined leaves only the vtable. One that is not also serves derived classes.
    let vtable = id(&format!("_ZTVSt{class}")).filter(|_| !is_own(format!("_ZNSt{class}C2Ev")));
    let (constructor, destructor) = (format!("_ZNSt{class}C1"), id(&format!("_ZNSt{class}D1Ev")));
    let (allocate, throw) = (id("__cxa_allocate_exception"), id("__cxa_throw"));
    let (mut made, mut thrown, mut has_room, mut always_had_room) = (0, 0, false, true);
    for (id, is_call) in link.references_in_code() {
        let name = table.name(id);
        if Some(id) == vtable || name.starts_with(constructor.as_bytes()) {
            made += if is_call { PER_ADDRESS } else { 1 };
            always_had_room &= has_room;
        } else if is_call || Some(id) == allocate || Some(id) == throw || is_allocator(name) {
            has_room = Some(id) == allocate;
        } else if Some(id) == destructor {
            thrown += 1;
        }
    }
    made > thrown && !(always_had_room && thrown > 0)
}
