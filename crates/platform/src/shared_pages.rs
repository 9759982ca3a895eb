//! Pages mapped twice: executable at one address and writable at another.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use super::check;
use super::file::memory_file;
use super::pages::{self, Reservation, map};

const EXECUTE: libc::c_int = libc::PROT_READ | libc::PROT_EXEC;
const WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

/// What lies behind the two views.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    /// A memory file.
    File,
    /// The same, with a private executable view, since the kernel lets a debugger put breakpoints in no other kind.
    /// A page that gets one becomes a copy, so every write must be followed by [`catch_up`].
    Breakable,
    /// Anonymous pages, the only kind that perf looks up in its map file.
    Anonymous,
    /// Anonymous pages that perf does not hear of. To perf, a new mapping replaces the functions that a jitdump file
    /// has put at its addresses.
    Unreported,
}

/// Maps `len` new bytes, beginning with `contents`, at both addresses. No descriptor stays open. Where the system
/// refuses the `backing`, another serves.
///
/// Each view is replaced in one step, so `contents` may be the old executable view, with threads running in it.
///
/// # Safety
/// The caller owns both ranges, and nothing writes to them meanwhile.
pub unsafe fn map_twice(
    backing: Backing,
    executable: usize,
    writable: usize,
    len: usize,
    contents: &[u8],
) -> io::Result<()> {
    let sharing = if backing == Backing::Breakable { libc::MAP_PRIVATE } else { libc::MAP_SHARED };
    // SAFETY: the caller's.
    let file = || unsafe { from_memory_file(sharing, executable, writable, len, contents) };
    // SAFETY: the caller's.
    let anonymous = || unsafe { from_anonymous_pages(executable, writable, len, contents) };
    match backing {
        Backing::File | Backing::Breakable => file().or_else(|_| anonymous()),
        Backing::Unreported => anonymous().or_else(|_| file()),
        Backing::Anonymous => {
            // SAFETY: the caller's.
            anonymous().map(|()| unsafe { report(executable, len) }).or_else(|_| file())
        }
    }
}

/// The kernel does not tell perf of a mapping that moves, so this maps the same pages over themselves.
unsafe fn report(executable: usize, len: usize) {
    // SAFETY: the caller owns the range, which has the same contents and rights throughout.
    unsafe {
        libc::syscall(
            libc::SYS_remap_file_pages,
            executable,
            len,
            0usize,
            0usize,
            libc::MAP_NONBLOCK as usize,
        )
    };
}

/// Makes the executable view of `code` equal to its writable one, in pages that a debugger has turned into copies.
/// With no such page it makes no system call.
///
/// # Safety
/// The caller owns the code, which is mapped at both addresses.
#[inline(never)]
pub unsafe fn catch_up(code: Range<usize>, writable: usize) {
    let page_size = pages::size();
    let mut start = code.start;
    while start < code.end {
        let page = start & !(page_size - 1);
        let len = code.end.min(page + page_size) - start;
        // SAFETY: the caller's.
        let view = |address: usize| unsafe { std::slice::from_raw_parts(address as *const u8, len) };
        let wanted = view(writable + (start - code.start));
        if view(start) != wanted && write_as_debugger(start, wanted).is_err() {
            // SAFETY: the page goes back to the file's contents, and so loses nothing but its breakpoints.
            unsafe {
                libc::munlock(page as *const _, page_size);
                libc::madvise(page as *mut _, page_size, libc::MADV_DONTNEED);
            }
        }
        start += len;
    }
}

#[cold]
fn write_as_debugger(address: usize, bytes: &[u8]) -> io::Result<()> {
    File::options().write(true).open("/proc/thread-self/mem")?.write_all_at(bytes, address as u64)
}

unsafe fn from_memory_file(
    sharing: libc::c_int,
    executable: usize,
    writable: usize,
    len: usize,
    contents: &[u8],
) -> io::Result<()> {
    let file = memory_file(c"jitcore-code", len)?;
    file.write_all_at(contents, 0)?;
    // SAFETY: the caller's. A trial mapping goes first, because a refused `MAP_FIXED` may unmap its target.
    unsafe {
        if !contents.is_empty() {
            let trial = map(0, len, EXECUTE, sharing, file.as_raw_fd())?;
            drop(Reservation::adopt(trial..trial + len));
        }
        map(executable, len, EXECUTE, sharing | libc::MAP_FIXED, file.as_raw_fd())?;
        map(writable, len, WRITE, libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd())?;
    }
    Ok(())
}

/// Also for hosts that forbid memory files or have no descriptor to spare. Emulators and valgrind cannot do this.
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
