//! `JitcoreLibrary`.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};

use jitcore_link::symbols::SymbolKind;
use jitcore_runtime::library::Library;

use super::arguments::{null, optional_text};
use super::guard::guard;
use super::outputs::fill;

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

/// # Safety
/// The handle is null or live.
#[inline]
pub unsafe fn borrow(handle: *const JitcoreLibrary) -> Option<ManuallyDrop<Library>> {
    // SAFETY: the caller's reference outlasts the borrow, which is never dropped.
    NonNull::new(handle.cast_mut())
        .map(|handle| ManuallyDrop::new(unsafe { Library::from_raw(handle.cast()) }))
}

/// The address of a symbol that the library defines or imports, valid for as long as the library is. For a
/// thread-local variable, it is the calling thread's instance. It takes no lock.
///
/// Returns 0 if there is no such symbol, or if an argument is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_library_symbol(
    library: *const JitcoreLibrary,
    symbol: *const c_char,
) -> u64 {
    // SAFETY: the header's conventions.
    let address = || unsafe { borrow(library)?.address(optional_text(symbol)?) };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(address)).ok().flatten().unwrap_or(0)
}

/// As `jitcore_library_symbol`, for `count` names that lie end to end, each with its NUL. Stores an address or 0 for
/// each, and returns how many were found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_library_find_all(
    library: *const JitcoreLibrary,
    names: *const c_char,
    count: usize,
    addresses: *mut u64,
) -> usize {
    // SAFETY: the header's conventions.
    unsafe {
        guard(null_mut(), 0, || {
            let Some(library) = borrow(library).filter(|_| !names.is_null()) else { return Ok(0) };
            let (mut next, mut found) = (names, 0);
            let find = |_| {
                let name = CStr::from_ptr(next).to_bytes();
                next = next.add(name.len() + 1);
                let address = library.address(name).unwrap_or(0);
                found += usize::from(address != 0);
                address
            };
            fill(addresses, count, (0..count).map(find));
            Ok(found)
        })
    }
}

/// Lists the library's global symbols and imports. Returns 0 if `library` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_library_symbols(
    library: *const JitcoreLibrary,
    symbols: *mut JitcoreSymbolInfo,
    capacity: usize,
) -> usize {
    // SAFETY: the header's conventions.
    unsafe {
        guard(null_mut(), 0, || {
            let library = borrow(library).ok_or_else(|| null("library"))?;
            let all = library.symbols().map(|symbol| JitcoreSymbolInfo {
                name: symbol.name.as_ptr(),
                address: symbol.address,
                size: symbol.size,
                kind: kind_constant(symbol.kind),
                hidden: symbol.hidden,
            });
            Ok(fill(symbols, capacity, all))
        })
    }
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

/// Runs the library's exit handlers and destructors now, and leaves it loaded; they will not run again. It suits a
/// host, such as an interpreter, whose own shutdown comes before the process's and takes away what they call.
///
/// Returns false if a destructor threw. The others have still run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_library_finalize(
    library: *mut JitcoreLibrary,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, false, || borrow(library).ok_or_else(|| null("library"))?.finalize().map(|()| true))
    }
}

/// Releases a handle. Once no handle, dependent library or pending thread-local destructor remains, the library's
/// destructors run, and its memory and its name are freed; no thread may be running its code by then.
///
/// Returns false if a destructor threw. The handle is released all the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_library_dispose(
    library: *mut JitcoreLibrary,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions; the caller gives up its reference.
    unsafe {
        guard(error, false, || {
            borrow(library).map_or(Ok(()), |library| ManuallyDrop::into_inner(library).dispose())?;
            Ok(true)
        })
    }
}
