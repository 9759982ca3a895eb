//! `jitcore_link` and its arguments.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use jitcore::engine::{Export, Input, Request, Source};
use jitcore_base::error::{Error, Result};
use jitcore_compile::Language;
use smallvec::SmallVec;

use super::engine::JitcoreEngine;
use super::library::{JitcoreLibrary, into_handle};
use crate::arguments::{Array, Bytes, Count, Handle, InOutArray, Text};
use crate::guard::{ErrorOut, guard};

/// LLVM IR, as text or bitcode. Text needs no final NUL.
pub const JITCORE_INPUT_IR: u32 = 0;
/// Native assembly text, in GNU syntax.
pub const JITCORE_INPUT_ASSEMBLY: u32 = 1;
/// The bytes of an ELF object or an archive, at any alignment.
pub const JITCORE_INPUT_OBJECT: u32 = 2;
/// The name of a live library in this engine, to link against and keep alive.
pub const JITCORE_INPUT_LIBRARY: u32 = 3;
/// No data: lets the code see the symbols of the process.
pub const JITCORE_INPUT_PROCESS: u32 = 4;
/// The path of an object, an archive or a shared library, or a `.ll`, `.bc` or `.s` file; or the soname of a
/// shared library.
pub const JITCORE_INPUT_FILE: u32 = 5;

/// One input to a link. Its bytes are borrowed for the call only.
#[repr(C)]
pub struct JitcoreInput {
    /// A `JITCORE_INPUT_` constant.
    pub kind: u32,
    /// What `kind` says. A name or a path needs no final NUL.
    pub data: Bytes,
    /// The number of bytes at `data`.
    pub len: Count,
    /// Names the input in messages. May be NULL.
    pub label: Text,
}

/// A name and its address.
#[repr(C)]
pub struct JitcoreSymbol {
    /// As the linker spells it.
    pub name: Text,
    /// Read for an import, written for an export.
    pub address: Cell<u64>,
}

/// Links `inputs` into a library called `name`, runs its constructors, and fills in the address of each export.
/// Returns a handle, which the caller disposes of. Threads may link at once, and a constructor may itself link.
///
/// A symbol is looked for in the library's own objects, archives and `imports`; then in its libraries and shared
/// libraries, in the order given; then in the process, if that is an input; then among the functions that
/// compilers call on their own; and last through the engine's resolver. An export must be defined or imported,
/// and loads an archive member if need be.
///
/// Returns NULL, with the engine and `exports` unchanged, if an input is bad, a symbol is undefined or defined
/// twice, or the name is in use.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_link(
    engine: Handle<JitcoreEngine>,
    name: Text,
    inputs: Array<JitcoreInput>,
    input_count: Count,
    imports: Array<JitcoreSymbol>,
    import_count: Count,
    exports: InOutArray<JitcoreSymbol>,
    export_count: Count,
    error: ErrorOut,
) -> *mut JitcoreLibrary {
    guard(error, || {
        let (engine, name) = (&engine.get("engine")?.0, name.get("name")?);
        let mut sources = SmallVec::<[_; 8]>::new();
        for input in inputs.get(input_count, "inputs")? {
            sources.push(convert(input)?);
        }
        let mut imported = SmallVec::<[_; 32]>::new();
        for import in imports.get(import_count, "imports")? {
            imported.push((import.name.get("an import's name")?, import.address.get()));
        }
        let exports = exports.get(export_count, "exports")?;
        let mut exported = SmallVec::<[_; 32]>::new();
        for export in exports {
            exported.push(Export::new(export.name.get("an export's name")?));
        }
        let request = Request { name, inputs: &sources, imports: &imported, exports: &exported };
        // SAFETY: the header gives linked code all the rights of the process, so the host vouches for it.
        let library = unsafe { engine.link(&request) }?;
        for (given, export) in exports.iter().zip(&exported) {
            given.address.set(library.address_by_id(export.symbol.get()));
        }
        Ok(into_handle(library))
    })
}

#[inline(always)]
pub fn convert(input: &JitcoreInput) -> Result<Input<'_>> {
    let bytes = || input.data.get(input.len, "an input's data");
    // C programmers often count the NUL.
    let name = || bytes().map(|name| name.strip_suffix(b"\0").unwrap_or(name));
    let source = match input.kind {
        JITCORE_INPUT_OBJECT => Source::Object(bytes()?),
        JITCORE_INPUT_LIBRARY => Source::Library(name()?),
        JITCORE_INPUT_PROCESS => Source::Process,
        JITCORE_INPUT_FILE => Source::File(OsStr::from_bytes(name()?).as_ref()),
        JITCORE_INPUT_IR => Source::Code(Language::Ir, bytes()?),
        JITCORE_INPUT_ASSEMBLY => Source::Code(Language::Assembly, bytes()?),
        kind => return Err(Error::argument(format_args!("{kind} is not a known input kind"))),
    };
    Ok(Input { source, label: input.label.optional().unwrap_or_default() })
}
