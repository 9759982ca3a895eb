//! AArch64. Of the instructions used here, only `nop`, `b` and `bl` may change while another thread runs them, so
//! a conditional branch that may be retargeted leads to a `b` in the block's tail.

use std::arch::naked_asm;
use std::mem::offset_of;

use object::elf;

use super::{Form, StubData};
use crate::ReferenceKind;

const NOP: u32 = 0xd503_201f;
const B: u32 = 0x1400_0000;

pub const ALIGNMENT: usize = 4;
pub const JUMP_REACH: u64 = 128 << 20;
pub const LARGEST_SPACE: usize = JUMP_REACH as usize;

pub const JUMP: [u8; 4] = B.to_le_bytes();
pub const JUMP_FIELD: usize = 0;
pub const JUMP_WORD: [u8; 8] = pair(B, NOP).to_le_bytes();
pub const ENTRY_WORD: [u8; 8] = pair(NOP, NOP).to_le_bytes();
/// The no-op that a host emits at a resume point.
pub const RESUME_POINT: [u8; 4] = NOP.to_le_bytes();

/// `adrp x16, data; add x16, x16, :lo12:data; ldr x17, [x16, jump]; br x17`
pub const STUB: [u8; 16] = {
    let load = 0xf940_0211 | (offset_of!(StubData, jump) as u32 / 8) << 10;
    (pair(0x9000_0010, 0x9100_0210) as u128 | (pair(load, 0xd61f_0220) as u128) << 64).to_le_bytes()
};
pub const STUB_FIELD: usize = 0;

/// The bytes that tell a resume point from a jump.
pub type Switch = [u8; 4];
/// The last is the stack pointer.
pub type Registers = [u64; 32];

const fn pair(first: u32, second: u32) -> u64 {
    first as u64 | (second as u64) << 32
}

impl Form {
    /// It serves for `bl` too.
    pub const JUMP: Self = Self::new(elf::R_AARCH64_JUMP26, 0);
}

/// Makes a jump do nothing, and gives what restores it.
pub fn disarm(jump: &mut [u8]) -> Switch {
    let mut switch = RESUME_POINT;
    jump[..4].swap_with_slice(&mut switch);
    switch
}

/// From the start of a jump.
pub fn jump_distance(field: u32) -> isize {
    ((field << 6) as i32 >> 4) as isize
}

#[inline]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nostack, nomem, preserves_flags))
    };
}

pub fn field_size(kind: ReferenceKind) -> usize {
    if matches!(kind, ReferenceKind::Absolute | ReferenceKind::Relative) { 8 } else { 4 }
}

/// The form of the field that ends `code`, if the instruction suits the kind.
pub fn form(kind: ReferenceKind, code: &[u8]) -> Option<Form> {
    let (rest, last) = code.split_last_chunk().map(|(rest, last)| (rest, u32::from_le_bytes(*last)))?;
    let relocation = match kind {
        ReferenceKind::Absolute => elf::R_AARCH64_ABS64,
        _ if !code.len().is_multiple_of(ALIGNMENT) => return None,
        ReferenceKind::Relative => {
            let first = u32::from_le_bytes(*rest.last_chunk()?);
            let second = Some(elf::R_AARCH64_ADD_ABS_LO12_NC);
            return (first & 0x9f00_0000 == 0x9000_0000 && last & 0xffc0_0000 == 0x9100_0000)
                .then_some(Form { second, ..Form::new(elf::R_AARCH64_ADR_PREL_PG_HI21, 0) });
        }
        _ if last & 0x7c00_0000 == B => elf::R_AARCH64_JUMP26,
        _ if last & 0xff00_0000 == 0x5400_0000 || last & 0x7e00_0000 == 0x3400_0000 => {
            elf::R_AARCH64_CONDBR19
        }
        _ if last & 0x7e00_0000 == 0x3600_0000 => elf::R_AARCH64_TSTBR14,
        _ => return None,
    };
    Some(Form::new(relocation, 0))
}

/// What `form` expected.
pub fn describe(kind: ReferenceKind) -> &'static str {
    if kind == ReferenceKind::Relative { "an adrp followed by an add" } else { "a direct branch" }
}

pub fn counting_routine() -> u64 {
    let routine = if std::arch::is_aarch64_feature_detected!("sve") { count::<1> } else { count::<0> };
    routine as *const () as u64
}

/// Counts a call to the stub whose data is at `x16`. To ask the host, it links a frame and saves the general and
/// vector registers, and SVE's where the CPU has them.
#[unsafe(naked)]
unsafe extern "C" fn count<const SVE: u8>() {
    naked_asm!(
        ".cfi_startproc",
        // The stub may have been jumped to, so an unwinder must not trust the link register.
        ".cfi_undefined x30",
        ".arch_extension sve",
        // bti c
        "hint #34",
        "stp x0, x1, [sp, #-16]!",
        "add x0, x16, #{remaining}",
        "2:",
        "ldxr x17, [x0]",
        "sub x17, x17, #1",
        "stxr w1, x17, [x0]",
        "cbnz w1, 2b",
        "ldp x0, x1, [sp], #16",
        "sub x17, x17, #1",
        "tbnz x17, #63, 4f",
        "3:",
        "ldr x17, [x16, #{next}]",
        "br x17",
        "4:",
        "stp x29, x30, [sp, #-272]!",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
        "str x\\n, [sp, #16 + 8 * \\n]",
        ".endr",
        "mov x29, sp",
        "add x0, sp, #272",
        "str x0, [sp, #264]",
        "mov x19, x16",
        ".if {sve}",
        "addvl sp, sp, #-32",
        "addvl sp, sp, #-2",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "str p\\n, [sp, #\\n, mul vl]",
        ".endr",
        ".else",
        "sub sp, sp, #512",
        ".endif",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        ".if {sve}",
        "str z\\n, [sp, #2 + \\n, mul vl]",
        ".else",
        "str q\\n, [sp, #16 * \\n]",
        ".endif",
        ".endr",
        "mov x0, x16",
        "add x1, x29, #16",
        "ldr x17, [x16, #{ask}]",
        "blr x17",
        "str x19, [x29, #16 + 8 * 16]",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        ".if {sve}",
        "ldr z\\n, [sp, #2 + \\n, mul vl]",
        ".if \\n < 16",
        "ldr p\\n, [sp, #\\n, mul vl]",
        ".endif",
        ".else",
        "ldr q\\n, [sp, #16 * \\n]",
        ".endif",
        ".endr",
        "mov sp, x29",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
        "ldr x\\n, [sp, #16 + 8 * \\n]",
        ".endr",
        "add sp, sp, #272",
        "b 3b",
        ".cfi_endproc",
        sve = const SVE,
        remaining = const offset_of!(StubData, remaining),
        next = const offset_of!(StubData, next),
        ask = const offset_of!(StubData, ask),
    )
}
