//! Getting addresses from a namespace.

use jitcore::namespace::Found;

use super::JitcoreNamespace;
use super::modules::to_group;
use crate::arguments::{Handle, Text};
use crate::guard::{ErrorOut, guard};
use crate::library::{JitcoreLibrary, into_handle};
use crate::outputs::Out;

/// `JitcoreLibrary **library`.
type LibraryOut = Out<*mut JitcoreLibrary>;

fn store(found: Found, address: &Out<u64>, library: &LibraryOut) -> bool {
    address.store(found.address);
    if library.is_wanted() {
        library.store(found.library.map_or(std::ptr::null_mut(), into_handle));
    }
    true
}

/// Stores the address of a name that a module defines or the resolver gives. The module is first compiled and linked,
/// with those that it needs, and their constructors run. For a thread-local variable, the address is the calling
/// thread's instance.
///
/// The address is valid until the module is removed. `*library` gets a handle that keeps it valid even after that, and
/// that the caller disposes of. It gets NULL if the address is one that the host supplied.
///
/// Returns false if the name or one that its code needs is missing, or a module does not compile. A later lookup tries
/// again.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_lookup(
    space: Handle<JitcoreNamespace>,
    name: Text,
    address: Out<u64>,
    library: LibraryOut,
    error: ErrorOut,
) -> bool {
    guard(error, || Ok(store(space.get("space")?.namespace.lookup(name.get("name")?)?, &address, &library)))
}

/// Stores an address for a function that a module defines, and compiles nothing. The first call does the lookup, while
/// other callers wait, and goes on with its arguments intact. A failure goes to the options' `on_failure`.
///
/// The address is a stub's. It is valid while the name is defined, or while the caller holds the handle in `*library`.
/// That handle keeps only the stub alive, and not the function's code.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_lookup_lazy(
    space: Handle<JitcoreNamespace>,
    name: Text,
    address: Out<u64>,
    library: LibraryOut,
    error: ErrorOut,
) -> bool {
    guard(error, || {
        Ok(store(space.get("space")?.namespace.lookup_lazy(name.get("name")?)?, &address, &library))
    })
}

/// Whether a module defines the name. It is false if an argument is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_contains(space: Handle<JitcoreNamespace>, name: Text) -> bool {
    guard(ErrorOut::UNWANTED, || Ok(space.get("space")?.namespace.contains(name.get("name")?)))
}

/// Compiles and links each module of a group and runs its constructors, as a lookup of one of its names would.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_link(
    space: Handle<JitcoreNamespace>,
    group: u64,
    error: ErrorOut,
) -> bool {
    guard(error, || space.get("space")?.namespace.link(to_group(group)?).map(|()| true))
}
