//! Saving the vector and floating-point registers, for assembly routines that call Rust and must preserve them all.
//!
//! Which registers exist depends on the CPU, so such a routine is generic over a `const STATE: u8`. It passes that to
//! its assembly as `state`, and [`for_this_cpu!`](crate::for_this_cpu) chooses the instance.
//!
//! The registers are saved below the stack pointer. The routine must keep a frame pointer, and reset the stack pointer
//! from that after restoring them.

/// 0 means `fxsave`, 1 `xsave`, and 2 `xsavec`, which skips the registers that are in their initial state.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn kind() -> u8 {
    match (is_x86_feature_detected!("xsavec"), is_x86_feature_detected!("xsave")) {
        (true, _) => 2,
        (_, true) => 1,
        _ => 0,
    }
}

/// 0 means NEON, and 1 SVE.
#[cfg(target_arch = "aarch64")]
#[inline]
pub fn kind() -> u8 {
    std::arch::is_aarch64_feature_detected!("sve").into()
}

/// The address of the instance of a generic routine that suits this CPU.
#[doc(hidden)]
#[macro_export]
macro_rules! for_this_cpu {
    ($routine:ident) => {
        match $crate::vector_state::kind() {
            0 => $routine::<0> as *const () as u64,
            #[cfg(target_arch = "x86_64")]
            2 => $routine::<2> as *const () as u64,
            _ => $routine::<1> as *const () as u64,
        }
    };
}

/// Overwrites `rax`, `rdx` and the flags, and leaves the stack aligned for a call. The mask in `eax` selects the x87,
/// SSE, AVX, AVX-512 and APX registers, which fit in 3,072 bytes. `xrstor` faults unless the header at 512 was clear.
#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
#[macro_export]
macro_rules! save_vector_state {
    () => {
        r"
        sub rsp, 3072
        and rsp, -64
        .if {state} == 0
            fxsave64 [rsp]
        .else
            .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
                mov qword ptr [rsp + \offset], 0
            .endr
            mov eax, 0x800e7
            xor edx, edx
            .if {state} == 1
                xsave64 [rsp]
            .else
                xsavec64 [rsp]
            .endif
        .endif"
    };
}

/// Overwrites `rax`, `rdx` and the flags.
#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
#[macro_export]
macro_rules! restore_vector_state {
    () => {
        r"
        .if {state} == 0
            fxrstor64 [rsp]
        .else
            mov eax, 0x800e7
            xor edx, edx
            xrstor64 [rsp]
        .endif"
    };
}

/// Overwrites no register. SVE's 16 predicates take the room of two vectors, below the 32 vectors.
#[cfg(target_arch = "aarch64")]
#[doc(hidden)]
#[macro_export]
macro_rules! save_vector_state {
    () => {
        concat!(
            r"
            .arch_extension sve
            .if {state}
                addvl sp, sp, #-32
                addvl sp, sp, #-2
            .else
                sub sp, sp, #512
            .endif",
            $crate::transfer_vector_state!("str")
        )
    };
}

#[cfg(target_arch = "aarch64")]
#[doc(hidden)]
#[macro_export]
macro_rules! restore_vector_state {
    () => {
        $crate::transfer_vector_state!("ldr")
    };
}

/// Stores or loads each register.
#[cfg(target_arch = "aarch64")]
#[doc(hidden)]
#[macro_export]
macro_rules! transfer_vector_state {
    ($instruction:literal) => {
        concat!(
            "\n.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            ".if {state}\n",
            concat!($instruction, " z\\n, [sp, #2 + \\n, mul vl]\n"),
            ".if \\n < 16\n",
            concat!($instruction, " p\\n, [sp, #\\n, mul vl]\n"),
            ".endif\n",
            ".else\n",
            concat!($instruction, " q\\n, [sp, #16 * \\n]\n"),
            ".endif\n",
            ".endr"
        )
    };
}
