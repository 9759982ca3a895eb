//! Files on disk and in memory.

use std::ffi::{CStr, CString, OsString};
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use object::ReadCache;

use super::{check, pages};

/// A file as it was at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Revision {
    pub size: u64,
    identity: (u64, u64),
    modified: (i64, i64),
}

impl Revision {
    pub fn of(file: &File) -> io::Result<Self> {
        let file = file.metadata()?;
        Ok(Self {
            size: file.len(),
            identity: (file.dev(), file.ino()),
            modified: (file.mtime(), file.mtime_nsec()),
        })
    }

    /// Fills `bytes` from the file at `path`, unless that has since been replaced or written to.
    pub fn read_at(self, path: &Path, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let file = open_without_waiting(path)?;
        let outcome = file.read_exact_at(bytes, offset);
        if Self::of(&file)? != self {
            return Err(io::Error::other("it changed while it was being read"));
        }
        outcome
    }
}

fn open_without_waiting(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Opens a regular file and gives its size. A pipe or a device could stall the host, so it is refused.
pub fn open_regular(path: &Path) -> io::Result<(File, u64)> {
    let file = open_without_waiting(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok((file, metadata.len()))
}

/// The device and inode of the file at `path`, if it is there.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Lets `parse` read the parts of `file` that it wants. A failed read is an error, though to `parse` it looks like
/// damage.
pub fn parse_in_parts<T>(file: &File, parse: impl FnOnce(&ReadCache<Reader<'_>>) -> T) -> io::Result<T> {
    let cache = ReadCache::new(Reader { file, failure: Ok(()) });
    let parsed = parse(&cache);
    cache.into_inner().failure.map(|()| parsed)
}

/// A file, and the error that reading it gave.
pub struct Reader<'a> {
    file: &'a File,
    failure: io::Result<()>,
}

impl Read for Reader<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file.read(bytes).map_err(|error| {
            let kind = error.kind();
            if kind != io::ErrorKind::Interrupted {
                self.failure = Err(error);
            }
            kind.into()
        })
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// A nameless file of `len` zero bytes.
pub fn memory_file(label: &CStr, len: usize) -> io::Result<File> {
    check_file_size(len)?;
    // SAFETY: the label is a C string, and the new descriptor is ours alone.
    let file = unsafe { File::from_raw_fd(check(libc::memfd_create(label.as_ptr(), libc::MFD_CLOEXEC))?) };
    file.set_len(len as u64)?;
    Ok(file)
}

/// Growing a file past `ulimit -f` raises a signal that kills the host.
pub fn check_file_size(len: usize) -> io::Result<()> {
    if len as u64 > pages::soft_limit(libc::RLIMIT_FSIZE) {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    Ok(())
}

/// Creates a file that only this user can open, under a fresh name in the temporary folder.
pub fn temporary(prefix: &str) -> io::Result<(File, PathBuf)> {
    let template = std::env::temp_dir().join(format!("{prefix}XXXXXX"));
    let mut path = CString::new(template.into_os_string().into_vec())?.into_bytes_with_nul();
    // SAFETY: the template is a writable C string, and the new descriptor is ours alone.
    let file =
        unsafe { File::from_raw_fd(check(libc::mkostemp(path.as_mut_ptr().cast(), libc::O_CLOEXEC))?) };
    path.pop();
    Ok((file, OsString::from_vec(path).into()))
}

/// Creates a folder that only this user can enter, whose path starts with `prefix`.
pub fn temporary_folder(prefix: &Path) -> io::Result<PathBuf> {
    let mut path = [prefix.as_os_str().as_encoded_bytes(), b"XXXXXX\0"].concat();
    // SAFETY: the template is a writable C string.
    if unsafe { libc::mkdtemp(path.as_mut_ptr().cast()) }.is_null() {
        return Err(io::Error::last_os_error());
    }
    path.pop();
    Ok(OsString::from_vec(path).into())
}
