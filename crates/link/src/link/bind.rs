//! Giving every symbol that is still undefined a meaning.

use jitcore_base::error::Result;

use super::linkage::{GOT_SYMBOL, Thunk};
use super::parts::Part;
use super::{Link, Origin};
use crate::arch::{Arch, Extent, Needs, THUNK_SIZE};
use crate::symbols::{Name, SymbolId, SymbolKind};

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

    /// An existing instance of a symbol of which a process may have only one.
    fn find_unique(&mut self, name: Name<'_>) -> Result<Option<External>>;

    /// The bytes of the constant that `find` placed at `address`.
    fn constant(&self, name: Name<'_>, address: u64) -> Option<Vec<u8>>;
}

impl<A: Arch> Link<'_, A> {
    /// Ends the inputs. Every undefined symbol is reported in the one error.
    #[inline(never)]
    pub fn bind(&mut self, environment: &mut impl Environment) -> Result<()> {
        if !self.archives.is_empty() {
            self.revisit_archives()?;
        }
        self.room.confirm()?;
        if !self.gathered.is_empty() {
            self.place_gathered()?;
        }
        if !self.promotions.is_empty() {
            self.promote_locals()?;
        }
        let has_thread_data =
            self.parts[Part::ThreadData as usize].size | self.parts[Part::ThreadBss as usize].size != 0;
        let mut any_undefined = false;
        let unusual = if has_thread_data { Needs::all() } else { Needs::GOT | Needs::THREAD | Needs::LOW };
        for id in 0..self.bindings.len() as SymbolId {
            let (binding, entry) = (&mut self.bindings[id as usize], &self.table.entries[id as usize]);
            match binding.origin {
                Origin::Section(_)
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
                Origin::Common => self.allocate_common(id),
                _ if entry.unique && !entry.hidden => {
                    if let Some(external) = environment.find_unique(self.name(id))? {
                        self.bind_to(id, external);
                    }
                }
                _ => {}
            }
            self.reserve_linkage(id, has_thread_data)?;
        }
        if any_undefined {
            return Err(self.undefined_symbols());
        }
        if A::ADDENDS_IN_ENTRIES
            && let Some(addends) = self.addends.take()
        {
            self.bind_sums(addends)?;
        }
        if A::BRANCH_REACH.is_some() && self.all_needs.contains(Needs::SMALL_GOT) {
            self.gather_small_got();
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn name(&self, id: SymbolId) -> Name<'_> {
        Name::new(self.table.name(id))
    }

    #[inline(always)]
    fn bind_undefined(&mut self, id: SymbolId, environment: &mut impl Environment) -> Result<bool> {
        let name = self.name(id);
        if name.bytes.starts_with(b"_")
            && !name.bytes.starts_with(b"_Z")
            && let Some((part, offset)) = self.linker_defined(name.bytes)
        {
            self.set_origin(id, Origin::Part(part), offset);
            return Ok(true);
        }
        // A hidden or protected weak reference asks only whether the library itself has a definition.
        let binding = &self.bindings[id as usize];
        let looks_outside =
            binding.required || !(binding.protected || self.table.entries[id as usize].hidden);
        if looks_outside && let Some(external) = environment.find(name)? {
            if self.bindings[id as usize].needs.contains(Needs::SIZE) {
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
        if let Some((part, offset)) = self.linker_defined(self.table.name(id)) {
            self.set_origin(id, Origin::Part(part), offset);
            return Ok(true);
        }
        Ok(self.bind_to_default_version(id) || self.bind_to_null(id))
    }

    #[inline]
    fn linker_defined(&self, name: &[u8]) -> Option<(Part, u64)> {
        let end_of = |part: Part| Some((part, self.parts[part as usize].size));
        match name {
            GOT_SYMBOL => Some((Part::Linkage, 0)),
            // Local-dynamic code that uses descriptors starts from this.
            b"_TLS_MODULE_BASE_" => Some((Part::ThreadData, 0)),
            // Any address in the library identifies it.
            b"__dso_handle" | b"__executable_start" => Some((Part::Code, 0)),
            b"__etext" | b"_etext" | b"etext" => end_of(Part::Code),
            b"__data_start" | b"data_start" => Some((Part::Data, 0)),
            b"_edata" | b"edata" => end_of(Part::Data),
            b"__bss_start" => Some((Part::Bss, 0)),
            b"_end" | b"end" => end_of(Part::LargeBss),
            _ => self.section_bound(name),
        }
    }

    #[inline]
    fn set_origin(&mut self, id: SymbolId, origin: Origin, address: u64) {
        self.bindings[id as usize].origin = origin;
        self.table.entries[id as usize].address = address;
    }

    #[inline]
    fn bind_to(&mut self, id: SymbolId, external: External) {
        match external {
            External::Address(address) => self.set_origin(id, Origin::Absolute, address),
            External::ThreadLocal { token } => {
                // A lookup could not say where a unique variable in another module's block is.
                self.table.entries[id as usize].kind = None;
                self.set_origin(id, Origin::OutsideThread, token);
            }
            External::WithLibrary { function, argument } => {
                let offset =
                    self.parts[Part::Linkage as usize].append(Extent { size: THUNK_SIZE as u64, align: 8 });
                self.thunks.push(Thunk { offset, function, argument });
                self.set_origin(id, Origin::Part(Part::Linkage), offset);
            }
        }
    }

    /// A reference to `name@VERSION` is met by the library's own `name@@VERSION`.
    #[cold]
    fn bind_to_default_version(&mut self, id: SymbolId) -> bool {
        let own = self.name(id).split_version().and_then(|(name, _)| self.table.id(name));
        let Some(own) = own.filter(|&own| matches!(self.bindings[own as usize].origin, Origin::Section(_)))
        else {
            return false;
        };
        let definition = self.bindings[own as usize];
        self.set_origin(id, definition.origin, self.table.entries[own as usize].address);
        let binding = &mut self.bindings[id as usize];
        (binding.unit, binding.indirect) = (definition.unit, definition.indirect);
        true
    }

    fn bind_to_null(&mut self, id: SymbolId) -> bool {
        let binding = &self.bindings[id as usize];
        let may_be_absent = !binding.required && !binding.needs.contains(Needs::THREAD);
        if may_be_absent {
            self.set_origin(id, Origin::Absolute, 0);
            self.bindings[id as usize].needs |= Needs::ABSENT;
        }
        may_be_absent
    }

    #[cold]
    fn allocate_common(&mut self, id: SymbolId) {
        let entry = &self.table.entries[id as usize];
        let part = match entry.kind {
            Some(SymbolKind::ThreadLocal) => Part::ThreadBss,
            _ if entry.size > LARGE_COMMON
                && !self.bindings[id as usize].needs.intersects(Needs::NEAR | Needs::LOW) =>
            {
                Part::LargeBss
            }
            _ => Part::Bss,
        };
        let offset = self.parts[part as usize].append(Extent { size: entry.size, align: entry.address });
        self.set_origin(id, Origin::Part(part), offset);
    }
}
