//! The entries through which code reaches what it cannot address directly.
//!
//! A symbol's entries lie together, in this order, each present only if some relocation needs it:
//!
//! ```text
//! stub, its destination | GOT entry | thread-pointer offset | module, offset | module, 0 | descriptor
//! ```

use jitcore_base::error::Result;

use super::parts::Part;
use super::{Binding, Link, Origin};
use crate::arch::{Arch, Extent, Needs, THUNK_SIZE, Target, ThreadLocal};
use crate::symbols::{Name, SymbolId};

pub const GOT_SYMBOL: &[u8] = b"_GLOBAL_OFFSET_TABLE_";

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
    pub(super) fn reserve_linkage(&mut self, id: SymbolId, has_thread_data: bool) -> Result<()> {
        let binding = &self.bindings[id as usize];
        if has_thread_data || binding.needs.contains(Needs::THREAD) || binding.origin == Origin::OutsideThread
        {
            self.note_thread_use(id)?;
        }
        let binding = &mut self.bindings[id as usize];
        let mut needs = binding.needs;
        if binding.origin != Origin::Absolute {
            self.needs_low |= needs.contains(Needs::LOW);
            // An indirect function's stub stands for it everywhere, so that all its addresses are equal.
            needs.set(Needs::CALL, binding.indirect);
        } else if binding.indirect {
            needs |= Needs::CALL;
        } else if needs.intersects(Needs::NEAR | Needs::LOW)
            && !(A::ABSENT_IS_NEAR && needs.contains(Needs::ABSENT))
        {
            // If it turns out to be far, unwind tables name a function by its stub.
            needs |= Needs::CALL;
            self.near.push(id);
        }
        binding.needs = needs;
        if needs.intersects(Needs::ANY_ENTRY) {
            let entries = Extent { size: needs.entry_bytes(), align: 8 };
            binding.linkage = self.parts[Part::Linkage as usize].append(entries) as u32;
            self.linked.push(id);
        }
        Ok(())
    }

    /// `-fpic` code reaches 32 KiB from the GOT's page. If other entries crowd that, the GOT starts again after them.
    #[cold]
    pub(super) fn gather_small_got(&mut self) {
        const PAGE: u64 = 4 << 10;
        let linkage = &mut self.parts[Part::Linkage as usize];
        if linkage.size <= 7 * PAGE {
            return;
        }
        self.got_offset = linkage.append(Extent { size: 0, align: PAGE });
        for binding in self.bindings.iter_mut().filter(|binding| binding.needs.contains(Needs::SMALL_GOT)) {
            binding.linkage = linkage.append(Extent { size: binding.needs.entry_bytes(), align: 8 }) as u32;
        }
        if let Some(id) = self.table.id(Name::new(GOT_SYMBOL))
            && self.bindings[id as usize].origin == Origin::Part(Part::Linkage)
        {
            self.table.entries[id as usize].address = self.got_offset;
        }
    }

    #[inline(always)]
    pub(super) fn got_base(&self) -> u64 {
        self.part_addresses[Part::Linkage as usize] + self.got_offset
    }

    #[cold]
    fn note_thread_use(&mut self, id: SymbolId) -> Result<()> {
        let needs = &mut self.bindings[id as usize].needs;
        if self.avoids_static_tls && needs.contains(Needs::THREAD_STATIC) {
            *needs =
                (*needs - Needs::THREAD_STATIC - Needs::THREAD_GOT) | Needs::THREAD_DESCRIPTOR | Needs::FAR;
        }
        let binding = self.bindings[id as usize];
        let is_outside = binding.origin == Origin::OutsideThread;
        let is_thread_local = is_outside || self.part_of(&binding).is_some_and(Part::is_thread_local);
        if is_thread_local && binding.needs.intersects(Needs::ADDRESS | Needs::CALL) {
            return Err(self.misuse(
                id,
                Needs::ADDRESS | Needs::CALL,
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
        self.bindings[id as usize].thread_use = self.thread_uses.len() as u32;
        self.thread_uses.push(ThreadUse {
            symbol: id,
            needs: binding.needs,
            home,
            location: ThreadLocal::NONE,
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
    pub(super) fn target(&self, id: SymbolId) -> Target<'_> {
        let (binding, entry) = (&self.bindings[id as usize], &self.table.entries[id as usize]);
        let got_base = self.got_base();
        let thread = self
            .thread_uses
            .get(binding.thread_use as usize)
            .map_or(&ThreadLocal::NONE, |used| &used.location);
        let entries = self.part_addresses[Part::Linkage as usize] + u64::from(binding.linkage);
        Target { value: entry.address, size: entry.size, got_base, needs: binding.needs, entries, thread }
    }

    /// Fills the linkage part.
    #[inline]
    pub(super) fn write_linkage(&self, linkage: &mut [u8]) {
        for &id in &self.linked {
            let binding = &self.bindings[id as usize];
            let address = self.table.entries[id as usize].address;
            let mut rest = &mut linkage[binding.linkage as usize..];
            if binding.needs.contains(Needs::CALL) {
                // Until its resolver has run, an indirect function leads to address 0.
                put(&mut rest, [u64::from_le_bytes(A::STUB), if binding.indirect { 0 } else { address }]);
            }
            if binding.needs.contains(Needs::GOT) {
                put(&mut rest, [address]);
            }
            if binding.needs.contains(Needs::THREAD) {
                put_thread_entries(
                    rest,
                    binding.needs,
                    &self.thread_uses[binding.thread_use as usize].location,
                );
            }
        }
        for thunk in &self.thunks {
            let code = A::thunk(thunk.argument, self.part_addresses[Part::Code as usize], thunk.function);
            linkage[thunk.offset as usize..][..THUNK_SIZE].copy_from_slice(&code);
        }
    }
}

/// Writes `words` at the start of `rest`, and moves past them.
#[inline(always)]
fn put<const N: usize>(rest: &mut &mut [u8], words: [u64; N]) {
    let entry = rest.split_off_mut(..8 * N).expect("the entry was reserved");
    entry.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
}

#[inline(never)]
fn put_thread_entries(mut rest: &mut [u8], needs: Needs, location: &ThreadLocal) {
    if needs.contains(Needs::THREAD_GOT) {
        put(&mut rest, [location.from_thread_pointer]);
    }
    let pairs = [
        (Needs::THREAD_PAIR, [location.module, location.offset]),
        (Needs::THREAD_MODULE, [location.module, 0]),
        (Needs::THREAD_DESCRIPTOR, location.descriptor),
    ];
    pairs.into_iter().filter(|&(kind, _)| needs.contains(kind)).for_each(|(_, pair)| put(&mut rest, pair));
}
