//! A standard exception that a library's own `operator new` made would reach the runtime's `operator delete` through
//! its vtable. Names do not tell that from a `throw`, but counts do: each `throw` constructs one object and takes the
//! address of its destructor, and `new` only constructs one.

use jitcore_link::arch::Host;
use jitcore_link::link::Bound;
use jitcore_link::symbols::Name;

use super::harmless::EXCEPTIONS;

/// How many relocations it takes to load an address.
const PER_ADDRESS: usize = if cfg!(target_arch = "aarch64") { 2 } else { 1 };

/// The destructor of a class from outside, of which the library makes more objects than it throws.
pub fn unthrown_exception(link: &Bound<'_, Host>) -> Option<String> {
    let table = link.symbols();
    let mut counts = vec![[0; 2]; table.entries.len()];
    link.references_in_code().for_each(|(id, is_call)| counts[id as usize][usize::from(is_call)] += 1);
    let id = |name: String| table.id(Name::new(name.as_bytes()));
    let count = |name| id(name).map_or([0; 2], |id| counts[id as usize]);
    let all = |[loads, calls]: [usize; 2]| loads + PER_ADDRESS * calls;
    let is_unthrown = |class: &&str| {
        let [vtable, typeinfo] = ["TV", "TI"].map(|kind| format!("_Z{kind}St{class}"));
        let is_own =
            |name: &String| id(name.clone()).is_some_and(|id| table.entries[id as usize].kind.is_some());
        if is_own(&typeinfo) {
            return false;
        }
        let constructors = (0..).zip(&counts).filter(|(_, count)| **count != [0; 2]).filter(|&(id, _)| {
            let member =
                table.name(id).strip_prefix(b"_ZNSt").and_then(|it| it.strip_prefix(class.as_bytes()));
            member.is_some_and(|member| member.starts_with(b"C1"))
        });
        let called: usize = constructors.map(|(_, &count)| all(count)).sum();
        // A constructor that is inlined leaves only the vtable. One that is not also serves derived classes.
        let inlined = if is_own(&format!("_ZNSt{class}C2Ev")) { 0 } else { all(count(vtable)) };
        called + inlined > count(format!("_ZNSt{class}D1Ev"))[0]
    };
    EXCEPTIONS.split(' ').find(is_unthrown).map(|class| format!("_ZNSt{class}D0Ev"))
}
