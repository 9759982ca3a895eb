//! What first-tier code calls at each tick. It may be anywhere, a signal handler included, so every register is kept.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod cpu {
    use std::arch::naked_asm;
    use std::mem::ManuallyDrop;
    use std::sync::Arc;

    use jitcore_compile::tiering::{CONTEXT, COUNT};
    use jitcore_runtime::{for_this_cpu, restore_vector_state, save_vector_state};

    use crate::tiering::job::Job;

    /// The count is not atomic. Whichever thread stores the last tick also reports it, and a second report is ignored.
    #[unsafe(naked)]
    extern "C" fn tick<const STATE: u8>() {
        naked_asm!(
            ".cfi_startproc",
            "sub dword ptr [r11 + {count}], 1",
            "jle 2f",
            "ret",
            "2: push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10",
            save_vector_state!(),
            "mov rdi, [r11 + {context}]",
            "call {report}",
            restore_vector_state!(),
            "lea rsp, [rbp - 64]",
            "pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax; pop rbp",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            count = const 8 * COUNT,
            context = const 8 * CONTEXT,
            state = const STATE,
            report = sym report,
        )
    }

    extern "C" fn report(job: *const Job) {
        // SAFETY: the table holds the address in the library's own `Arc`, and the library's code is running.
        crate::tiering::worker::note_hot(&ManuallyDrop::new(unsafe { Arc::from_raw(job) }));
    }

    pub fn handler() -> u64 {
        for_this_cpu!(tick)
    }
}

#[cfg(target_arch = "x86_64")]
pub use self::cpu::handler;

#[cfg(not(target_arch = "x86_64"))]
pub fn handler() -> u64 {
    unreachable!("only the built-in compiler makes a first tier")
}
