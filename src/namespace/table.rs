//! Everything about a namespace that changes, under one lock.
//!
//! Dropping a library or a host's closure may run any code, so whatever leaves the table is handed to the caller, who
//! drops it after the lock.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::Arc;

use jitcore_base::error::{Error, Result};
use jitcore_link::symbols::Name;
use jitcore_runtime::LazyCall;
use jitcore_runtime::library::Library;
use smallvec::SmallVec;

use super::claim::Claim;
use super::compile::{Code, Pending};
use super::module::{Definition, Group};
use super::names::{Definer, Names, Rank, Serial, shrink_if_sparse};
use super::start::Start;
use crate::engine::{Map, Meaning};

#[derive(Default)]
pub struct Table {
    pub is_redefinable: bool,
    allows_shadowing: bool,
    pub names: Names,
    pub modules: Map<Serial, Entry>,
    groups: Map<Group, SmallVec<[Serial; 2]>>,
    /// A stub outlives its name while code refers to it, so that a later definition reaches that code.
    stubs: Map<Box<[u8]>, LazyCall>,
    /// How many stubs the last sweep left.
    stubs_kept: usize,
    /// Modules whose constructors may not have run.
    pub uninitialized: BTreeSet<Serial>,
    /// Changes when a weak definition stops prevailing, which outdates the plans for links.
    pub displacements: u64,
    last_group: u64,
    last_number: u64,
}

pub struct Entry {
    pub label: Option<Arc<[u8]>>,
    pub definitions: Vec<Definition>,
    pub stage: Stage,
}

pub enum Stage {
    /// With the claim of the last thread that began to compile it.
    Pending(Arc<Pending>, Option<Arc<Claim>>),
    Compiled(Arc<Code>),
    Linked(Linked),
    /// A meaning for each definition.
    Known(Vec<Meaning>),
}

/// Modules that need each other share one of these.
#[derive(Clone)]
pub struct Linked {
    /// Declared first and so dropped first, since it may hold the library.
    pub start: Option<Arc<Start>>,
    pub library: Library,
    /// Later links have higher ones.
    pub number: u64,
}

/// A definition that needs no more linking.
pub struct Placed {
    pub meaning: Meaning,
    /// What must run before it is used.
    pub start: Option<Arc<Start>>,
}

/// What has left the table.
#[derive(Default)]
pub struct Removed {
    pub entries: SmallVec<[Entry; 1]>,
    /// These may still lead to those modules.
    pub stubs: Vec<LazyCall>,
    pub has_stubs: bool,
}

/// A new definition's index, and the definition that it cannot replace.
pub struct Clash(pub usize, pub Definer);

impl Table {
    pub fn new(is_redefinable: bool, allows_shadowing: bool) -> Self {
        Self { is_redefinable, allows_shadowing, ..Self::default() }
    }

    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn new_group(&mut self) -> Group {
        self.last_group += 1;
        Group(NonZeroU64::new(self.last_group).expect("it was just raised"))
    }

    pub fn check_group(&self, group: Group) -> Result<()> {
        if group.0.get() > self.last_group {
            return Err(Error::argument(format_args!("{} is not a group of this namespace", group.0)));
        }
        Ok(())
    }

    pub fn members(&self, group: Group) -> &[Serial] {
        self.groups.get(&group).map_or(&[], |members| members)
    }

    pub fn merge(&mut self, from: Group, into: Group) {
        let Some(mut moved) = self.groups.remove(&from) else { return };
        let members = self.groups.entry(into).or_default();
        if members.len() < moved.len() {
            std::mem::swap(members, &mut moved);
        }
        members.extend(moved);
    }

    pub fn definition(&self, definer: Definer) -> &Definition {
        &self.modules[&definer.module()].definitions[definer.index as usize]
    }

    /// Whether references to the definition go through its name's stub.
    pub fn may_redefine(&self, definition: &Definition) -> bool {
        self.is_redefinable && definition.is_function && !definition.is_weak
    }

    /// Takes the names for the module that is inserted next as `module`, or else changes nothing.
    pub fn claim_names(&mut self, module: Serial, definitions: &[Definition]) -> Result<(), Clash> {
        for (index, definition) in definitions.iter().enumerate() {
            let new = Definer::new(module, index, definition.is_weak);
            let Some(old) =
                self.names.insert(&definition.name, new).filter(|&old| new < old || !definition.is_weak)
            else {
                continue;
            };
            let may_replace = match old.rank {
                _ if old.module() == module => false,
                _ if self.allows_shadowing => true,
                Rank::Weak(_) => true,
                Rank::Settled(_) => false,
                Rank::Strong(_) => self.may_redefine(definition) && self.may_redefine(self.definition(old)),
            };
            if !may_replace {
                for (index, definition) in definitions[..=index].iter().enumerate() {
                    self.names.remove(&definition.name, Definer::new(module, index, definition.is_weak));
                }
                return Err(Clash(index, old));
            }
            self.displacements += u64::from(matches!(old.rank, Rank::Weak(_)));
        }
        Ok(())
    }

    pub fn insert(&mut self, module: Serial, entry: Entry, group: Group) {
        if !self.stubs.is_empty() {
            entry.definitions.iter().filter_map(|it| self.stubs.get(&it.name)).for_each(LazyCall::reset);
        }
        self.modules.insert(module, entry);
        self.groups.entry(group).or_default().push(module);
    }

