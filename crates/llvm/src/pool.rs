//! The process's idle helpers. A thread takes one out for each request, so no lock is held while LLVM works.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use jitcore_platform::child::{Patience, at_exit};
use jitcore_platform::fork::Lock;

use super::helper::{Broken, Failure, Helper};
use super::protocol::{Choice, Reply, Request};

/// Helpers left over from a burst of threads end once they have been idle this long.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

struct Idle {
    helper: Helper,
    choice: Choice,
    since: Instant,
}

/// Oldest first.
static IDLE: Lock<Vec<Idle>> = Lock::new(Vec::new());
static USERS: AtomicUsize = AtomicUsize::new(0);
static EVER_STARTED: AtomicBool = AtomicBool::new(false);

/// The helpers end with the last user.
pub struct User(());

impl User {
    pub fn new() -> Self {
        USERS.fetch_add(1, Relaxed);
        Self(())
    }

    pub fn ask(&self, request: &Request<'_>, patience: Patience) -> Result<Reply, Failure> {
        while let Some(helper) = take(&request.choice) {
            if helper.is_reachable() {
                match ask_and_keep(helper, request, patience) {
                    Err(Broken { before_reading: true, .. }) => {}
                    outcome => return outcome.map_err(|broken| broken.failure),
                }
            }
        }
        if !EVER_STARTED.swap(true, Relaxed) {
            at_exit(end_all);
        }
        let helper = Helper::start().map_err(Failure::NotStarted)?;
        ask_and_keep(helper, request, patience).map_err(|broken| match broken {
            Broken { before_reading: true, failure: Failure::Died(last_words) } => {
                Failure::NotStarted(std::io::Error::other(super::diagnostics::tidy(&last_words)))
            }
            Broken { failure, .. } => failure,
        })
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if USERS.fetch_sub(1, Relaxed) == 1 && EVER_STARTED.load(Relaxed) {
            end_all();
        }
    }
}

extern "C" fn end_all() {
    let idle = std::mem::take(&mut *IDLE.lock());
    drop(idle);
}

fn take(choice: &Choice) -> Option<Helper> {
    let mut idle = IDLE.lock();
    let newest = idle.iter().rposition(|idle| idle.choice == *choice)?;
    Some(idle.remove(newest).helper)
}

fn ask_and_keep(mut helper: Helper, request: &Request<'_>, patience: Patience) -> Result<Reply, Broken> {
    let reply = helper.ask(request, patience)?;
    if !matches!(reply, Reply::Unavailable(_) | Reply::NotFound | Reply::NoMemory) {
        let now = Instant::now();
        let mut idle = IDLE.lock();
        let stale: Vec<_> =
            idle.extract_if(.., |idle| now.duration_since(idle.since) > LONGEST_IDLE).collect();
        idle.push(Idle { helper, choice: request.choice.clone(), since: now });
        // Ending a process takes a while.
        drop(idle);
        drop(stale);
    }
    Ok(reply)
}
