//! Stand-ins for the parts of Capstone that only its detail mode needs.
//!
//! Capstone's core reaches them through pointers, so a linker cannot see that they go unused. build.rs passes `--wrap`
//! for each, which leaves 600 KB of tables and 1,900 load-time relocations out of `libjitcore.so`. Without those flags
//! the stand-ins are what goes unused, and listings read the same.
#![allow(unsafe_code)]

use std::ffi::c_void;

/// An empty name, or an instruction none of whose operands is accessed.
extern "C" fn nothing() -> &'static [u8; 16] {
    &[0; 16]
}

/// The id is the first field of a `cs_insn`.
extern "C" fn clear_id(_handle: *const c_void, id: &mut std::mem::MaybeUninit<u32>) {
    id.write(0);
}

// Rust would export any function that it names for the linker, so hidden jumps bear the names.
macro_rules! stand_in {
    ($function:ident for $($name:literal),+) => {
        std::arch::global_asm!(
            concat!(".pushsection .text.jitcore_", stringify!($function), ", \"ax\""),
            ".p2align 2",
            $(concat!(".globl __wrap_", $name, "; .hidden __wrap_", $name, "; __wrap_", $name, ":"),)+
            #[cfg(target_arch = "x86_64")]
            "jmp {function}",
            #[cfg(target_arch = "aarch64")]
            "b {function}",
            ".popsection",
            function = sym $function,
        );
    };
}

stand_in!(clear_id for "AArch64_get_insn_id");
stand_in!(nothing for "AArch64_get_op_access", "AArch64_map_insn", "AArch64_map_sys_op");
stand_in!(nothing for "AArch64_insn_name", "AArch64_reg_name", "AArch64_group_name");
