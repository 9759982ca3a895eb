//! A cache's lock. It costs one atomic instruction, where `fork::Lock` costs four, which would be half of placing a
//! small block. In return every `fork` takes all of these locks, so they suit a few long-lived values only.
//! Like the C library's locks, it needs no atomic instruction while the process has one thread.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Arc, Once};

use jitcore_platform::fork;

struct Flag(AtomicBool);

/// The flag of every `CacheLock`. Its own is taken first.
static ALL: Locked<Vec<Arc<Flag>>> = Locked(UnsafeCell::new(Vec::new()));
static ALL_FLAG: Flag = Flag(AtomicBool::new(false));
/// The thread that holds every flag for a fork, or 0. Other fork handlers on it may still use a cache.
static FORKER: AtomicUsize = AtomicUsize::new(0);

impl Flag {
    /// Tells whether the caller must release it.
    #[inline]
    fn take(&self, is_alone: bool) -> bool {
        if is_alone && !self.0.load(Acquire) {
            self.0.store(true, Relaxed);
            compiler_fence(SeqCst);
            return true;
        }
        !self.0.swap(true, Acquire) || self.wait()
    }

    #[cold]
    fn wait(&self) -> bool {
        if FORKER.load(Relaxed) == jitcore_platform::thread_id() {
            return false;
        }
        fork::wait_while(|| self.0.load(Relaxed) || self.0.swap(true, Acquire));
        true
    }

    #[inline]
    fn release(&self) {
        self.0.store(false, Release);
    }
}

struct Locked<T>(UnsafeCell<T>);

// SAFETY: the value is reached only through a guard of its flag.
unsafe impl<T: Send> Sync for Locked<T> {}

impl<T> Locked<T> {
    /// `flag` is always the same one.
    #[inline]
    fn under<'a>(&'a self, flag: &'a Flag, is_alone: bool) -> Guard<'a, T> {
        let flag = flag.take(is_alone).then_some(flag);
        // SAFETY: the flag is held, by this call or for a fork on this thread.
        Guard { value: unsafe { &mut *self.0.get() }, flag }
    }
}

pub struct CacheLock<T> {
    flag: Arc<Flag>,
    value: Locked<T>,
}

impl<T> CacheLock<T> {
    pub fn new(value: T) -> Self {
        install_handlers();
        // One that is made during a fork starts out held, like the rest.
        let flag = Arc::new(Flag(AtomicBool::new(FORKER.load(Relaxed) == jitcore_platform::thread_id())));
        ALL.under(&ALL_FLAG, false).push(flag.clone());
        Self { flag, value: Locked(UnsafeCell::new(value)) }
    }

    /// The holder may enter fork sections, but must not call the host or the dynamic loader.
    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.value.under(&self.flag, jitcore_platform::is_alone())
    }
}

impl<T> Drop for CacheLock<T> {
    fn drop(&mut self) {
        ALL.under(&ALL_FLAG, false).retain(|flag| !Arc::ptr_eq(flag, &self.flag));
    }
}

pub struct Guard<'a, T> {
    value: &'a mut T,
    flag: Option<&'a Flag>,
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(flag) = self.flag {
            flag.release();
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

/// At load time, so that the host's handlers take the host's locks first.
#[used]
#[unsafe(link_section = ".init_array")]
static INSTALL_AT_LOAD: extern "C" fn() = install_handlers;

extern "C" fn install_handlers() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // This installs the sections' handlers, which must prepare after these, and so be registered before them.
        fork::lane();
        // SAFETY: the handlers are never unmapped.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork)) };
    });
}

extern "C" fn before_fork() {
    ALL_FLAG.take(false);
    FORKER.store(jitcore_platform::thread_id(), Relaxed);
    for flag in ALL.under(&ALL_FLAG, false).iter() {
        fork::wait_while(|| flag.0.swap(true, Acquire));
    }
}

extern "C" fn after_fork() {
    ALL.under(&ALL_FLAG, false).iter().for_each(|flag| flag.release());
    FORKER.store(0, Relaxed);
    ALL_FLAG.release();
}
