//! `JitcoreNamespaceOptions`.

use std::ffi::{CString, c_char};
use std::sync::Arc;

use jitcore::namespace::Options;
use jitcore::{Engine, Namespace};
use jitcore_base::demangle;
use jitcore_base::error::{Error, ErrorKind, Result};

use super::JitcoreNamespace;
use super::modules::JitcoreSupplier;
use crate::arguments::{Context, Count, Handles, Text};
use crate::error::to_message;
use crate::string::jitcore_string_dispose;

/// The code may use the symbols of the process.
pub const JITCORE_NAMESPACE_PROCESS: u32 = 1;
/// A module may define a function again, and existing callers then reach the new one. It needs `on_failure`.
pub const JITCORE_NAMESPACE_REDEFINABLE: u32 = 2;
/// Only `jitcore_namespace_initialize` runs constructors.
pub const JITCORE_NAMESPACE_DEFER_CONSTRUCTORS: u32 = 4;
/// A module may define any name again. Lookups and later links get the newest, and linked code keeps what it has.
pub const JITCORE_NAMESPACE_SHADOWING: u32 = 8;

/// The resolver has no address for the name. The search goes on, and finds any module that the resolver has added.
pub const JITCORE_RESOLVED_NOTHING: u32 = 0;
/// The resolver has stored the address. The namespace does not remember it, and asks again the next time.
pub const JITCORE_RESOLVED_ADDRESS: u32 = 1;
/// The resolver has failed. So does the lookup, since going on might find another definition than the host's.
pub const JITCORE_RESOLVED_FAILURE: u32 = 2;

/// Like a `JitcoreResolver`, but it returns a `JITCORE_RESOLVED_` constant, and may use the namespace.
pub type JitcoreNamespaceResolver =
    Option<unsafe extern "C" fn(context: Context, name: *const c_char, address: *mut u64) -> u32>;

/// Says what a lazy call does when its function cannot be found, compiled or linked. It returns the address of a
/// function to call in its place, with the same arguments; or 0, and then the call returns 0. The next call tries
/// again. The strings are borrowed for the call, and `jitcore_error_kind` takes the message. It must not throw or
/// `longjmp`, but the function that it returns may.
pub type JitcoreFailureHandler =
    Option<unsafe extern "C" fn(context: Context, name: *const c_char, message: *const c_char) -> u64>;

/// A namespace's settings. Zero the struct, set `size`, then set what you need.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreNamespaceOptions {
    /// `sizeof(JitcoreNamespaceOptions)`.
    pub size: usize,
    /// Names the namespace in messages. The default is `main`.
    pub name: Text,
    /// The code sees the names of these that are not hidden, in this order. They are kept alive.
    pub dependencies: Handles<JitcoreNamespace>,
    /// How many there are.
    pub dependency_count: Count,
    /// Asked for each name that no module defines, before the dependencies, the process and libm.
    pub resolver: JitcoreNamespaceResolver,
    /// Needed by `jitcore_namespace_declare`.
    pub supplier: JitcoreSupplier,
    /// Needed by lazy calls and redefinition.
    pub on_failure: JitcoreFailureHandler,
    /// Passed to the callbacks. It must stay valid while the namespace or any of its code is alive.
    pub context: Context,
    /// `JITCORE_NAMESPACE_` flags.
    pub flags: u32,
}

pub fn create(engine: Arc<Engine>, given: &JitcoreNamespaceOptions) -> Result<Namespace> {
    type Setter = fn(Options) -> Options;
    let flags: [(u32, Setter); _] = [
        (JITCORE_NAMESPACE_PROCESS, Options::process),
        (JITCORE_NAMESPACE_REDEFINABLE, Options::redefinable),
        (JITCORE_NAMESPACE_DEFER_CONSTRUCTORS, Options::defer_constructors),
        (JITCORE_NAMESPACE_SHADOWING, Options::shadowing),
    ];
    if flags.iter().fold(given.flags, |rest, (flag, _)| rest & !flag) != 0 {
        return Err(Error::argument("options->flags has a bit that is not a JITCORE_NAMESPACE_ flag"));
    }
    let chosen = flags.into_iter().filter(|(flag, _)| given.flags & flag != 0);
    let mut options = chosen.fold(Options::default(), |options, (_, set)| set(options));
    if let Some(name) = given.name.optional() {
        options = options.name(name);
    }
    for dependency in given.dependencies.get(given.dependency_count, "options->dependencies")? {
        options = options.dependency(&dependency.get("a dependency")?.namespace);
    }
    let &JitcoreNamespaceOptions { resolver, on_failure, context, .. } = given;
    if let Some(handler) = on_failure {
        options = options.on_failure(move |name, error| {
            let (name, message) = (CString::new(name).unwrap_or_default(), to_message(error));
            // SAFETY: a handler takes two C strings, which it only borrows.
            unsafe {
                let substitute = handler(context, name.as_ptr(), message);
                jitcore_string_dispose(message);
                Some(substitute)
            }
        });
    }
    let namespace = Namespace::new(engine, options)?;
    if let Some(resolver) = resolver {
        namespace.add_generator(move |_, name, _| {
            let (Ok(text), mut address) = (CString::new(name), 0) else { return Ok(None) };
            // SAFETY: a resolver takes a C string, and room for an address.
            match unsafe { resolver(context, text.as_ptr(), &raw mut address) } {
                JITCORE_RESOLVED_NOTHING => Ok(None),
                JITCORE_RESOLVED_ADDRESS => Ok(Some(address)),
                JITCORE_RESOLVED_FAILURE => {
                    Err(ErrorKind::Host(format!("the resolver failed for '{}'", demangle::symbol(name)))
                        .into())
                }
                other => Err(Error::argument(format_args!("{other} is not a JITCORE_RESOLVED_ constant"))),
            }
        });
    }
    Ok(namespace)
}
