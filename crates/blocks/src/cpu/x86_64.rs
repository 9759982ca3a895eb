//! x86-64. A running thread sees one store within an aligned 16 bytes whole. A branch that crosses such a boundary is
//! replaced in several steps. A resume point can lie anywhere, because only its first byte changes.

use std::arch::naked_asm;
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::mem::offset_of;

use jitcore_runtime::{for_this_cpu, restore_vector_state, save_vector_state};
use object::elf;

use super::Form;
use crate::ReferenceKind;
use crate::stub_table::{SEGMENT_SIZE, Segment, StubData};

pub const ALIGNMENT: usize = 1;
pub const JUMP_REACH: u64 = 1 << 31;
pub const LARGEST_SPACE: usize = 1 << 30;

/// `jmp rel32`
pub const JUMP: [u8; 5] = [0xe9, 0, 0, 0, 0];
pub const JUMP_FIELD: usize = 1;
pub const JUMP_WORD: [u8; 8] = [0xe9, 0, 0, 0, 0, 0xcc, 0xcc, 0xcc];
/// One `nop`.
pub const ENTRY_WORD: [u8; 8] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
/// The no-op that a host emits at a resume point.
pub const RESUME_POINT: [u8; 5] = [0x0f, 0x1f, 0x44, 0, 0];
/// How many of those bytes make it a no-op of that length, whatever the others are.
pub const NO_OP_HEAD: usize = 3;

/// `lea data(%rip), %r11; jmp *jump(%r11)`
pub const STUB: [u8; 11] = [0x4c, 0x8d, 0x1d, 0, 0, 0, 0, 0x41, 0xff, 0x63, offset_of!(StubData, jump) as u8];
pub const STUB_FIELD: usize = 3;

pub const PATCH_WINDOW: usize = 16;
pub const MISALIGNED: &str = "crosses a multiple of 16";
/// `jmp .`
pub const SELF_LOOP: [u8; 2] = [0xeb, 0xfe];
/// How many bytes tell a resume point from a jump.
pub const SWITCH_SIZE: usize = 1;

pub type Registers = [u64; 16];
/// These are by a register's number in instructions.
pub const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
pub const STACK_POINTER: usize = 4;
pub const FRAME_POINTER: usize = 5;
pub const KEPT_BY_CALLS: u32 = 0xf008;
pub const KEPT_BY_STUBS: u32 = 0xf7cf;
/// From the counting routine's frame pointer: the saved `Registers`, and the address of the stub's data.
pub const SAVED_REGISTERS: isize = -128;
pub const SAVED_STUB: isize = -136;

impl Form {
    pub const JUMP: Self = Self::new(elf::R_X86_64_PC32, -4);
}

#[inline]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
}

/// Makes a jump do nothing, as `test $displacement, %eax`, and gives what restores it.
pub fn disarm(jump: &mut [u8]) -> u32 {
    std::mem::replace(&mut jump[0], 0xa9).into()
}

/// Aims the branch that ends `bytes`, and ends at the address `end`, at a `target` that it reaches.
#[inline]
pub fn aim_jump(bytes: &mut [u8], end: usize, target: usize) {
    let field = bytes.len() - 4;
    bytes[field..].copy_from_slice(&(target.wrapping_sub(end) as u32).to_le_bytes());
}

/// The bytes of a branch that come before its field.
///
/// # Safety
/// The branch can be read.
#[inline]
pub unsafe fn opcode_size(field: *const u8) -> usize {
    // SAFETY: every branch has at least one byte of opcode.
    if unsafe { *field.sub(1) } & 0xf0 == 0x80 { 2 } else { 1 }
}

/// For code that ends in a branch's field.
#[inline]
pub fn ends_in_jump(code: &[u8]) -> bool {
    matches!(code, [.., 0xe9, _, _, _, _])
}

/// Whether a jump at this address can be turned into a no-op and back: `SELF_LOOP` must fit before the boundary.
#[inline]
pub fn can_fall_through(jump: usize) -> bool {
    jump % PATCH_WINDOW != PATCH_WINDOW - 1
}

/// Whether any bytes could be a `rip`-relative operand for an aligned vector in the code. An immediate may follow.
#[inline]
pub fn may_read_itself(code: &[u8]) -> bool {
    // Apart, so that the loop tests only the byte.
    #[inline(never)]
    fn leads_into(code: &[u8], operand: usize) -> bool {
        code[operand + 1..].first_chunk().is_some_and(|&field| {
            let place = (operand + 6).wrapping_add_signed(i32::from_le_bytes(field) as isize);
            place % 16 < 2 && place < code.len()
        })
    }
    code.iter().enumerate().any(|(offset, byte)| byte & 0xc7 == 5 && leads_into(code, offset))
}

