//! jitcore's own threads. They block every signal, so that the host's handlers run only on the host's threads.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use crate::fork::LoaderLock;

/// How many threads can usefully run beside this one while it waits for them. There are none inside a shared library's
/// constructor, since they would wait for the dynamic loader.
pub fn spare_cores() -> usize {
    if LoaderLock::is_held() {
        return 0;
    }
    std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1)
}

/// Runs `work` on each of up to `count` new threads, and `own` on this one, and waits for all. Threads that the system
/// refuses are left out. `work` must not panic.
pub fn beside(count: usize, work: &(dyn Fn() + Sync), own: impl FnOnce()) {
    struct Joined(libc::pthread_t);

    impl Drop for Joined {
        fn drop(&mut self) {
            // SAFETY: the thread is joinable, and is joined only here.
            unsafe { libc::pthread_join(self.0, null_mut()) };
        }
    }

    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: `beside` keeps the reference in place until it has joined this thread.
        unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() };
        null_mut()
    }

    let argument = (&raw const work).cast_mut().cast();
    let _threads: Vec<_> = (0..count).map_while(|_| start(run, argument).ok().map(Joined)).collect();
    own();
}

fn start(
    run: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> io::Result<libc::pthread_t> {
    let (mut all, mut before, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit(), 0);
    // SAFETY: each set is filled before it is read. A new thread inherits the mask.
    let status = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let status = libc::pthread_create(&raw mut thread, std::ptr::null(), run, argument);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
        status
    };
    if status == 0 { Ok(thread) } else { Err(io::Error::from_raw_os_error(status)) }
}
