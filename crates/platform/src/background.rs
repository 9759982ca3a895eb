//! jitcore's own threads. They block every signal, so that the host's handlers run only on the host's threads.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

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

/// Runs `work`, which must not panic, on a thread that nothing waits for.
pub fn detached(name: &CStr, work: fn()) -> io::Result<()> {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: `detached` passes a function of this type.
        unsafe { std::mem::transmute::<*mut c_void, fn()>(work)() };
        null_mut()
    }

    let thread = start(run, work as *mut c_void)?;
    // SAFETY: the thread is joinable until the second call.
    unsafe {
        libc::pthread_setname_np(thread, name.as_ptr());
        libc::pthread_detach(thread);
    }
    Ok(())
}

/// Has each forked child run `handler`, once jitcore's locks are free there.
pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: jitcore is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// A count that threads can wait on. It has no lock, so signal handlers may raise it and a fork cannot catch it held.
#[derive(Default)]
pub struct Event(AtomicU32);

impl Event {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn count(&self) -> u32 {
        self.0.load(SeqCst)
    }

    pub fn raise(&self) {
        self.0.fetch_add(1, SeqCst);
        self.futex(libc::FUTEX_WAKE, i32::MAX as u32, Duration::ZERO);
    }

    /// Waits until the count is no longer `seen`, the time is up, or a signal comes. Says whether it was the first.
    pub fn wait(&self, seen: u32, longest: Duration) -> bool {
        self.futex(libc::FUTEX_WAIT, seen, longest);
        self.count() != seen
    }

    fn futex(&self, operation: libc::c_int, value: u32, time: Duration) {
        let time = libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word and the time outlive the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, &raw const time) };
    }
}
