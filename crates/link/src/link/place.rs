//! The fourth phase: giving every part and every symbol its address.

use bumpalo::collections::Vec;
use object::LittleEndian as LE;

use super::bind::Bound;
use super::layout::{Detours, LaidOut};
use super::objects::{SectionPlacement, Unit, ordinary_placements, section_of};
use super::parts::{ByPart, Part};
use super::symbols::Origin;
use crate::arch::{Arch, Extent, Needs, STUB_SIZE, less_common};
use crate::input::{Home, Symbol};
use crate::symbols::{Entry, SymbolId, SymbolTable};

/// A link in which everything has an address. A thread-local variable's is its offset in the library's block.
pub struct Placed<'a, A> {
    pub(super) bound: Bound<'a, A>,
    pub(super) detours: Option<Box<Detours>>,
    /// Each part's offset in its segment.
    pub(super) offsets: ByPart<u64>,
    pub(super) addresses: ByPart<u64>,
    /// What relocations take as S, by unit and then by symbol number.
    pub(super) values: &'a [&'a [u64]],
    pub(super) resolvers: Vec<'a, Resolver>,
    /// The size that relocations take, for each symbol whose entry has another. Sorted.
    pub(super) stated_sizes: Vec<'a, (SymbolId, u64)>,
    thread_block: Extent,
}

/// A function that chooses an address, and the word in the code where that address belongs.
#[derive(Clone, Copy)]
pub struct Resolver {
    pub function: u64,
    pub slot: u64,
}

/// A thread-local variable that the code uses.
#[derive(Clone, Copy)]
pub struct ThreadUse {
    pub needs: Needs,
    pub home: ThreadHome,
}

#[derive(Clone, Copy)]
pub enum ThreadHome {
    /// In the library's block. What the linker defines, or gives room to, is in no section.
    Own {
        offset: u64,
        section: Option<ThreadSection>,
    },
    Outside {
        token: u64,
    },
}

/// A section's place in the library's block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadSection {
    pub start: u64,
    pub size: u64,
    pub align: u64,
}

impl<'a, A: Arch> Placed<'a, A> {
    #[inline(always)]
    pub fn new(laid_out: LaidOut<'a, A>, code_address: u64, data_address: u64) -> Self {
        let LaidOut { bound, offsets, detours, layout } = laid_out;
        // What unwind tables say about discarded code lands here: within reach, and outside the code.
        let mut addresses = ByPart::all(code_address + offsets[Part::EhFrame]);
        for (parts, start) in Part::SEGMENTS.into_iter().zip([code_address, data_address, 0]) {
            parts.iter().for_each(|&part| addresses[part] = start + offsets[part]);
        }
        let (resolvers, stated_sizes) = (Vec::new_in(bound.arena), Vec::new_in(bound.arena));
        let mut placed = Self {
            bound,
            detours,
            offsets,
            addresses,
            values: &[],
            resolvers,
            stated_sizes,
            thread_block: layout.thread_block,
        };
        placed.place_symbols();
        placed
    }

    #[inline(never)]
    fn place_symbols(&mut self) {
        let (Bound { arena, symbols, objects, linkage, .. }, parts) = (&mut self.bound, &self.addresses);
        let units = &objects.units[..];
        let all = symbols.bindings.iter().zip(&mut symbols.table.entries).enumerate();
        let by_id = arena.alloc_slice_fill_iter(all.map(|(id, (binding, entry))| {
            let mut address = match binding.origin {
                Origin::Section { section, offset } => {
                    let unit = &units[binding.unit as usize];
                    let placement = &unit.placements[section as usize];
                    if entry.size > (placement.bytes.len() as u64).saturating_sub(offset) {
                        resize(
                            &mut self.stated_sizes,
                            id,
                            entry,
                            unit.size_inside(section, offset, entry.size),
                        );
                    }
                    address_in(parts, placement, offset)
                }
                Origin::Part { part, offset } => parts[part].wrapping_add(offset),
                Origin::Absolute { address } => address,
                _ => 0,
            };
            if binding.indirect {
                less_common();
                let stub = parts[Part::Linkage] + u64::from(binding.linkage);
                let function = std::mem::replace(&mut address, stub);
                self.resolvers.push(Resolver { function, slot: stub + STUB_SIZE as u64 });
                resize(&mut self.stated_sizes, id, entry, STUB_SIZE as u64);
            }
            entry.address = address;
            address
        }));
        // A host's own functions are usually out of reach. Where they are only called, the stub stands for them,
        // which keeps those calls in the quick loop.
        for &id in &linkage.linked {
            let (binding, value) = (&symbols.bindings[id as usize], &mut by_id[id as usize]);
            let stub = parts[Part::Linkage] + u64::from(binding.linkage);
            if binding.needs & (Needs::CALL | Needs::ADDRESS) == Needs::CALL
                && value.abs_diff(stub) > A::NEAR_REACH
            {
                *value = stub;
            }
        }
        self.values = arena.alloc_slice_fill_iter(units.iter().map(|unit| {
            let values = arena.alloc_slice_fill_copy(unit.uses.len(), 0);
            find_values(unit, parts, by_id, values);
            &*values
        }));
    }

