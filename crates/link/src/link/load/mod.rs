//! The first phase: taking in objects and archives.

mod archives;
mod gather;
mod locals;
mod resolve;
mod scan;
mod sections;

use std::marker::PhantomData;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use hashbrown::HashTable;
use jitcore_base::error::Result;
use jitcore_base::room::{Room, check_room};

use self::archives::Group;
pub use self::scan::has_addend_in_entry;
use super::objects::{GROWTH, Gathered, Objects, SectionPlacement, Unit, Use};
use super::symbols::{Binding, IMPORTED, Origin, Strength, Symbols};
use crate::arch::Arch;
use crate::input::{Object, Rela};
use crate::symbols::{Entry, SymbolId, SymbolKind};

// An object asks once for the room that all phases need for it. That turns a shortage into an error instead of an
// abort, without a check wherever a table grows.
const SECTION_BYTES: usize = size_of::<SectionPlacement<'_>>() + GROWTH * size_of::<Gathered<'_>>();
const SYMBOL_BYTES: usize = size_of::<(Use, [u64; 2])>() + GROWTH * size_of::<(Binding, Entry, SymbolId)>();

/// A link that is still taking inputs.
pub struct Inputs<'a, A> {
    pub(super) arena: &'a Bump,
    pub(super) symbols: Symbols<'a>,
    /// In the arena, so that handing it from phase to phase copies nothing.
    pub(super) objects: &'a mut Objects<'a>,
    /// Each relocation that has its addend in a linkage entry, with its unit.
    pub(super) addend_uses: Vec<'a, (usize, &'a Rela)>,
    room: Room,
    /// Symbols in the order that they were first needed, which decides the order of archive members.
    wanted: Vec<'a, SymbolId>,
    archives: Option<Box<Group<'a>>>,
    /// Signatures of the COMDAT groups kept so far. `None` when there is only one object.
    groups: Option<HashTable<&'a [u8], &'a Bump>>,
    /// Local symbols that need a binding. They get one after every global has.
    promotions: Vec<'a, (u32, u32)>,
    arch: PhantomData<A>,
}

/// Estimates of a link's size, so that its tables are allocated once.
#[derive(Default)]
pub struct Estimate {
    pub objects: usize,
    pub symbols: usize,
    pub name_bytes: usize,
}

impl<'a, A: Arch> Inputs<'a, A> {
    #[inline(always)]
    pub fn new(arena: &'a Bump, estimate: &Estimate) -> Self {
        // If there is no memory for the estimate, start small. The input that does not fit is refused when it is added.
        let small = Estimate { objects: estimate.objects.min(2), ..Estimate::default() };
        let bytes = estimate.symbols * SYMBOL_BYTES + estimate.name_bytes;
        let estimate = if check_room(bytes).is_ok() { estimate } else { &small };
        Self {
            arena,
            symbols: Symbols::with_capacity(arena, estimate.symbols, estimate.name_bytes),
            objects: arena.alloc_with(|| Objects::new(arena, estimate.objects)),
            addend_uses: Vec::new_in(arena),
            room: Room::default(),
            wanted: Vec::with_capacity_in(estimate.symbols, arena),
            archives: None,
            groups: (estimate.objects > 1).then(|| HashTable::new_in(arena)),
            promotions: Vec::new_in(arena),
            arch: PhantomData,
        }
    }

    /// Defines `name` as an address of the host's choosing.
    #[inline]
    pub fn import(&mut self, name: &[u8], address: u64) -> Result<()> {
        let id = self.symbols.intern(name);
        let binding = &mut self.symbols.bindings[id as usize];
        if binding.strength == Strength::Strong {
            return Err(self.duplicate(id, "the imports".into()));
        }
        (binding.origin, binding.unit, binding.strength) =
            (Origin::Absolute { address }, IMPORTED, Strength::Strong);
        self.symbols.table.entries[id as usize].kind = Some(SymbolKind::Import);
        Ok(())
    }

    /// Asks for `name` as a reference would, so that an archive member that defines it is loaded.
    #[inline]
    pub fn require(&mut self, name: &[u8]) -> SymbolId {
        let id = self.symbols.intern(name);
        resolve::want(&mut self.symbols.bindings[id as usize], id, &mut self.wanted);
        id
    }

    #[inline(never)]
    pub fn add_object(&mut self, object: &Object<'a>) -> Result<()> {
        self.room.take(object.sections.len() * SECTION_BYTES + object.symbols.len() * SYMBOL_BYTES)?;
        let placements = self.place_sections(object)?;
        let uses = self.scan_relocations(object, placements)?;
        self.check_locals(object, placements, uses)?;
        self.name_globals(object, uses)?;
        self.add_globals(object, placements, uses)?;
        self.objects.units.push(Unit { object: *object, placements, uses });
        Ok(())
    }

    /// Does what had to wait for the last input.
    #[inline(always)]
    pub(super) fn finish(&mut self) -> Result<()> {
        if let Some(mut group) = self.archives.take() {
            self.load_members(&mut group, u32::MAX)?;
        }
        self.room.confirm()?;
        if !self.objects.gathered.is_empty() {
            self.place_gathered()?;
        }
        if !self.promotions.is_empty() {
            self.promote_locals()?;
        }
        Ok(())
    }
}
