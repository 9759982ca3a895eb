//! Locks that `fork` never catches held.
//!
//! Shared state changes only under a [`ForkGuard`]. `fork` waits for live guards to end and keeps new ones from
//! starting, so a child finds every lock free and every structure whole. A guard's holder must never call linked code,
//! a host callback or the dynamic loader. It therefore starts no thread, and while the process has only one, guards and
//! locks cost nothing.

mod deadlock;
pub(crate) mod handlers;
mod libc_locks;
mod thread_mark;

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

pub use self::libc_locks::{ExitListLock, LoaderLock};
pub use self::thread_mark::ThreadMark;
use super::is_alone;

/// Threads are dealt into this many shards, so that they seldom share a lock or a cache line.
pub const SHARDS: usize = 16;

/// Keeps a value on cache lines of its own.
#[repr(align(128))]
pub struct Padded<T>(pub T);

static LIVE_GUARDS: [Padded<AtomicUsize>; SHARDS] = [const { Padded(AtomicUsize::new(0)) }; SHARDS];
static FORKING: AtomicBool = AtomicBool::new(false);
static GENERATION: AtomicU64 = AtomicU64::new(1);
static PROCESS_DEPTH: AtomicU64 = AtomicU64::new(0);

struct ThreadState {
    /// `SHARDS` until one is dealt.
    shard: Cell<usize>,
    depth: Cell<usize>,
}

thread_local! {
    static THREAD: ThreadState = const { ThreadState { shard: Cell::new(SHARDS), depth: Cell::new(0) } };
}

impl ThreadState {
    #[inline]
    fn shard(&self) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        if self.shard.get() >= SHARDS {
            install_handlers();
            self.shard.set(NEXT.fetch_add(1, Relaxed) % SHARDS);
        }
        self.shard.get() % SHARDS
    }

    #[inline]
    fn enter(&self) {
        if self.depth.get() == 0 {
            let open = &LIVE_GUARDS[self.shard()].0;
            open.fetch_add(1, SeqCst);
            while FORKING.load(SeqCst) {
                open.fetch_sub(1, SeqCst);
                wait_while(|| FORKING.load(SeqCst));
                open.fetch_add(1, SeqCst);
            }
        }
        self.depth.set(self.depth.get() + 1);
    }

    #[inline]
    fn leave(&self) {
        self.depth.set(self.depth.get() - 1);
        if self.depth.get() == 0 {
            LIVE_GUARDS[self.shard()].0.fetch_sub(1, Release);
        }
    }
}

/// The calling thread's shard.
#[inline]
pub fn shard() -> usize {
    THREAD.with(ThreadState::shard)
}

/// Changes, in both processes, at every fork. It is never 0, and stands still under a guard.
#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// Changes at a fork in the child only, where the parent's other threads are gone.
#[inline]
pub fn process_depth() -> u64 {
    PROCESS_DEPTH.load(Relaxed)
}

/// While this lives, no other thread forks. Guards nest.
pub struct ForkGuard {
    is_counted: bool,
    of_thread: PhantomData<*const ()>,
}

impl ForkGuard {
    #[inline]
    pub fn enter() -> Self {
        let is_counted = !is_alone();
        if is_counted {
            THREAD.with(ThreadState::enter);
        }
        Self { is_counted, of_thread: PhantomData }
    }
}

impl Drop for ForkGuard {
    #[inline]
    fn drop(&mut self) {
        if self.is_counted {
            THREAD.with(ThreadState::leave);
        }
    }
}

/// A mutex that is held only under a [`ForkGuard`].
#[derive(Default)]
pub struct Lock<T>(Mutex<()>, UnsafeCell<T>);

// SAFETY: the value is reached only by the holder of the mutex, or by the only thread.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T> {
    value: &'a mut T,
    // Declared first, so released first.
    _held: Option<MutexGuard<'a, ()>>,
    _no_fork: ForkGuard,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(()), UnsafeCell::new(value))
    }

    /// The calling thread must not hold it already.
    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        let no_fork = ForkGuard::enter();
        let held = no_fork.is_counted.then(|| self.0.lock().unwrap_or_else(PoisonError::into_inner));
        // SAFETY: this thread holds the mutex, or is the only one and does not hold it already.
        Guard { value: unsafe { &mut *self.1.get() }, _held: held, _no_fork: no_fork }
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

/// Waits for something that another thread is about to finish.
#[cold]
pub fn wait_while(mut condition: impl FnMut() -> bool) {
    let mut rounds = 0u32;
    while condition() {
        rounds = rounds.saturating_add(1);
        if rounds < 100 {
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

/// Handlers prepare in reverse order of registration. Registering at load time lets the host's handlers take
/// the host's locks before ours stops the threads that hold them.
#[used]
#[unsafe(link_section = ".init_array")]
static INSTALL_AT_LOAD: extern "C" fn() = install_handlers;

#[cold]
extern "C" fn install_handlers() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        jitcore_base::demangle::STACK_PROBE.get_or_init(|| crate::stack_room);
        // Find the loader's lock now, so that no fork can interrupt that search.
        crate::loader_state::get();
        // Guarded code allocates, so the allocator must lock up after guards end. jemalloc registers at its first use.
        drop(std::hint::black_box(Box::new(0u8)));
        // SAFETY: the handlers are never unmapped.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork_in_child)) };
    });
}

extern "C" fn before_fork() {
    // The C library's locks come first, since a thread may take guards while it holds them.
    libc_locks::before_fork();
    THREAD.with(|thread| {
        let own_shard = thread.shard();
        // The forking thread counts as under a guard, so that other fork handlers may call jitcore.
        let already_inside = thread.depth.replace(thread.depth.get() + 1) > 0;
        wait_while(|| FORKING.swap(true, SeqCst));
        for (shard, open) in LIVE_GUARDS.iter().enumerate() {
            wait_while(|| open.0.load(SeqCst) > usize::from(already_inside && shard == own_shard));
        }
    });
    GENERATION.fetch_add(1, Relaxed);
}

extern "C" fn after_fork() {
    GENERATION.fetch_add(1, Relaxed);
    THREAD.with(|thread| thread.depth.set(thread.depth.get() - 1));
    FORKING.store(false, SeqCst);
    libc_locks::after_fork();
}

extern "C" fn after_fork_in_child() {
    PROCESS_DEPTH.fetch_add(1, Relaxed);
    thread_mark::note_survivor();
    // A thread that was about to yield to the fork is still counted, and does not exist here.
    THREAD.with(|thread| {
        for (shard, open) in LIVE_GUARDS.iter().enumerate() {
            open.0.store(usize::from(thread.depth.get() > 1 && shard == thread.shard()), Relaxed);
        }
    });
    libc_locks::reset_in_child();
    after_fork();
}
