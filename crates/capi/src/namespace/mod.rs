//! `JitcoreNamespace`.

mod lookup;
mod modules;
mod options;

use jitcore::Namespace;

use self::modules::JitcoreSupplier;
use self::options::JitcoreNamespaceOptions;
use crate::arguments::{Array, Context, Count, Growable, Handle};
use crate::engine::JitcoreEngine;
use crate::guard::{ErrorOut, guard, guard_growth};
use crate::link::{JitcoreInput, convert};

/// Modules that see each other's names, and are compiled and linked as they are needed.
pub struct JitcoreNamespace {
    namespace: Namespace,
    supplier: JitcoreSupplier,
    context: Context,
}

/// Creates an empty namespace, which the caller disposes of. The engine compiles and links its modules. `options` may
/// be NULL, and is read during the call only.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_new(
    engine: Handle<JitcoreEngine>,
    options: Growable<JitcoreNamespaceOptions>,
    error: ErrorOut,
) -> Option<Box<JitcoreNamespace>> {
    guard(error, || {
        let (engine, given) = (engine.get("engine")?.0.clone(), options.read_or_default("options")?);
        let namespace = options::create(engine, &given)?;
        Ok(Some(Box::new(JitcoreNamespace { namespace, supplier: given.supplier, context: given.context })))
    })
}

/// Disposes of a namespace that no other thread is using. Once no namespace depends on it, every module is removed.
///
/// Returns false if a destructor threw. The handle is released all the same.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_dispose(space: Option<Box<JitcoreNamespace>>, error: ErrorOut) -> bool {
    guard(error, || space.map_or(Ok(()), |space| space.namespace.dispose()).map(|()| true))
}

/// Links `inputs` now, as `jitcore_link` does. Modules that are linked afterwards may use the symbols of all those
/// inputs, including libraries and shared libraries.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_link_against(
    space: Handle<JitcoreNamespace>,
    inputs: Array<JitcoreInput>,
    input_count: Count,
    error: ErrorOut,
) -> bool {
    guard_growth(error, || {
        let inputs = inputs.get(input_count, "inputs")?.iter().map(convert).collect::<Result<Vec<_>, _>>()?;
        let namespace = &space.get("space")?.namespace;
        // SAFETY: the header gives linked code all the rights of the process, so the host vouches for it.
        unsafe { namespace.link_against_inputs(&inputs) }.map(|()| true)
    })
}

/// Links the modules that have constructors or destructors, and runs the constructors that have not run: in the order
/// of adding, but each module after those that it uses.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_initialize(space: Handle<JitcoreNamespace>, error: ErrorOut) -> bool {
    guard(error, || space.get("space")?.namespace.initialize().map(|()| true))
}

/// Does what `jitcore_library_finalize` does for every module, newest first.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_finalize(space: Handle<JitcoreNamespace>, error: ErrorOut) -> bool {
    guard(error, || space.get("space")?.namespace.finalize().map(|()| true))
}
