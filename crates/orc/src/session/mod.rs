//! ORC's `ExecutionSession`, with its dylibs and what goes on in them.

mod attempt;
mod dylib;
mod lookup;
mod responsibility;
mod search;
mod unit;

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use jitcore::{Engine, Options};
use jitcore_platform::fork::Lock;
use once_cell::race::OnceBox;

pub use self::dylib::{Dylib, Tracker};
pub use self::lookup::Symbol;
use self::lookup::Waiting;
pub use self::responsibility::Responsibility;
pub use self::search::{Generate, Generator, Kind, LookupState, Request, Search, Visibility, Wanted};
pub use self::unit::{Materialize, Source, Unit};
use crate::error::{Error, Result};
use crate::host::Llvm;
use crate::names::Pool;

type Reporter = dyn Fn(Error) + Send + Sync;

pub struct Session {
    pub llvm: &'static Llvm,
    pub pool: Pool,
    dylibs: Lock<Vec<Arc<Dylib>>>,
    /// Made with the first dylib, so that an object layer can ask for a profiler before then.
    engine: OnceBox<Arc<Engine>>,
    writes_jitdump: AtomicBool,
    reporter: Lock<Option<Arc<Reporter>>>,
    /// What a lazy call runs if its function cannot be had, or 0.
    lazy_error_handler: AtomicU64,
    waiting: Lock<Waiting>,
}

impl Session {
    pub fn new(llvm: &'static Llvm) -> Arc<Self> {
        Arc::new(Self {
            llvm,
            pool: Pool::default(),
            dylibs: Lock::default(),
            engine: OnceBox::new(),
            writes_jitdump: AtomicBool::new(false),
            reporter: Lock::new(None),
            lazy_error_handler: AtomicU64::new(0),
            waiting: Lock::default(),
        })
    }

    pub fn new_dylib(self: &Arc<Self>, name: &CStr, sees_process: bool) -> Result<Arc<Dylib>> {
        let engine = self.engine.get_or_try_init(|| {
            let options = Options::default();
            let options = if self.writes_jitdump.load(Relaxed) { options.jitdump() } else { options };
            Engine::with_options(options).map(Arc::new).map(Box::new)
        })?;
        let dylib = Dylib::new(self, engine.clone(), name, sees_process)?;
        self.dylibs.lock().push(dylib.clone());
        Ok(dylib)
    }

    pub fn dylib_named(&self, name: &CStr) -> Option<Arc<Dylib>> {
        self.dylibs.lock().iter().find(|dylib| *dylib.name == *name).cloned()
    }

    pub fn write_jitdump(&self) -> Result<()> {
        if self.engine.get().is_some() {
            return Err(Error::unsupported(
                "adding a profiler's listener to a running JIT; register it in the layer's creator, or set \
                 JITCORE_PERF=jitdump",
            ));
        }
        self.writes_jitdump.store(true, Relaxed);
        Ok(())
    }

    pub fn set_lazy_error_handler(&self, address: u64) -> Result<()> {
        match self.lazy_error_handler.compare_exchange(0, address, Relaxed, Relaxed) {
            Err(other) if address != 0 && other != address => {
                Err(Error::unsupported("two error handlers for lazy calls in one session"))
            }
            _ => Ok(()),
        }
    }

    pub fn set_reporter(&self, reporter: Arc<Reporter>) {
        *self.reporter.lock() = Some(reporter);
    }

    /// Without a reporter nothing is printed. A failed lookup's own error has the cause too.
    pub fn report(&self, error: Error) {
        let reporter = self.reporter.lock().clone();
        reporter.inspect(|report| report(error));
    }

    /// Frees the dylibs, newest first, while the callbacks that this runs can still use the session.
    pub fn end(&self) -> Result<()> {
        self.fail_waiting_lookups();
        let dylibs = std::mem::take(&mut *self.dylibs.lock());
        let outcomes: Vec<_> = dylibs.into_iter().rev().map(|dylib| dylib.clear()).collect();
        outcomes.into_iter().collect()
    }
}
