//! Making new code visible on a CPU whose instruction fetches do not see its stores.

use std::ffi::c_int;
use std::io;
use std::ops::Range;

use super::check;

unsafe extern "C" {
    fn __clear_cache(start: usize, end: usize);
}

/// When this returns, every thread of the process runs what was written at `addresses`.
pub fn flush(addresses: Range<usize>) {
    // SAFETY: cache maintenance changes no contents. It reaches the caches of all cores.
    unsafe { __clear_cache(addresses.start, addresses.end) };
    if may_have_other_threads() {
        discard_fetched_instructions().ok();
    }
}

/// Another core may have fetched the old instructions already, and keeps them until it is interrupted.
fn discard_fetched_instructions() -> io::Result<c_int> {
    // SAFETY: the call takes no pointers.
    let barrier =
        |command: c_int| check(unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } as c_int);
    barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE).or_else(|_| {
        barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)?;
        barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
    })
}

fn may_have_other_threads() -> bool {
    let flag: *const u8;
    // SAFETY: this reads a GOT entry, which is null before glibc 2.32, and then glibc's flag.
    unsafe {
        std::arch::asm!(
            ".weak __libc_single_threaded",
            "adrp {0}, :got:__libc_single_threaded",
            "ldr {0}, [{0}, :got_lo12:__libc_single_threaded]",
            out(reg) flag, options(pure, nomem, nostack),
        );
        flag.is_null() || flag.read_volatile() == 0
    }
}
