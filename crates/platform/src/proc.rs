//! What `/proc` says of a process.
//!
//! Once the main thread has called `pthread_exit`, `/proc/self` loses `maps`, `exe` and what is in `fd`.
//! `/proc/thread-self` keeps them.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// When `process`, an id or `self`, started, in clock ticks since the machine did.
pub fn start_ticks(process: impl Display) -> Option<u64> {
    const FIELDS_FROM_NAME_TO_START_TIME: usize = 19;
    let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    // The name is in parentheses, and may hold any byte.
    let after_name = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    after_name.split_whitespace().nth(FIELDS_FROM_NAME_TO_START_TIME)?.parse().ok()
}

/// The file that is mapped at `address`. The loader's name for it may be relative to a folder since left.
pub fn file_at(address: u64) -> io::Result<PathBuf> {
    // A shortage stays as it is, so that callers can tell it from a missing /proc.
    let maps = std::fs::read("/proc/thread-self/maps").map_err(|error| match error {
        shortage if crate::is_shortage(&shortage) => shortage,
        error => io::Error::new(error.kind(), format!("cannot read /proc/thread-self/maps: {error}")),
    })?;
    let path = maps.split(|&byte| byte == b'\n').find_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = std::str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| fields.nth(4))?
    });
    let path = path.ok_or_else(|| io::Error::other("jitcore's own file is not known"))?.trim_ascii_start();
    // After an upgrade the path leads to a newer file, which serves as long as it speaks the same protocol.
    Ok(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into())
}

/// The program's file, if it was started as an argument of the dynamic loader. `/proc` then takes the loader for it.
pub fn program_behind_loader() -> Option<io::Result<PathBuf>> {
    // SAFETY: `getauxval` has no preconditions.
    let (loader, headers) = unsafe { (libc::getauxval(libc::AT_BASE), libc::getauxval(libc::AT_PHDR)) };
    (loader == 0).then(|| file_at(headers))
}

/// The bytes of the running program. There are none without /proc, or if the program may only be executed.
pub fn program_file() -> std::io::Result<Vec<u8>> {
    use std::io::ErrorKind::{NotFound, PermissionDenied};
    match std::fs::read("/proc/thread-self/exe") {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => Ok(Vec::new()),
        bytes => bytes,
    }
}
