//! Carrying out a plan.
//!
//! Each set of modules that need each other becomes one library, after the libraries that it depends on. So references
//! between libraries never form a cycle, and counting them tells when code may go. A link claims nothing: if two threads
//! make the same library, the second is dropped before any of its constructors has run.

use std::sync::Arc;

use jitcore_base::error::{Error, Result};
use jitcore_link::link::Startup;
use jitcore_runtime::LazyCall;
use smallvec::SmallVec;

use super::Namespace;
use super::cycles::for_each_component;
use super::names::Serial;
use super::plan::{Need, Node, Plan};
use super::start::Start;
use super::table::{Linked, Stage, Table};
use crate::engine::Bindings;

enum Stop {
    Failed(Error),
    /// Another thread has changed what the plan relied on.
    Outdated,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Stubs that may lead to a library's code, and must not once it has gone.
struct OwnStubs(Vec<LazyCall>);

impl Drop for OwnStubs {
    fn drop(&mut self) {
        self.0.iter().for_each(LazyCall::reset);
    }
}

impl Namespace {
    /// Links the `roots` and all that they need. Constructors run only if all of that succeeds.
    pub(super) fn link_and_start(&self, roots: &[Serial], runs_constructors: bool) -> Result<()> {
        jitcore_base::room::check_shortage()?;
        let mut order = SmallVec::<[Serial; 4]>::new();
        loop {
            let plan = Plan::new(self, roots)?;
            let first = plan.preferred_order().into_iter().chain(0..plan.nodes.len());
            let visit = |members: &mut [usize]| {
                members.sort_unstable_by_key(|&member| plan.nodes[member].module);
                let nodes: SmallVec<[_; 1]> = members.iter().map(|&member| &plan.nodes[member]).collect();
                order.extend(nodes.iter().map(|node| node.module));
                self.link_together(&nodes, plan.displacements)
            };
            match for_each_component(plan.nodes.len(), first, |node| &plan.nodes[node].edges, visit) {
                Ok(()) => break,
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Outdated) => {}
            }
        }
        if runs_constructors || self.0.options.is_redefinable {
            order.into_iter().try_for_each(|module| self.start(module, runs_constructors))?;
        }
        Ok(())
    }

    fn start(&self, module: Serial, runs_constructors: bool) -> Result<()> {
        let mut table = self.0.table.lock();
        let Some(Stage::Linked(linked)) = table.modules.get(&module).map(|entry| &entry.stage) else {
            return Ok(());
        };
        if let Some(start) = linked.start.as_ref().filter(|_| runs_constructors).cloned() {
            drop(table);
            start.run(self.0.engine.compiler())?;
            if !start.is_done() {
                return Ok(());
            }
            table = self.0.table.lock();
        }
        if runs_constructors {
            table.uninitialized.remove(&module);
        }
        // Its destructors may call these when the names are no longer there to find.
        if let Some(entry) = table.modules.get(&module).filter(|_| table.is_redefinable) {
            entry.definitions.iter().for_each(|definition| table.aim_stub(&definition.name, module));
        }
        Ok(())
    }

    /// `nodes` are in the order in which they were added.
    fn link_together(&self, nodes: &[&Node], displacements: u64) -> Result<(), Stop> {
        let Some(first) = &nodes[0].code else { return Ok(()) };
        let outside = self.0.outside.lock().clone();
        let mut bindings =
            Bindings { outside: &outside, sees_process: self.0.options.sees_process, ..Bindings::default() };
        let after = self.bind(nodes, &mut bindings)?;
        let mut table = self.0.table.lock();
        if !are_unlinked(nodes, displacements, &table)? {
            return Ok(());
        }
        let number = table.next_number();
        drop(table);
        let stubs: Vec<_> = nodes.iter().flat_map(|node| &node.stubs).cloned().collect();
        if !stubs.is_empty() {
            bindings.kept.set(Some(Box::new(OwnStubs(stubs))));
        }
        let inputs: SmallVec<[_; 1]> =
            nodes.iter().flat_map(|node| &node.code).map(|code| code.as_input(self)).collect();
        let name = first.label.as_deref().unwrap_or(&self.0.options.name);
        let (library, mut startup) = self.0.engine.link_modules(name, &inputs, &bindings)?;

        // Indirect functions are part of linking, and do not wait for constructors.
        let resolvers = startup.as_mut().map(|startup| std::mem::take(&mut startup.resolvers));
        library.start(resolvers.map(|resolvers| Box::new(Startup { resolvers, ..Startup::default() })))?;
        let startup = startup.filter(|it| !it.constructors.is_empty() || !it.destructors.is_empty());
        let linked = Linked { start: Start::new(number, &library, startup, after), library, number };

        let mut table = self.0.table.lock();
        if are_unlinked(nodes, displacements, &table)? {
            // The plan still holds the objects that this replaces.
            nodes.iter().for_each(|node| _ = table.set_linked(node.module, linked.clone()));
        }
        Ok(())
    }

    /// Gives what must be started before these modules are.
    fn bind<'a>(&self, nodes: &[&'a Node], bindings: &mut Bindings<'a>) -> Result<Vec<Arc<Start>>, Stop> {
        let mut after = Vec::new();
        for (code, needs) in nodes.iter().filter_map(|node| Some((node.code.as_ref()?, &node.needs))) {
            for (name, need) in needs {
                let name = &code.bytes()[name.clone()];
                let (meaning, start) = match *need {
                    Need::Placed(ref placed) => (placed.meaning.clone(), placed.start.clone()),
                    Need::Unlinked(definer, _)
                        if nodes.binary_search_by_key(&definer.module(), |it| it.module).is_ok() =>
                    {
                        continue;
                    }
                    Need::Unlinked(definer, other_name) => {
                        let mut placed = self.0.table.lock().placed(other_name.unwrap_or(name), definer);
                        if let Some(other_name) = other_name {
                            placed = placed.and_then(|placed| placed.by_address(other_name));
                        }
                        placed.map(|placed| (placed.meaning, placed.start)).ok_or(Stop::Outdated)?
                    }
                };
                bindings.meanings.insert(name, meaning);
                after.extend(start);
            }
        }
        after.sort_unstable_by_key(|start: &Arc<Start>| start.number);
        after.dedup_by_key(|start| start.number);
        Ok(after)
    }
}

/// `false` if another thread has linked them all.
fn are_unlinked(nodes: &[&Node], displacements: u64, table: &Table) -> Result<bool, Stop> {
    let stages = || nodes.iter().map(|node| table.modules.get(&node.module).map(|entry| &entry.stage));
    if stages().all(|stage| matches!(stage, Some(Stage::Linked(_)))) {
        return Ok(false);
    }
    let is_current = table.displacements == displacements;
    (is_current && stages().all(|stage| matches!(stage, Some(Stage::Compiled(_)))))
        .then_some(true)
        .ok_or(Stop::Outdated)
}
