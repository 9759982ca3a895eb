//! TLS descriptors: code calls one to get a variable's offset from the thread pointer, and expects every other
//! register to survive.
//!
//! glibc's own resolver loses the vector registers on a thread's first access (on x86-64, before 2.40), and quietly
//! spends static TLS. This one reads the [`thread_vector`], as `__tls_get_addr` does.

use std::arch::naked_asm;
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_link::symbols::Name;
use jitcore_platform::thread_vector;

use crate::process::symbols;

/// Looked up, because naming it would keep a statically linked program from using any of jitcore.
static TLS_GET_ADDR: AtomicU64 = AtomicU64::new(0);

/// Comes before any other use of this module. `false` in a program that has no dynamic loader.
pub fn prepare() -> bool {
    TLS_GET_ADDR.load(Relaxed) != 0
        || symbols::find(Name::new(b"__tls_get_addr"))
            .map(|found| TLS_GET_ADDR.store(found.address, Relaxed))
            .is_some()
}

/// A descriptor's second word points to one of these.
#[repr(C)]
pub struct Argument {
    module: u64,
    offset: u64,
    /// A vector of at least this generation knows the module.
    generation: AtomicU64,
    /// Whether the CPU has `xsave`, or SVE.
    has_wide_state: bool,
}

impl Argument {
    pub fn new(module: u64, offset: u64) -> Self {
        Self {
            module,
            offset,
            generation: AtomicU64::new(u64::MAX),
            #[cfg(target_arch = "x86_64")]
            has_wide_state: is_x86_feature_detected!("xsave"),
            #[cfg(target_arch = "aarch64")]
            has_wide_state: std::arch::is_aarch64_feature_detected!("sve"),
        }
    }

    /// Valid for as long as the argument stays where it is.
    pub fn descriptor(&self) -> [u64; 2] {
        [resolve as *const () as u64, std::ptr::from_ref(self) as u64]
    }
}

/// The calling thread's instance of a variable.
///
/// # Safety
/// The module is loaded, and `prepare` has succeeded.
pub unsafe fn address(module: u64, offset: u64) -> u64 {
    // SAFETY: the caller's.
    unsafe {
        std::mem::transmute::<u64, extern "C" fn(&[u64; 2]) -> u64>(TLS_GET_ADDR.load(Relaxed))(&[
            module, offset,
        ])
    }
}

/// Runs with every register saved.
unsafe extern "C" fn first_access(argument: &Argument) -> u64 {
    // SAFETY: code that uses a descriptor keeps its module loaded, and every thread has a vector.
    unsafe {
        let address = address(argument.module, argument.offset);
        argument.generation.fetch_min((*thread_vector())[0], Relaxed);
        address
    }
}

/// Takes the descriptor's address in `rax`, and returns the offset there. The stack need not be aligned.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn resolve() {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "push rdi", ".cfi_adjust_cfa_offset 8",
        "push rsi", ".cfi_adjust_cfa_offset 8",
        "mov rdi, [rax + 8]",
        "mov rsi, fs:[8]",
        "mov rax, [rdi + {generation}]",
        "cmp rax, [rsi]",
        "ja 3f",
        "mov rax, [rdi + {module}]",
        "shl rax, 4",
        "mov rax, [rsi + rax]",
        "cmp rax, -1",
        "je 3f",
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
        "sub rsp, {state_size}",
        "and rsp, -64",
        "cmp byte ptr [rdi + {has_wide_state}], 0",
        "je 4f",
        // `xrstor` faults on a header that is not clean.
        ".irp word, 0, 8, 16, 24, 32, 40, 48, 56", "mov qword ptr [rsp + 512 + \\word], 0", ".endr",
        "mov eax, {components}", "xor edx, edx", "xsave64 [rsp]",
        "call {first_access}",
        "mov rsi, rax",
        "mov eax, {components}", "xor edx, edx", "xrstor64 [rsp]",
        "mov rax, rsi",
        "jmp 5f",
        "4:",
        "fxsave64 [rsp]",
        "call {first_access}",
        "fxrstor64 [rsp]",
        "5:",
        "lea rsp, [rbp - 7 * 8]",
        ".irp register, rdi, r11, r10, r9, r8, rdx, rcx, rbp", "pop \\register", ".endr",
        ".cfi_def_cfa rsp, 24", ".cfi_restore rbp",
        "jmp 2b",
        ".cfi_endproc",
        module = const offset_of!(Argument, module),
        offset = const offset_of!(Argument, offset),
        generation = const offset_of!(Argument, generation),
        has_wide_state = const offset_of!(Argument, has_wide_state),
        // x87, SSE, AVX, AVX-512 and APX, which all end before this size. AMX tiles are left alone.
        components = const 0xe7 | 1 << 19,
        state_size = const 3072,
        first_access = sym first_access,
    )
}

/// Takes the descriptor's address in `x0`, and returns the offset there.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn resolve() {
    naked_asm!(
        ".cfi_startproc",
        "hint 34", // bti c
        "stp x1, x2, [sp, -32]!", ".cfi_adjust_cfa_offset 32",
        "stp x3, x30, [sp, 16]", ".cfi_rel_offset x30, 24",
        "ldr x0, [x0, 8]",
        "mrs x1, tpidr_el0",
        "ldr x1, [x1]",
        "ldr x2, [x0, {generation}]",
        "ldr x3, [x1]",
        "cmp x2, x3",
        "b.hi 3f",
        "ldr x2, [x0, {module}]",
        "lsl x2, x2, 4",
        "ldr x1, [x1, x2]",
        "cmn x1, 1",
        "b.eq 3f",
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
        "ldrb w1, [x0, {has_wide_state}]",
        "cbz w1, 4f",
        ".arch_extension sve",
        "addvl sp, sp, -32",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "str z\\n, [sp, \\n, mul vl]", ".endr",
        "addvl sp, sp, -2",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "str p\\n, [sp, \\n, mul vl]", ".endr",
        "bl {first_access}",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "ldr p\\n, [sp, \\n, mul vl]", ".endr",
        "addvl sp, sp, 2",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "ldr z\\n, [sp, \\n, mul vl]", ".endr",
        ".arch_extension nosve",
        "b 5f",
        "4:",
        "sub sp, sp, 512",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "str q\\n, [sp, 16 * \\n]", ".endr",
        "bl {first_access}",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "ldr q\\n, [sp, 16 * \\n]", ".endr",
        "5:",
        "mov sp, x29",
        ".irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18", "ldr x\\n, [sp, 8 * \\n - 24]", ".endr",
        "ldr x29, [sp], 128", ".cfi_def_cfa sp, 32", ".cfi_restore x29",
        "b 2b",
        ".cfi_endproc",
        module = const offset_of!(Argument, module),
        offset = const offset_of!(Argument, offset),
        generation = const offset_of!(Argument, generation),
        has_wide_state = const offset_of!(Argument, has_wide_state),
        first_access = sym first_access,
    )
}
