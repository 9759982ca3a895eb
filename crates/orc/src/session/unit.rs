//! Materialisation units, as modules of a namespace.

use std::sync::{Arc, Weak};
use std::task::Poll;

use jitcore::namespace::{Content, Module};
use jitcore_platform::fork::Lock;

use super::attempt::wait_in_link;
use super::dylib::disposed;
use super::{Dylib, Responsibility, Tracker};
use crate::error::{Error, Result};
use crate::names::{Flags, Name};

/// Dropping it unused is ORC's `Destroy`.
pub trait Materialize: Send + Sync {
    fn materialize(self: Box<Self>, responsibility: Responsibility);

    /// Whether it is the host's, and so wants to hear of `discard`.
    fn is_hosts(&self) -> bool {
        false
    }

    /// Another unit's definition of `name` has won.
    fn discard(&self, _dylib: &Arc<Dylib>, _name: &Name) {}
}

/// The lists have an item for each of the unit's symbols.
pub enum Source {
    Addresses(Vec<u64>),
    LazyCalls { dylib: Arc<Dylib>, targets: Vec<Name> },
    Deferred(Box<dyn Materialize>),
}

pub struct Unit {
    pub label: String,
    pub symbols: Vec<(Name, Flags)>,
    pub initializer: Option<Name>,
    pub source: Source,
}

impl Unit {
    pub fn new(label: String, symbols: Vec<(Name, Flags)>, source: Source) -> Box<Self> {
        Box::new(Self { label, symbols, initializer: None, source })
    }

    pub fn absolute(symbols: Vec<(Name, Flags)>, addresses: Vec<u64>) -> Box<Self> {
        Self::new("<Absolute Symbols>".into(), symbols, Source::Addresses(addresses))
    }

    fn discard(&mut self, dylib: &Arc<Dylib>, name: &Name) {
        self.symbols.retain(|(own, _)| own != name);
        if let Source::Deferred(source) = &self.source {
            source.discard(dylib, name);
        }
    }
}

impl Tracker {
    pub fn define(self: &Arc<Self>, unit: Box<Unit>) -> Result<()> {
        self.try_define(&mut Some(unit))
    }

    /// Takes the unit only if it succeeds.
    pub fn try_define(self: &Arc<Self>, slot: &mut Option<Box<Unit>>) -> Result<()> {
        let dylib = self.dylib()?;
        let Some(unit) = slot.as_deref() else { return Ok(()) };
        let definitions = unit.symbols.iter().map(|(name, flags)| flags.definition(name));
        let strong = unit.symbols.iter().filter(|(_, flags)| !flags.is_weak());
        let overridden: Vec<_> =
            strong.filter_map(|(name, _)| Some((dylib.host_unit(name)?, name.clone()))).collect();
        let mut supply = None;
        let label = unit.label.clone();
        let module = match &unit.source {
            Source::Addresses(addresses) => Module::addresses(definitions.zip(addresses.iter().copied())),
            Source::LazyCalls { dylib, targets } => Module::lazy(
                &dylib.namespace,
                definitions.zip(targets.iter().map(|name| name.bytes().into())),
            )?,
            Source::Deferred(source) => {
                let (mut won, mut lost) = (Vec::new(), Vec::new());
                for (name, flags) in unit.symbols.iter().filter(|_| source.is_hosts()) {
                    let list =
                        if flags.is_weak() && dylib.flags(name).is_some() { &mut lost } else { &mut won };
                    list.push(name.clone());
                }
                let definitions = definitions.collect();
                let made = Supply::new(&dylib, self, won, slot.take());
                supply = Some((made.clone(), lost));
                Module::supplied(definitions, move || Ok(made.content()?))
            }
        };
        if let Err(error) = dylib.add(module.labelled(label), self.group) {
            if let Some((supply, _)) = supply {
                *slot = supply.progress.lock().unit.take();
            }
            return Err(error);
        }
        *slot = None;
        for (loser, name) in overridden {
            dylib.host_units.lock().remove(&name);
            loser.discard(&dylib, &name);
        }
        if let Some((supply, lost)) = supply {
            lost.iter().for_each(|name| supply.discard(&dylib, name));
            let entries = supply.host_names.iter().map(|name| (name.clone(), Arc::downgrade(&supply)));
            dylib.host_units.lock().extend(entries);
        }
        Ok(())
    }
}

/// A deferred unit on its way into the namespace. Its responsibilities bring it their results.
pub(super) struct Supply {
    dylib: Weak<Dylib>,
    pub(super) tracker: Weak<Tracker>,
    /// Its entries in the dylib's `host_units`.
    host_names: Vec<Name>,
    pub(super) progress: Lock<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Until it is materialised.
    unit: Option<Box<Unit>>,
    /// The responsibilities that have not emitted, and any caller of `discard`.
    pub(super) workers: usize,
    pub(super) addresses: Vec<(Box<[u8]>, u64)>,
    pub(super) objects: Vec<Vec<u8>>,
    pub(super) failure: Option<Error>,
}

impl Supply {
    fn new(
        dylib: &Arc<Dylib>,
        tracker: &Arc<Tracker>,
        host_names: Vec<Name>,
        unit: Option<Box<Unit>>,
    ) -> Arc<Self> {
        let progress = Lock::new(Progress { unit, ..Progress::default() });
        Arc::new(Self {
            dylib: Arc::downgrade(dylib),
            tracker: Arc::downgrade(tracker),
            host_names,
            progress,
        })
    }

    pub(super) fn dylib(&self) -> Result<Arc<Dylib>> {
        self.dylib.upgrade().ok_or_else(disposed)
    }

    /// The taker counts as a worker.
    fn take_unit(&self) -> Option<Box<Unit>> {
        let mut progress = self.progress.lock();
        progress.unit.take().inspect(|_| progress.workers += 1)
    }

    fn discard(&self, dylib: &Arc<Dylib>, name: &Name) {
        let Some(mut unit) = self.take_unit() else { return };
        unit.discard(dylib, name);
        let kept = Some(unit).filter(|unit| !unit.symbols.is_empty());
        let mut progress = self.progress.lock();
        progress.unit = kept;
        progress.workers -= 1;
    }

    /// Starts the unit, and tells whether it has finished.
    fn poll(self: &Arc<Self>) -> Poll<Result<()>> {
        if let Some(unit) = self.take_unit() {
            Responsibility::run(self.clone(), *unit);
        }
        let progress = self.progress.lock();
        match &progress.failure {
            Some(failure) => Poll::Ready(Err(failure.clone())),
            None if progress.workers == 0 && progress.unit.is_none() => Poll::Ready(Ok(())),
            None => Poll::Pending,
        }
    }

    fn content(self: &Arc<Self>) -> Result<Content> {
        wait_in_link(|| self.poll())?;
        let mut progress = self.progress.lock();
        match (progress.objects.len(), progress.addresses.len()) {
            (0, _) => Ok(Content::Addresses(std::mem::take(&mut progress.addresses))),
            (1, 0) => Ok(Content::Object(progress.objects.remove(0))),
            _ => {
                Err(Error::unsupported("a unit that emits several objects, or both an object and addresses"))
            }
        }
    }
}

impl Drop for Supply {
    fn drop(&mut self) {
        let Some(dylib) = self.dylib.upgrade() else { return };
        let mut units = dylib.host_units.lock();
        for name in &self.host_names {
            if units.get(name).is_some_and(|unit| std::ptr::eq(unit.as_ptr(), self)) {
                units.remove(name);
            }
        }
    }
}
