//! `JitcoreEngine`.

use std::sync::Arc;

use jitcore::engine::Engine;

use super::library::{JitcoreLibrary, into_handle};
use super::options::{self, JitcoreOptions};
use crate::arguments::{Growable, Handle, Text};
use crate::guard::{ErrorOut, guard, silence_panics};
use crate::outputs::Out;

/// A set of named libraries, with the settings for compiling and linking.
pub struct JitcoreEngine(pub(super) Arc<Engine>);

/// Creates an engine, which the caller disposes of. `options` may be NULL, and is read during the call only.
///
/// Returns NULL if the options are invalid or no address space can be reserved.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_engine_new(
    options: Growable<JitcoreOptions>,
    error: ErrorOut,
) -> Option<Box<JitcoreEngine>> {
    silence_panics();
    guard(error, || {
        let engine = Engine::with_options(options::convert(&options.read_or_default("options")?)?)?;
        Ok(Some(Box::new(JitcoreEngine(engine.into()))))
    })
}

/// Disposes of an engine that no other thread is using. Its libraries and namespaces live on until their own
/// handles are disposed of. It cannot fail.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_engine_dispose(engine: Option<Box<JitcoreEngine>>) {
    guard(ErrorOut::UNWANTED, || Ok(engine.map(drop)));
}

/// Stores the address of `symbol` in the live library called `library`. Returns a new handle, which keeps that
/// library alive until the caller disposes of it.
///
/// Returns NULL if there is no such library, if it neither defines nor imports the symbol, or if `address` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_lookup(
    engine: Handle<JitcoreEngine>,
    library: Text,
    symbol: Text,
    address: Out<u64>,
    error: ErrorOut,
) -> *mut JitcoreLibrary {
    guard(error, || {
        let engine = &engine.get("engine")?.0;
        let address = address.required("address")?;
        let (library, found) = engine.lookup(library.get("library")?, symbol.get("symbol")?)?;
        address.store(found);
        Ok(into_handle(library))
    })
}
