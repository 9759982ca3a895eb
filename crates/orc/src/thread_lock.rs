//! The lock that ORC promises to hold across a callback, for a context or a generator.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use jitcore_platform::fork::wait_while;
use jitcore_platform::thread_id;

const FREE: usize = 0;
const HELD_BY_NO_THREAD: usize = 1;

/// The thread that holds it may take it again, so a callback can call back, or leave by `longjmp`.
#[derive(Default)]
pub struct ThreadLock(Arc<AtomicUsize>);

/// Only the outermost has the lock to release. Any thread may drop it.
pub struct Held(Option<Arc<AtomicUsize>>);

impl ThreadLock {
    pub fn try_lock(&self) -> Option<Held> {
        match self.0.compare_exchange(FREE, thread_id(), Acquire, Relaxed) {
            Ok(_) => Some(Held(Some(self.0.clone()))),
            Err(holder) => (holder == thread_id()).then_some(Held(None)),
        }
    }

    pub fn with<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut held = None;
        wait_while(|| {
            held = self.try_lock();
            held.is_none()
        });
        work()
    }

    /// Keeps this thread out too, until its `Held` is dropped.
    pub fn disown(&self) {
        _ = self.0.compare_exchange(thread_id(), HELD_BY_NO_THREAD, Relaxed, Relaxed);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(holder) = &self.0 {
            holder.store(FREE, Release);
        }
    }
}
