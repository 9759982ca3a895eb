//! `JitcoreListing`.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

use once_cell::race::OnceBox;

use super::buffer::{self, JitcoreCodeBuffer};
use crate::blocks::BlockId;
use crate::disasm::{Code, Instruction, Listing};
use crate::error::Result;
use crate::ffi::arguments::{self, array, text};
use crate::ffi::blocks::JitcoreCodeCache;
use crate::ffi::guard::{guard, guard_growth, silence_panics};
use crate::ffi::library::{self, JitcoreLibrary};
use crate::ffi::outputs::lend;

/// Disassembled code. It holds copies, so it outlives what it was made from.
pub struct JitcoreListing {
    listing: Listing,
    lines: OnceBox<Lines>,
    text: OnceBox<CString>,
}

/// One line of a listing. Its pointers are never NULL, and last as long as the handle that it came from.
#[repr(C)]
pub struct JitcoreInstruction {
    /// Where it runs.
    pub address: u64,
    /// The address that an operand leads to, or 0.
    pub target: u64,
    /// Its encoding.
    pub bytes: *const u8,
    /// With any prefixes. Data starts with a dot.
    pub mnemonic: *const c_char,
    /// With a name in place of a relocated operand.
    pub operands: *const c_char,
    /// Targets, relocations, notes and safepoints.
    pub comment: *const c_char,
    /// The symbols that start here.
    pub label: *const c_char,
    /// In bytes.
    pub length: u32,
    /// The index of its part.
    pub part: u32,
    /// From the start of its part.
    pub offset: u32,
    /// Whether it is anything but a decoded instruction.
    pub is_data: bool,
}

/// Instructions as C sees them, with the memory that they point into.
pub struct Lines {
    pub instructions: Vec<JitcoreInstruction>,
    _storage: Vec<u8>,
}

impl Lines {
    pub fn new<'a>(lines: impl Iterator<Item = &'a Instruction> + Clone) -> Self {
        let fields = |line: &'a Instruction| {
            [
                &line.bytes[..],
                line.mnemonic.as_bytes(),
                line.operands.as_bytes(),
                line.comment.as_bytes(),
                line.label.as_bytes(),
            ]
        };
        let mut storage =
            Vec::with_capacity(lines.clone().flat_map(fields).map(|field| field.len() + 1).sum());
        for field in lines.clone().flat_map(fields) {
            storage.extend_from_slice(field);
            storage.push(0);
        }
        let mut next = storage.as_ptr();
        let instructions = lines.map(|line| {
            let [bytes, mnemonic, operands, comment, label] = fields(line).map(|field| {
                let after = next.wrapping_add(field.len() + 1);
                std::mem::replace(&mut next, after).cast::<c_char>()
            });
            JitcoreInstruction {
                address: line.address,
                target: line.target.unwrap_or(0),
                bytes: bytes.cast(),
                mnemonic,
                operands,
                comment,
                label,
                length: line.bytes.len() as u32,
                part: line.part as u32,
                offset: line.offset as u32,
                is_data: line.is_data,
            }
        });
        Self { instructions: instructions.collect(), _storage: storage }
    }
}

/// The text of `value`, made on first use.
pub fn lazy_text(text: &OnceBox<CString>, value: &impl ToString) -> *const c_char {
    text.get_or_init(|| Box::new(CString::new(value.to_string()).unwrap_or_default())).as_ptr()
}

fn into_handle(listing: Listing) -> Result<*mut JitcoreListing> {
    Ok(Box::into_raw(Box::new(JitcoreListing { listing, lines: OnceBox::new(), text: OnceBox::new() })))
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
        let lines = listing.as_ref().map(|JitcoreListing { listing, lines, .. }| {
            lines.get_or_init(|| Box::new(Lines::new(listing.instructions.iter())))
        });
        lend(lines.map(|lines| &lines.instructions[..]), count)
    }
}

/// The listing as text, with labels, addresses and bytes. It lasts as long as the listing; do not free it.
///
/// Returns NULL if `listing` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_listing_text(listing: *const JitcoreListing) -> *const c_char {
    // SAFETY: the header's conventions.
    unsafe {
        guard(null_mut(), null(), || {
            Ok(listing.as_ref().map_or(null(), |handle| lazy_text(&handle.text, &handle.listing)))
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
