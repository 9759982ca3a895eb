//! `JitcoreLibrary`.

use std::ffi::c_char;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use jitcore_link::symbols::SymbolKind;
use jitcore_runtime::library::Library;

use crate::arguments::{Count, Handle, In, Text, Texts, null};
use crate::guard::{ErrorOut, guard};
use crate::outputs::OutArray;

/// A handle that keeps a linked library alive.
pub struct JitcoreLibrary {
    _opaque: (),
}

/// Code.
pub const JITCORE_SYMBOL_FUNCTION: u32 = 0;
/// A variable or a constant.
pub const JITCORE_SYMBOL_DATA: u32 = 1;
/// A thread-local variable. Its address is the calling thread's instance.
pub const JITCORE_SYMBOL_THREAD_LOCAL: u32 = 2;
/// A number rather than a place in the library.
pub const JITCORE_SYMBOL_ABSOLUTE: u32 = 3;
/// An address that the host imported.
pub const JITCORE_SYMBOL_IMPORT: u32 = 4;

/// A symbol that a library defines.
#[repr(C)]
pub struct JitcoreSymbolInfo {
    /// Valid for as long as the library is.
    pub name: *const c_char,
    /// Where it is.
    pub address: u64,
    /// In bytes; 0 when unknown.
    pub size: u64,
    /// A `JITCORE_SYMBOL_` constant.
    pub kind: u32,
    /// A hidden symbol can be looked up, but dependent libraries cannot link to it.
    pub hidden: bool,
}

#[inline]
pub fn into_handle(library: Library) -> *mut JitcoreLibrary {
    ManuallyDrop::new(library).as_raw().as_ptr().cast()
}

impl In<JitcoreLibrary> {
    #[inline]
    pub fn library(&self) -> Option<ManuallyDrop<Library>> {
        let handle = NonNull::new(self.as_ptr().cast_mut())?;
        // SAFETY: the handle came from `into_handle`. Its reference stays with C, since this copy is not dropped.
        Some(ManuallyDrop::new(unsafe { Library::from_raw(handle.cast()) }))
    }
}

/// The address of a symbol that the library defines or imports, valid for as long as the library is. For a
/// thread-local variable, it is the calling thread's instance. It takes no lock.
///
/// Returns 0 if there is no such symbol, or if an argument is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_symbol(library: In<JitcoreLibrary>, symbol: Text) -> u64 {
    let address = || library.library()?.address(symbol.optional()?);
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(address)).ok().flatten().unwrap_or(0)
}

/// As `jitcore_library_symbol`, for `count` names that lie end to end, each with its NUL. Stores an address or 0 for
/// each, and returns how many were found.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_find_all(
    library: In<JitcoreLibrary>,
    names: Texts,
    count: Count,
    addresses: OutArray<u64>,
) -> usize {
    guard(ErrorOut::UNWANTED, || {
        let (Some(library), Some(names)) = (library.library(), names.optional(count)) else { return Ok(0) };
        let mut found = 0;
        addresses.fill(
            count,
            names.map(|name| library.address(name).inspect(|&it| found += usize::from(it != 0)).unwrap_or(0)),
        );
        Ok(found)
    })
}

/// Lists the library's global symbols and imports. Returns 0 if `library` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_symbols(
    library: In<JitcoreLibrary>,
    symbols: OutArray<JitcoreSymbolInfo>,
    capacity: Count,
) -> usize {
    guard(ErrorOut::UNWANTED, || {
        let library = library.library().ok_or_else(|| null("library"))?;
        let all = library.symbols().map(|symbol| JitcoreSymbolInfo {
            name: symbol.name.as_ptr(),
            address: symbol.address,
            size: symbol.size,
            kind: kind_constant(symbol.kind),
            hidden: symbol.hidden,
        });
        Ok(symbols.fill(capacity, all))
    })
}

fn kind_constant(kind: SymbolKind) -> u32 {
    match kind {
        SymbolKind::Function => JITCORE_SYMBOL_FUNCTION,
        SymbolKind::Data => JITCORE_SYMBOL_DATA,
        SymbolKind::ThreadLocal => JITCORE_SYMBOL_THREAD_LOCAL,
        SymbolKind::Absolute => JITCORE_SYMBOL_ABSOLUTE,
        SymbolKind::Import => JITCORE_SYMBOL_IMPORT,
    }
}

/// Runs the library's exit handlers and destructors now, and leaves it loaded; they will not run again. Use it in a
/// host, such as an interpreter, that shuts down before the process exits and whose functions the destructors call.
///
/// Returns false if a destructor threw. The others have still run.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_finalize(library: Handle<JitcoreLibrary>, error: ErrorOut) -> bool {
    guard(error, || library.library().ok_or_else(|| null("library"))?.finalize().map(|()| true))
}

/// Releases a handle. Once no handle, dependent library or pending thread-local destructor remains, the library's
/// destructors run, and its memory and its name are freed; no thread may be running its code by then.
///
/// Returns false if a destructor threw. The handle is released all the same.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_dispose(library: Handle<JitcoreLibrary>, error: ErrorOut) -> bool {
    guard(error, || {
        library.library().map_or(Ok(()), |library| ManuallyDrop::into_inner(library).dispose())?;
        Ok(true)
    })
}
