//! The arguments that glibc passes to constructors.
//!
//! They are the process's own array and not a copy, since runtimes such as Go's read on past its end, to the
//! environment and the auxiliary vector.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicPtr};

unsafe extern "C" {
    static environ: *const *const c_char;
}

static NONE: [usize; 1] = [0];
static COUNT: AtomicI32 = AtomicI32::new(0);
static VALUES: AtomicPtr<*const c_char> = AtomicPtr::new(NONE.as_ptr().cast_mut().cast());

/// Its priority puts it before the program's own constructors, which may link.
#[used]
#[unsafe(link_section = ".init_array.00002")]
static REMEMBER_AT_LOAD: extern "C" fn(c_int, *mut *const c_char) = remember;

extern "C" fn remember(count: c_int, values: *mut *const c_char) {
    COUNT.store(count, Relaxed);
    VALUES.store(values, Relaxed);
}

/// `argc`, `argv` and `envp`.
pub fn current() -> (c_int, *const *const c_char, *const *const c_char) {
    // A static link takes only what is referred to.
    std::hint::black_box(&REMEMBER_AT_LOAD);
    // SAFETY: this only reads the pointer.
    (COUNT.load(Relaxed), VALUES.load(Relaxed), unsafe { environ })
}

/// Makes the arguments `name` and the last `count` of those there are, for a command that runs a program. Gives
/// what [`current`] then does.
///
/// # Safety
/// There are more than `count` arguments, and no other thread reads them.
pub unsafe fn keep_last_arguments(
    name: &'static CStr,
    count: usize,
) -> (c_int, *const *const c_char, *const *const c_char) {
    let (all, values, _) = current();
    // SAFETY: `first` is inside the array, which is writable and which no other thread reads.
    unsafe {
        let first = values.cast_mut().add(all as usize - count - 1);
        first.write(name.as_ptr());
        remember(count as c_int + 1, first);
    }
    current()
}
