//! The one thread that takes hot libraries to LLVM.
//!
//! It starts with the first tiered library, since code may become hot in a signal handler, where no thread can be
//! started. A forked child has no such thread until its own code becomes hot.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Duration;

use jitcore_base::error::{Error, Result};
use jitcore_platform::background::{self, Event};
use jitcore_platform::child::Patience;
use jitcore_platform::fork::{LoaderLock, Lock};

use super::job::{Job, State, UNFINISHED, cancelled};

/// The thread ends when it finds, after a pause this long, that no library can still become hot.
const PAUSE: Duration = Duration::from_secs(1);

/// The hot jobs, newest first. The list owns a reference to each. Only the holder of `AT_WORK` takes from it.
static HOT: AtomicPtr<Job> = AtomicPtr::new(null_mut());
static HAS_WORK: Event = Event::new();
static AT_WORK: Lock<Vec<Arc<Job>>> = Lock::new(Vec::new());
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// Makes sure that the thread is there.
pub fn start() -> Result<()> {
    static KNOWS_OF_FORKS: AtomicBool = AtomicBool::new(false);
    if IS_RUNNING.load(SeqCst) {
        return Ok(());
    }
    if !KNOWS_OF_FORKS.swap(true, SeqCst) {
        background::in_forked_child(forget_parents_threads);
    }
    if IS_RUNNING.swap(true, SeqCst) {
        return Ok(());
    }
    background::detached(c"jitcore-tier", work).map_err(|cause| {
        IS_RUNNING.store(false, SeqCst);
        Error::system("start the thread that compiles hot code", cause)
    })
}

/// While the thread is there, this is safe in a signal handler.
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only built-in code ticks"))]
pub fn note_hot(job: &Arc<Job>) {
    if !job.change(State::Cold, State::Hot) {
        return;
    }
    if !job.is_listed.swap(true, SeqCst) {
        let owned = Arc::into_raw(job.clone()).cast_mut();
        let link = |head| {
            job.next.store(head, SeqCst);
            Some(owned)
        };
        HOT.fetch_update(SeqCst, SeqCst, link).ok();
    }
    jitcore_platform::keeping_errno(|| {
        // If there is no thread to be had, the job stays listed for the next link or wait.
        start().ok();
        HAS_WORK.raise();
    });
}

/// `_at_work` shows that no other thread is taking.
fn take_hot(_at_work: &mut Vec<Arc<Job>>) -> Option<Arc<Job>> {
    // SAFETY: the list's reference keeps each of its jobs alive, and passes to the result.
    let job = unsafe {
        let next = |head: *mut Job| Some(head.as_ref()?.next.load(SeqCst));
        Arc::from_raw(HOT.fetch_update(SeqCst, SeqCst, next).ok()?)
    };
    job.is_listed.store(false, SeqCst);
    Some(job)
}

fn work() {
    loop {
        let seen = HAS_WORK.count();
        let mut at_work = AT_WORK.lock();
        if let Some(job) = take_hot(&mut at_work) {
            if job.change(State::Hot, State::Compiling) {
                at_work.push(job.clone());
                drop(at_work);
                // The job keeps its error for whoever asks.
                run(&job, None).ok();
            }
            continue;
        }
        drop(at_work);
        if !HAS_WORK.wait(seen, PAUSE) && UNFINISHED.load(SeqCst) == 0 {
            IS_RUNNING.store(false, SeqCst);
            // A link may just have found this thread still running.
            if UNFINISHED.load(SeqCst) == 0 || IS_RUNNING.swap(true, SeqCst) {
                return;
            }
        }
    }
}

fn run(job: &Arc<Job>, host_check: Option<fn() -> bool>) -> Result<()> {
    let result = job.run(host_check);
    let mut at_work = AT_WORK.lock();
    at_work.iter().position(|other| Arc::ptr_eq(other, job)).map(|position| at_work.swap_remove(position));
    result
}

/// Does the job on this thread, or waits for the one that is doing it.
pub fn finish(job: &Arc<Job>) -> Result<()> {
    let host_check = job.cancel_check();
    loop {
        let seen = job.ended.count();
        match job.state() {
            State::Done => return Ok(()),
            State::Failed | State::Abandoned => return Err(job.failure()),
            State::Compiling if LoaderLock::is_held() => {
                return Err(Error::argument(
                    "a shared library's constructor cannot wait for another thread's compilation",
                ));
            }
            State::Compiling => {
                if !job.ended.wait(seen, Patience::CHECK_INTERVAL) && host_check.is_some_and(|check| check())
                {
                    return Err(cancelled());
                }
            }
            state @ (State::Cold | State::Hot) => {
                let mut at_work = AT_WORK.lock();
                if job.change(state, State::Compiling) {
                    at_work.push(job.clone());
                    drop(at_work);
                    return run(job, host_check);
                }
            }
        }
    }
}

extern "C" fn forget_parents_threads() {
    IS_RUNNING.store(false, SeqCst);
    let mut at_work = AT_WORK.lock();
    let mut jobs = std::mem::take(&mut *at_work);
    jobs.extend(std::iter::from_fn(|| take_hot(&mut at_work)));
    drop(at_work);
    jobs.iter().for_each(|job| job.restart());
}
