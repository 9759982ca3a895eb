//! What a walk needs to know about the CPU. Registers have their DWARF numbers.
//!
//! `call_with_saved` pushes the callee-saved registers, in the order of `SAVED`, with the return address at
//! `RETURN_ADDRESS_WORD` and `SAVED_WORDS` in all. It calls `body(words, context)`, and then reloads the registers, so
//! a root that no frame in between has saved is updated there.

use std::arch::naked_asm;

pub use self::host::*;

pub type Body = unsafe extern "C-unwind" fn(words: *mut u64, context: *mut ());

#[cfg(target_arch = "x86_64")]
mod host {
    use super::{Body, naked_asm};

    pub const SP: u16 = 7;
    pub const FP: u16 = 6;
    pub const VENDOR: gimli::Vendor = gimli::Vendor::Default;
    /// A call pushes the return address, and LLVM's stack size leaves it out.
    pub const CALL_PUSHES: u64 = 8;
    /// Whether the C library's unwind information for a signal's frame covers every register.
    pub const DESCRIBES_SIGNAL_FRAMES: bool = true;

    pub const SAVED: [u16; 6] = [3, 6, 12, 13, 14, 15];
    pub const RETURN_ADDRESS_WORD: usize = 7;
    pub const SAVED_WORDS: usize = 8;

    pub fn without_signature(return_address: u64) -> u64 {
        return_address
    }

    #[unsafe(naked)]
    pub unsafe extern "C-unwind" fn call_with_saved(body: Body, context: *mut ()) {
        naked_asm!(
            ".cfi_startproc",
            "sub rsp, 8",
            ".cfi_adjust_cfa_offset 8",
            ".irp register, r15, r14, r13, r12, rbp, rbx",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".cfi_rel_offset \\register, 0",
            ".endr",
            "mov rax, rdi",
            "mov rdi, rsp",
            "call rax",
            ".irp register, rbx, rbp, r12, r13, r14, r15",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".cfi_restore \\register",
            ".endr",
            "add rsp, 8",
            ".cfi_adjust_cfa_offset -8",
            "ret",
            ".cfi_endproc",
        )
    }
}

#[cfg(target_arch = "aarch64")]
mod host {
    use super::{Body, naked_asm};

    pub const SP: u16 = 31;
    pub const FP: u16 = 29;
    pub const VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
    pub const CALL_PUSHES: u64 = 0;
    pub const DESCRIBES_SIGNAL_FRAMES: bool = false;

    pub const SAVED: [u16; 11] = [19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29];
    pub const RETURN_ADDRESS_WORD: usize = 11;
    pub const SAVED_WORDS: usize = 12;

    pub fn without_signature(mut return_address: u64) -> u64 {
        // SAFETY: this is `xpaclri`, which changes only x30, and does nothing without pointer authentication.
        unsafe { std::arch::asm!("hint #7", inout("x30") return_address, options(nomem, nostack, pure)) };
        return_address
    }

    #[unsafe(naked)]
    pub unsafe extern "C-unwind" fn call_with_saved(body: Body, context: *mut ()) {
        naked_asm!(
            ".cfi_startproc",
            "sub sp, sp, #96",
            ".cfi_adjust_cfa_offset 96",
            ".irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30",
            "str x\\number, [sp, #8 * (\\number - 19)]",
            ".cfi_rel_offset \\number, 8 * (\\number - 19)",
            ".endr",
            "mov x2, x0",
            "mov x0, sp",
            "blr x2",
            ".irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30",
            "ldr x\\number, [sp, #8 * (\\number - 19)]",
            ".cfi_restore \\number",
            ".endr",
            "add sp, sp, #96",
            ".cfi_adjust_cfa_offset -96",
            "ret",
            ".cfi_endproc",
        )
    }
}
