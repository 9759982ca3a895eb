//! Running a linked module's constructors once, after those of the modules that it uses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::text::printable;
use jitcore_compile::Compiler;
use jitcore_link::link::Startup;
use jitcore_platform::fork::Lock;
use jitcore_runtime::library::Library;

use super::claim::{Claim, Held, Waited};

pub struct Start {
    /// Later links have higher ones.
    pub number: u64,
    is_done: AtomicBool,
    name: Box<[u8]>,
    state: Lock<State>,
}

enum State {
    Waiting(Work),
    Running(Arc<Claim>),
    Failed(Error),
}

struct Work {
    library: Library,
    startup: Option<Box<Startup>>,
    after: Vec<Arc<Start>>,
}

impl Start {
    /// `None` if there is nothing to run or to wait for.
    pub fn new(
        number: u64,
        library: &Library,
        startup: Option<Box<Startup>>,
        after: Vec<Arc<Self>>,
    ) -> Option<Arc<Self>> {
        (startup.is_some() || !after.is_empty()).then(|| {
            let state = Lock::new(State::Waiting(Work { library: library.clone(), startup, after }));
            Arc::new(Self { number, is_done: false.into(), name: library.name().into(), state })
        })
    }

    pub fn is_done(&self) -> bool {
        self.is_done.load(Acquire)
    }

    /// A constructor that needs its own module, directly or through another thread, goes on without waiting.
    pub fn run(self: &Arc<Self>, compiler: &Compiler) -> Result<()> {
        let mut stack = vec![(self.clone(), false)];
        while let Some((start, is_due)) = stack.pop() {
            let mut state = start.state.lock();
            match &*state {
                _ if start.is_done() => {}
                State::Waiting(work) if !is_due => {
                    stack.push((start.clone(), true));
                    stack.extend(work.after.iter().rev().map(|before| (before.clone(), false)));
                }
                State::Waiting(_) => {
                    let held = Held::new();
                    let old = std::mem::replace(&mut *state, State::Running(held.0.clone()));
                    drop(state);
                    if let State::Waiting(work) = old {
                        start.perform(work)?;
                    }
                }
                // The claim may have ended since the first test.
                State::Running(claim) if claim.is_over() && !start.is_done() => {
                    let cause = "another thread was running its constructors at a fork";
                    return Err(start.unusable(ErrorKind::Unsupported(cause.into()).into()));
                }
                State::Running(claim) => {
                    let claim = claim.clone();
                    drop(state);
                    if claim.wait(compiler)? == Waited::Over {
                        stack.push((start.clone(), true));
                    }
                }
                State::Failed(cause) => return Err(start.unusable(cause.clone())),
            }
        }
        Ok(())
    }

    fn perform(&self, work: Work) -> Result<()> {
        let result = work.library.start(work.startup);
        match &result {
            Ok(()) => self.is_done.store(true, Release),
            Err(error) => *self.state.lock() = State::Failed(error.clone()),
        }
        result
    }

    fn unusable(&self, cause: Error) -> Error {
        cause.in_context(format_args!(
            "{}: the module is unusable until it is added again",
            printable(&self.name)
        ))
    }

    fn take_after(&self) -> Vec<Arc<Self>> {
        if let State::Waiting(work) = &mut *self.state.lock() {
            std::mem::take(&mut work.after)
        } else {
            Vec::new()
        }
    }
}

impl Drop for Start {
    /// Recursion through a long chain would overflow the stack.
    fn drop(&mut self) {
        let mut pending = self.take_after();
        while let Some(next) = pending.pop() {
            pending.extend(Arc::into_inner(next).iter().flat_map(Self::take_after));
        }
    }
}
