//! x86-64. `r11` carries the slot, since no call passes anything in it.

use std::arch::naked_asm;

use crate::{for_this_cpu, restore_vector_state, save_vector_state};

/// `endbr64; movabs $slot, %r11; jmp *(%r11)`
pub fn stub(slot: u64) -> [u8; 17] {
    let mut code = [0xf3, 0x0f, 0x1e, 0xfa, 0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, 0x41, 0xff, 0x23];
    code[6..14].copy_from_slice(&slot.to_le_bytes());
    code
}

pub fn asking_routine() -> u64 {
    for_this_cpu!(save_and_ask)
}

/// It keeps every register but `r11`, so it suits any calling convention.
#[unsafe(naked)]
unsafe extern "C" fn save_and_ask<const STATE: u8>() {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10",
        "push \\register",
        ".endr",
        save_vector_state!(),
        "mov rdi, r11",
        "call {ask}",
        "mov r11, rax",
        restore_vector_state!(),
        "lea rsp, [rbp - 64]",
        ".irp register, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
        "pop \\register",
        ".endr",
        "pop rbp",
        ".cfi_def_cfa rsp, 8",
        ".cfi_restore rbp",
        "jmp r11",
        ".cfi_endproc",
        state = const STATE,
        ask = sym super::ask,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn return_zero() {
    naked_asm!("endbr64", "xor eax, eax", "xor edx, edx", "xorps xmm0, xmm0", "xorps xmm1, xmm1", "ret")
}
