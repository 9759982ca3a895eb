//! Address space and private pages.

use std::ffi::c_int;
use std::io;
use std::ops::Range;

use region::Protection;

use super::check;

const PRIVATE: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// The largest page size of any supported system. Ranges aligned to it are aligned everywhere.
pub const MAX_SIZE: usize = 64 << 10;

pub fn size() -> usize {
    region::page::size()
}

/// # Safety
/// With `MAP_FIXED`, the caller owns the range and nothing relies on what it replaces.
pub(super) unsafe fn map(
    at: usize,
    len: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
) -> io::Result<usize> {
    // SAFETY: a fixed mapping replaces only pages that the caller owns and has given up.
    let address = unsafe { libc::mmap(at as *mut _, len, protection, flags, fd, 0) };
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}

/// Inaccessible address space, given back on drop.
pub struct Reservation(Range<usize>);

impl Reservation {
    pub fn anywhere(len: usize) -> io::Result<Self> {
        Self::near(0, len)
    }

    /// Reserves at `hint` if that is free, and wherever the kernel likes otherwise.
    pub fn near(hint: usize, len: usize) -> io::Result<Self> {
        // SAFETY: without `MAP_FIXED` nothing is replaced.
        let start = unsafe { map(hint, len, libc::PROT_NONE, PRIVATE, -1)? };
        Ok(Self(start..start + len))
    }

    /// # Safety
    /// The range is a mapping that the caller owns and hands over.
    pub(super) unsafe fn adopt(range: Range<usize>) -> Self {
        Self(range)
    }

    pub fn start(&self) -> usize {
        self.0.start
    }

    /// Keeps the range for the life of the process.
    pub fn keep(self) -> usize {
        std::mem::ManuallyDrop::new(self).start()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is ours alone.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}

/// Makes reserved pages readable and writable. They read as zero, and cost nothing until touched.
///
/// # Safety
/// The caller owns the range, and no code in it is running.
pub unsafe fn commit(range: Range<usize>) -> io::Result<()> {
    // SAFETY: the pages are the caller's, and none needs the execute right that it may lose.
    unsafe { region::protect(range.start as *const u8, range.len(), Protection::READ_WRITE) }
        .map_err(system_error)
}

/// Makes mapped pages readable and executable.
///
/// # Safety
/// The caller owns the range.
pub unsafe fn make_executable(range: Range<usize>) -> io::Result<()> {
    // SAFETY: the pages are the caller's, and stay readable.
    unsafe { region::protect(range.start as *const u8, range.len(), Protection::READ_EXECUTE) }
        .map_err(system_error)
}

fn system_error(error: region::Error) -> io::Error {
    match error {
        region::Error::SystemCall(number) => io::Error::from_raw_os_error(number),
        other => io::Error::other(other),
    }
}

/// Frees whatever is mapped in the range and leaves it reserved.
///
/// # Safety
/// The caller owns the range, and nothing uses its contents.
pub unsafe fn decommit(range: Range<usize>) -> io::Result<()> {
    // SAFETY: the mapping replaces only pages that the caller owns and no longer uses.
    unsafe { map(range.start, range.len(), libc::PROT_NONE, PRIVATE | libc::MAP_FIXED, -1) }.map(drop)
}

/// As [`decommit`], but the range can still be read, as zeros.
///
/// # Safety
/// As for [`decommit`].
pub unsafe fn decommit_readable(range: Range<usize>) -> io::Result<()> {
    // SAFETY: the mapping replaces only pages that the caller owns and no longer uses.
    unsafe { map(range.start, range.len(), libc::PROT_READ, PRIVATE | libc::MAP_FIXED, -1) }.map(drop)
}

/// The whole pages in `range`, if it has any.
pub fn inside(range: Range<usize>) -> Option<Range<usize>> {
    Some(range.start.next_multiple_of(size())..range.end - range.end % size())
        .filter(|pages| !pages.is_empty())
}

/// Zeroes writable private memory, handing its whole pages back to the system.
///
/// # Safety
/// The caller owns the range.
pub unsafe fn discard(range: Range<usize>) {
    let first = range.start.next_multiple_of(size()).min(range.end);
    let last = (range.end - range.end % size()).max(first);
    // SAFETY: every write stays in the range, which is owned. The advice fails on locked memory, which is then cleared by hand.
    unsafe {
        let clear = |part: Range<usize>| (part.start as *mut u8).write_bytes(0, part.len());
        if first < last && check(libc::madvise(first as *mut _, last - first, libc::MADV_DONTNEED)).is_err() {
            clear(first..last);
        }
        clear(range.start..first);
        clear(last..range.end);
    }
}

/// Faults in pages that are about to be written, in one call instead of one trap each.
pub fn prefault(range: Range<usize>) {
    let start = range.start - range.start % size();
    // SAFETY: the advice changes no contents. Kernels before 5.14 refuse it, and fault page by page.
    unsafe { libc::madvise(start as *mut _, range.end - start, libc::MADV_POPULATE_WRITE) };
}

/// Asks for huge pages in a large buffer that is about to be filled. One takes the place of 512 faults.
pub fn prefer_huge<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let Range { start, end } = buffer.as_mut_ptr_range();
    let (start, end) = (start.addr().next_multiple_of(HUGE_PAGE), end.addr() / HUGE_PAGE * HUGE_PAGE);
    if start < end {
        // SAFETY: the advice changes no contents. A kernel without huge pages refuses it.
        unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_HUGEPAGE) };
    }
}

/// The lowest address to which the main thread's stack may grow.
pub fn stack_floor() -> usize {
    unsafe extern "C" {
        static __libc_stack_end: usize;
    }
    let allowance = soft_limit(libc::RLIMIT_STACK).clamp(128 << 20, 4 << 30);
    // SAFETY: the dynamic loader sets the variable before any library runs.
    unsafe { __libc_stack_end }.saturating_sub(allowance as usize)
}

pub(super) fn soft_limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}
