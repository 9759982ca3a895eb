//! The second phase: giving every symbol that is still undefined a meaning, and reserving linkage entries.

mod addends;
mod defined;
mod instances;
mod linkage;
mod overrides;
mod redirect;

use std::marker::PhantomData;

use bumpalo::Bump;
use jitcore_base::error::{Error, Result};

pub use self::instances::{Instance, WeakDefinition, plainer_operator};
pub use self::linkage::Linkage;
use self::linkage::Thunk;
pub use self::overrides::Override;
use super::load::Inputs;
use super::objects::Objects;
use super::parts::Part;
use super::report;
use super::symbols::{Origin, Symbols};
use crate::arch::{Arch, Extent, Needs, THUNK_SIZE};
use crate::input::Label;
use crate::symbols::{Name, SymbolId, SymbolKind, SymbolTable};

/// Commons above this size go last, as `.lbss` does.
const LARGE_COMMON: u64 = 64 << 10;

/// Something outside the library.
#[derive(Clone, Copy)]
pub enum External {
    Address(u64),
    /// A thread-local variable. The token comes back in a [`ThreadUse`](super::ThreadUse).
    ThreadLocal {
        token: u64,
    },
    /// A function that also takes an address inside the calling library, as argument number `argument`.
    WithLibrary {
        function: u64,
        argument: u8,
    },
}