    /// `None` means every group.
    pub fn remove(&mut self, group: Option<Group>) -> Removed {
        let members = match group {
            Some(group) => self.groups.remove(&group).unwrap_or_default(),
            None => self.groups.drain().flat_map(|(_, members)| members).collect(),
        };
        let mut removed = Removed { has_stubs: !self.stubs.is_empty(), ..Removed::default() };
        for module in members {
            let Some(entry) = self.modules.remove(&module) else { continue };
            self.uninitialized.remove(&module);
            for (index, definition) in entry.definitions.iter().enumerate() {
                let prevailed =
                    self.names.remove(&definition.name, Definer::new(module, index, definition.is_weak));
                // A plan may hold this instance, and the next definition would make a second.
                let is_unsettled = |next: Definer| matches!(next.rank, Rank::Weak(_));
                if prevailed
                    && definition.is_weak
                    && self.names.first(&definition.name).is_some_and(is_unsettled)
                {
                    self.displacements += 1;
                }
                let Some(stub) = self.stub(&definition.name).filter(|_| prevailed) else { continue };
                if self.names.first(&definition.name).is_some() {
                    stub.reset();
                // Code that calls itself through stubs resets them when it goes, which may be later.
                } else if !(self.may_redefine(definition) && matches!(entry.stage, Stage::Linked(_))) {
                    removed.stubs.push(stub.clone());
                }
            }
            removed.entries.push(entry);
        }
        shrink_if_sparse(&mut self.modules);
        shrink_if_sparse(&mut self.groups);
        removed
    }

    /// `None` if its module is not linked yet, or has gone.
    pub fn placed(&mut self, name: &[u8], definer: Definer) -> Option<Placed> {
        match &self.modules.get(&definer.module())?.stage {
            Stage::Linked(linked) => Some(Placed {
                meaning: Meaning::Symbol(linked.library.clone()),
                start: linked.start.as_ref().filter(|start| !start.is_done()).cloned(),
            }),
            Stage::Known(meanings) => {
                if matches!(definer.rank, Rank::Weak(_)) && self.names.first(name) == Some(definer) {
                    self.names.settle(name, definer);
                }
                Some(Placed { meaning: meanings[definer.index as usize].clone(), start: None })
            }
            _ => None,
        }
    }

    /// Gives the stage that it was in.
    pub fn set_linked(&mut self, module: Serial, linked: Linked) -> Option<Stage> {
        let entry = self.modules.get_mut(&module)?;
        for (index, definition) in entry.definitions.iter().enumerate().filter(|(_, it)| it.is_weak) {
            self.names.settle(&definition.name, Definer::new(module, index, true));
        }
        if linked.start.is_some() {
            self.uninitialized.insert(module);
        }
        Some(std::mem::replace(&mut entry.stage, Stage::Linked(linked)))
    }

    pub fn stub(&self, name: &[u8]) -> Option<&LazyCall> {
        if self.stubs.is_empty() { None } else { self.stubs.get(name) }
    }

    /// Gives the name's stub, which is `new` unless another thread was first, and the stubs that are no longer used.
    pub fn add_stub(&mut self, name: &[u8], new: &LazyCall) -> (LazyCall, Vec<LazyCall>) {
        let mut unused = Vec::new();
        if self.stubs.len() > 2 * self.stubs_kept + 16 {
            let names = &self.names;
            let is_unused =
                |name: &[u8], stub: &LazyCall| stub.library().is_last_handle() && names.first(name).is_none();
            unused.extend(self.stubs.extract_if(|name, stub| is_unused(name, stub)).map(|(_, stub)| stub));
            self.stubs_kept = self.stubs.len();
            shrink_if_sparse(&mut self.stubs);
        }
        (self.stubs.entry(name.into()).or_insert_with(|| new.clone()).clone(), unused)
    }

    /// Sends the name's stub straight to the module's function, if that prevails.
    pub fn aim_stub(&self, name: &[u8], module: Serial) {
        let Some((stub, definer)) = self.stub(name).zip(self.names.first(name)) else { return };
        if definer.module() != module || !self.definition(definer).is_function {
            return;
        }
        let address = match &self.modules[&module].stage {
            Stage::Linked(linked) => linked.library.definition(Name::new(name)).map(|entry| entry.address),
            Stage::Known(meanings) => meanings[definer.index as usize].address(name),
            _ => None,
        };
        address.inspect(|&address| stub.aim(address));
    }
}

impl Removed {
    /// Runs the destructors of the code that nothing else uses, newest first, and frees it.
    pub fn release(self) -> Result<()> {
        let linked = |entry: Entry| if let Stage::Linked(linked) = entry.stage { Some(linked) } else { None };
        let mut all: SmallVec<[_; 1]> = self.entries.into_iter().filter_map(linked).collect();
        all.iter_mut().for_each(|linked| linked.start = None);
        all.sort_unstable_by_key(|linked| std::cmp::Reverse(linked.number));
        all.dedup_by_key(|linked| linked.number);
        let mut result = Ok(());
        if self.has_stubs {
            // A stub keeps no code alive, and a destructor may call through one.
            for linked in all.iter().filter(|linked| linked.library.is_last_handle()) {
                result = result.and(linked.library.finalize());
            }
            self.stubs.iter().for_each(LazyCall::reset);
        }
        all.into_iter().fold(result, |result, linked| result.and(linked.library.dispose()))
    }
}
