//! The entries through which code reaches what it cannot address directly.
//!
//! A symbol's entries lie together, in this order, each present only if some relocation needs it:
//!
//! ```text
//! stub, its destination | GOT entry | thread-pointer offset | module, offset | module, 0 | descriptor
//! ```

use bumpalo::Bump;
use bumpalo::collections::Vec;
use jitcore_base::error::Result;
use object::LittleEndian as LE;

use super::Bound;
use crate::arch::{Arch, Extent, Needs};
use crate::link::parts::Part;
use crate::link::symbols::{Binding, Origin};
use crate::symbols::{Name, SymbolId};

pub const GOT_SYMBOL: &[u8] = b"_GLOBAL_OFFSET_TABLE_";

/// Code that sets argument number `argument`, and jumps to `function`.
#[derive(Clone, Copy)]
pub struct Thunk {
    pub function: u64,
    pub argument: u8,
    /// `None` stands for an address inside the library.
    pub value: Option<u64>,
}

pub struct Linkage<'a> {
    /// Symbols with linkage entries.
    pub linked: Vec<'a, SymbolId>,
    /// The offset in the linkage part of what relocations call the GOT.
    pub got_offset: u64,
    /// Each with its offset in the linkage part.
    pub thunks: Vec<'a, (u64, Thunk)>,
    /// Outside symbols that are reached without a GOT entry, with their addresses.
    pub near: Vec<'a, (SymbolId, u64)>,
    /// The thread-local variables that the code uses, sorted.
    pub thread_locals: Vec<'a, SymbolId>,
    /// The nameless symbol that stands for each symbol and addend, sorted.
    pub(super) sums: Vec<'a, ((SymbolId, i64), SymbolId)>,
    static_tls_room: Option<u64>,
    /// Some local-exec or initial-exec access must call a descriptor instead.
    pub rewrites_thread_access: bool,
}

impl<'a> Linkage<'a> {
    #[inline(always)]
    pub(super) fn new(arena: &'a Bump, symbols: usize, static_tls_room: Option<u64>) -> Self {
        Self {
            linked: Vec::with_capacity_in(symbols, arena),
            got_offset: 0,
            thunks: Vec::new_in(arena),
            near: Vec::new_in(arena),
            thread_locals: Vec::new_in(arena),
            sums: Vec::new_in(arena),
            static_tls_room,
            rewrites_thread_access: false,
        }
    }
}

impl<A: Arch> Bound<'_, A> {
    #[inline]
    fn part_of(&self, binding: &Binding) -> Option<Part> {
        match binding.origin {
            Origin::Section { section, .. } => {
                Some(self.objects.units[binding.unit as usize].placements[section as usize].part)
            }
            Origin::Part { part, .. } => Some(part),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn reserve_linkage(&mut self, id: SymbolId, has_thread_data: bool) -> Result<()> {
        let binding = &self.symbols.bindings[id as usize];
        if has_thread_data
            || binding.needs.contains(Needs::THREAD)
            || matches!(binding.origin, Origin::OutsideThread { .. })
        {
            self.note_thread_use(id)?;
        }
        let binding = &mut self.symbols.bindings[id as usize];
        let mut needs = binding.needs;
        match binding.origin {
            Origin::Absolute { .. } if binding.indirect => needs |= Needs::CALL,
            Origin::Absolute { address } => {
                if needs.intersects(Needs::NEAR | Needs::LOW)
                    && !(A::ABSENT_IS_NEAR && needs.contains(Needs::ABSENT))
                {
                    // If it turns out to be far, unwind tables name a function by its stub.
                    needs |= Needs::CALL;
                    self.linkage.near.push((id, address));
                }
            }
            _ => {
                self.objects.needs_low |= needs.contains(Needs::LOW);
                // An indirect function's stub stands for it everywhere, so that all its addresses are equal.
                needs.set(Needs::CALL, binding.indirect);
            }
        }
        binding.needs = needs;
        if needs.intersects(Needs::ANY_ENTRY) {
            let entries = Extent { size: needs.entry_bytes(), align: 8 };
            binding.linkage = self.objects.parts[Part::Linkage].append(entries) as u32;
            self.linkage.linked.push(id);
        }
        Ok(())
    }

    /// `-fpic` code reaches 32 KiB from the GOT's page. If other entries crowd that, the GOT starts again after them.
    #[cold]
    pub(super) fn gather_small_got(&mut self) {
        const PAGE: u64 = 4 << 10;
        let linkage = &mut self.objects.parts[Part::Linkage];
        if linkage.size <= 7 * PAGE {
            return;
        }
        self.linkage.got_offset = linkage.append(Extent { size: 0, align: PAGE });
        for binding in
            self.symbols.bindings.iter_mut().filter(|binding| binding.needs.contains(Needs::SMALL_GOT))
        {
            binding.linkage = linkage.append(Extent { size: binding.needs.entry_bytes(), align: 8 }) as u32;
        }
        if let Some(id) = self.symbols.table.id(Name::new(GOT_SYMBOL))
            && let Origin::Part { part: Part::Linkage, offset } =
                &mut self.symbols.bindings[id as usize].origin
        {
            *offset = self.linkage.got_offset;
        }
    }

    #[cold]
    fn note_thread_use(&mut self, id: SymbolId) -> Result<()> {
        let Binding { origin, unit, needs, .. } = &mut self.symbols.bindings[id as usize];
        let bytes = || match *origin {
            Origin::Section { section, .. } => {
                self.objects.units[*unit as usize].object.sections[section as usize].sh_size.get(LE)
            }
            _ => 0,
        };
        if needs.contains(Needs::THREAD_STATIC)
            && self.linkage.static_tls_room.is_none_or(|room| bytes() > room)
        {
            self.linkage.rewrites_thread_access = true;
            *needs =
                (*needs - Needs::THREAD_STATIC - Needs::THREAD_GOT) | Needs::THREAD_DESCRIPTOR | Needs::FAR;
        }
        let binding = self.symbols.bindings[id as usize];
        let is_outside = matches!(binding.origin, Origin::OutsideThread { .. });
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
        self.linkage.thread_locals.push(id);
        Ok(())
    }
}