    #[inline]
    pub fn thread_block(&self) -> Extent {
        self.thread_block
    }

    /// The thread-local variables that the code uses. Emitting takes their locations, in this order.
    #[inline]
    pub fn thread_uses(&self) -> impl ExactSizeIterator<Item = ThreadUse> {
        let Bound { symbols, objects, linkage, .. } = &self.bound;
        linkage.thread_locals.iter().map(|&id| {
            let binding = &symbols.bindings[id as usize];
            let own =
                |section| ThreadHome::Own { offset: symbols.table.entries[id as usize].address, section };
            let home = match binding.origin {
                Origin::OutsideThread { token } => ThreadHome::Outside { token },
                Origin::Section { section, .. } => {
                    let unit = &objects.units[binding.unit as usize];
                    let header = &unit.object.sections[section as usize];
                    own(Some(ThreadSection {
                        start: self.address_of(&unit.placements[section as usize]),
                        size: header.sh_size.get(LE),
                        align: header.sh_addralign.get(LE).max(1),
                    }))
                }
                _ => own(None),
            };
            ThreadUse { needs: binding.needs, home }
        })
    }

    /// Ends the link.
    #[inline(always)]
    pub fn into_symbols(self) -> SymbolTable {
        let mut table = self.bound.symbols.table;
        table.trim();
        table
    }

    #[inline]
    pub(super) fn address_of(&self, placement: &SectionPlacement<'_>) -> u64 {
        address_in(&self.addresses, placement, 0)
    }

    /// The section's offset in its segment.
    #[inline]
    pub(super) fn offset_of(&self, placement: &SectionPlacement<'_>) -> usize {
        (self.offsets[placement.part] + placement.offset) as usize
    }

    /// Where the unit's own definition of a symbol is, whether or not it prevailed.
    pub(super) fn own_address(&self, unit: &Unit<'a>, index: usize, symbol: &Symbol) -> Option<u64> {
        own_address(unit, &self.addresses, index, symbol)
    }
}

#[inline(always)]
fn resize(stated_sizes: &mut Vec<'_, (SymbolId, u64)>, id: usize, entry: &mut Entry, size: u64) {
    if size != entry.size {
        less_common();
        stated_sizes.push((id as SymbolId, std::mem::replace(&mut entry.size, size)));
    }
}

/// Gives each symbol that the unit uses its value.
#[inline(always)]
fn find_values(unit: &Unit<'_>, parts: &ByPart<u64>, by_id: &[u64], values: &mut [u64]) {
    let Unit { object, placements, uses } = unit;
    let ordinary = ordinary_placements(placements);
    let (locals, globals) = values.split_at_mut(object.first_global);
    for (index, ((value, used), symbol)) in locals.iter_mut().zip(&**uses).zip(object.symbols).enumerate() {
        if used.needs.is_empty() {
            continue;
        }
        *value = match (by_id.get(used.binding as usize), ordinary.get(section_of(symbol))) {
            (Some(&value), _) => value,
            (_, Some(placement)) if placement.part.is_loaded() => {
                address_in(parts, placement, symbol.st_value.get(LE))
            }
            _ => own_address(unit, parts, index, symbol).unwrap_or(parts[Part::Discarded]),
        };
    }
    for (value, used) in globals.iter_mut().zip(&uses[object.first_global..]) {
        *value = by_id.get(used.binding as usize).copied().unwrap_or(0);
    }
}

#[inline(always)]
fn address_in(parts: &ByPart<u64>, placement: &SectionPlacement<'_>, offset: u64) -> u64 {
    (parts[placement.part] + placement.offset).wrapping_add(offset)
}

#[inline(never)]
fn own_address(unit: &Unit<'_>, parts: &ByPart<u64>, index: usize, symbol: &Symbol) -> Option<u64> {
    let Ok(Home::Section(section)) = unit.object.home(index, symbol) else { return None };
    let placement = &unit.placements[section as usize];
    placement.part.is_loaded().then(|| address_in(parts, placement, symbol.st_value.get(LE)))
}
