//! AArch64. Of the instructions used here, only `nop`, `b` and `bl` may change while another thread runs them, so
//! a conditional branch that may be retargeted leads to a `b` in the block's tail.

use std::arch::naked_asm;
use std::mem::offset_of;

use jitcore_runtime::{for_this_cpu, restore_vector_state, save_vector_state};
use object::elf;

use super::Form;
use crate::ReferenceKind;
use crate::stub_table::{SEGMENT_SIZE, Segment, StubData};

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

pub const PATCH_WINDOW: usize = 8;
pub const MISALIGNED: &str = "is not at a multiple of its size";
/// `b .`
pub const SELF_LOOP: [u8; 4] = JUMP;
/// All of a no-op counts.
pub const NO_OP_HEAD: usize = 4;
/// How many bytes tell a resume point from a jump.
pub const SWITCH_SIZE: usize = 4;

pub type Registers = [u64; 32];
/// These are by a register's number in instructions.
#[rustfmt::skip]
pub const DWARF_NUMBERS: [u8; 32] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
];
pub const STACK_POINTER: usize = 31;
pub const FRAME_POINTER: usize = 29;
pub const KEPT_BY_CALLS: u32 = 0x1ff8_0000;
pub const KEPT_BY_STUBS: u32 = 0x1ffc_ffff;
/// From the counting routine's frame pointer: the saved `Registers`, and the address of the stub's data.
pub const SAVED_REGISTERS: isize = 16;
pub const SAVED_STUB: isize = -16;

const fn pair(first: u32, second: u32) -> u64 {
    first as u64 | (second as u64) << 32
}

impl Form {
    /// It serves for `bl` too.
    pub const JUMP: Self = Self::new(elf::R_AARCH64_JUMP26, 0);
}

/// Makes a jump do nothing, and gives what restores it.
pub fn disarm(jump: &mut [u8]) -> u32 {
    let mut switch = RESUME_POINT;
    jump[..4].swap_with_slice(&mut switch);
    u32::from_le_bytes(switch)
}

fn instructions(code: &[u8]) -> impl DoubleEndedIterator<Item = u32> {
    code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes))
}

/// Aims the `b` or `bl` in `bytes`, which ends at the address `end`, at a `target` that it reaches.
#[inline]
pub fn aim_jump(bytes: &mut [u8], end: usize, target: usize) {
    let (opcode, distance) = (u32::from(bytes[3] & 0xfc) << 24, target.wrapping_sub(end - 4) as u32);
    bytes.copy_from_slice(&(opcode | (distance >> 2) & 0x03ff_ffff).to_le_bytes());
}

/// The bytes of a branch that come before its field.
///
/// # Safety
/// The branch can be read.
#[inline]
pub unsafe fn opcode_size(_: *const u8) -> usize {
    0
}

/// For code that ends in a branch.
pub fn ends_in_jump(code: &[u8]) -> bool {
    instructions(code).next_back().is_some_and(|last| last & 0xfc00_0000 == B)
}

/// For code that ends in a branch.
pub fn ends_in_call(code: &[u8]) -> bool {
    instructions(code).next_back().is_some_and(|last| last & 0xfc00_0000 == B | 1 << 31)
}

/// Whether a jump at this address can be turned into a no-op and back.
pub fn can_fall_through(_: usize) -> bool {
    true
}

/// Whether the code has an `adr`, or loads a literal.
pub fn may_read_itself(code: &[u8]) -> bool {
    instructions(code).any(|word| word & 0x9f00_0000 == 0x1000_0000 || word & 0x3b00_0000 == 0x1800_0000)
}

/// Whether the first instruction that is not a hint lowers the stack pointer: by `stp`, `str` or `sub`.
pub fn starts_frame(code: &[u8]) -> bool {
    instructions(code).find(|word| word & 0xffff_f01f != NOP & 0xffff_f01f).is_some_and(|word| {
        word & 0xffc0_03e0 == 0xa980_03e0
            || word & 0xffe0_0fe0 == 0xf800_0fe0
            || word & 0xff80_03ff == 0xd100_03ff
    })
}

/// The bytes end at a multiple of 4. Any before the first whole instruction are never run.
pub fn fill_with_no_ops(bytes: &mut [u8]) {
    bytes.as_rchunks_mut().1.fill(RESUME_POINT);
}

/// What the offset of a patchable field of this size must be a multiple of.
pub fn data_alignment(size: usize) -> usize {
    size
}

/// # Safety
/// The eight bytes can be written.
pub unsafe fn store_unaligned(_: *mut u8, _: u64) {
    unreachable!("every field that is patched is aligned")
}

/// Where the return address is, given a stub's saved registers.
pub fn return_address(registers: &Registers) -> u64 {
    &raw const registers[30] as u64
}

#[inline]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nostack, nomem, preserves_flags))
    };
}

pub fn field_size(kind: ReferenceKind) -> usize {
    if matches!(kind, ReferenceKind::Branch | ReferenceKind::Call) { 4 } else { 8 }
}

/// The form of the field that ends `code`, if the instruction suits the kind.
pub fn form(kind: ReferenceKind, code: &[u8]) -> Option<Form> {
    let (rest, last) = code.split_last_chunk().map(|(rest, last)| (rest, u32::from_le_bytes(*last)))?;
    let relocation = match kind {
        ReferenceKind::Absolute | ReferenceKind::TableEntry => elf::R_AARCH64_ABS64,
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
    for_this_cpu!(count)
}

/// Counts a call to the stub whose data is at `x16`. To ask the host, it links a frame and saves the general and
/// vector registers, and SVE's where the CPU has them.
#[unsafe(naked)]
unsafe extern "C" fn count<const STATE: u8>() {
    naked_asm!(
        "5:",
        ".cfi_startproc",
        // The stub may have been jumped to, so an unwinder must not trust the link register.
        ".cfi_undefined x30",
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
        "ldr x17, [x16, #{fallback}]",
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
        "str x16, [sp, #-16]!",
        save_vector_state!(),
        "mov x0, x16",
        "add x1, x29, #16",
        "and x17, x16, #-{segment}",
        "ldr x17, [x17, #{ask}]",
        "blr x17",
        "str x19, [x29, #16 + 8 * 16]",
        restore_vector_state!(),
        "adr x0, 5b",
        "ldr x1, [x19, #{jump}]",
        "cmp x0, x1",
        "str x1, [x29, #16 + 8 * 17]",
        "mov sp, x29",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
        "ldr x\\n, [sp, #16 + 8 * \\n]",
        ".endr",
        "add sp, sp, #272",
        "b.eq 3b",
        "br x17",
        ".cfi_endproc",
        state = const STATE,
        remaining = const offset_of!(StubData, remaining),
        jump = const offset_of!(StubData, jump),
        fallback = const offset_of!(StubData, fallback),
        segment = const SEGMENT_SIZE,
        ask = const offset_of!(Segment, ask),
    )
}
