//! Definitions whose meaning the environment has already chosen, as a namespace does for its modules.

use bumpalo::collections::Vec;
use jitcore_base::error::Result;

use super::{Bound, Environment, Instance};
use crate::arch::Arch;
use crate::input::kind_and_symbol;
use crate::link::parts::Part;
use crate::link::symbols::{Binding, Origin, Strength};
use crate::symbols::SymbolId;

/// What takes the place of a definition, whatever its strength and visibility.
pub enum Override {
    /// The definition goes unused.
    Instance(Instance),
    /// References go to this address, which leads to the definition or to a later one. Lookups find the definition.
    Stub(u64),
}

impl<A: Arch> Bound<'_, A> {
    #[inline(never)]
    pub(super) fn apply_overrides(&mut self, environment: &mut impl Environment) -> Result<()> {
        let mut stubs = Vec::new_in(self.arena);
        for id in 0..self.symbols.bindings.len() {
            let Binding { strength, needs, .. } = self.symbols.bindings[id];
            if strength == Strength::None {
                continue;
            }
            match environment.find_override(self.symbols.name(id as SymbolId)) {
                None => continue,
                Some(Override::Instance(instance)) => self.give_way(id as SymbolId, instance)?,
                Some(Override::Stub(_)) if needs.is_empty() => {}
                Some(Override::Stub(address)) => {
                    let stub = Binding { origin: Origin::Absolute { address }, needs, ..Binding::UNDEFINED };
                    let size = self.symbols.table.entries[id].size;
                    stubs.push((id as SymbolId, self.symbols.push_anonymous(stub, size)));
                }
            }
            // No other instance is looked for.
            self.symbols.bindings[id].strength = Strength::Strong;
            self.symbols.table.entries[id].unique = false;
        }
        if !stubs.is_empty() {
            self.refer_to_stubs(&stubs);
        }
        Ok(())
    }

    /// `stubs` has each function with the symbol for its stub, sorted.
    fn refer_to_stubs(&mut self, stubs: &[(SymbolId, SymbolId)]) {
        for unit in &mut self.objects.units {
            // An unwind table that names a function, and not its section, must still describe the function's own code.
            let is_described = self.arena.alloc_slice_fill_copy(unit.uses.len(), false);
            let tables = unit.placements.iter().filter(|placement| placement.part == Part::EhFrame);
            for relocation in tables.flat_map(|placement| placement.relocations) {
                is_described[kind_and_symbol(relocation).1] = true;
            }
            for (used, _) in
                unit.uses.iter_mut().zip(is_described).filter(|(_, is_described)| !**is_described)
            {
                if let Ok(index) = stubs.binary_search_by_key(&used.binding, |stub| stub.0) {
                    used.binding = stubs[index].1;
                }
            }
        }
    }
}
