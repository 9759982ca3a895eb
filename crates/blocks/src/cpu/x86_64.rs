//! x86-64. A running thread sees a change within one aligned word whole, so a jump that may be patched has its
//! displacement inside one. A resume point can lie anywhere, because only its first byte changes.

use std::arch::naked_asm;
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::mem::offset_of;

use object::elf;

use super::{Form, StubData};
use crate::ReferenceKind;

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

/// `lea data(%rip), %r11; jmp *jump(%r11)`
pub const STUB: [u8; 11] = [0x4c, 0x8d, 0x1d, 0, 0, 0, 0, 0x41, 0xff, 0x63, offset_of!(StubData, jump) as u8];
pub const STUB_FIELD: usize = 3;

/// The bytes that tell a resume point from a jump.
pub type Switch = [u8; 1];
pub type Registers = [u64; 16];

impl Form {
    pub const JUMP: Self = Self::new(elf::R_X86_64_PC32, -4);
}

#[inline]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
}

/// Makes a jump do nothing, as `test $displacement, %eax`, and gives what restores it.
pub fn disarm(jump: &mut [u8]) -> Switch {
    [std::mem::replace(&mut jump[0], 0xa9)]
}

/// From the start of a jump.
pub fn jump_distance(field: u32) -> isize {
    field as i32 as isize + JUMP.len() as isize
}

pub fn field_size(kind: ReferenceKind) -> usize {
    if kind == ReferenceKind::Absolute { 8 } else { 4 }
}

/// The form of the field that ends `code`, if the instruction suits the kind.
pub fn form(kind: ReferenceKind, code: &[u8]) -> Option<Form> {
    match (kind, &code[..code.len() - field_size(kind)]) {
        (ReferenceKind::Absolute, _) => Some(Form::new(elf::R_X86_64_64, 0)),
        (ReferenceKind::Relative, _) | (_, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f]) => Some(Form::JUMP),
        _ => None,
    }
}

/// What `form` expected.
pub fn describe(_: ReferenceKind) -> &'static str {
    "the 32-bit displacement of a jmp, jcc or call"
}

pub fn counting_routine() -> u64 {
    let routine = if is_x86_feature_detected!("xsave") { count::<1> } else { count::<0> };
    routine as *const () as u64
}

/// Counts a call to the stub whose data is at `r11`. To ask the host, it steps over the red zone, links a frame
/// as if the stub had been called, and saves the general, x87, SSE, AVX, AVX-512 and APX registers.
#[unsafe(naked)]
unsafe extern "C" fn count<const XSAVE: u8>() {
    naked_asm!(
        ".cfi_startproc",
        // The stub may have been jumped to, so an unwinder must not trust the top of the stack.
        ".cfi_undefined rip",
        "endbr64",
        "lock dec qword ptr [r11 + {remaining}]",
        "jle 2f",
        "jmp qword ptr [r11 + {next}]",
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
        "sub rsp, 3072",
        "and rsp, -64",
        ".if {xsave}",
        ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568",
        "mov qword ptr [rsp + \\offset], 0",
        ".endr",
        "mov eax, {components}",
        "xor edx, edx",
        "xsave64 [rsp]",
        ".else",
        "fxsave64 [rsp]",
        ".endif",
        "mov rdi, rbx",
        "lea rsi, [rbp - 128]",
        "call qword ptr [rbx + {ask}]",
        "mov [rbp - 40], rbx",
        ".if {xsave}",
        "mov eax, {components}",
        "xor edx, edx",
        "xrstor64 [rsp]",
        ".else",
        "fxrstor64 [rsp]",
        ".endif",
        "lea rsp, [rbp - 128]",
        // The stack pointer's place goes to a register that is restored later.
        ".irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "pop \\register",
        ".endr",
        "add rsp, 144",
        "jmp qword ptr [r11 + {next}]",
        ".cfi_endproc",
        xsave = const XSAVE,
        components = const 0x8_00e7,
        remaining = const offset_of!(StubData, remaining),
        next = const offset_of!(StubData, next),
        ask = const offset_of!(StubData, ask),
    )
}
