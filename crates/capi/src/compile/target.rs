//! `jitcore_engine_target`.

use std::ffi::c_char;

use jitcore_base::error::Error;

use crate::arguments::Handle;
use crate::engine::JitcoreEngine;
use crate::guard::{ErrorOut, guard};
use crate::string::to_c_string;

/// For a module's `target triple`.
pub const JITCORE_PROPERTY_TRIPLE: u32 = 0;
/// For a module's `target datalayout`.
pub const JITCORE_PROPERTY_DATA_LAYOUT: u32 = 1;
/// The CPU that code is generated for.
pub const JITCORE_PROPERTY_CPU: u32 = 2;
/// The features that are added to and taken from that CPU's.
pub const JITCORE_PROPERTY_FEATURES: u32 = 3;
/// The major version of the LLVM in use, in decimal, or 0 if there is none.
pub const JITCORE_PROPERTY_LLVM_VERSION: u32 = 4;

/// One `JITCORE_PROPERTY_` of what the engine compiles IR for. The caller frees it with
/// jitcore_string_dispose. This starts LLVM if need be.
///
/// Returns NULL if there is no compiler, or if it does not know the engine's CPU or features.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_engine_target(
    engine: Handle<JitcoreEngine>,
    property: u32,
    error: ErrorOut,
) -> *mut c_char {
    guard(error, || {
        let target = engine.get("engine")?.0.compiler().target()?;
        Ok(to_c_string(match property {
            JITCORE_PROPERTY_TRIPLE => target.triple,
            JITCORE_PROPERTY_DATA_LAYOUT => target.data_layout,
            JITCORE_PROPERTY_CPU => target.cpu,
            JITCORE_PROPERTY_FEATURES => target.features,
            JITCORE_PROPERTY_LLVM_VERSION => target.llvm_version.to_string(),
            _ => {
                return Err(Error::argument(format_args!("{property} is not a JITCORE_PROPERTY_ constant")));
            }
        }))
    })
}
