//! The unwind table of code that keeps the frame pointer, with the frame record at the top of its frame.

use super::cpu::FP;

pub const FDE_OFFSET: usize = 24;
/// The DWARF column of the return address.
const RETURN_ADDRESS: u8 = if cfg!(target_arch = "x86_64") { 16 } else { 30 };

/// The caller's stack pointer is 16 above the frame pointer. The return address and its frame pointer lie below it.
const RULES: [u8; 7] = [0x0c, FP as u8, 16, 0x80 | RETURN_ADDRESS, 1, 0x80 | FP as u8, 2];

/// An `.eh_frame` for the `code_len` bytes just before it.
pub fn eh_frame(code_len: u32) -> [u8; 48] {
    let mut table = [0; 48];
    let cie = [20, 0, 0, 0, 0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, RETURN_ADDRESS, 1, 0x1b];
    let fde = [16, 28, (code_len + 32).wrapping_neg(), code_len].map(u32::to_le_bytes);
    let bytes = cie.iter().chain(&RULES).chain(fde.as_flattened());
    table.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
    table
}

/// A `.debug_frame` for code that may be anywhere.
pub fn debug_frame<'a>(all: impl Iterator<Item = &'a std::ops::Range<u64>>) -> Vec<u8> {
    let cie = [20, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 1, 0, 1, 0x78, RETURN_ADDRESS];
    // An entry's first word holds its length, and then the CIE's offset of 0.
    let entries = all.flat_map(|code| [20, code.start, code.end - code.start]).flat_map(u64::to_le_bytes);
    cie.into_iter().chain(RULES).chain([0; 4]).chain(entries).collect()
}
