//! What the C library knows of the process's threads.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

// Rust cannot refer to a symbol weakly, and glibc has this one only from 2.32 on.
std::arch::global_asm!(
    ".pushsection .data.rel.ro.jitcore_single_threaded,\"aw\",%progbits",
    ".weak __libc_single_threaded",
    ".weak jitcore_single_threaded",
    ".hidden jitcore_single_threaded",
    ".balign 8",
    "jitcore_single_threaded:",
    ".quad __libc_single_threaded",
    ".popsection",
);

unsafe extern "C" {
    safe static jitcore_single_threaded: Option<&'static AtomicBool>;
}

/// Whether the process is sure to have no other thread. That holds until this thread starts one.
#[inline(always)]
pub fn is_alone() -> bool {
    jitcore_single_threaded.is_some_and(|flag| flag.load(Relaxed))
}

/// Runs `work`, and then gives `errno` the value that it had.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: `errno` is the thread's own.
    let (errno, result) = (unsafe { *libc::__errno_location() }, work());
    // SAFETY: it is still the same thread.
    unsafe { *libc::__errno_location() = errno };
    result
}

/// Identifies the calling thread among those alive.
#[inline]
pub fn thread_id() -> usize {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// The kernel's number for the calling thread. Only the first call in a thread and process asks the kernel.
pub(crate) fn kernel_id() -> i32 {
    thread_local! {
        static KNOWN: Cell<(u64, i32)> = const { Cell::new((u64::MAX, 0)) };
    }
    let process = crate::fork::process_depth();
    if KNOWN.get().0 != process {
        KNOWN.set((process, crate::profile::thread_number() as i32));
    }
    KNOWN.get().1
}

/// The addresses of the calling thread's own stack.
pub fn stack_bounds() -> Option<Range<usize>> {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the attributes are read and destroyed only once they are filled.
    let (start, len) = BOUNDS.get().or_else(|| unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then_some(())?;
        let (mut start, mut len) = (std::ptr::null_mut(), 0);
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut len);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        Some((start.addr(), len))
    })?;
    BOUNDS.set(Some((start, len)));
    Some(start..start + len)
}

/// The bytes left on the calling thread's stack. `None` if it is running on another, such as a coroutine's.
pub fn stack_room() -> Option<usize> {
    let local = 0u8;
    let here = (&raw const local).addr();
    stack_bounds().filter(|stack| stack.contains(&here)).map(|stack| here - stack.start)
}

/// glibc's vector of the calling thread's thread-local blocks. Only the first word of each entry matters here:
///
/// ```text
/// -1: the highest module that fits      0: the generation that it is current for      module: the block, or -1
/// ```
#[inline]
pub fn thread_vector() -> *const [u64; 2] {
    let vector;
    // SAFETY: every thread's control block points to one.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:[8]", out(reg) vector, options(nostack, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {0}, tpidr_el0", "ldr {0}, [{0}]", out(reg) vector, options(nostack, readonly));
    }
    vector
}
