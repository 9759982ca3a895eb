//! Learning that a thread has ended.
//!
//! No callback comes late enough: other keys' destructors, and signal handlers, may still run after it. So an
//! [`ExitHook`] tells that the end is near, and another thread later asks the kernel whether it has come.

use std::ffi::c_void;
use std::io;
use std::ptr::NonNull;

/// A function that each thread that armed it calls on its way out.
pub struct ExitHook(libc::pthread_key_t);

impl ExitHook {
    /// Fails if the process has no thread-specific key left.
    pub fn new(function: extern "C" fn(*mut c_void)) -> io::Result<Self> {
        let mut key = 0;
        // SAFETY: the key is live, and the function accepts any argument.
        match unsafe { libc::pthread_key_create(&mut key, Some(function)) } {
            0 => Ok(Self(key)),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// Arms it for the calling thread. `false` means no memory, which only keys after the first 32 need.
    pub fn arm(&self) -> bool {
        // SAFETY: the key is ours, and its value is never read.
        unsafe { libc::pthread_setspecific(self.0, NonNull::dangling().as_ptr()) == 0 }
    }
}

impl Drop for ExitHook {
    fn drop(&mut self) {
        // SAFETY: the key is ours.
        unsafe { libc::pthread_key_delete(self.0) };
    }
}

/// A thread as the kernel knows it: its process, and its own id.
#[derive(Clone, Copy)]
pub struct KernelThread(pub u64);

impl KernelThread {
    /// The calling thread.
    pub fn current() -> Self {
        // SAFETY: the call has no arguments.
        Self(u64::from(this_process()) << 32 | unsafe { libc::syscall(libc::SYS_gettid) } as u64)
    }

    /// Whether it will never run again. A parent process's thread may be the one that forked, and so has not.
    pub fn has_ended(self) -> bool {
        let (process, thread) = ((self.0 >> 32) as u32, self.0 as u32);
        process == this_process()
            // SAFETY: signal 0 is not sent.
            && unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, 0) } == -1
            && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
    }
}

/// A descendant may get the id of a process that has ended. Ids have 22 bits.
fn this_process() -> u32 {
    std::process::id() | (crate::fork::process_depth() as u32) << 22
}
