//! One library's move to its second tier.
//!
//! A job holds no handle to its library, or the worker could end up running its destructors. It touches the library
//! only under a lock, which disposal also takes and which is never held while LLVM works.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize};

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::{panics, text};
use jitcore_compile::tiering::{FirstTier, SecondTier};
use jitcore_platform::background::Event;
use jitcore_platform::fork::Lock;
use jitcore_runtime::library::{Library, Tier};
use jitcore_runtime::process::tools;

use super::table::Table;
use crate::engine::{Engine, Options};

/// After a cancellation, a fork or a shortage, the code is hot again after this many ticks.
const TICKS_SOON: i32 = 1000;
const TICKS_AFTER_SHORTAGE: i32 = 1 << 24;

/// How many jobs could still become hot or are at work.
pub static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Cold,
    Hot,
    Compiling,
    Done,
    Failed,
    /// The library has gone.
    Abandoned,
}

pub struct Job {
    state: AtomicU8,
    /// Raised when the state leaves `Compiling`.
    pub ended: Event,
    /// Its place in the worker's list.
    pub is_listed: AtomicBool,
    pub next: AtomicPtr<Job>,
    name: Vec<u8>,
    tools: tools::Settings,
    parts: Lock<Parts>,
}

#[derive(Default)]
struct Parts {
    /// Empty once the job is over.
    units: Vec<(Arc<FirstTier>, Table)>,
    second: Option<Library>,
    failure: Option<Error>,
}

impl Job {
    pub fn new(name: &[u8], units: Vec<(Arc<FirstTier>, Table)>, tools: tools::Settings) -> Arc<Self> {
        UNFINISHED.fetch_add(1, SeqCst);
        Arc::new(Self {
            state: AtomicU8::new(State::Cold as u8),
            ended: Event::new(),
            is_listed: false.into(),
            next: AtomicPtr::default(),
            name: name.into(),
            tools,
            parts: Lock::new(Parts { units, ..Parts::default() }),
        })
    }

    pub fn start_counting(self: &Arc<Self>, handler: u64) {
        for (first, table) in &self.parts.lock().units {
            table.set_handler(handler, Arc::as_ptr(self) as u64);
            table.set_count(first.ticks);
        }
    }

    pub fn state(&self) -> State {
        use State::*;
        [Cold, Hot, Compiling, Done, Failed, Abandoned][usize::from(self.state.load(SeqCst))]
    }

    pub fn change(&self, from: State, to: State) -> bool {
        self.state.compare_exchange(from as u8, to as u8, SeqCst, SeqCst).is_ok()
    }

    pub fn tier(&self) -> Tier {
        match self.state() {
            State::Cold => Tier::First,
            State::Hot | State::Compiling => Tier::Compiling,
            State::Done => Tier::Optimized,
            State::Failed | State::Abandoned => Tier::Failed,
        }
    }

    /// The error of a job that has failed.
    pub fn failure(&self) -> Error {
        let library = format!("library '{}'", text::printable(&self.name));
        match self.parts.lock().failure.clone() {
            Some(failure) => failure.in_context(library),
            None => ErrorKind::Stale(library).into(),
        }
    }

    /// The host's cancel check, if it has one.
    pub fn cancel_check(&self) -> Option<fn() -> bool> {
        self.parts.lock().units.first()?.0.settings.host_cancel_check()
    }

    /// When this returns, nothing touches the library's memory any more.
    pub fn abandon(&self) {
        let mut parts = self.parts.lock();
        let _units = self.end(&mut parts, State::Abandoned);
        let second = parts.second.take();
        drop(parts);
        drop(second);
    }

    /// In a forked child, or after a cancellation: no thread is at work on it after all.
    pub fn restart(&self) {
        self.count_again(TICKS_SOON);
    }

    fn count_again(&self, ticks: i32) {
        let parts = self.parts.lock();
        if self.change(State::Compiling, State::Cold) || self.change(State::Hot, State::Cold) {
            parts.units.iter().for_each(|(_, table)| table.set_count(ticks));
        }
        self.ended.raise();
    }

    /// Gives the units, to be dropped once the lock is free.
    fn end(&self, parts: &mut Parts, state: State) -> Vec<(Arc<FirstTier>, Table)> {
        if self.state.swap(state as u8, SeqCst) == State::Compiling as u8 {
            self.ended.raise();
        }
        if !parts.units.is_empty() {
            UNFINISHED.fetch_sub(1, SeqCst);
        }
        std::mem::take(&mut parts.units)
    }

