//! `JITDylib` and `ResourceTracker`: a namespace and its groups.

use std::ffi::{CStr, CString};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use jitcore::Engine;
use jitcore::namespace::{Group, Module, Namespace, Options};
use jitcore_platform::fork::Lock;

use super::attempt::generate_for_link;
use super::unit::Supply;
use super::{Generator, Session};
use crate::error::{Error, Result};
use crate::names::{Flags, Name};

pub struct Dylib {
    pub name: CString,
    session: Weak<Session>,
    pub(super) namespace: Namespace,
    pub default_tracker: Arc<Tracker>,
    pub(super) generators: Lock<Vec<Arc<Generator>>>,
    /// The host's own units by name, until they are done. They are told when they lose a name.
    pub(super) host_units: Lock<HashMap<Name, Weak<Supply>, RandomState>>,
}

impl Dylib {
    pub(super) fn new(
        session: &Arc<Session>,
        engine: Arc<Engine>,
        name: &CStr,
        sees_process: bool,
    ) -> Result<Arc<Self>> {
        let session = Arc::downgrade(session);
        let on_failure = {
            let session = session.clone();
            move |_: &[u8], error: &jitcore::Error| {
                let session = session.upgrade()?;
                session.report(Error::from(error));
                Some(session.lazy_error_handler.load(Relaxed)).filter(|&address| address != 0)
            }
        };
        // ORC's C interface has no call that runs constructors.
        let options = Options::default().name(name.to_bytes()).defer_constructors().on_failure(on_failure);
        let namespace = Namespace::new(engine, if sees_process { options.process() } else { options })?;
        Ok(Arc::new_cyclic(|this: &Weak<Self>| {
            let dylib = this.clone();
            namespace.add_generator(move |_, name, is_weak| {
                dylib.upgrade().map_or(Ok(()), |dylib| generate_for_link(dylib, name, is_weak))?;
                Ok(None)
            });
            Self {
                name: name.into(),
                session,
                default_tracker: Tracker::new(this.clone(), namespace.new_group()),
                namespace,
                generators: Lock::default(),
                host_units: Lock::default(),
            }
        }))
    }

    pub fn session(&self) -> Result<Arc<Session>> {
        self.session.upgrade().ok_or_else(disposed)
    }

    pub fn new_tracker(self: &Arc<Self>) -> Arc<Tracker> {
        Tracker::new(Arc::downgrade(self), self.namespace.new_group())
    }

    pub fn add_generator(&self, generator: Arc<Generator>) {
        self.generators.lock().push(generator);
    }

    /// `None` unless the name is defined or promised. No generator is asked.
    pub fn flags(&self, name: &Name) -> Option<Flags> {
        self.namespace.definition(name.bytes()).as_ref().map(Flags::of)
    }

    pub(super) fn host_unit(&self, name: &Name) -> Option<Arc<Supply>> {
        self.host_units.lock().get(name)?.upgrade()
    }

    pub(super) fn add(&self, module: Module, group: Group) -> Result<()> {
        #[allow(unsafe_code)]
        // SAFETY: the namespace defers constructors and is never initialised, so it runs none of the module's code.
        unsafe { self.namespace.add(module.in_group(group)) }?;
        Ok(())
    }

    pub fn clear(&self) -> Result<()> {
        Ok(self.namespace.clear()?)
    }
}

pub struct Tracker {
    dylib: Weak<Dylib>,
    pub(super) group: Group,
    is_defunct: AtomicBool,
}

impl Tracker {
    fn new(dylib: Weak<Dylib>, group: Group) -> Arc<Self> {
        Arc::new(Self { dylib, group, is_defunct: AtomicBool::new(false) })
    }

    /// The dylib, if more may be added to it under this tracker.
    pub fn dylib(&self) -> Result<Arc<Dylib>> {
        if self.is_defunct.load(Relaxed) {
            return Err(Error::new("Resource tracker became defunct"));
        }
        self.dylib.upgrade().ok_or_else(disposed)
    }

    pub fn is_default(&self) -> bool {
        self.dylib.upgrade().is_some_and(|dylib| std::ptr::eq(&*dylib.default_tracker, self))
    }

    /// ORC gives a dylib a new default tracker, where this one simply goes on.
    fn retire(&self) -> Option<Arc<Dylib>> {
        let was_defunct = self.is_defunct.swap(!self.is_default(), Relaxed);
        self.dylib.upgrade().filter(|_| !was_defunct)
    }

    pub fn remove(&self) -> Result<()> {
        self.retire().map_or(Ok(()), |dylib| Ok(dylib.namespace.remove(self.group)?))
    }

    pub fn transfer_to(&self, other: &Self) -> Result<()> {
        if self.group != other.group
            && self.dylib.ptr_eq(&other.dylib)
            && let Some(dylib) = self.retire()
        {
            dylib.namespace.merge(self.group, other.group)?;
        }
        Ok(())
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        if let Some(dylib) = self.dylib.upgrade() {
            // Both groups are this namespace's, so it cannot fail.
            _ = self.transfer_to(&dylib.default_tracker);
        }
    }
}

pub(super) fn disposed() -> Error {
    Error::new("the JIT has been disposed of")
}
