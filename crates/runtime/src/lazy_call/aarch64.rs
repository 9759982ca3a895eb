//! AArch64. `x16` carries the slot and `x17` the target, since any call may lose both.

use std::arch::naked_asm;

use crate::{for_this_cpu, restore_vector_state, save_vector_state};

/// `bti c; ldr x16, slot; ldar x17, [x16]; br x17; slot:`
pub fn stub(slot: u64) -> [u8; 24] {
    let words = [0xd503_245f, 0x5800_0070, 0xc8df_fe11, 0xd61f_0220, slot as u32, (slot >> 32) as u32];
    std::array::from_fn(|index| u32::to_le_bytes(words[index / 4])[index % 4])
}

pub fn asking_routine() -> u64 {
    for_this_cpu!(save_and_ask)
}

/// It keeps every register but those two, so it suits any calling convention.
#[unsafe(naked)]
unsafe extern "C" fn save_and_ask<const STATE: u8>() {
    naked_asm!(
        ".cfi_startproc",
        // bti c
        "hint #34",
        "stp x29, x30, [sp, #-176]!",
        ".cfi_def_cfa_offset 176",
        ".cfi_offset x29, -176",
        ".cfi_offset x30, -168",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18",
        "str x\\n, [sp, #16 + 8 * \\n]",
        ".endr",
        save_vector_state!(),
        "mov x0, x16",
        "bl {ask}",
        "mov x17, x0",
        restore_vector_state!(),
        "mov sp, x29",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18",
        "ldr x\\n, [sp, #16 + 8 * \\n]",
        ".endr",
        "ldp x29, x30, [sp], #176",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x17",
        ".cfi_endproc",
        state = const STATE,
        ask = sym super::ask,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn return_zero() {
    naked_asm!(
        "hint #34",
        "mov x0, xzr",
        "mov x1, xzr",
        ".irp n, 0,1,2,3",
        "movi v\\n\\().2d, #0",
        ".endr",
        "ret"
    )
}
