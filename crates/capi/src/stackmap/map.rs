//! `JitcoreStackMap`.

use std::ptr::null;

use jitcore_base::error::{Error, Result};
use jitcore_stackmap::{Format, StackMap};

use crate::arguments::{Bytes, Count, In};
use crate::guard::{ErrorOut, guard_growth};
use crate::library::JitcoreLibrary;

/// A checked stack-map section, with an index by address. Reading one takes no lock.
pub struct JitcoreStackMap {
    _opaque: (),
}

/// The contents of a `.wasmtime.stackmap` section.
pub const JITCORE_STACK_MAP_WASMTIME: u32 = 0;
/// The contents of a `.llvm_stackmaps` section, version 3: one table or several.
pub const JITCORE_STACK_MAP_LLVM: u32 = 1;

pub fn read_format(format: u32) -> Result<Format> {
    match format {
        JITCORE_STACK_MAP_WASMTIME => Ok(Format::Wasmtime),
        JITCORE_STACK_MAP_LLVM => Ok(Format::Llvm),
        _ => Err(Error::argument(format_args!("{format} is not a JITCORE_STACK_MAP_ format"))),
    }
}

#[inline]
pub fn as_handle(map: &StackMap<'_>) -> *const JitcoreStackMap {
    std::ptr::from_ref(map).cast()
}

impl In<JitcoreStackMap> {
    #[inline]
    pub fn stack_map(&self) -> Option<&StackMap<'_>> {
        // SAFETY: a `JitcoreStackMap` is only ever a cast `StackMap`.
        unsafe { self.as_ptr().cast::<StackMap<'_>>().as_ref() }
    }
}

/// Checks and indexes a section, without registering it. The bytes are read in place, at any alignment, so they must
/// stay unchanged until the map is disposed of.
///
/// `base` is added to each address in the section. For Wasmtime it is the address of `.text`, or 0 to work with
/// offsets. For a relocated LLVM section it is 0.
///
/// A cut, unsorted or inconsistent section is refused with its offset and cause.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_new(
    format: u32,
    data: Bytes,
    len: Count,
    base: u64,
    error: ErrorOut,
) -> *mut JitcoreStackMap {
    guard_growth(error, || {
        // The map goes on borrowing the bytes, as this function's comment tells the host.
        let map = StackMap::new(read_format(format)?, data.get(len, "data")?, base)?;
        Ok(Box::into_raw(Box::new(map)).cast())
    })
}

/// Frees a map that `jitcore_stack_map_new` made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_dispose(map: *mut JitcoreStackMap) {
    if !map.is_null() {
        // SAFETY: `jitcore_stack_map_new` boxed it, and C gives it up.
        drop(unsafe { Box::from_raw(map.cast::<StackMap<'_>>()) });
    }
}

/// One of the maps that the link registered, or NULL past the last. There is one for all the library's LLVM sections,
/// and one for each Wasmtime section. It belongs to the library.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_stack_map(
    library: In<JitcoreLibrary>,
    index: usize,
) -> *const JitcoreStackMap {
    let library = library.library();
    library.and_then(|library| library.stack_maps().nth(index).map(as_handle)).unwrap_or(null())
}

/// The number of safepoints, or 0 if `map` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_count(map: In<JitcoreStackMap>) -> usize {
    map.stack_map().map_or(0, StackMap::len)
}
