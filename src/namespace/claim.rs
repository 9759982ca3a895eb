//! Work that one thread does while others wait, with no lock held.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use jitcore_base::error::{ErrorKind, Result};
use jitcore_compile::Compiler;
use jitcore_platform::fork::{Lock, ThreadMark, wait_while};

/// About 10 ms.
const POLLS_PER_CHECK: u32 = 128;

/// Each waiting thread, with what it waits for. No path through these is circular.
static WAITS: Lock<Vec<(ThreadMark, Arc<Claim>)>> = Lock::new(Vec::new());

pub struct Claim {
    thread: ThreadMark,
    is_released: AtomicBool,
}

/// The worker's side. Dropping it ends the waits.
pub struct Held(pub Arc<Claim>);

#[derive(PartialEq, Eq)]
pub enum Waited {
    /// The claim is over.
    Over,
    /// The worker is this thread, or is waiting for it.
    Circular,
}

impl Held {
    pub fn new() -> Self {
        Self(Arc::new(Claim { thread: ThreadMark::current(), is_released: false.into() }))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.is_released.store(true, Release);
    }
}

impl Claim {
    /// The work has ended, or a fork has left its thread behind.
    pub fn is_over(&self) -> bool {
        self.is_released.load(Acquire) || self.thread.is_lost()
    }

    /// The `compiler`'s cancel check may end the wait. A host with a global lock also lets the worker run there.
    pub fn wait(self: &Arc<Self>, compiler: &Compiler) -> Result<Waited> {
        let mut waits = WAITS.lock();
        waits.retain(|(thread, claim)| !thread.is_lost() && !claim.is_over());
        let awaited_by = |claim: &&Arc<Self>| {
            waits.iter().find(|(thread, _)| thread.is_same(claim.thread)).map(|(_, next)| next)
        };
        let mut chain = std::iter::successors(Some(self), awaited_by).take_while(|claim| !claim.is_over());
        if chain.any(|claim| claim.thread.is_current()) {
            return Ok(Waited::Circular);
        }
        waits.push((ThreadMark::current(), self.clone()));
        drop(waits);
        let (mut polls, mut is_cancelled) = (0u32, false);
        wait_while(|| {
            polls = polls.wrapping_add(1);
            is_cancelled = polls.is_multiple_of(POLLS_PER_CHECK) && compiler.is_cancelled();
            !is_cancelled && !self.is_over()
        });
        if is_cancelled {
            WAITS.lock().retain(|(thread, _)| !thread.is_current());
            return Err(ErrorKind::Cancelled("the wait for a module that another thread has".into()).into());
        }
        Ok(Waited::Over)
    }
}
