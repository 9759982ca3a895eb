//! `JitcoreListing`.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use jitcore_base::error::Result;
use jitcore_blocks::BlockId;
use jitcore_diff::disasm::{Code, Listing};
use jitcore_platform::fork::Lock;

use super::buffer::{self, JitcoreCodeBuffer};
use super::lines::{JitcoreInstruction, room_for};
use super::text::LazyText;
use crate::arguments::{self, array, reference, text};
use crate::blocks::JitcoreCodeCache;
use crate::guard::{guard, guard_growth, silence_panics};
use crate::library::{self, JitcoreLibrary};
use crate::outputs::lend;

/// Disassembled code. It holds copies, so it outlives what it was made from.
pub struct JitcoreListing {
    listing: Listing,
    /// Filled on first use. Its room is taken beforehand, since that call cannot fail.
    lines: Lock<Vec<JitcoreInstruction>>,
    text: LazyText,
}

fn into_handle(listing: Listing) -> Result<*mut JitcoreListing> {
    let lines = Lock::new(room_for(listing.instructions().len())?);
    Ok(Box::into_raw(Box::new(JitcoreListing { listing, lines, text: LazyText::default() })))
}

/// Disassembles `len` bytes that run at `address` on a `JITCORE_CPU_` CPU. Bytes that do not decode become data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_disassemble(
    cpu: u32,
    address: u64,
    data: *const c_void,
    len: usize,
    error: *mut *mut c_char,
) -> *mut JitcoreListing {
    silence_panics();
    // SAFETY: the header's conventions.
    unsafe {
        guard_growth(error, null_mut(), || {
            into_handle(
                Code::new(buffer::read_cpu(cpu)?, address, array(data.cast(), len, "data")?).disassemble()?,
            )
        })
    }
}

/// Disassembles every part of `code`, with its relocations and annotations.
///
/// Fails if parts overlap, a relocation lies outside its part, or there is not exactly one hot part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_disassemble_buffer(
    code: *const JitcoreCodeBuffer,
    error: *mut *mut c_char,
) -> *mut JitcoreListing {
    silence_panics();
    // SAFETY: the header's conventions.
    unsafe { guard_growth(error, null_mut(), || into_handle(buffer::read(code, "code")?.disassemble()?)) }
}

/// Disassembles a linked function, with the library's symbols and safepoints.
///
/// Fails if the library defines no such function, or its object did not record the function's size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_disassemble_function(
    library: *const JitcoreLibrary,
    symbol: *const c_char,
    error: *mut *mut c_char,
) -> *mut JitcoreListing {
    silence_panics();
    // SAFETY: the header's conventions.
    unsafe {
        guard_growth(error, null_mut(), || {
            let library = library::borrow(library).ok_or_else(|| arguments::null("library"))?;
            into_handle(Code::of_function(&library, text(symbol, "symbol")?)?.disassemble()?)
        })
    }
}

/// Disassembles both parts of a block that has not been reclaimed, with its safepoints and the names of the blocks and
/// functions that it leads to. The block must not be freed or patched during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_disassemble_block(
    cache: *mut JitcoreCodeCache,
    block: u64,
    error: *mut *mut c_char,
) -> *mut JitcoreListing {
    // SAFETY: the header's conventions, and the caller's promise about the block.
    unsafe {
        guard_growth(error, null_mut(), || {
            let cache = &arguments::reference(cache, "cache")?.0;
            into_handle(Code::of_block(cache, BlockId(block))?.disassemble()?)
        })
    }
}

/// Disassembles any code in this process, with its registered safepoints and the names of the functions that it leads
/// to. `cold_len` may be 0. The code must not be freed or patched during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_disassemble_in_process(
    hot: *const c_void,
    hot_len: usize,
    cold: *const c_void,
    cold_len: usize,
    error: *mut *mut c_char,
) -> *mut JitcoreListing {
    silence_panics();
    // SAFETY: the header's conventions.
    unsafe {
        guard_growth(error, null_mut(), || {
            let addresses = |bytes: &[u8]| bytes.as_ptr() as u64..bytes.as_ptr_range().end as u64;
            let (hot, cold) = (array(hot.cast(), hot_len, "hot")?, array(cold.cast(), cold_len, "cold")?);
            into_handle(Code::in_process(addresses(hot), addresses(cold))?.disassemble()?)
        })
    }
}

/// The listing's lines, which last as long as it does. Stores how many there are in `*count`.
///
/// Returns NULL, with a count of 0, if `listing` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_listing_instructions(
    listing: *const JitcoreListing,
    count: *mut usize,
) -> *const JitcoreInstruction {
    // SAFETY: the header's conventions.
    unsafe {
        let Some(JitcoreListing { listing, lines, .. }) = listing.as_ref() else { return lend(None, count) };
        let mut lines = lines.lock();
        if lines.is_empty() {
            lines.extend(listing.instructions().map(JitcoreInstruction::of));
        }
        lend(Some(&lines[..]), count)
    }
}

/// The listing as text, with labels, addresses and bytes. It lasts as long as the listing; do not free it.
///
/// Returns NULL if there is no memory for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_listing_text(
    listing: *const JitcoreListing,
    error: *mut *mut c_char,
) -> *const c_char {
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, null(), || {
            reference(listing, "listing").and_then(|handle| handle.text.of(&handle.listing))
        })
    }
}

/// Frees a listing. It cannot fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_listing_dispose(listing: *mut JitcoreListing) {
    if !listing.is_null() {
        // SAFETY: the handle came from `into_handle`.
        drop(unsafe { Box::from_raw(listing) });
    }
}
