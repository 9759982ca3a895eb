//! `jitcore_link` and its arguments.

use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use jitcore::engine::{Export, Input, Request, Source};
use jitcore_base::error::{Error, Result};
use jitcore_llvm::Language;
use smallvec::SmallVec;

use super::arguments::{array, optional_text, reference, text};
use super::engine::JitcoreEngine;
use super::guard::guard;
use super::library::{JitcoreLibrary, into_handle};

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
    pub data: *const c_void,
    /// The number of bytes at `data`.
    pub len: usize,
    /// Names the input in messages. May be NULL.
    pub label: *const c_char,
}

/// A name and its address.
#[repr(C)]
pub struct JitcoreSymbol {
    /// As the linker spells it.
    pub name: *const c_char,
    /// Read for an import, written for an export.
    pub address: u64,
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
pub unsafe extern "C" fn jitcore_link(
    engine: *mut JitcoreEngine,
    name: *const c_char,
    inputs: *const JitcoreInput,
    input_count: usize,
    imports: *const JitcoreSymbol,
    import_count: usize,
    exports: *mut JitcoreSymbol,
    export_count: usize,
    error: *mut *mut c_char,
) -> *mut JitcoreLibrary {
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, null_mut(), || {
            let (engine, name) = (&reference(engine, "engine")?.0, text(name, "name")?);
            let mut sources = SmallVec::<[_; 8]>::new();
            for input in array(inputs, input_count, "inputs")? {
                sources.push(convert(input)?);
            }
            let mut imported = SmallVec::<[_; 32]>::new();
            for import in array(imports, import_count, "imports")? {
                imported.push((text(import.name, "an import's name")?, import.address));
            }
            let mut exported = SmallVec::<[_; 32]>::new();
            for export in array(exports, export_count, "exports")? {
                exported.push(Export::new(text(export.name, "an export's name")?));
            }
            let library =
                engine.link(&Request { name, inputs: &sources, imports: &imported, exports: &exported })?;
            for (index, export) in exported.iter().enumerate() {
                (*exports.add(index)).address = library.address_by_id(export.symbol.get());
            }
            Ok(into_handle(library))
        })
    }
}

/// # Safety
/// The header's conventions.
#[inline(always)]
pub unsafe fn convert<'a>(input: &JitcoreInput) -> Result<Input<'a>> {
    // SAFETY: the header's conventions.
    let bytes = || unsafe { array(input.data.cast::<u8>(), input.len, "an input's data") };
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
    // SAFETY: as above.
    Ok(Input { source, label: unsafe { optional_text(input.label) }.unwrap_or_default() })
}
