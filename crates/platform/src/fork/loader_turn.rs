//! Taking turns with the dynamic loader.
//!
//! glibc lets a thread fork while another is inside `dlopen`, `dlclose` or `dl_iterate_phdr`. The child then has
//! half-changed lists and a lock that stays held, and hangs or dies at its next such call. So jitcore makes these
//! calls one thread at a time, and `fork` waits for a turn too.
//!
//! A plain lock would deadlock: the holder may be waiting for the loader's own lock, whose owner is running a
//! constructor that links or forks. So a turn that lasts too long is taken over.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::wait_while;

const PATIENCE: Duration = Duration::from_secs(1);

/// Odd during a turn. It only grows, so each turn has a number of its own.
static CURRENT: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The number of the thread's turn, and how deeply it is nested.
    static HELD: Cell<(u64, usize)> = const { Cell::new((0, 0)) };
}

/// Turns nest. Never start one inside a fork section.
pub struct LoaderTurn(PhantomData<*const ()>);

impl LoaderTurn {
    pub fn take() -> Self {
        let (number, depth) = HELD.get();
        HELD.set((if depth == 0 { start() } else { number }, depth + 1));
        Self(PhantomData)
    }
}

impl Drop for LoaderTurn {
    fn drop(&mut self) {
        end();
    }
}

fn start() -> u64 {
    loop {
        let seen = CURRENT.load(Relaxed);
        if seen % 2 == 1 {
            let since = Instant::now();
            wait_while(|| CURRENT.load(Relaxed) == seen && since.elapsed() < PATIENCE);
        }
        let own = (seen + 1) | 1;
        if CURRENT.compare_exchange(seen, own, Acquire, Relaxed).is_ok() {
            return own;
        }
    }
}

/// Ends a turn that was forgotten.
pub(super) fn end() {
    let (number, depth) = HELD.get();
    HELD.set((number, depth - 1));
    if depth == 1 {
        // This fails if the turn was taken over.
        CURRENT.compare_exchange(number, number + 1, Release, Relaxed).ok();
    }
}

/// A thread that took the turn over during the fork does not exist in the child.
pub(super) fn reclaim_in_child() {
    CURRENT.store(HELD.get().0, Relaxed);
}