/// Whether the code starts with a push or by lowering the stack pointer, perhaps after `endbr64`.
pub fn starts_frame(code: &[u8]) -> bool {
    let code = code.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(code);
    matches!(code, [0x50..=0x57, ..] | [0x41, 0x50..=0x57, ..] | [0x48, 0x81 | 0x83, 0xec, ..])
}

/// For code that ends in a branch's field.
pub fn ends_in_call(code: &[u8]) -> bool {
    matches!(code, [.., 0xe8, _, _, _, _])
}

#[inline]
pub fn fill_with_no_ops(bytes: &mut [u8]) {
    #[rustfmt::skip]
    const NO_OPS: [&[u8]; 8] = [
        &[0x90], &[0x66, 0x90], &[0x0f, 0x1f, 0], &[0x0f, 0x1f, 0x40, 0], &RESUME_POINT, &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0], &ENTRY_WORD,
    ];
    bytes.chunks_mut(NO_OPS.len()).for_each(|room| room.copy_from_slice(NO_OPS[room.len() - 1]));
}

/// What the offset of a patchable field of this size must be a multiple of.
pub fn data_alignment(_: usize) -> usize {
    1
}

/// One store, which other threads see whole if it stays within a `PATCH_WINDOW`.
///
/// # Safety
/// The eight bytes can be written.
#[inline]
pub unsafe fn store_unaligned(address: *mut u8, word: u64) {
    // SAFETY: each instruction writes those bytes only. A locked one is atomic at any alignment, but across two cache
    // lines it would lock the bus.
    unsafe {
        if address as usize % PATCH_WINDOW <= PATCH_WINDOW - 8 {
            std::arch::asm!("xchg [{}], {}", in(reg) address, inout(reg) word => _, options(nostack, preserves_flags));
        } else {
            std::arch::asm!("mov [{}], {}", in(reg) address, in(reg) word, options(nostack, preserves_flags));
        }
    }
}

/// Where the return address is, given a stub's saved registers.
#[inline]
pub fn return_address(registers: &Registers) -> u64 {
    registers[STACK_POINTER]
}

#[inline]
pub fn field_size(kind: ReferenceKind) -> usize {
    if matches!(kind, ReferenceKind::Absolute | ReferenceKind::TableEntry) { 8 } else { 4 }
}

/// The form of the field that ends `code`, if the instruction suits the kind.
#[inline]
pub fn form(kind: ReferenceKind, code: &[u8]) -> Option<Form> {
    match (kind, &code[..code.len() - field_size(kind)]) {
        (ReferenceKind::Absolute | ReferenceKind::TableEntry, _) => Some(Form::new(elf::R_X86_64_64, 0)),
        (ReferenceKind::Relative, _) | (_, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f]) => Some(Form::JUMP),
        _ => None,
    }
}

/// What `form` expected.
pub fn describe(_: ReferenceKind) -> &'static str {
    "the 32-bit displacement of a jmp, jcc or call"
}

#[inline]
pub fn counting_routine() -> u64 {
    for_this_cpu!(count)
}

/// Counts a call to the stub whose data is at `r11`. To ask the host, it steps over the red zone, links a frame
/// as if the stub had been called, and saves the general, x87, SSE, AVX, AVX-512 and APX registers.
#[unsafe(naked)]
unsafe extern "C" fn count<const STATE: u8>() {
    naked_asm!(
        "4:",
        ".cfi_startproc",
        // The stub may have been jumped to, so an unwinder must not trust the top of the stack.
        ".cfi_undefined rip",
        "endbr64",
        "lock dec qword ptr [r11 + {remaining}]",
        "jle 2f",
        "3:",
        "jmp qword ptr [r11 + {fallback}]",
        "2:",
        "sub rsp, 128",
        "push qword ptr [rsp + 128]",
        "push rbp",
        ".irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rsp, rbx, rdx, rcx, rax",
        "push \\register",
        ".endr",
        "lea rbp, [rsp + 128]",
        "lea rax, [rbp + 144]",
        "mov [rsp + 32], rax",
        "mov rbx, r11",
        "push r11",
        save_vector_state!(),
        "mov rdi, rbx",
        "lea rsi, [rbp - 128]",
        "mov rax, rbx",
        "and rax, -{segment}",
        "call qword ptr [rax + {ask}]",
        "mov [rbp - 40], rbx",
        restore_vector_state!(),
        "lea rax, [rip + 4b]",
        "cmp rax, [rbx + {jump}]",
        "lea rsp, [rbp - 128]",
        // The stack pointer's place goes to a register that is restored later.
        ".irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "pop \\register",
        ".endr",
        "lea rsp, [rsp + 144]",
        "je 3b",
        "jmp qword ptr [r11 + {jump}]",
        ".cfi_endproc",
        state = const STATE,
        remaining = const offset_of!(StubData, remaining),
        jump = const offset_of!(StubData, jump),
        fallback = const offset_of!(StubData, fallback),
        segment = const SEGMENT_SIZE,
        ask = const offset_of!(Segment, ask),
    )
}
