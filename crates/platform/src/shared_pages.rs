//! Pages mapped twice: executable at one address and writable at another.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use super::file::memory_file;
use super::pages::{self, Reservation, map};
use super::{check, if_available};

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

/// The two addresses of some whole pages.
#[derive(Clone, Copy)]
pub struct Views {
    executable: usize,
    writable: usize,
    len: usize,
}

/// Whether a write through the executable view, by a debugger or after `mprotect`, reaches the other view and
/// forked processes.
#[derive(PartialEq, Eq)]
pub enum ExecutableView {
    Shared,
    Private,
}

impl Views {
    /// # Safety
    /// The caller owns both page-aligned ranges, and nothing else writes to them while the result is in use.
    pub unsafe fn new(executable: Range<usize>, writable: usize) -> Self {
        Self { executable: executable.start, writable, len: executable.len() }
    }

    /// Puts new pages behind both views. Those at the offsets in `kept` get the contents of the old ones, and the rest
    /// read as zero. No descriptor stays open. Where the system refuses the `backing`, another serves.
    ///
    /// Each view is replaced in one step, so threads may be running in the kept code. `on_split` is called between
    /// the two steps: after a failure without it nothing has changed, and after one with it the views may differ.
    pub fn renew(
        self,
        backing: Backing,
        kept: &[Range<usize>],
        on_split: &dyn Fn(),
    ) -> io::Result<ExecutableView> {
        // Only a private view can have contents of its own. The other is likelier to have been faulted in.
        let source = if backing == Backing::Breakable { self.executable } else { self.writable };
        let contents = kept.iter().map(|part| {
            assert!(part.end <= self.len);
            // SAFETY: the part lies in the view, which keeps these contents throughout.
            (part.start, unsafe {
                std::slice::from_raw_parts((source + part.start) as *const u8, part.len())
            })
        });
        let file = |view| self.use_file(view, contents.clone(), on_split);
        let anonymous = || self.use_anonymous_pages(contents.clone(), on_split);
        match backing {
            Backing::File => file(ExecutableView::Shared).or_else(|_| anonymous()),
            // A passing shortage must not cost the code its breakpoints, or its names in a profile.
            Backing::Breakable => if_available(file(ExecutableView::Private))?.map_or_else(anonymous, Ok),
            Backing::Unreported => {
                if_available(anonymous())?.map_or_else(|| file(ExecutableView::Shared), Ok)
            }
            Backing::Anonymous => if_available(anonymous().inspect(|_| self.report()))?
                .map_or_else(|| file(ExecutableView::Shared), Ok),
        }
    }

    /// Frees the pages and leaves both ranges reserved.
    ///
    /// # Safety
    /// Nothing uses their contents.
    pub unsafe fn unmap(self) -> io::Result<()> {
        // SAFETY: the ranges are owned and unused. A writable view that stays mapped is replaced by the next `renew`.
        unsafe {
            pages::decommit(self.executable..self.executable + self.len)?;
            pages::decommit(self.writable..self.writable + self.len).ok();
        }
        Ok(())
    }

    /// Returns the pages to the system, unless they are locked, and leaves them mapped.
    ///
    /// # Safety
    /// Nothing uses their contents, in this process or in any other that maps them.
    pub unsafe fn discard(self, backing: Backing) {
        // SAFETY: the pages are owned and unused. The second call drops the copies that a private view has made.
        unsafe {
            libc::madvise(self.writable as *mut _, self.len, libc::MADV_REMOVE);
            if backing == Backing::Breakable {
                libc::madvise(self.executable as *mut _, self.len, libc::MADV_DONTNEED);
            }
        }
    }

    /// Makes the executable view a private copy of the writable one, until the next `renew`.
    ///
    /// # Safety
    /// No thread runs or reads the code meanwhile.
    pub unsafe fn detach(self) -> io::Result<()> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the ranges are owned and apart, and nothing needs the code to be executable meanwhile.
        unsafe {
            map(self.executable, self.len, WRITE, flags, -1)?;
            (self.executable as *mut u8).copy_from_nonoverlapping(self.writable as *const u8, self.len);
            pages::make_executable(self.executable..self.executable + self.len)
        }
    }

    fn use_file<'a>(
        self,
        view: ExecutableView,
        contents: impl Iterator<Item = (usize, &'a [u8])>,
        on_split: &dyn Fn(),
    ) -> io::Result<ExecutableView> {
        let (file, mut written) = (memory_file(c"jitcore-code", self.len)?, 0);
        for (offset, bytes) in contents {
            file.write_all_at(bytes, offset as u64)?;
            written += bytes.len();
        }
        let sharing = if view == ExecutableView::Private { libc::MAP_PRIVATE } else { libc::MAP_SHARED };
        // This spares a fault, but would fill a hole.
        let populate = if written == self.len { libc::MAP_POPULATE } else { 0 };
        let fd = file.as_raw_fd();
        // SAFETY: the ranges are owned, and keep their contents. Linux checks rights and limits before it unmaps.
        unsafe {
            map(self.executable, self.len, EXECUTE, sharing | libc::MAP_FIXED, fd)?;
            on_split();
            map(self.writable, self.len, WRITE, libc::MAP_SHARED | libc::MAP_FIXED | populate, fd)?;
        }
        Ok(view)
    }

    /// Also for hosts that forbid memory files or have no descriptor to spare. Emulators and valgrind cannot do this.
    fn use_anonymous_pages<'a>(
        self,
        contents: impl Iterator<Item = (usize, &'a [u8])>,
        on_split: &dyn Fn(),
    ) -> io::Result<ExecutableView> {
        let len = self.len;
        // SAFETY: both temporary mappings are new, and the ranges that they move to are owned.
        unsafe {
            // The pages start out executable, since hardened hosts let no mapping gain that right.
            let first = map(0, len, EXECUTE, libc::MAP_SHARED | libc::MAP_ANONYMOUS, -1)?;
            let first = Reservation::adopt(first..first + len);
            // An old size of 0 asks for a second mapping of the same pages.
            let second = remap(first.start(), 0, len, None).or_else(|_| {
                // An emulator refuses as if memory were short.
                Reservation::anywhere(len).and(Err(io::ErrorKind::Unsupported.into()))
            })?;
            let second = Reservation::adopt(second..second + len);
            check(libc::mprotect(second.start() as *mut _, len, WRITE))?;
            for (offset, bytes) in contents {
                ((second.start() + offset) as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            remap(first.start(), len, len, Some(self.executable))?;
            first.keep();
            on_split();
            remap(second.start(), len, len, Some(self.writable))?;
            second.keep();
        }
        Ok(ExecutableView::Shared)
    }

    /// The kernel does not tell perf of a mapping that moves, so this maps the same pages over themselves.
    fn report(self) {
        let flags = libc::MAP_NONBLOCK as usize;
        // SAFETY: the range is owned, and has the same contents and rights throughout.
        unsafe {
            libc::syscall(libc::SYS_remap_file_pages, self.executable, self.len, 0usize, 0usize, flags)
        };
    }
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
        // SAFETY: both views of the code are mapped, and only the caller writes to it.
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

/// # Safety
/// The caller owns the mapping at `from`, and the range at `to`.
unsafe fn remap(from: usize, old_len: usize, len: usize, to: Option<usize>) -> io::Result<usize> {
    let flags = libc::MREMAP_MAYMOVE | to.map_or(0, |_| libc::MREMAP_FIXED);
    // SAFETY: the caller owns both ranges.
    let address = unsafe { libc::mremap(from as *mut _, old_len, len, flags, to.unwrap_or(0)) };
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}
