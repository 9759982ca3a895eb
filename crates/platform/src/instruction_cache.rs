//! Making new code visible on a CPU whose instruction fetches do not see its stores.

use std::ops::Range;

#[cfg(target_arch = "aarch64")]
unsafe extern "C" {
    fn __clear_cache(start: usize, end: usize);
}

/// When this returns, every thread of the process runs what was written at `addresses`.
///
/// Data caches go by physical address, so cleaning the executable view also covers the writable one.
#[cfg(target_arch = "aarch64")]
pub fn flush(addresses: Range<usize>) {
    if addresses.is_empty() {
        return;
    }
    // SAFETY: cache maintenance changes no contents. It reaches the caches of all cores.
    unsafe { __clear_cache(addresses.start, addresses.end) };
    if !crate::is_alone() {
        discard_fetched_instructions().ok();
    }
}

/// Another core may have fetched the old instructions already, and keeps them until it is interrupted.
#[cfg(target_arch = "aarch64")]
fn discard_fetched_instructions() -> std::io::Result<libc::c_int> {
    use libc::c_int;

    use super::check;

    // SAFETY: the call takes no pointers.
    let barrier =
        |command: c_int| check(unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } as c_int);
    barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE).or_else(|_| {
        barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)?;
        barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
    })
}

/// The processor needs nothing. Valgrind caches translations, and drops them at this request, whose rotations add up
/// to a whole turn and so do nothing on real hardware.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn flush(addresses: Range<usize>) {
    const DISCARD_TRANSLATIONS: usize = 0x1002;
    let request = [DISCARD_TRANSLATIONS, addresses.start, addresses.len(), 0, 0, 0];
    // SAFETY: the sequence changes only the flags and `rdx`.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &raw const request, inout("rdx") 0usize => _, options(nostack),
        );
    }
}