    /// Does the work, for the thread that made the state `Compiling`.
    pub fn run(&self, host_check: Option<fn() -> bool>) -> Result<()> {
        let was_cancelled = std::cell::Cell::new(false);
        let is_cancelled = || {
            was_cancelled.update(|was| was || host_check.is_some_and(|check| check()));
            was_cancelled.get() || self.state() == State::Abandoned
        };
        let Err(error) = panics::contain(|| self.switch(&is_cancelled)) else { return Ok(()) };
        match error.kind() {
            _ if was_cancelled.get() => self.restart(),
            kind if is_passing(kind) => self.count_again(TICKS_AFTER_SHORTAGE),
            _ => {
                let mut parts = self.parts.lock();
                parts.failure = Some(error.clone());
                self.end(&mut parts, State::Failed);
            }
        }
        Err(error)
    }

    fn switch(&self, is_cancelled: &dyn Fn() -> bool) -> Result<()> {
        let stop_and_copy = |(first, table): &(Arc<FirstTier>, Table)| {
            table.set_count(0);
            (first.clone(), table.copy())
        };
        let (firsts, tables): (Vec<_>, Vec<_>) = self.parts.lock().units.iter().map(stop_and_copy).unzip();
        let Some(settings) = firsts.first().map(|first| first.settings.clone()) else { return Ok(()) };
        let units: Vec<_> = firsts.iter().map(Arc::as_ref).zip(tables).collect();
        let mut second = jitcore_compile::Compiler::new(settings).second_tier(&units, is_cancelled)?;
        if is_cancelled() {
            return Err(cancelled());
        }
        let library = self.link(&mut second)?;
        let bodies = second.units.iter().map(|unit| bodies_in(&library, &unit.bodies, unit.slots.len()));
        let bodies = bodies.collect::<Result<Vec<_>>>()?;

        let mut parts = self.parts.lock();
        if parts.units.is_empty() {
            drop(parts);
            return Ok(());
        }
        for (((_, table), unit), bodies) in parts.units.iter().zip(&second.units).zip(bodies) {
            unit.slots.iter().zip(bodies).for_each(|(&slot, body)| table.set_slot(slot, body));
        }
        parts.second = Some(library);
        self.end(&mut parts, State::Done);
        Ok(())
    }

    /// The second library has an engine of its own, so that it can bear the first one's name and no host finds it.
    fn link(&self, second: &mut SecondTier) -> Result<Library> {
        let mut options = Options::default();
        (options.tools, options.thread_imports) = (self.tools, std::mem::take(&mut second.thread_imports));
        let engine = Engine::with_options(options)?;
        let mut builder = engine.library(&self.name).process();
        for unit in &second.units {
            builder = builder.object(&unit.object).labelled(&unit.label);
        }
        let builder =
            second.imports.iter().fold(builder, |builder, (name, &address)| builder.import(name, address));
        #[allow(unsafe_code)]
        // SAFETY: a second tier has no constructors, destructors or indirect functions.
        unsafe {
            builder.link()
        }
    }
}

/// The array of functions called `name`.
#[allow(unsafe_code)]
fn bodies_in(library: &Library, name: &str, count: usize) -> Result<Vec<u64>> {
    let address =
        library.address(name).ok_or_else(|| ErrorKind::Internal(format!("the passes removed {name}")))?;
    // SAFETY: the compiler defined the array with so many pointers, and the library is alive.
    Ok((0..count).map(|index| unsafe { (address as *const u64).add(index).read_unaligned() }).collect())
}

pub fn cancelled() -> Error {
    ErrorKind::Cancelled("the wait for the second tier".into()).into()
}

/// A module that LLVM runs out of memory on would do so each time.
fn is_passing(kind: &ErrorKind) -> bool {
    use std::io::ErrorKind::{StorageFull, WouldBlock};
    match kind {
        ErrorKind::System { source, .. } => {
            jitcore_platform::is_shortage(source) || matches!(source.kind(), WouldBlock | StorageFull)
        }
        kind => matches!(kind, ErrorKind::OutOfMemory { .. }),
    }
}
