//! Linkage entries for a symbol plus an addend.
//!
//! On AArch64 the addend goes into the entry. Each such sum is given a nameless symbol, with entries of its own.

use jitcore_base::error::Result;
use object::LittleEndian as LE;

use super::{Binding, Link, Origin};
use crate::arch::{Arch, Needs};
use crate::input::Rela;
use crate::symbols::SymbolId;

#[derive(Default)]
pub struct Addends {
    /// Each relocation that wants such an entry, with its unit.
    wanted: Vec<(usize, Rela)>,
    /// The symbol for each sum, sorted.
    sums: Vec<((SymbolId, i64), SymbolId)>,
}

impl Addends {
    #[inline(always)]
    pub fn applies<A: Arch>(relocation: &Rela) -> bool {
        A::ADDENDS_IN_ENTRIES
            && relocation.r_addend.get(LE) != 0
            && A::needs(relocation.r_type(LE, false)).contains(Needs::ADDEND_IN_ENTRY)
    }

    #[cold]
    pub fn want(&mut self, unit: usize, relocation: &Rela) {
        self.wanted.push((unit, *relocation));
    }

    /// The symbol that stands for `id` plus the relocation's addend.
    #[cold]
    pub fn sum(&self, id: SymbolId, relocation: &Rela) -> SymbolId {
        let found = self.sums.binary_search_by_key(&(id, relocation.r_addend.get(LE)), |sum| sum.0);
        found.map_or(id, |index| self.sums[index].1)
    }
}

impl<A: Arch> Link<'_, A> {
    /// Runs once every other symbol is bound.
    #[cold]
    pub(super) fn bind_sums(&mut self, mut addends: Box<Addends>) -> Result<()> {
        let mut wanted: Vec<_> = (addends.wanted.iter())
            .map(|(unit, relocation)| {
                let id = self.units[*unit].uses[relocation.r_sym(LE, false) as usize].binding;
                ((id, relocation.r_addend.get(LE)), A::needs(relocation.r_type(LE, false)))
            })
            .collect();
        wanted.sort_unstable_by_key(|wanted| wanted.0);
        for uses in wanted.chunk_by(|first, second| first.0 == second.0) {
            let (id, addend) = uses[0].0;
            let binding = self.bindings[id as usize];
            if binding.indirect || binding.origin == Origin::OutsideThread {
                let cause = "the GOT cannot hold an offset from an indirect function, or from another library's \
                             thread-local variable; add the offset after the load";
                return Err(self.misuse(id, Needs::ADDEND_IN_ENTRY, cause));
            }
            let sum = self.table.push_anonymous();
            self.table.entries[sum as usize].address =
                self.table.entries[id as usize].address.wrapping_add_signed(addend);
            self.bindings.push(Binding { needs: uses.iter().map(|used| used.1).collect(), ..binding });
            self.reserve_linkage(sum, false)?;
            addends.sums.push(((id, addend), sum));
        }
        self.addends = Some(addends);
        Ok(())
    }
}
