//! The entries through which code reaches what it cannot address directly.
//!
//! A symbol's entries lie together, in this order, each present only if some relocation needs it:
//!
//! ```text
//! stub, its destination | GOT entry | thread-pointer offset | module, offset | module, 0 | descriptor
//! ```

use super::sections::Part;
use super::{Binding, Link, Origin};
use crate::arch::{Arch, Extent, Needs, STUB_SIZE, THUNK_SIZE, Target, ThreadLocal};
use crate::error::Result;
use crate::symbols::SymbolId;

const ENTRIES: [(Needs, u64); 6] = [
    (Needs::CALL, STUB_SIZE as u64 + 8),
    (Needs::GOT, 8),
    (Needs::THREAD_GOT, 8),
    (Needs::THREAD_PAIR, 16),
    (Needs::THREAD_MODULE, 16),
    (Needs::THREAD_DESCRIPTOR, 16),
];

#[derive(Clone, Copy)]
pub struct Thunk {
    pub offset: u64,
    pub function: u64,
    pub argument: u8,
}

/// A thread-local variable that the code uses.
#[derive(Clone, Copy)]
pub struct ThreadUse {
    symbol: SymbolId,
    pub needs: Needs,
    pub home: ThreadHome,
    /// For the caller to fill in, between `place` and `emit`.
    pub location: ThreadLocal,
}

#[derive(Clone, Copy)]
pub enum ThreadHome {
    Own { offset: u64 },
    Outside { token: u64 },
}

/// The offset of each kind of entry from a symbol's first, then the size of them all.
#[inline(always)]
fn entry_offsets(needs: Needs) -> ([u64; 6], u64) {
    let mut size = 0;
    let offsets = ENTRIES.map(|(entry, entry_size)| {
        let offset = size;
        size += if needs.contains(entry) { entry_size } else { 0 };
        offset
    });
    (offsets, size)
}

impl<A: Arch> Link<'_, A> {
    #[inline]
    pub(super) fn part_of(&self, binding: &Binding) -> Option<Part> {
        match binding.origin {
            Origin::Section(section) => Some(self.units[binding.unit as usize].places[section as usize].part),
            Origin::Part(part) => Some(part),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn reserve_linkage(&mut self, id: SymbolId) -> Result<()> {
        let mut binding = self.bindings[id as usize];
        let has_own_thread_data =
            self.parts[Part::ThreadData as usize].size | self.parts[Part::ThreadBss as usize].size != 0;
        if binding.needs.contains(Needs::THREAD)
            || binding.origin == Origin::OutsideThread
            || has_own_thread_data
        {
            self.note_thread_use(id, &mut binding)?;
        }
        if binding.indirect {
            // The stub stands for the function everywhere, so that all its addresses are equal.
            binding.needs |= Needs::CALL;
        } else if binding.origin != Origin::Absolute {
            binding.needs -= Needs::CALL;
        }
        if binding.origin != Origin::Absolute {
            self.needs_low |= binding.needs.contains(Needs::LOW);
        } else if binding.needs.intersects(Needs::NEAR | Needs::LOW) {
            // If it turns out to be far, unwind tables name a function by its stub.
            binding.needs |= Needs::CALL;
            self.near.push(id);
        }
        if let (_, size @ 1..) = entry_offsets(binding.needs) {
            binding.linkage = self.parts[Part::Linkage as usize].append(Extent { size, align: 8 }) as u32;
            self.linked.push(id);
        }
        self.bindings[id as usize] = binding;
        Ok(())
    }

    #[cold]
    fn note_thread_use(&mut self, id: SymbolId, binding: &mut Binding) -> Result<()> {
        let is_outside = binding.origin == Origin::OutsideThread;
        let is_thread_local = is_outside || self.part_of(binding).is_some_and(Part::is_thread_local);
        if is_thread_local && binding.needs.contains(Needs::ADDRESS) {
            return Err(self.misuse(
                id,
                Needs::ADDRESS,
                "it is defined as thread-local, but used as an ordinary symbol",
            ));
        }
        if !binding.needs.contains(Needs::THREAD) {
            return Ok(());
        }
        if !is_thread_local {
            return Err(self.misuse(id, Needs::THREAD, "it is used as thread-local, but not defined so"));
        }
        let token = self.table.entries[id as usize].address;
        let home = if is_outside { ThreadHome::Outside { token } } else { ThreadHome::Own { offset: 0 } };
        binding.thread_use = self.thread_uses.len() as u32;
        self.thread_uses.push(ThreadUse {
            symbol: id,
            needs: binding.needs,
            home,
            location: ThreadLocal::default(),
        });
        Ok(())
    }

    /// The thread-local variables that the placed code uses.
    pub fn thread_uses(&mut self) -> &mut [ThreadUse] {
        for used in self.thread_uses.iter_mut() {
            if let ThreadHome::Own { offset } = &mut used.home {
                *offset = self.table.entries[used.symbol as usize].address;
            }
        }
        &mut self.thread_uses
    }

    #[inline(always)]
    pub(super) fn target(&self, id: SymbolId) -> Target {
        let (binding, entry) = (&self.bindings[id as usize], &self.table.entries[id as usize]);
        let got_base = self.part_addresses[Part::Linkage as usize];
        let [stub, got, thread_got, thread_pair, thread_module, thread_descriptor] =
            entry_offsets(binding.needs).0.map(|offset| got_base + u64::from(binding.linkage) + offset);
        let thread =
            self.thread_uses.get(binding.thread_use as usize).map(|used| used.location).unwrap_or_default();
        let stub = binding.needs.contains(Needs::CALL).then_some(stub);
        let (value, size) = (entry.address, entry.size);
        Target {
            value,
            size,
            got_base,
            got,
            stub,
            thread,
            thread_got,
            thread_pair,
            thread_module,
            thread_descriptor,
        }
    }

    /// Fills the linkage part.
    #[inline]
    pub(super) fn write_linkage(&self, linkage: &mut [u8]) {
        for &id in &self.linked {
            let binding = &self.bindings[id as usize];
            let address = self.table.entries[id as usize].address;
            let mut words = linkage[binding.linkage as usize..].as_chunks_mut::<8>().0.iter_mut();
            let mut write = |entry: Needs, values: &[u64]| {
                if binding.needs.contains(entry) {
                    values.iter().zip(&mut words).for_each(|(value, word)| *word = value.to_le_bytes());
                }
            };
            // Until its resolver has run, an indirect function leads to address 0.
            write(Needs::CALL, &[u64::from_le_bytes(A::STUB), if binding.indirect { 0 } else { address }]);
            write(Needs::GOT, &[address]);
            if binding.needs.contains(Needs::THREAD) {
                let location = self.thread_uses[binding.thread_use as usize].location;
                write(Needs::THREAD_GOT, &[location.from_thread_pointer]);
                write(Needs::THREAD_PAIR, &[location.module, location.offset]);
                write(Needs::THREAD_MODULE, &[location.module, 0]);
                write(Needs::THREAD_DESCRIPTOR, &location.descriptor);
            }
        }
        for thunk in &self.thunks {
            let code = A::thunk(thunk.argument, self.part_addresses[Part::Code as usize], thunk.function);
            linkage[thunk.offset as usize..][..THUNK_SIZE].copy_from_slice(&code);
        }
    }
}
