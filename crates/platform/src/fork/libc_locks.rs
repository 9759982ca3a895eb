//! Keeping `fork` out of jitcore's calls into the dynamic loader and the C library's exit list.
//!
//! glibc lets a thread fork while another is changing either. The child then has half-changed lists, or a lock that
//! stays held, and hangs or dies at its next such call. So `fork` waits for the thread that holds one of these guards.
//!
//! That thread must not be waiting for the fork in turn. It takes the loader's own lock before it counts as a holder,
//! so a constructor that links or forks never waits for a thread that waits for that lock. Where it runs code that is
//! not jitcore's, [`is_waiting_for_fork`] tells whether to go on without it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicUsize};

use super::deadlock::is_waiting_for_fork;
use super::wait_while;
use crate::loader_state::{self, OWNER};
use crate::thread::kernel_id;

/// The threads that are in `fork`, or waiting to be.
static FORKS: AtomicUsize = AtomicUsize::new(0);

struct Holder {
    /// The kernel's id of the thread, or 0.
    thread: AtomicI32,
    /// How many of its guards are for calls that may run, or wait for, code that is not jitcore's.
    foreign_calls: AtomicUsize,
}

const LOADER: usize = 0;
const EXIT_LIST: usize = 1;
static HOLDERS: [Holder; 2] =
    [const { Holder { thread: AtomicI32::new(0), foreign_calls: AtomicUsize::new(0) } }; 2];

thread_local! {
    /// How many guards of each kind the thread has.
    static GUARDS: [Cell<usize>; 2] = const { [Cell::new(0), Cell::new(0)] };
    static OWN_FORKS: Cell<usize> = const { Cell::new(0) };
}

fn guards(kind: usize) -> usize {
    GUARDS.with(|guards| guards[kind].get())
}

/// A fork that has begun goes first, unless it is waiting for this thread or is this thread's.
fn must_yield() -> bool {
    FORKS.load(SeqCst) != 0 && OWN_FORKS.get() + guards(LOADER) + guards(EXIT_LIST) == 0
}

struct Hold {
    kind: usize,
    is_foreign: bool,
    of_thread: PhantomData<*const ()>,
}

impl Hold {
    fn try_new(kind: usize, is_foreign: bool) -> Option<Self> {
        let holder = &HOLDERS[kind];
        if guards(kind) == 0 {
            holder.thread.compare_exchange(0, kernel_id(), SeqCst, SeqCst).ok()?;
            if must_yield() {
                holder.thread.store(0, SeqCst);
                return None;
            }
        }
        GUARDS.with(|guards| guards[kind].update(|count| count + 1));
        holder.foreign_calls.fetch_add(is_foreign.into(), SeqCst);
        Some(Self { kind, is_foreign, of_thread: PhantomData })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDERS[self.kind].foreign_calls.fetch_sub(self.is_foreign.into(), SeqCst);
        GUARDS.with(|guards| guards[self.kind].update(|count| count - 1));
        if guards(self.kind) == 0 {
            HOLDERS[self.kind].thread.store(0, SeqCst);
        }
    }
}

/// The dynamic loader's own lock, which nests. No other thread loads, unloads or forks while it is held. Never take it
/// inside a [`ForkGuard`](super::ForkGuard).
pub struct LoaderLock {
    // Declared first, so released first.
    _hold: Hold,
    _mutex: LoaderMutex,
}

impl LoaderLock {
    pub fn take() -> Self {
        Self::new(false)
    }

    /// For a call that may run a shared library's constructors or destructors.
    pub fn take_for_foreign_code() -> Self {
        Self::new(true)
    }

    /// Whether this thread holds the loader's lock, as it does in a constructor that `dlopen` runs.
    pub fn is_held() -> bool {
        // SAFETY: the mutex lasts for ever.
        let owner = |mutex: *const AtomicI32| unsafe { &*mutex.add(OWNER) }.load(Relaxed);
        loader_state::get().is_some_and(|state| owner(state.lock as *const _) == kernel_id())
    }

    fn new(is_foreign: bool) -> Self {
        loop {
            let mutex = LoaderMutex::lock();
            if let Some(hold) = Hold::try_new(LOADER, is_foreign) {
                return Self { _hold: hold, _mutex: mutex };
            }
            drop(mutex);
            std::thread::yield_now();
            wait_while(must_yield);
        }
    }
}

/// `None` where the loader's lock is not known. Holders then only exclude each other.
struct LoaderMutex(Option<*mut libc::pthread_mutex_t>);

impl LoaderMutex {
    fn lock() -> Self {
        let mutex = loader_state::get().map(|state| state.lock as *mut _);
        // SAFETY: it is a recursive mutex that lasts for ever.
        Self(mutex.inspect(|&mutex| _ = unsafe { libc::pthread_mutex_lock(mutex) }))
    }
}

impl Drop for LoaderMutex {
    fn drop(&mut self) {
        if let Some(mutex) = self.0 {
            // SAFETY: this thread locked it. In a child it has been freed already, and the call is refused.
            unsafe { libc::pthread_mutex_unlock(mutex) };
        }
    }
}

/// Held around a call that locks the C library's exit list. It nests. Never take it inside a
/// [`ForkGuard`](super::ForkGuard).
pub struct ExitListLock {
    _hold: Hold,
}

impl ExitListLock {
    pub fn take() -> Self {
        loop {
            // The host's `dlclose` may have the list.
            if let Some(hold) = Hold::try_new(EXIT_LIST, true) {
                return Self { _hold: hold };
            }
            wait_while(|| must_yield() || HOLDERS[EXIT_LIST].thread.load(SeqCst) != 0);
        }
    }
}

pub(super) fn before_fork() {
    OWN_FORKS.set(OWN_FORKS.get() + 1);
    FORKS.fetch_add(1, SeqCst);
    // The loader's holder may yet use the exit list, so it comes first.
    for (kind, holder) in HOLDERS.iter().enumerate() {
        wait_while(|| {
            let thread = holder.thread.load(SeqCst);
            let is_foreign = || holder.foreign_calls.load(SeqCst) != 0;
            thread != 0 && guards(kind) == 0 && !(is_foreign() && is_waiting_for_fork(thread) && is_foreign())
        });
    }
}

pub(super) fn after_fork() {
    OWN_FORKS.set(OWN_FORKS.get() - 1);
    FORKS.fetch_sub(1, SeqCst);
}

/// Forgets the threads that stayed in the parent. It comes before `after_fork`.
pub(super) fn reset_in_child() {
    FORKS.store(OWN_FORKS.get(), Relaxed);
    for (kind, holder) in HOLDERS.iter().enumerate() {
        if guards(kind) == 0 {
            holder.foreign_calls.store(0, Relaxed);
        }
        holder.thread.store(if guards(kind) == 0 { 0 } else { kernel_id() }, Relaxed);
    }
}
