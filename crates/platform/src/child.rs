//! A child process behind one socket, in a host that may reap every child and close every descriptor.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use super::{check, fork, proc};

/// How long to wait for a child.
#[derive(Clone, Copy)]
pub struct Patience<'a> {
    /// Past this, the wait fails as `TimedOut`.
    pub deadline: Option<Instant>,
    /// Asked after each signal and each [`Self::CHECK_INTERVAL`]. If it says so, the wait fails as `Interrupted`.
    pub is_cancelled: Option<&'a dyn Fn() -> bool>,
}

impl Patience<'_> {
    pub const CHECK_INTERVAL: Duration = Duration::from_millis(40);
}

/// Dropping it ends and reaps the process, except in a fork of the process that started it.
pub struct Child {
    socket: RawFd,
    /// Tells our socket from a file that the host has since opened under the same number.
    socket_identity: Option<(u64, u64)>,
    /// `None` once it is reaped.
    process: Option<Process>,
    process_depth: u64,
}

struct Process {
    id: libc::pid_t,
    /// Tells it from a later process with the same id.
    start_time: Option<u64>,
}

impl Process {
    fn with_id(id: libc::pid_t) -> Self {
        Self { id, start_time: proc::start_ticks(id) }
    }

    /// `None` if it is running and `options` say not to wait.
    fn wait(&self, options: libc::c_int) -> io::Result<Option<ExitStatus>> {
        let mut status = 0;
        // SAFETY: the status is writable.
        let found = restarting(|| unsafe { libc::waitpid(self.id, &raw mut status, options) } as isize)?;
        Ok((found != 0).then(|| ExitStatus::from_raw(status)))
    }
}

impl Child {
    /// Starts `command` with the socket as its three standard streams.
    pub fn start(mut command: Command) -> io::Result<Self> {
        // A fork that kept the child's end open would hide the child's death.
        let _no_fork = fork::ForkGuard::enter();
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = OwnedFd::from(theirs);
        // In a group of its own, it does not get the terminal's Ctrl-C.
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs).process_group(0);
        // A host that has closed its standard streams must not find the socket in their place.
        // SAFETY: the descriptor is open.
        let socket = check(unsafe { libc::fcntl(ours.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 3) })?;
        let mut child = Self {
            socket,
            socket_identity: identity(socket),
            process: None,
            process_depth: fork::process_depth(),
        };
        let started = command.spawn();
        drop(command);
        child.process = Some(Process::with_id(started?.id() as libc::pid_t));
        Ok(child)
    }

    /// Whether this process started it, has not ended it, and still has the socket.
    pub fn is_reachable(&self) -> bool {
        self.process.is_some() && self.process_depth == fork::process_depth() && self.has_socket()
    }

    fn has_socket(&self) -> bool {
        identity(self.socket) == self.socket_identity
    }

    /// Sends all of `bytes`. A dead child gives an error, never a signal.
    pub fn send(&self, mut bytes: &[u8], patience: Patience) -> io::Result<()> {
        while !bytes.is_empty() {
            let flags = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
            // SAFETY: the bytes are readable.
            match restarting(|| unsafe { libc::send(self.socket, bytes.as_ptr().cast(), bytes.len(), flags) })
            {
                Ok(sent) => bytes = &bytes[sent..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.wait_for(libc::POLLOUT, patience)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Appends at least one byte to `buffer`, within its spare capacity.
    pub fn receive(&self, buffer: &mut Vec<u8>, patience: Patience) -> io::Result<()> {
        self.wait_for(libc::POLLIN, patience)?;
        let room = buffer.spare_capacity_mut();
        // SAFETY: the room is writable.
        match restarting(|| unsafe { libc::recv(self.socket, room.as_mut_ptr().cast(), room.len(), 0) })? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            // SAFETY: that many bytes were just written.
            received => unsafe { buffer.set_len(buffer.len() + received) },
        }
        Ok(())
    }

    fn wait_for(&self, events: libc::c_short, patience: Patience) -> io::Result<()> {
        let mut watched = libc::pollfd { fd: self.socket, events, revents: 0 };
        loop {
            let left = patience.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let pause = left.into_iter().chain(patience.is_cancelled.map(|_| Patience::CHECK_INTERVAL)).min();
            let milliseconds =
                pause.map_or(-1, |pause| (pause.as_millis() + 1).try_into().unwrap_or(i32::MAX));
            // SAFETY: there is one entry.
            match check(unsafe { libc::poll(&raw mut watched, 1, milliseconds) }) {
                Ok(1..) => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ if patience.is_cancelled.is_some_and(|is_cancelled| is_cancelled()) => {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                _ => {}
            }
        }
    }

    /// Kills and reaps the process. Gives its status, unless the host took that first.
    pub fn end(&mut self) -> Option<ExitStatus> {
        let process = self.process.take().filter(|_| self.process_depth == fork::process_depth())?;
        // A start time that could not be read, as when no descriptor is free, proves nothing.
        if process.start_time.zip(proc::start_ticks(process.id)).is_some_and(|(then, now)| then != now) {
            return None;
        }
        process.wait(libc::WNOHANG).ok()?.or_else(|| {
            // SAFETY: the id is that of our own running child.
            unsafe { libc::kill(process.id, libc::SIGKILL) };
            process.wait(0).ok()?
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
        if self.has_socket() {
            // SAFETY: the descriptor is still ours.
            unsafe { libc::close(self.socket) };
        }
    }
}

/// Runs `handler` when the process exits.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library drops the handler if this code is unloaded first.
    unsafe { libc::atexit(handler) };
}

fn identity(descriptor: RawFd) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: a successful call fills the struct.
    let status = unsafe {
        check(libc::fstat(descriptor, status.as_mut_ptr())).ok()?;
        status.assume_init()
    };
    Some((status.st_dev, status.st_ino))
}

/// Repeats a call that one of the host's signals interrupted.
fn restarting(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
