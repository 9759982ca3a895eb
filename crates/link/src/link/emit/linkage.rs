//! Writing the linkage entries, and finding a symbol's.

use super::relocate::Writer;
use crate::arch::{Arch, Needs, RelocationTarget, THUNK_SIZE, ThreadLocal};
use crate::link::parts::Part;
use crate::symbols::SymbolId;

impl<A: Arch> Writer<'_, '_, A> {
    #[inline(always)]
    pub fn got_base(&self) -> u64 {
        self.placed.addresses[Part::Linkage] + self.placed.bound.linkage.got_offset
    }

    #[inline(always)]
    pub fn target(&self, id: SymbolId) -> RelocationTarget<'_> {
        let symbols = &self.placed.bound.symbols;
        let (binding, entry) = (&symbols.bindings[id as usize], &symbols.table.entries[id as usize]);
        RelocationTarget {
            value: entry.address,
            size: if binding.needs.contains(Needs::SIZE) {
                self.stated_size(id).unwrap_or(entry.size)
            } else {
                0
            },
            got_base: self.got_base(),
            needs: binding.needs,
            entries: self.placed.addresses[Part::Linkage] + u64::from(binding.linkage),
            thread: if binding.needs.contains(Needs::THREAD) {
                self.thread_local(id)
            } else {
                &ThreadLocal::NONE
            },
        }
    }

    #[cold]
    fn stated_size(&self, id: SymbolId) -> Option<u64> {
        let sizes = &self.placed.stated_sizes;
        sizes
            .get(sizes.partition_point(|stated| stated.0 < id))
            .filter(|stated| stated.0 == id)
            .map(|stated| stated.1)
    }

    #[inline(never)]
    fn thread_local(&self, id: SymbolId) -> &ThreadLocal {
        &self.thread_locals[self.placed.bound.linkage.thread_locals.partition_point(|&other| other < id)]
    }

    /// Fills the linkage part.
    #[inline]
    pub fn write_linkage(&self, linkage: &mut [u8]) {
        for &id in &self.placed.bound.linkage.linked {
            let (binding, target) = (&self.placed.bound.symbols.bindings[id as usize], self.target(id));
            // Until its resolver has run, an indirect function leads to address 0.
            let callee = if binding.indirect { 0 } else { target.value };
            target.write_entries::<A>(callee, &mut linkage[binding.linkage as usize..]);
        }
        for &(offset, thunk) in &self.placed.bound.linkage.thunks {
            let value = thunk.value.unwrap_or(self.placed.addresses[Part::Code]);
            linkage[offset as usize..][..THUNK_SIZE].copy_from_slice(&A::thunk(
                thunk.argument,
                value,
                thunk.function,
            ));
        }
    }
}
