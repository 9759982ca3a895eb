//! Adding an object's symbols, and choosing among definitions as the system linker does.

use object::{LittleEndian as LE, elf};

use super::sections::Part;
use super::{Binding, IMPORTED, Link, Origin, SECTION_BYTES, SYMBOL_BYTES, Strength, Unit};
use crate::arch::{Arch, Needs};
use crate::error::{Error, ErrorKind, Result};
use crate::input::{Home, NameBudget, Object, Symbol};
use crate::symbols::{Name, SymbolId, SymbolKind};
use crate::{limits, text};

/// What a plain address cannot provide.
const NEEDS_BINDING: Needs = Needs::GOT.union(Needs::THREAD);

impl Binding {
    const fn undefined(hash: u64) -> Self {
        Self {
            hash,
            origin: Origin::Undefined,
            unit: 0,
            needs: Needs::empty(),
            linkage: 0,
            thread_use: 0,
            strength: Strength::None,
            required: false,
            indirect: false,
        }
    }
}

impl<'a, A: Arch> Link<'a, A> {
    /// Defines `name` as an address of the host's choosing.
    #[inline]
    pub fn import(&mut self, name: &[u8], address: u64) -> Result<()> {
        let id = self.intern(Name::new(name));
        let binding = &mut self.bindings[id as usize];
        if binding.strength == Strength::Strong {
            return Err(self.duplicate(id, "the imports".into()));
        }
        (binding.origin, binding.unit, binding.strength) = (Origin::Absolute, IMPORTED, Strength::Strong);
        let entry = &mut self.table.entries[id as usize];
        (entry.address, entry.kind) = (address, Some(SymbolKind::Import));
        Ok(())
    }

    /// Asks for `name` as a reference would, so that an archive member that defines it is loaded.
    #[inline]
    pub fn require(&mut self, name: &[u8]) -> SymbolId {
        let id = self.intern(Name::new(name));
        self.want(id);
        id
    }

    pub fn add_object(&mut self, object: Object<'a>) -> Result<()> {
        self.room.take(object.sections.len() * SECTION_BYTES + object.symbols.len() * SYMBOL_BYTES)?;
        let places = self.place_sections(&object)?;
        let uses = self.scan_relocations(&object, places)?;
        let mut unit = Unit { object, places, uses };
        self.check_locals(&mut unit)?;
        self.add_globals(&mut unit)?;
        self.units.push(unit);
        Ok(())
    }

    #[inline(always)]
    fn intern(&mut self, name: Name<'_>) -> SymbolId {
        let (id, is_new) = self.table.intern(name);
        if is_new {
            self.bindings.push(Binding::undefined(name.hash));
        }
        id
    }

    #[inline(always)]
    fn want(&mut self, id: SymbolId) {
        let binding = &mut self.bindings[id as usize];
        if !std::mem::replace(&mut binding.required, true) && binding.strength == Strength::None {
            self.wanted.push(id);
        }
    }

    /// Most local symbols are just addresses. The rest are noted, to be given bindings.
    #[inline]
    fn check_locals(&mut self, unit: &mut Unit<'a>) -> Result<()> {
        let object = &unit.object;
        for (index, (symbol, used)) in
            object.symbols[..object.first_global].iter().zip(&*unit.uses).enumerate()
        {
            if used.needs.is_empty() {
                continue;
            }
            let is_plain = match object.home(index, symbol)? {
                Home::Section(section) => match unit.places[section as usize].part {
                    Part::Unloaded | Part::Discarded if used.needs.contains(Needs::LIVE) => {
                        let name = text::symbol(object.name_of(index)?);
                        return Err(
                            object.error(format_args!("'{name}' is used, but its section is not loaded"))
                        );
                    }
                    part => !part.is_thread_local() && symbol.st_type() != elf::STT_GNU_IFUNC,
                },
                _ => false,
            };
            if is_plain {
                self.needs_low |= used.needs.contains(Needs::LOW);
            }
            if !is_plain || used.needs.intersects(NEEDS_BINDING) {
                self.promotions.push((self.units.len() as u32, index as u32));
            }
        }
        Ok(())
    }

    /// Gives the noted local symbols bindings that no name finds.
    pub(super) fn promote_locals(&mut self) -> Result<()> {
        while let Some((unit_index, index)) = self.promotions.pop() {
            let unit = &mut self.units[unit_index as usize];
            let (symbol, used) = (&unit.object.symbols[index as usize], &mut unit.uses[index as usize]);
            used.binding = self.table.push_anonymous();
            let entry = &mut self.table.entries[used.binding as usize];
            (entry.address, entry.size) = (symbol.st_value.get(LE), symbol.st_size.get(LE));
            let origin = match unit.object.home(index as usize, symbol)? {
                Home::Section(section) => Origin::Section(section),
                Home::Absolute => Origin::Absolute,
                Home::Undefined if index == 0 => Origin::Absolute,
                _ => return Err(unit.object.error(format_args!("local symbol {index} is not defined"))),
            };
            let indirect = symbol.st_type() == elf::STT_GNU_IFUNC;
            self.bindings.push(Binding {
                origin,
                unit: unit_index,
                needs: used.needs,
                indirect,
                ..Binding::undefined(0)
            });
        }
        Ok(())
    }