/// Everything outside the library.
pub trait Environment {
    fn find(&mut self, name: Name<'_>) -> Result<Option<External>>;

    /// Whether a definition that is not unique may have an instance outside.
    fn has_dependencies(&self) -> bool;

    /// Calls `visit` with at least every name that a dependency has an instance of, unless there are over about `most`.
    /// Tells whether it did.
    fn list_instances(&mut self, _most: usize, _visit: &mut dyn FnMut(Name<'_>)) -> bool {
        false
    }

    /// An existing instance that takes the place of the library's `own`.
    fn find_instance(&mut self, name: Name<'_>, own: WeakDefinition) -> Option<Instance>;

    /// Whether `find` has the name in what counts as the same library, so that even a hidden weak reference sees it.
    #[inline]
    fn is_sibling(&self, _name: Name<'_>) -> bool {
        false
    }

    /// Whether any definition may have an [`Override`].
    #[inline]
    fn has_overrides(&self) -> bool {
        false
    }

    fn find_override(&mut self, _name: Name<'_>) -> Option<Override> {
        None
    }

    /// The bytes of the constant that `find` placed at `address`.
    fn constant(&self, name: Name<'_>, address: u64) -> Option<Vec<u8>>;
}

/// A link in which every symbol has a meaning.
pub struct Bound<'a, A> {
    pub(super) arena: &'a Bump,
    pub(super) symbols: Symbols<'a>,
    pub(super) objects: &'a mut Objects<'a>,
    pub(super) linkage: &'a mut Linkage<'a>,
    arch: PhantomData<A>,
}

impl<'a, A: Arch> Bound<'a, A> {
    /// Every undefined symbol is reported in the one error. Local-exec and initial-exec accesses to a section of over
    /// `static_tls_room` bytes are rewritten to call descriptors; with `None`, all of them are.
    #[inline(always)]
    pub fn new(
        mut inputs: Inputs<'a, A>,
        environment: &mut impl Environment,
        static_tls_room: Option<u64>,
    ) -> Result<Self> {
        inputs.finish()?;
        let Inputs { arena, symbols, objects, addend_uses, .. } = inputs;
        let linkage = arena.alloc_with(|| Linkage::new(arena, symbols.bindings.len(), static_tls_room));
        let mut bound = Self { arena, symbols, objects, linkage, arch: PhantomData };
        if environment.has_overrides() {
            bound.apply_overrides(environment)?;
        }
        if environment.has_dependencies() {
            bound.share_with_dependencies(environment)?;
        }
        bound.bind_symbols(environment)?;
        if A::ADDENDS_IN_ENTRIES && !addend_uses.is_empty() {
            bound.bind_sums(&addend_uses)?;
        }
        if A::BRANCH_REACH.is_some() && bound.objects.all_needs.contains(Needs::SMALL_GOT) {
            bound.gather_small_got();
        }
        Ok(bound)
    }

    /// The symbols' names and kinds. They have no addresses yet.
    #[inline]
    pub fn symbols(&self) -> &SymbolTable {
        &self.symbols.table
    }

    /// The object that defines the symbol, unless it keeps that hidden.
    pub fn exporter_of(&self, id: SymbolId) -> Option<Label<'a>> {
        let entry = &self.symbols.table.entries[id as usize];
        let unit = self.objects.units.get(self.symbols.bindings[id as usize].unit as usize)?;
        (entry.kind.is_some() && !entry.hidden).then_some(unit.object.label)
    }

    /// The bytes of each read-only section, before relocation.
    pub fn constants(&self) -> impl Iterator<Item = &'a [u8]> {
        let placements = self.objects.units.iter().flat_map(|unit| &*unit.placements);
        placements.filter(|placement| placement.part == Part::ReadOnly).map(|placement| placement.bytes)
    }

    /// The address that the environment gave for the symbol.
    pub fn outside_address(&self, id: SymbolId) -> Option<u64> {
        let is_number = matches!(
            self.symbols.table.entries[id as usize].kind,
            Some(SymbolKind::Absolute | SymbolKind::Import)
        );
        match self.symbols.bindings[id as usize].origin {
            Origin::Absolute { address } if address != 0 && !is_number => Some(address),
            _ => None,
        }
    }

    #[inline]
    pub fn has_debug_info(&self) -> bool {
        self.objects.has_debug_info
    }

    #[inline(never)]
    fn bind_symbols(&mut self, environment: &mut impl Environment) -> Result<()> {
        let has_thread_data =
            self.objects.parts[Part::ThreadData].size | self.objects.parts[Part::ThreadBss].size != 0;
        let mut any_undefined = false;
        let unusual = if has_thread_data { Needs::all() } else { Needs::GOT | Needs::THREAD | Needs::LOW };
        for id in 0..self.symbols.bindings.len() as SymbolId {
            let (binding, entry) =
                (&mut self.symbols.bindings[id as usize], &self.symbols.table.entries[id as usize]);
            match binding.origin {
                Origin::Section { .. }
                    if !binding.needs.intersects(unusual) && !binding.indirect && !entry.unique =>
                {
                    // A plain address, which calls reach without a stub.
                    binding.needs -= Needs::CALL;
                    continue;
                }
                // The system linker, too, ignores a name that no relocation uses.
                Origin::Undefined if binding.needs.is_empty() => continue,
                Origin::Undefined => {
                    let is_bound = self.bind_undefined(id, environment)?;
                    any_undefined |= !is_bound;
                    if !is_bound {
                        continue;
                    }
                }
                Origin::Common { align } => self.allocate_common(id, align),
                _ if entry.unique => self.share_unique(id, environment)?,
                _ => {}
            }
            self.reserve_linkage(id, has_thread_data)?;
        }
        if any_undefined { Err(report::undefined_symbols::<A>(self.objects, &self.symbols)) } else { Ok(()) }
    }

    #[cold]
    fn misuse(&self, id: SymbolId, needs: Needs, cause: &str) -> Error {
        report::misuse::<A>(self.objects, &self.symbols, id, needs, cause)
    }

    #[inline(always)]
    fn bind_undefined(&mut self, id: SymbolId, environment: &mut impl Environment) -> Result<bool> {
        let is_own = match self.symbols.table.name(id) {
            [b'_', b'Z', b'n' | b'd', ..] => self.bind_to_plainer_operator(id),
            [b'_', second, ..] => *second != b'Z' && self.define(id),
            _ => false,
        };
        if is_own {
            return Ok(true);
        }
        let name = self.symbols.name(id);
        // A hidden or protected weak reference asks only whether the library itself has a definition.
        let binding = &self.symbols.bindings[id as usize];
        let looks_outside = binding.required
            || !(binding.protected || self.symbols.table.entries[id as usize].hidden)
            || environment.is_sibling(name);
        if looks_outside && let Some(external) = environment.find(name)? {
            if self.symbols.bindings[id as usize].needs.contains(Needs::SIZE) {
                return Err(self.misuse(
                    id,
                    Needs::SIZE,
                    "the size of a symbol outside the library is not known",
                ));
            }
            self.bind_to(id, external);
            return Ok(true);
        }
        // Names such as `end` are the user's to define, so the linker's meaning comes last.
        Ok(self.define(id) || self.bind_to_default_version(id) || self.bind_to_null(id))
    }

    #[inline]
    fn set_origin(&mut self, id: SymbolId, origin: Origin) {
        self.symbols.bindings[id as usize].origin = origin;
    }

    #[inline]
    fn bind_to(&mut self, id: SymbolId, external: External) {
        match external {
            External::Address(address) => self.set_origin(id, Origin::Absolute { address }),
            External::ThreadLocal { token } => {
                self.set_origin(id, Origin::OutsideThread { token });
            }
            External::WithLibrary { function, argument } => {
                self.bind_to_thunk(id, Thunk { function, argument, value: None });
            }
        }
    }

    fn bind_to_thunk(&mut self, id: SymbolId, thunk: Thunk) {
        let offset = self.objects.parts[Part::Linkage].append(Extent { size: THUNK_SIZE as u64, align: 8 });
        self.linkage.thunks.push((offset, thunk));
        self.set_origin(id, Origin::Part { part: Part::Linkage, offset });
    }

    fn bind_to_null(&mut self, id: SymbolId) -> bool {
        let binding = &self.symbols.bindings[id as usize];
        let may_be_absent = !binding.required && !binding.needs.contains(Needs::THREAD);
        if may_be_absent {
            self.set_origin(id, Origin::Absolute { address: 0 });
            self.symbols.bindings[id as usize].needs |= Needs::ABSENT;
        }
        may_be_absent
    }

    #[cold]
    fn allocate_common(&mut self, id: SymbolId, align: u64) {
        let entry = &self.symbols.table.entries[id as usize];
        let part = match entry.kind {
            Some(SymbolKind::ThreadLocal) => Part::ThreadBss,
            _ if entry.size > LARGE_COMMON
                && !self.symbols.bindings[id as usize].needs.intersects(Needs::NEAR | Needs::LOW) =>
            {
                Part::LargeBss
            }
            _ => Part::Bss,
        };
        let offset = self.objects.parts[part].append(Extent { size: entry.size, align });
        self.set_origin(id, Origin::Part { part, offset });
    }
}
