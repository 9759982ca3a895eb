//! Calling constructors, destructors and resolvers, so that an exception from one cannot end the process.

use std::arch::naked_asm;
use std::ffi::{c_int, c_void};

use super::arguments;
use super::loader::SharedObject;

/// The function threw. The exception has been destroyed, unless it was a Rust panic.
pub struct Thrown;

#[repr(C)]
struct Outcome {
    value: u64,
    exception: *mut Exception,
}

/// The start of `struct _Unwind_Exception`.
#[repr(C)]
struct Exception {
    class: u64,
    cleanup: u64,
}

unsafe extern "C" {
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
    fn _Unwind_DeleteException(exception: *mut Exception);
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, usize) -> c_int, argument: usize) -> c_int;
}

/// libgcc learns the sizes of registers when it first unwinds, and aborts if a personality routine sets one before
/// that. An exception from another copy of it, as in a host built with `-static-libgcc`, would have that effect.
pub fn prepare_unwinder() {
    extern "C" fn stop(_context: *mut c_void, _argument: usize) -> c_int {
        const END_OF_STACK: c_int = 5;
        END_OF_STACK
    }
    // SAFETY: the callback touches nothing.
    unsafe { _Unwind_Backtrace(stop, 0) };
}

/// # Safety
/// `function` is the address of a C function that accepts the `arguments`.
pub unsafe fn call(function: u64, arguments: [u64; 3]) -> Result<u64, Thrown> {
    // SAFETY: the function accepts the arguments, and `call_and_catch` only passes them on.
    let outcome = unsafe { call_and_catch(arguments[0], arguments[1], arguments[2], function) };
    if outcome.exception.is_null() {
        return Ok(outcome.value);
    }
    // SAFETY: we caught it, so it is ours to destroy.
    unsafe { destroy(outcome.exception) };
    Err(Thrown)
}

/// What glibc passes to a constructor.
pub fn constructor_arguments() -> [u64; 3] {
    let (count, values, environment) = arguments::current();
    [count as u64, values as u64, environment as u64]
}

/// What glibc passes to an indirect function's resolver.
#[cfg(target_arch = "x86_64")]
pub fn resolver_arguments() -> [u64; 3] {
    [0; 3]
}

/// What glibc passes to an indirect function's resolver: the first capabilities, and an `__ifunc_arg_t` with all.
#[cfg(target_arch = "aarch64")]
pub fn resolver_arguments() -> [u64; 3] {
    use once_cell::race::OnceBox;

    const HAS_SECOND_ARGUMENT: u64 = 1 << 62;
    const AT_HWCAP3: u64 = 29;
    const AT_HWCAP4: u64 = 30;
    static CAPABILITIES: OnceBox<[u64; 5]> = OnceBox::new();
    let all = CAPABILITIES.get_or_init(|| {
        // SAFETY: `getauxval` has no preconditions.
        let [first, second, third, fourth] = [libc::AT_HWCAP, libc::AT_HWCAP2, AT_HWCAP3, AT_HWCAP4]
            .map(|kind| unsafe { libc::getauxval(kind) });
        Box::new([size_of::<[u64; 5]>() as u64, first, second, third, fourth])
    });
    [all[1] | HAS_SECOND_ARGUMENT, all.as_ptr() as u64, 0]
}

/// A C++ runtime counts exceptions in flight, and so must be told that this one was caught.
unsafe fn destroy(exception: *mut Exception) {
    // SAFETY: the runtime that owns the exception's cleanup function exports these two with these types.
    unsafe {
        let class = (*exception).class;
        // Rust aborts when anything else deletes a panic. Its versions disagree on the byte order.
        if [class.to_le_bytes(), class.to_be_bytes()].contains(b"MOZ\0RUST") {
            return;
        }
        let is_cxx = class.to_be_bytes()[4..7] == *b"C++";
        let runtime = SharedObject::holding((*exception).cleanup);
        let function = |name: &[u8]| runtime.as_ref().filter(|_| is_cxx)?.symbol(name, None);
        match function(b"__cxa_begin_catch").zip(function(b"__cxa_end_catch")) {
            Some((begin, end)) => {
                [begin, end].into_iter().for_each(|step| _ = call_and_catch(exception as u64, 0, 0, step))
            }
            None => _Unwind_DeleteException(exception),
        }
    }
}

/// The size of the instruction that clears `Outcome::exception`, which a caught exception skips.
const CLEAR_SIZE: usize = if cfg!(target_arch = "x86_64") { 2 } else { 4 };

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C-unwind" fn call_and_catch(first: u64, second: u64, third: u64, function: u64) -> Outcome {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_personality 0x1b, .Ljitcore_personality",
        "sub rsp, 8",
        ".cfi_adjust_cfa_offset 8",
        "call rcx",
        "xor edx, edx",
        "add rsp, 8",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".Ljitcore_personality:",
        "jmp {personality}",
        ".cfi_endproc",
        personality = sym catch_everything,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C-unwind" fn call_and_catch(first: u64, second: u64, third: u64, function: u64) -> Outcome {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_personality 0x1b, .Ljitcore_personality",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "blr x3",
        "mov x1, xzr",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".Ljitcore_personality:",
        "bti c",
        "b {personality}",
        ".cfi_endproc",
        personality = sym catch_everything,
    )
}

/// The personality routine of `call_and_catch`. Thread cancellation passes through.
unsafe extern "C" fn catch_everything(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: usize,
    context: *mut c_void,
) -> c_int {
    const SEARCH_PHASE: c_int = 1;
    const HANDLER_FRAME: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const INSTALL_CONTEXT: c_int = 7;
    const CONTINUE_UNWIND: c_int = 8;
    /// In DWARF's numbering, the register that returns a struct's second word: `rdx`, or `x1`.
    const SECOND_RESULT: c_int = 1;
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the unwinder passes the context of our frame.
    unsafe {
        _Unwind_SetGR(context, SECOND_RESULT, exception);
        _Unwind_SetIP(context, _Unwind_GetIP(context) + CLEAR_SIZE);
    }
    INSTALL_CONTEXT
}