    #[inline]
    fn add_globals(&mut self, unit: &mut Unit<'a>) -> Result<()> {
        let object = &unit.object;
        let has_versions = memchr::memchr(b'@', object.symbol_names).is_some();
        let mut name_room = self.allow_names(object)?;
        let mut allowed = name_room;
        for (index, symbol) in object.symbols.iter().enumerate().skip(object.first_global) {
            let name = object.symbol_name(symbol)?;
            name_room = match name_room.checked_sub(name.len() + 1) {
                Some(left) => left,
                None => self.allow_names_again(object, &mut allowed)? - (name.len() + 1),
            };
            let id = self.intern(Name::new(if has_versions { without_default_version(name) } else { name }));
            let used = &mut unit.uses[index];
            used.binding = id;
            self.bindings[id as usize].needs |= used.needs;
            self.table.entries[id as usize].hidden |=
                matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL);

            let (origin, kind) = match object.home(index, symbol)? {
                Home::Section(section) => match unit.places[section as usize].part {
                    // The group that was kept should define it. If not, it is reported as undefined.
                    Part::Unloaded | Part::Discarded => {
                        self.bindings[id as usize].required |= used.needs.contains(Needs::LIVE);
                        continue;
                    }
                    Part::ThreadData | Part::ThreadBss => (Origin::Section(section), SymbolKind::ThreadLocal),
                    Part::Code if symbol.st_type() != elf::STT_OBJECT => {
                        (Origin::Section(section), SymbolKind::Function)
                    }
                    _ => (Origin::Section(section), SymbolKind::Data),
                },
                Home::Undefined => {
                    if symbol.st_bind() != elf::STB_WEAK {
                        self.want(id);
                    }
                    continue;
                }
                Home::Absolute => (Origin::Absolute, SymbolKind::Absolute),
                Home::Common => {
                    self.add_common(object, id, symbol)?;
                    continue;
                }
            };
            self.define(object, id, symbol, origin, kind)?;
        }
        Ok(())
    }

    /// Makes room for as many more bytes of names as the object's string table has.
    #[inline]
    fn allow_names(&mut self, object: &Object<'a>) -> Result<usize> {
        let bytes = object.symbol_names.len();
        let total = (self.table.name_bytes() + bytes) as u64;
        Error::check_limit("the length of the global symbols' names", total, limits::NAME_BYTES)?;
        self.room.take(2 * bytes)?;
        Ok(bytes)
    }

    /// Names may share their bytes, and so take more than their table does.
    #[cold]
    fn allow_names_again(&mut self, object: &Object<'a>, allowed: &mut usize) -> Result<usize> {
        *allowed += object.symbol_names.len();
        NameBudget::new(object.label, object.bytes).spend(*allowed)?;
        self.allow_names(object)
    }

    #[inline(always)]
    fn define(
        &mut self,
        object: &Object<'a>,
        id: SymbolId,
        symbol: &Symbol,
        origin: Origin,
        kind: SymbolKind,
    ) -> Result<()> {
        let (binding, entry) = (&mut self.bindings[id as usize], &mut self.table.entries[id as usize]);
        let strength = match symbol.st_bind() {
            elf::STB_WEAK | elf::STB_GNU_UNIQUE => Strength::Weak,
            _ => Strength::Strong,
        };
        let value = symbol.st_value.get(LE);
        if strength > binding.strength {
            (binding.origin, binding.unit, binding.strength) = (origin, self.units.len() as u32, strength);
            binding.indirect = symbol.st_type() == elf::STT_GNU_IFUNC;
            (entry.address, entry.size, entry.kind) = (value, symbol.st_size.get(LE), Some(kind));
            entry.unique = symbol.st_bind() == elf::STB_GNU_UNIQUE;
        } else if strength == Strength::Strong {
            // `name` and `name@@VERSION` may be one definition, and equal numbers do not conflict.
            let same_base = origin == Origin::Absolute || binding.unit as usize == self.units.len();
            if !(same_base && origin == binding.origin && value == entry.address) {
                return Err(self.duplicate(id, object.label.to_string()));
            }
        }
        Ok(())
    }

    #[cold]
    fn add_common(&mut self, object: &Object<'a>, id: SymbolId, symbol: &Symbol) -> Result<()> {
        if self.table.name(id) == b"__gnu_lto_slim" {
            return Err(object
                .error("the object holds no machine code; compile without -flto, or add -ffat-lto-objects"));
        }
        let (align, size) = (symbol.st_value.get(LE).max(1), symbol.st_size.get(LE));
        Error::check_limit(format_args!("an alignment in {}", object.label), align, limits::ALIGNMENT)?;
        let (binding, entry) = (&mut self.bindings[id as usize], &mut self.table.entries[id as usize]);
        if binding.strength < Strength::Common {
            (binding.origin, binding.unit, binding.strength) =
                (Origin::Common, self.units.len() as u32, Strength::Common);
            let kind =
                if symbol.st_type() == elf::STT_TLS { SymbolKind::ThreadLocal } else { SymbolKind::Data };
            (entry.address, entry.size, entry.kind, entry.unique, binding.indirect) =
                (1, 0, Some(kind), false, false);
            // An archive member that gives the variable a value is loaded.
            self.wanted.push(id);
        }
        if binding.strength == Strength::Common {
            (entry.address, entry.size) =
                (entry.address.max(align.next_power_of_two()), entry.size.max(size));
        }
        Ok(())
    }

    #[cold]
    fn duplicate(&self, id: SymbolId, second: String) -> Error {
        let first = match self.bindings[id as usize].unit {
            IMPORTED => "the imports".into(),
            unit => self
                .units
                .get(unit as usize)
                .map_or_else(|| second.clone(), |unit| unit.object.label.to_string()),
        };
        ErrorKind::Duplicate { symbol: text::symbol(self.table.name(id)), first, second }.into()
    }
}

/// `name@@VERSION` is what plain `name` means.
#[cold]
pub(super) fn without_default_version(name: &[u8]) -> &[u8] {
    &name[..memchr::memmem::find(name, b"@@").unwrap_or(name.len())]
}
