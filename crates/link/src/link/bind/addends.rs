//! Linkage entries for a symbol plus an addend.
//!
//! On AArch64 the addend goes into the entry. Each such sum is given a nameless symbol, with entries of its own.

use jitcore_base::error::Result;
use jitcore_base::sort::Arrange;
use object::LittleEndian as LE;

use super::{Bound, Linkage};
use crate::arch::{Arch, Needs};
use crate::input::Rela;
use crate::link::symbols::{Binding, Origin};
use crate::symbols::SymbolId;

impl Linkage<'_> {
    /// The symbol that stands for `id` plus the relocation's addend.
    #[cold]
    pub fn sum(&self, id: SymbolId, relocation: &Rela) -> SymbolId {
        let found = self.sums.binary_search_by_key(&(id, relocation.r_addend.get(LE)), |sum| sum.0);
        found.map_or(id, |index| self.sums[index].1)
    }
}

impl<A: Arch> Bound<'_, A> {
    /// Runs once every other symbol is bound.
    #[cold]
    pub(super) fn bind_sums(&mut self, addend_uses: &[(usize, &Rela)]) -> Result<()> {
        let mut wanted: Vec<_> = (addend_uses.iter())
            .map(|(unit, relocation)| {
                let id = self.objects.units[*unit].uses[relocation.r_sym(LE, false) as usize].binding;
                ((id, relocation.r_addend.get(LE)), A::needs(relocation.r_type(LE, false)))
            })
            .collect();
        wanted.arrange_by(|wanted| wanted.0);
        for uses in wanted.chunk_by(|first, second| first.0 == second.0) {
            let (id, addend) = uses[0].0;
            let mut sum = Binding {
                needs: uses.iter().map(|used| used.1).collect(),
                ..self.symbols.bindings[id as usize]
            };
            match &mut sum.origin {
                Origin::Section { offset, .. }
                | Origin::Part { offset, .. }
                | Origin::Absolute { address: offset }
                    if !sum.indirect =>
                {
                    *offset = offset.wrapping_add_signed(addend)
                }
                _ => {
                    let cause = "the GOT cannot hold an offset from an indirect function, or from another library's \
                                 thread-local variable; add the offset after the load";
                    return Err(self.misuse(id, Needs::ADDEND_IN_ENTRY, cause));
                }
            }
            let sum = self.symbols.push_anonymous(sum, 0);
            self.reserve_linkage(sum, false)?;
            self.linkage.sums.push(((id, addend), sum));
        }
        Ok(())
    }
}
