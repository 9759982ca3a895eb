//! TLS descriptors: code calls one to get a variable's offset from the thread pointer, and expects every other
//! register to survive.

use std::arch::naked_asm;
use std::mem::offset_of;
use std::sync::Arc;

use jitcore_platform::tls;

use super::module::{Module, Route};
use crate::{for_this_cpu, restore_vector_state, save_vector_state};

/// A descriptor's second word points to one of these, unless the variable is static.
#[repr(C)]
pub struct Argument {
    route: Route,
    offset: u64,
    module: Arc<Module>,
}

impl Argument {
    pub fn new(module: Arc<Module>, offset: u64) -> Self {
        Self { route: module.route, offset, module }
    }

    /// Valid for as long as the argument stays where it is.
    pub fn descriptor(&self) -> [u64; 2] {
        [for_this_cpu!(resolve), std::ptr::from_ref(self) as u64]
    }
}

pub fn for_static(from_thread_pointer: u64) -> [u64; 2] {
    [resolve_static as *const () as u64, from_thread_pointer]
}

#[unsafe(naked)]
unsafe extern "C" fn resolve_static() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(".cfi_startproc", "endbr64", "mov rax, [rax + 8]", "ret", ".cfi_endproc");
    #[cfg(target_arch = "aarch64")]
    naked_asm!(".cfi_startproc", "hint 34", "ldr x0, [x0, 8]", "ret", ".cfi_endproc");
}

/// Runs with every register saved.
extern "C" fn first_access(argument: &Argument) -> u64 {
    argument.module.block().unwrap_or_else(|| tls::out_of_memory()).wrapping_add(argument.offset)
}

/// Takes the descriptor's address in `rax`, and returns the offset there. The stack need not be aligned.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn resolve<const STATE: u8>() {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "push rdi", ".cfi_adjust_cfa_offset 8",
        "push rsi", ".cfi_adjust_cfa_offset 8",
        "mov rdi, [rax + 8]",
        "mov rsi, [rdi + {anchor}]",
        "mov rsi, fs:[rsi]",
        "mov rax, [rdi + {slot}]",
        "cmp rax, [rsi]",
        "jae 3f",
        "mov rax, [rsi + rax]",
        "test rax, rax",
        "jz 3f",
        "add rax, [rdi + {offset}]",
        "2:",
        "sub rax, fs:[0]",
        ".cfi_remember_state",
        "pop rsi", ".cfi_adjust_cfa_offset -8",
        "pop rdi", ".cfi_adjust_cfa_offset -8",
        "ret",
        "3:",
        ".cfi_restore_state",
        "push rbp", ".cfi_adjust_cfa_offset 8", ".cfi_rel_offset rbp, 0",
        "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        ".irp register, rcx, rdx, r8, r9, r10, r11, rdi", "push \\register", ".endr",
        save_vector_state!(),
        "call {first_access}",
        "mov rsi, rax",
        restore_vector_state!(),
        "mov rax, rsi",
        "lea rsp, [rbp - 7 * 8]",
        ".irp register, rdi, r11, r10, r9, r8, rdx, rcx, rbp", "pop \\register", ".endr",
        ".cfi_def_cfa rsp, 24", ".cfi_restore rbp",
        "jmp 2b",
        ".cfi_endproc",
        anchor = const offset_of!(Argument, route.anchor),
        offset = const offset_of!(Argument, offset),
        slot = const offset_of!(Argument, route.slot),
        state = const STATE,
        first_access = sym first_access,
    )
}

/// Takes the descriptor's address in `x0`, and returns the offset there.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn resolve<const STATE: u8>() {
    naked_asm!(
        ".cfi_startproc",
        "hint 34", // bti c
        "stp x1, x2, [sp, -32]!", ".cfi_adjust_cfa_offset 32",
        "stp x3, x30, [sp, 16]", ".cfi_rel_offset x30, 24",
        "ldr x0, [x0, 8]",
        "mrs x1, tpidr_el0",
        "ldr x2, [x0, {anchor}]",
        "ldr x1, [x1, x2]",
        "ldr x2, [x0, {slot}]",
        "ldr x3, [x1]",
        "cmp x2, x3",
        "b.hs 3f",
        "ldr x1, [x1, x2]",
        "cbz x1, 3f",
        "ldr x0, [x0, {offset}]",
        "add x0, x0, x1",
        "2:",
        "mrs x1, tpidr_el0",
        "sub x0, x0, x1",
        ".cfi_remember_state",
        "ldp x3, x30, [sp, 16]", ".cfi_restore x30",
        "ldp x1, x2, [sp], 32", ".cfi_adjust_cfa_offset -32",
        "ret",
        "3:",
        ".cfi_restore_state",
        "str x29, [sp, -128]!", ".cfi_adjust_cfa_offset 128", ".cfi_rel_offset x29, 0",
        "mov x29, sp", ".cfi_def_cfa_register x29",
        ".irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18", "str x\\n, [sp, 8 * \\n - 24]", ".endr",
        save_vector_state!(),
        "bl {first_access}",
        restore_vector_state!(),
        "mov sp, x29",
        ".irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18", "ldr x\\n, [sp, 8 * \\n - 24]", ".endr",
        "ldr x29, [sp], 128", ".cfi_def_cfa sp, 32", ".cfi_restore x29",
        "b 2b",
        ".cfi_endproc",
        anchor = const offset_of!(Argument, route.anchor),
        offset = const offset_of!(Argument, offset),
        slot = const offset_of!(Argument, route.slot),
        state = const STATE,
        first_access = sym first_access,
    )
}
