//! `MaterializationResponsibility`: the symbols that a unit still owes.

use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use jitcore_platform::fork::Lock;

use super::unit::{Progress, Supply};
use super::{Dylib, Source, Unit};
use crate::error::{Error, Result};
use crate::names::{Flags, Name};

/// Dropping it with symbols still owed fails the unit.
pub struct Responsibility {
    supply: Arc<Supply>,
    pub initializer: Option<Name>,
    owed: Lock<Owed>,
}

#[derive(Default)]
struct Owed {
    /// It is one of the supply's workers until it has emitted or failed.
    is_worker: bool,
    symbols: HashMap<Name, Debt, RandomState>,
    dependencies: Vec<(Arc<Dylib>, Name)>,
}

struct Debt {
    flags: Flags,
    address: Option<u64>,
    /// It came from `define`, so the namespace does not know of it yet.
    is_late: bool,
}

fn not_owed(name: &Name) -> Error {
    Error(format!("'{name}' is not among the symbols of this MaterializationResponsibility"))
}

impl Responsibility {
    fn new(
        supply: Arc<Supply>,
        symbols: HashMap<Name, Debt, RandomState>,
        initializer: Option<Name>,
    ) -> Self {
        Self {
            supply,
            initializer,
            owed: Lock::new(Owed { is_worker: true, symbols, dependencies: Vec::new() }),
        }
    }

    /// The supply already counts it as a worker.
    pub(super) fn run(supply: Arc<Supply>, Unit { symbols, initializer, source, .. }: Unit) {
        let debts = symbols
            .iter()
            .map(|(name, flags)| (name.clone(), Debt { flags: *flags, address: None, is_late: false }));
        let this = Self::new(supply, debts.collect(), initializer);
        match source {
            Source::Deferred(source) => source.materialize(this),
            Source::Addresses(addresses) => {
                let resolved =
                    this.resolve(symbols.into_iter().map(|(name, _)| name).zip(addresses).collect());
                resolved.and_then(|()| this.emit_addresses()).unwrap_or_else(|error| this.fail(error));
            }
            Source::LazyCalls { .. } => this.fail(Error::unsupported("lazy re-exports as a replacement")),
        }
    }

    pub fn dylib(&self) -> Result<Arc<Dylib>> {
        self.supply.dylib()
    }

    pub fn symbols(&self) -> Vec<(Name, Flags)> {
        self.owed.lock().symbols.iter().map(|(name, debt)| (name.clone(), debt.flags)).collect()
    }

    /// Takes on more symbols, but for weak ones that are defined already.
    pub fn define(&self, symbols: Vec<(Name, Flags)>) -> Result<()> {
        let dylib = self.dylib()?;
        let (known, new): (Vec<_>, _) =
            symbols.into_iter().partition(|(name, _)| dylib.flags(name).is_some());
        if let Some((name, _)) = known.iter().find(|(_, flags)| !flags.is_weak()) {
            return Err(Error::duplicate(name));
        }
        let debts = new.into_iter().map(|(name, flags)| (name, Debt { flags, address: None, is_late: true }));
        self.owed.lock().symbols.extend(debts);
        Ok(())
    }

    pub fn resolve(&self, addresses: Vec<(Name, u64)>) -> Result<()> {
        let mut owed = self.owed.lock();
        for (name, address) in addresses {
            owed.symbols.get_mut(&name).ok_or_else(|| not_owed(&name))?.address = Some(address);
        }
        Ok(())
    }

    pub fn depend_on(&self, names: Vec<(Arc<Dylib>, Name)>) {
        self.owed.lock().dependencies.extend(names);
    }

    pub fn emit_addresses(&self) -> Result<()> {
        let dependencies = std::mem::take(&mut self.owed.lock().dependencies);
        for (dylib, name) in dependencies {
            if let Some(cause) = dylib.host_unit(&name).and_then(|unit| unit.progress.lock().failure.clone())
            {
                return Err(Error(format!("the dependency '{name}' has failed: {cause}")));
            }
        }
        let (mut addresses, mut late_symbols, mut late_addresses) = (Vec::new(), Vec::new(), Vec::new());
        for (name, debt) in &self.owed.lock().symbols {
            let address = debt.address.or((!debt.flags.has_address()).then_some(0));
            let address = address.ok_or_else(|| Error(format!("'{name}' is emitted but not resolved")))?;
            if debt.is_late {
                late_symbols.push((name.clone(), debt.flags));
                late_addresses.push(address);
            } else {
                addresses.push((name.bytes().into(), address));
            }
        }
        if !late_symbols.is_empty() {
            let tracker = self.supply.tracker.upgrade().unwrap_or(self.dylib()?.default_tracker.clone());
            tracker.define(Unit::absolute(late_symbols, late_addresses))?;
        }
        self.finish(|progress| progress.addresses.extend(addresses));
        Ok(())
    }

    pub fn emit_object(&self, object: Result<Vec<u8>>) {
        if self.owed.lock().symbols.values().any(|debt| debt.is_late) {
            return self.fail(Error::unsupported("emitting an object after DefineMaterializing"));
        }
        match object {
            Ok(object) => self.finish(|progress| progress.objects.push(object)),
            Err(error) => self.fail(error),
        }
    }

    pub fn fail(&self, error: Error) {
        self.finish(|progress| _ = progress.failure.get_or_insert(error));
    }

    fn finish(&self, record: impl FnOnce(&mut Progress)) {
        let owed = std::mem::take(&mut *self.owed.lock());
        if owed.is_worker {
            let mut progress = self.supply.progress.lock();
            record(&mut progress);
            progress.workers -= 1;
        }
        if let Ok(session) = self.dylib().and_then(|dylib| dylib.session()) {
            session.resume_lookups();
        }
    }

    pub fn delegate(&self, names: &[Name]) -> Result<Self> {
        let symbols = self.hand_over(names.iter())?;
        let initializer = self.initializer.clone().filter(|name| symbols.contains_key(name));
        Ok(Self::new(self.supply.clone(), symbols, initializer))
    }

    /// A namespace takes a module whole, so the replacement is materialised at once.
    pub fn replace(&self, unit: Unit) -> Result<()> {
        self.hand_over(unit.symbols.iter().map(|(name, _)| name))?;
        Self::run(self.supply.clone(), unit);
        Ok(())
    }

    /// The supply then counts one more worker. With nothing left to owe, this one has finished.
    fn hand_over<'a>(
        &self,
        names: impl Iterator<Item = &'a Name> + Clone,
    ) -> Result<HashMap<Name, Debt, RandomState>> {
        let mut owed = self.owed.lock();
        if let Some(stranger) = names.clone().find(|&name| !owed.symbols.contains_key(name)) {
            return Err(not_owed(stranger));
        }
        let taken = names.filter_map(|name| owed.symbols.remove_entry(name)).collect();
        let is_done = owed.symbols.is_empty();
        drop(owed);
        self.supply.progress.lock().workers += 1;
        if is_done {
            self.finish(|_| {});
        }
        Ok(taken)
    }
}

impl Drop for Responsibility {
    fn drop(&mut self) {
        if self.symbols().is_empty() {
            self.finish(|_| {});
        } else {
            self.fail(Error::new("a MaterializationResponsibility was disposed of before it had emitted"));
        }
    }
}
