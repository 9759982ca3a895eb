//! Instructions as C sees them.

use std::ffi::c_char;

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;
use jitcore_diff::disasm::Instruction;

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

// SAFETY: the pointers lead into a listing, which does not change.
unsafe impl Send for JitcoreInstruction {}

impl JitcoreInstruction {
    /// `line` is from a `Listing`, where a NUL follows each text.
    pub fn of(line: Instruction<'_>) -> Self {
        Self {
            address: line.address,
            target: line.target.unwrap_or(0),
            bytes: line.bytes.as_ptr(),
            mnemonic: line.mnemonic.as_ptr().cast(),
            operands: line.operands.as_ptr().cast(),
            comment: line.comment.as_ptr().cast(),
            label: line.label.as_ptr().cast(),
            length: line.bytes.len() as u32,
            part: line.part as u32,
            offset: line.offset as u32,
            is_data: line.is_data,
        }
    }
}

/// Empty, with untouched memory for `count` items.
pub fn room_for<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| no_memory())?;
    Ok(items)
}
