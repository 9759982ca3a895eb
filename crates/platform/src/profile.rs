//! Files for a profiler. Their names can be guessed, and their folder is open to everyone.
//!
//! Each is opened for one write at a time, so the host may close or reuse any descriptor.

use std::ffi::OsString;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::pages::{self, Reservation};
use super::{check, file, trusted_variable};

const NANOSECONDS: u64 = 1_000_000_000;

/// The clock of `perf record -k mono`, in nanoseconds.
pub fn now() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * NANOSECONDS + time.tv_nsec as u64
}

/// The kernel's number for the calling thread.
pub fn thread_number() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Only the first call counts. It must not be made under a fork guard.
pub fn after_fork_in_child(handler: extern "C" fn()) {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.swap(true, Relaxed) {
        // SAFETY: the handler is never unmapped.
        unsafe { libc::pthread_atfork(None, None, Some(handler)) };
    }
}

/// A file that other JITs in the process may write to as well.
pub struct SharedFile {
    is_opened: bool,
    /// The end of what was last appended, and the offset just past it.
    last: (Vec<u8>, u64),
}

pub enum Appended {
    Yes,
    /// Nothing was written, since what had been is gone: another JIT has started the file afresh.
    EarlierTextIsLost,
}

impl SharedFile {
    pub const UNOPENED: Self = Self { is_opened: false, last: (Vec::new(), 0) };
    const REMEMBERED_BYTES: usize = 64;

    /// What an earlier process with the same number left there is dropped first.
    pub fn append(&mut self, path: &Path, bytes: &[u8]) -> io::Result<Appended> {
        with_path(path, || {
            let (mut file, metadata) = open(path, OpenOptions::new().read(true).create(true))?;
            let mut len = metadata.len();
            if !self.is_opened && len > 0 && start_time().is_some_and(|start| metadata.mtime() + 1 < start) {
                file.set_len(0)?;
                len = 0;
            }
            self.is_opened = true;
            if self.last.0.is_empty() {
                make_others_append(&metadata)?;
            } else if !self.still_has_last(&file)? {
                self.last.0.clear();
                return Ok(Appended::EarlierTextIsLost);
            }
            if !bytes.is_empty() {
                append(&file, len, bytes)?;
                let end = bytes[bytes.len().saturating_sub(Self::REMEMBERED_BYTES)..].to_vec();
                self.last = (end, file.stream_position()?);
            }
            Ok(Appended::Yes)
        })
    }

    fn still_has_last(&self, file: &File) -> io::Result<bool> {
        let (last, end) = &self.last;
        let found = &mut [0; Self::REMEMBERED_BYTES][..last.len()];
        Ok(file.read_at(found, end - last.len() as u64)? == last.len() && found == last)
    }
}

/// Sets `O_APPEND` on the process's descriptors for this file. The CLR keeps one open without it, and so would write
/// over whatever has been added since its last line.
fn make_others_append(wanted: &Metadata) -> io::Result<()> {
    let is_wanted = |other: Metadata| (other.dev(), other.ino()) == (wanted.dev(), wanted.ino());
    let entries = match std::fs::read_dir("/proc/thread-self/fd") {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let path = entry?.path();
        let number = path.file_name().and_then(|name| name.to_str()?.parse::<RawFd>().ok());
        let Some(number) = number.filter(|_| std::fs::metadata(&path).is_ok_and(is_wanted)) else { continue };
        // The number may be closed and reused meanwhile, so the change goes through a copy, which is checked again.
        // SAFETY: the call takes no pointer.
        let copy = match check(unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0) }) {
            Err(error) if error.raw_os_error() == Some(libc::EBADF) => continue,
            // SAFETY: nothing else knows the new descriptor.
            copy => unsafe { File::from_raw_fd(copy?) },
        };
        if is_wanted(copy.metadata()?) {
            // SAFETY: the calls take no pointer.
            unsafe {
                let flags = check(libc::fcntl(copy.as_raw_fd(), libc::F_GETFL))?;
                if flags & libc::O_ACCMODE != libc::O_RDONLY {
                    check(libc::fcntl(copy.as_raw_fd(), libc::F_SETFL, flags | libc::O_APPEND))?;
                }
            }
        }
    }
    Ok(())
}

/// When this process started, in seconds since 1970.
fn start_time() -> Option<i64> {
    let ticks = super::proc::start_ticks("self")?;
    // SAFETY: the call has no preconditions.
    let since_boot = ticks.checked_div(unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as u64)?;
    let boot = read_clock(libc::CLOCK_REALTIME).checked_sub(read_clock(libc::CLOCK_BOOTTIME))?;
    Some((boot / NANOSECONDS + since_boot) as i64)
}

/// A new file with an executable mapping, which is how perf learns its path.
pub struct MarkedFile {
    path: PathBuf,
    /// The device and inode, which the mapping keeps from being reused.
    identity: (u64, u64),
    _mapping: Reservation,
}

impl MarkedFile {
    /// Creates `name` in `JITDUMPDIR` or `/tmp`. If that is taken, it goes in a new folder there.
    pub fn create(name: &str) -> io::Result<Self> {
        let folder = Some(trusted_variable("JITDUMPDIR")).filter(|folder| !folder.is_empty());
        let folder = std::path::absolute(folder.map_or("/tmp".into(), OsString::from_vec))?;
        match Self::create_at(folder.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Self::create_at(file::temporary_folder(&folder.join("jitcore-"))?.join(name))
            }
            result => result,
        }
    }

    fn create_at(path: PathBuf) -> io::Result<Self> {
        with_path(&path, || {
            let (file, metadata) = open(&path, OpenOptions::new().read(true).create_new(true))?;
            let (len, rights) = (pages::size(), libc::PROT_READ | libc::PROT_EXEC);
            // SAFETY: the mapping is new, and nothing reads it.
            let mapping = unsafe {
                let start = pages::map(0, len, rights, libc::MAP_PRIVATE, file.as_raw_fd());
                let start = start.inspect_err(|_| _ = std::fs::remove_file(&path))?;
                Reservation::adopt(start..start + len)
            };
            Ok(Self { path: path.clone(), identity: (metadata.dev(), metadata.ino()), _mapping: mapping })
        })
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        with_path(&self.path, || {
            let (file, metadata) = open(&self.path, &mut OpenOptions::new())?;
            if (metadata.dev(), metadata.ino()) != self.identity {
                return Err(io::Error::other("it has been replaced"));
            }
            append(&file, metadata.len(), bytes)
        })
    }
}

/// Opens only a regular file of this user's that has no other name.
fn open(path: &Path, options: &mut OpenOptions) -> io::Result<(File, Metadata)> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = options.append(true).mode(0o600).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    // SAFETY: the call has no preconditions.
    if !metadata.is_file() || metadata.nlink() != 1 || metadata.uid() != unsafe { libc::geteuid() } {
        return Err(io::Error::other("it is a link, a special file or another user's file; remove it"));
    }
    Ok((file, metadata))
}

/// Writes all of `bytes` or none, so that a full disk leaves no half of a record.
fn append(mut file: &File, len: u64, bytes: &[u8]) -> io::Result<()> {
    file::check_file_size(len as usize + bytes.len())?;
    file.write_all(bytes).inspect_err(|_| _ = file.set_len(len))
}

fn with_path<T>(path: &Path, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    work().map_err(|error| {
        let path = jitcore_base::text::printable(path.as_os_str().as_encoded_bytes());
        io::Error::new(error.kind(), format!("{path}: {error}"))
    })
}
