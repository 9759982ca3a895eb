//! Writing Wasmtime's format.

use jitcore_base::error::Error;
use jitcore_base::room::check_room;
use jitcore_stackmap::wasmtime::Builder;

use crate::arguments::{Array, Count};
use crate::guard::{ErrorOut, guard};
use crate::outputs::OutBytes;

/// One call, for `jitcore_stack_map_build`.
#[repr(C)]
pub struct JitcoreStackMapEntry {
    /// The return address, from the start of the code.
    pub pc: u32,
    /// The bytes from the stack pointer to the frame pointer.
    pub frame_size: u32,
    /// The offsets of the live 32-bit slots from the stack pointer: multiples of 4, in any order.
    pub slots: Array<u32>,
    /// How many there are. An entry with no slots is left out of the section.
    pub slot_count: Count,
}

/// Writes a section in Wasmtime's format from entries with ascending pcs, and returns its size. A first call with a
/// `capacity` of 0 gives the size to allocate.
///
/// Returns 0 on failure, which includes any other `capacity` that is too small or has a NULL `section`.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_stack_map_build(
    entries: Array<JitcoreStackMapEntry>,
    entry_count: Count,
    section: OutBytes,
    capacity: Count,
    error: ErrorOut,
) -> usize {
    guard(error, || {
        let mut builder = Builder::new();
        for entry in entries.get(entry_count, "entries")? {
            builder.push(
                entry.pc,
                entry.frame_size,
                entry.slots.get(entry.slot_count, "an entry's slots")?,
            )?;
        }
        check_room(builder.size())?;
        let bytes = builder.finish();
        match capacity.get() {
            0 => {}
            room if room < bytes.len() => {
                return Err(Error::argument(format_args!("the section needs {} bytes", bytes.len())));
            }
            _ => section.copy(capacity, &bytes, "section")?,
        }
        Ok(bytes.len())
    })
}
