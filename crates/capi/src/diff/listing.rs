//! `JitcoreListing`.

use std::ffi::c_char;

use jitcore_base::error::Result;
use jitcore_blocks::BlockId;
use jitcore_diff::disasm::{Code, Listing};
use jitcore_platform::fork::Lock;

use super::buffer::{self, JitcoreCodeBuffer};
use super::lines::{JitcoreInstruction, room_for};
use super::text::LazyText;
use crate::arguments::{Bytes, Count, Handle, In, Text, null};
use crate::blocks::JitcoreCodeCache;
use crate::guard::{ErrorOut, guard, guard_growth, silence_panics};
use crate::library::JitcoreLibrary;
use crate::outputs::{Out, lend};

/// Disassembled code. It holds copies, so it outlives what it was made from.
pub struct JitcoreListing {
    listing: Listing,
    /// Filled on first use. Its room is taken beforehand, since that call cannot fail.
    lines: Lock<Vec<JitcoreInstruction>>,
    text: LazyText,
}

fn into_handle(listing: Listing) -> Result<Option<Box<JitcoreListing>>> {
    let lines = Lock::new(room_for(listing.instructions().len())?);
    Ok(Some(Box::new(JitcoreListing { listing, lines, text: LazyText::default() })))
}

/// Disassembles `len` bytes that run at `address` on a `JITCORE_CPU_` CPU. Bytes that do not decode become data.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_disassemble(
    cpu: u32,
    address: u64,
    data: Bytes,
    len: Count,
    error: ErrorOut,
) -> Option<Box<JitcoreListing>> {
    silence_panics();
    guard_growth(error, || {
        into_handle(Code::new(buffer::read_cpu(cpu)?, address, data.get(len, "data")?).disassemble()?)
    })
}

/// Disassembles every part of `code`, with its relocations and annotations.
///
/// Fails if parts overlap, a relocation lies outside its part, or there is not exactly one hot part.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_disassemble_buffer(
    code: In<JitcoreCodeBuffer>,
    error: ErrorOut,
) -> Option<Box<JitcoreListing>> {
    silence_panics();
    guard_growth(error, || into_handle(buffer::read(code.get("code")?)?.disassemble()?))
}

/// Disassembles a linked function, with the library's symbols and safepoints.
///
/// Fails if the library defines no such function, or its object did not record the function's size.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_disassemble_function(
    library: In<JitcoreLibrary>,
    symbol: Text,
    error: ErrorOut,
) -> Option<Box<JitcoreListing>> {
    silence_panics();
    guard_growth(error, || {
        let library = library.library().ok_or_else(|| null("library"))?;
        into_handle(Code::of_function(&library, symbol.get("symbol")?)?.disassemble()?)
    })
}

/// Disassembles both parts of a block that has not been reclaimed, with its safepoints and the names of the blocks and
/// functions that it leads to. The block must not be freed or patched during the call.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_disassemble_block(
    cache: Handle<JitcoreCodeCache>,
    block: u64,
    error: ErrorOut,
) -> Option<Box<JitcoreListing>> {
    guard_growth(error, || {
        let cache = &cache.get("cache")?.0;
        // SAFETY: this function's comment forbids freeing or patching the block meanwhile.
        into_handle(unsafe { Code::of_block(cache, BlockId(block)) }?.disassemble()?)
    })
}

/// Disassembles any code in this process, with its registered safepoints and the names of the functions that it leads
/// to. `cold_len` may be 0. The code must not be freed or patched during the call.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_disassemble_in_process(
    hot: Bytes,
    hot_len: Count,
    cold: Bytes,
    cold_len: Count,
    error: ErrorOut,
) -> Option<Box<JitcoreListing>> {
    silence_panics();
    guard_growth(error, || {
        let addresses = |bytes: &[u8]| bytes.as_ptr() as u64..bytes.as_ptr_range().end as u64;
        let (hot, cold) = (hot.get(hot_len, "hot")?, cold.get(cold_len, "cold")?);
        // SAFETY: the addresses are those of two arguments, which last for the call.
        into_handle(unsafe { Code::in_process(addresses(hot), addresses(cold)) }?.disassemble()?)
    })
}

/// The listing's lines, which last as long as it does. Stores how many there are in `*count`.
///
/// Returns NULL, with a count of 0, if `listing` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_listing_instructions(
    listing: In<JitcoreListing>,
    count: Out<usize>,
) -> *const JitcoreInstruction {
    let Some(JitcoreListing { listing, lines, .. }) = listing.optional() else { return lend(None, count) };
    let mut lines = lines.lock();
    if lines.is_empty() {
        lines.extend(listing.instructions().map(JitcoreInstruction::of));
    }
    lend(Some(&lines[..]), count)
}

/// The listing as text, with labels, addresses and bytes. It lasts as long as the listing; do not free it.
///
/// Returns NULL if there is no memory for it.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_listing_text(listing: In<JitcoreListing>, error: ErrorOut) -> *const c_char {
    guard(error, || listing.get("listing").and_then(|handle| handle.text.of(&handle.listing)))
}

/// Frees a listing. It cannot fail.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_listing_dispose(listing: Option<Box<JitcoreListing>>) {
    drop(listing);
}
