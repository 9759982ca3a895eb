//! A lock that any code may take, even a signal handler or a fork handler.
//!
//! Signals are blocked while it is held. `fork` does not wait for it, since the fork handlers that run afterwards may
//! wait for a thread that needs it. A child takes it over instead, so what it guards must be usable after every single
//! store: a change that stops half-way may only leak.

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Holds the id of the holder's process, or 0.
#[derive(Default)]
pub struct SignalLock(AtomicU32);

impl SignalLock {
    /// Runs `work` with the lock held, and keeps `errno`. `work` must not panic, nor take the lock again.
    pub fn with<T>(&self, work: impl FnOnce() -> T) -> T {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: `errno` is the thread's own, and the first set is filled before it is read.
        let errno = unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
            *libc::__errno_location()
        };
        if !crate::is_alone() {
            let (process, mut rounds) = (std::process::id(), 0u32);
            while self.0.swap(process, Acquire) == process {
                rounds = rounds.saturating_add(1);
                pause(rounds);
            }
        }
        let result = work();
        self.0.store(0, Release);
        // SAFETY: the first call filled the set.
        unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
            *libc::__errno_location() = errno;
        }
        result
    }
}

/// A holder of lower priority runs only if this thread sleeps. The C library's sleep would act on a cancellation.
fn pause(rounds: u32) {
    if rounds < 100 {
        return std::thread::yield_now();
    }
    let time = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: the time is live, and the remainder is not asked for.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const time, 0usize) };
}
