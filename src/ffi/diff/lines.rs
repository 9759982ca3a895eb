//! Instructions as C sees them, with the memory that they point into.

use std::ffi::c_char;

use crate::disasm::Instruction;
use crate::error::Result;
use crate::os::allocator::no_memory;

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

#[derive(Default)]
pub struct Lines {
    pub instructions: Vec<JitcoreInstruction>,
    storage: Vec<u8>,
}

// SAFETY: the pointers lead into `storage`.
unsafe impl Send for Lines {}

fn fields(line: &Instruction) -> [&[u8]; 5] {
    [
        &line.bytes[..],
        line.mnemonic.as_bytes(),
        line.operands.as_bytes(),
        line.comment.as_bytes(),
        line.label.as_bytes(),
    ]
}

impl Lines {
    /// Empty, with untouched memory for `lines`.
    pub fn with_room_for<'a>(lines: impl Iterator<Item = &'a Instruction> + Clone) -> Result<Self> {
        let mut empty = Self::default();
        let bytes = lines.clone().flat_map(fields).map(|field| field.len() + 1).sum();
        let reserved = empty.instructions.try_reserve_exact(lines.count());
        reserved.and(empty.storage.try_reserve_exact(bytes)).map_err(|_| no_memory())?;
        Ok(empty)
    }

    pub fn filled<'a>(mut self, lines: impl Iterator<Item = &'a Instruction> + Clone) -> Self {
        for field in lines.clone().flat_map(fields) {
            self.storage.extend_from_slice(field);
            self.storage.push(0);
        }
        let mut next = self.storage.as_ptr();
        let converted = lines.map(|line| {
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
        self.instructions.extend(converted);
        self
    }
}
