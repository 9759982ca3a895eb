//! Pages mapped twice: executable at one address and writable at another.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use super::check;
use super::file::memory_file;
use super::pages::{Reservation, map};

const EXECUTE: libc::c_int = libc::PROT_READ | libc::PROT_EXEC;
const WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Maps `len` new bytes, beginning with `contents`, at both addresses. No descriptor stays open.
///
/// Each view is replaced in one step, so `contents` may be the old executable view, with threads running in it.
///
/// # Safety
/// The caller owns both ranges, and nothing writes to them meanwhile.
pub unsafe fn map_twice(executable: usize, writable: usize, len: usize, contents: &[u8]) -> io::Result<()> {
    // SAFETY: the caller's.
    unsafe {
        from_memory_file(executable, writable, len, contents)
            .or_else(|_| from_anonymous_pages(executable, writable, len, contents))
    }
}

unsafe fn from_memory_file(
    executable: usize,
    writable: usize,
    len: usize,
    contents: &[u8],
) -> io::Result<()> {
    let file = memory_file(c"jitcore-code", len)?;
    file.write_all_at(contents, 0)?;
    let flags = libc::MAP_SHARED | libc::MAP_FIXED;
    // SAFETY: the caller's. A trial mapping goes first, because a refused `MAP_FIXED` may unmap its target.
    unsafe {
        if !contents.is_empty() {
            let trial = map(0, len, EXECUTE, libc::MAP_SHARED, file.as_raw_fd())?;
            drop(Reservation::adopt(trial..trial + len));
        }
        map(executable, len, EXECUTE, flags, file.as_raw_fd())?;
        map(writable, len, WRITE, flags, file.as_raw_fd())?;
    }
    Ok(())
}

/// For hosts that forbid memory files or have no descriptor to spare. Emulators and valgrind cannot do this.
unsafe fn from_anonymous_pages(
    executable: usize,
    writable: usize,
    len: usize,
    contents: &[u8],
) -> io::Result<()> {
    // SAFETY: both temporary mappings are ours; the targets are the caller's.
    unsafe {
        // The pages start out executable, since hardened hosts let no mapping gain that right.
        let first = map(0, len, EXECUTE, libc::MAP_SHARED | libc::MAP_ANONYMOUS, -1)?;
        let first = Reservation::adopt(first..first + len);
        // An old size of 0 asks for a second mapping of the same pages.
        let second = remap(first.start(), 0, len, None)?;
        let second = Reservation::adopt(second..second + len);
        check(libc::mprotect(second.start() as *mut _, len, WRITE))?;
        (second.start() as *mut u8).copy_from_nonoverlapping(contents.as_ptr(), contents.len());
        for (view, target) in [(first, executable), (second, writable)] {
            remap(view.start(), len, len, Some(target))?;
            view.keep();
        }
    }
    Ok(())
}

unsafe fn remap(from: usize, old_len: usize, len: usize, to: Option<usize>) -> io::Result<usize> {
    let flags = libc::MREMAP_MAYMOVE | to.map_or(0, |_| libc::MREMAP_FIXED);
    // SAFETY: the caller owns both ranges.
    let address = unsafe { libc::mremap(from as *mut _, old_len, len, flags, to.unwrap_or(0)) };
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}
