//! `JitcoreEngine`.

use std::ffi::c_char;
use std::ptr::null_mut;

use jitcore::engine::Engine;

use super::arguments::{null, reference, text};
use super::guard::{guard, silence_panics};
use super::library::{JitcoreLibrary, into_handle};
use super::options::{self, JitcoreOptions};

/// A namespace of libraries.
pub struct JitcoreEngine(pub(super) Engine);

/// Creates an engine, which the caller disposes of. `options` may be NULL, and is read during the call only.
///
/// Returns NULL if the options are invalid or no address space can be reserved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_engine_new(
    options: *const JitcoreOptions,
    error: *mut *mut c_char,
) -> *mut JitcoreEngine {
    silence_panics();
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, null_mut(), || {
            let engine = Engine::with_options(options::read(options)?)?;
            Ok(Box::into_raw(Box::new(JitcoreEngine(engine))))
        })
    }
}

/// Disposes of an engine that no other thread is using. Its libraries live on until their own handles are
/// disposed of. It cannot fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_engine_dispose(engine: *mut JitcoreEngine) {
    if !engine.is_null() {
        // SAFETY: the header's conventions.
        unsafe {
            guard(null_mut(), (), || {
                drop(Box::from_raw(engine));
                Ok(())
            });
        }
    }
}

/// Stores the address of `symbol` in the live library called `library`. Returns a new handle, which keeps that
/// library alive until the caller disposes of it.
///
/// Returns NULL if there is no such library, if it neither defines nor imports the symbol, or if `address` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_lookup(
    engine: *mut JitcoreEngine,
    library: *const c_char,
    symbol: *const c_char,
    address: *mut u64,
    error: *mut *mut c_char,
) -> *mut JitcoreLibrary {
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, null_mut(), || {
            let engine = &reference(engine, "engine")?.0;
            if address.is_null() {
                return Err(null("address"));
            }
            let (library, found) = engine.lookup(text(library, "library")?, text(symbol, "symbol")?)?;
            address.write(found);
            Ok(into_handle(library))
        })
    }
}
