//! Running this very code in a new process, whichever file it was linked into.

use std::ffi::{CStr, OsStr, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use super::loader;
use super::proc::{file_at, program_behind_loader};

/// Marks the new process. It holds the id of the one that started it.
const MARK: &CStr = c"JITCORE_HELPER_OF";

/// A command that reaches `entry`, if that is the entry point of the shared object that holds it. Otherwise it
/// starts the host's program again, where a constructor must notice [`launcher`] and take over.
pub fn command(entry: u64) -> io::Result<Command> {
    loader::check_dynamic().map_err(unsupported)?;
    if is_privileged() {
        return Err(unsupported("the program is set-user-ID or has capabilities; link objects instead"));
    }
    if launcher().is_some() {
        return Err(io::Error::other("this process was itself started as a helper"));
    }
    let mut command = if loader::home_of(entry).is_some_and(|home| home.path.is_empty()) {
        host_program()?
    } else if entry_point_of(entry) == Some(entry) {
        through_loader(&file_at(entry)?)?
    } else {
        let library = file_at(entry)?;
        if library.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)) {
            return Err(io::Error::other(format!(
                "{library:?} cannot be preloaded: it has a space or a colon"
            )));
        }
        let mut command = host_program()?;
        command.env("LD_PRELOAD", library);
        command
    };
    if command.get_envs().next().is_none() {
        command.env_remove("LD_PRELOAD");
    }
    command.env(OsStr::from_bytes(MARK.to_bytes()), std::process::id().to_string());
    Ok(command)
}

fn auxiliary(kind: libc::c_ulong) -> u64 {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(kind) }
}

fn unsupported(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, cause)
}

/// Whoever starts such a program must not get to choose a library for it.
fn is_privileged() -> bool {
    auxiliary(libc::AT_SECURE) != 0
}

fn host_program() -> io::Result<Command> {
    program_behind_loader().map_or_else(|| Ok(Command::new("/proc/self/exe")), |file| through_loader(&file?))
}

/// The dynamic loader needs no execute permission on what it runs.
fn through_loader(file: &Path) -> io::Result<Command> {
    let own_function = || loader::SharedObject::global_scope().ok()?.symbol(b"__tls_get_addr", None);
    let in_loader = match auxiliary(libc::AT_BASE) {
        0 => own_function().unwrap_or_default(),
        base => base,
    };
    let mut command = Command::new(file_at(in_loader)?);
    command.arg(file);
    Ok(command)
}

/// The entry point of the shared object that holds `address`.
fn entry_point_of(address: u64) -> Option<u64> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the output is writable, and a loaded object begins with its header.
    unsafe {
        libc::dladdr(address as *const _, info.as_mut_ptr());
        let base = info.assume_init().dli_fbase;
        Some(base as u64 + base.cast::<libc::Elf64_Ehdr>().as_ref()?.e_entry)
    }
}

/// The process that started this one through [`command`], if one did.
#[inline]
pub fn launcher() -> Option<libc::pid_t> {
    // SAFETY: the name and any value are C strings.
    let mark = unsafe { CStr::from_ptr(libc::getenv(MARK.as_ptr()).as_ref()?) };
    mark.to_str().ok()?.parse().ok().filter(|_| !is_privileged())
}

/// Sheds what this process inherited, ties its life to `launcher`'s, runs `serve` on the socket, and exits.
pub fn take_over(launcher: libc::pid_t, name: &CStr, serve: fn(UnixStream) -> io::Result<()>) -> ! {
    static LAUNCHER: AtomicI32 = AtomicI32::new(0);

    // The kernel also sends the signal when only the thread that started this process ends.
    extern "C" fn exit_if_orphaned(_signal: c_int) {
        // SAFETY: both calls are safe in a signal handler.
        unsafe {
            if libc::getppid() != LAUNCHER.load(Relaxed) {
                libc::_exit(0);
            }
        }
    }

    LAUNCHER.store(launcher, Relaxed);
    // SAFETY: this process runs nothing else, so its signals and descriptors are ours to change.
    unsafe {
        libc::signal(libc::SIGUSR1, exit_if_orphaned as *const () as usize);
        let mut none = MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGUSR1 as libc::c_ulong);
        exit_if_orphaned(0);

        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        // Memory that one request frees, the next would only fault in again.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
        let inherited = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let inherited: Vec<c_int> =
            inherited.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        inherited.into_iter().filter(|&number| number > 2).for_each(|number| _ = libc::close(number));

        libc::_exit(serve(UnixStream::from_raw_fd(0)).is_err().into())
    }
}
