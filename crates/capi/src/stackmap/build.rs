//! Writing Wasmtime's format.

use std::ffi::{c_char, c_void};

use jitcore_base::error::Error;
use jitcore_base::room::check_room;
use jitcore_stackmap::wasmtime::Builder;

use crate::arguments::{array, null};
use crate::guard::guard;

/// One call, for `jitcore_stack_map_build`.
#[repr(C)]
pub struct JitcoreStackMapEntry {
    /// The return address, from the start of the code.
    pub pc: u32,
    /// The bytes from the stack pointer to the frame pointer.
    pub frame_size: u32,
    /// The offsets of the live 32-bit slots from the stack pointer: multiples of 4, in any order.
    pub slots: *const u32,
    /// An entry with none is left out.
    pub slot_count: usize,
}

/// Writes a section in Wasmtime's format from entries with ascending pcs, and returns its size. A first call with a
/// `capacity` of 0 gives the size to allocate.
///
/// Returns 0 on failure, which includes any other `capacity` that is too small or has a NULL `section`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_stack_map_build(
    entries: *const JitcoreStackMapEntry,
    entry_count: usize,
    section: *mut c_void,
    capacity: usize,
    error: *mut *mut c_char,
) -> usize {
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, 0, || {
            let mut builder = Builder::new();
            for entry in array(entries, entry_count, "entries")? {
                builder.push(
                    entry.pc,
                    entry.frame_size,
                    array(entry.slots, entry.slot_count, "an entry's slots")?,
                )?;
            }
            check_room(builder.size())?;
            let bytes = builder.finish();
            match capacity {
                0 => {}
                _ if section.is_null() => return Err(null("section")),
                _ if capacity < bytes.len() => {
                    return Err(Error::argument(format_args!("the section needs {} bytes", bytes.len())));
                }
                _ => section.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
            }
            Ok(bytes.len())
        })
    }
}
