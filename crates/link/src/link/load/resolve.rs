//! Adding an object's symbols, and choosing among definitions as the system linker does.

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::{demangle, limits};
use object::{LittleEndian as LE, elf};

use super::Inputs;
use super::locals::check_resolver;
use crate::arch::{Arch, Needs};
use crate::input::{Home, NameBudget, Object, Symbol, until_nul, without_default_version};
use crate::link::objects::{SectionPlacement, Use, ordinary_placements};
use crate::link::parts::Part;
use crate::link::symbols::{Binding, IMPORTED, Origin, Strength};
use crate::symbols::{Entry, SymbolId, SymbolKind};

impl<'a, A: Arch> Inputs<'a, A> {
    /// Gives each global symbol the id of its name.
    #[inline(never)]
    pub(super) fn name_globals(&mut self, object: &Object<'a>, uses: &mut [Use]) -> Result<()> {
        let strings = object.symbol_names;
        let has_versions = memchr::memchr(b'@', strings).is_some();
        let (mut next, mut allowed) = (object.first_global, 0);
        loop {
            let total = (self.symbols.table.name_bytes() + strings.len()) as u64;
            Error::check_limit("the length of the global symbols' names", total, limits::NAME_BYTES)?;
            self.room.take(2 * strings.len())?;
            let (symbols, uses) = (&object.symbols[next..], &mut uses[next..]);
            next += self.symbols.table.add(symbols.len(), strings.len(), |names| {
                let mut left = strings.len();
                let mut all = symbols.iter().zip(uses).map(|(symbol, used)| {
                    let source = strings.get(symbol.st_name.get(LE) as usize..)?;
                    let name = until_nul(source)?;
                    left = left.checked_sub(name.len() + 1)?;
                    let name = if has_versions { without_default_version(name) } else { name };
                    used.binding = names.intern(source, name.len())?;
                    Some(())
                });
                all.position(|done| done.is_none()).unwrap_or(symbols.len())
            });
            let Some(symbol) = object.symbols.get(next) else { break };
            // Either the name is damaged, or names share their bytes and so take more than their table does.
            object.symbol_name(symbol)?;
            allowed += strings.len();
            NameBudget::new(object.label, object.bytes).spend(allowed + strings.len())?;
        }
        self.symbols.bind_new_names();
        Ok(())
    }

    #[inline(never)]
    pub(super) fn add_globals(
        &mut self,
        object: &Object<'a>,
        placements: &[SectionPlacement<'a>],
        uses: &[Use],
    ) -> Result<()> {
        let unit = self.objects.units.len() as u32;
        let ordinary = ordinary_placements(placements);
        let globals = object.symbols[object.first_global..].iter().zip(&uses[object.first_global..]);
        for (symbol, used) in globals {
            let id = used.binding;
            let (binding, entry) =
                (&mut self.symbols.bindings[id as usize], &mut self.symbols.table.entries[id as usize]);
            binding.needs |= used.needs;
            if symbol.st_visibility() != elf::STV_DEFAULT {
                let is_protected = symbol.st_visibility() == elf::STV_PROTECTED;
                binding.protected |= is_protected;
                entry.hidden |= !is_protected;
            }
            let section = symbol.st_shndx.get(LE);
            if section == elf::SHN_UNDEF {
                if symbol.st_bind() != elf::STB_WEAK {
                    want(binding, id, &mut self.wanted);
                }
            } else if let Some(placement) = ordinary.get(usize::from(section.0))
                && binding.strength == Strength::None
                && let Some(definition) = Definition::usual(symbol, placement.part)
            {
                let origin = Origin::Section { section: section.0.into(), offset: symbol.st_value.get(LE) };
                definition.apply(origin, unit, symbol, binding, entry);
            } else {
                self.add_definition(object, placements, symbol, used)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn add_definition(
        &mut self,
        object: &Object<'a>,
        placements: &[SectionPlacement<'a>],
        symbol: &Symbol,
        used: &Use,
    ) -> Result<()> {
        let (id, unit) = (used.binding, self.objects.units.len() as u32);
        let binding = &mut self.symbols.bindings[id as usize];
        let index = object.symbols.element_offset(symbol).unwrap_or_default();
        let mut is_unique = symbol.st_bind() == elf::STB_GNU_UNIQUE;
        let (origin, kind) = match object.home(index, symbol)? {
            Home::Section(section) => {
                let part = placements[section as usize].part;
                if !part.is_loaded() {
                    // The group that was kept should define it. If not, it is reported as undefined.
                    if used.needs.contains(Needs::LIVE) {
                        want(binding, id, &mut self.wanted);
                    }
                    return Ok(());
                }
                check_resolver(object, index, part)?;
                // This is how clang writes a C++ variable of which a program has one instance.
                is_unique |= symbol.st_bind() == elf::STB_WEAK
                    && part >= Part::ReadOnly
                    && !leads_to_code(self.symbols.table.name(id))
                    && object.sections[section as usize].sh_flags.get(LE).contains(elf::SHF_GROUP);
                (Origin::Section { section, offset: symbol.st_value.get(LE) }, kind_of(symbol, part))
            }
            Home::Absolute => (Origin::Absolute { address: symbol.st_value.get(LE) }, SymbolKind::Absolute),
            Home::Common => return self.add_common(object, id, symbol),
            Home::Undefined => return Ok(()),
        };
        let entry = &mut self.symbols.table.entries[id as usize];
        let strength =
            if is_unique || symbol.st_bind() == elf::STB_WEAK { Strength::Weak } else { Strength::Strong };
        if strength > binding.strength {
            Definition { strength, kind }.apply(origin, unit, symbol, binding, entry);
            (binding.indirect, entry.unique) = (symbol.st_type() == elf::STT_GNU_IFUNC, is_unique);
        } else if strength == Strength::Strong {
            // `name` and `name@@VERSION` may be one definition, and equal numbers do not conflict.
            let same_base = kind == SymbolKind::Absolute || binding.unit == unit;
            let is_same = same_base && origin == binding.origin;
            if !is_same && !is_link_once(object, origin) {
                return Err(self.duplicate(id, object.label.to_string()));
            }
        }
        Ok(())
    }

    #[cold]
    fn add_common(&mut self, object: &Object<'a>, id: SymbolId, symbol: &Symbol) -> Result<()> {
        if self.symbols.table.name(id) == b"__gnu_lto_slim" {
            return Err(object
                .error("the object holds no machine code; compile without -flto, or add -ffat-lto-objects")
                .into_unsupported());
        }
        let (align, size) = (symbol.st_value.get(LE).max(1), symbol.st_size.get(LE));
        Error::check_limit(format_args!("an alignment in {}", object.label), align, limits::ALIGNMENT)?;
        let (binding, entry) =
            (&mut self.symbols.bindings[id as usize], &mut self.symbols.table.entries[id as usize]);
        if binding.strength < Strength::Common {
            (binding.origin, binding.unit, binding.strength) =
                (Origin::Common { align: 1 }, self.objects.units.len() as u32, Strength::Common);
            let kind =
                if symbol.st_type() == elf::STT_TLS { SymbolKind::ThreadLocal } else { SymbolKind::Data };
            (entry.size, entry.kind, entry.unique, binding.indirect) = (0, Some(kind), false, false);
            // An archive member that gives the variable a value is loaded.
            self.wanted.push(id);
        }
        if let Origin::Common { align: strictest } = &mut binding.origin {
            (*strictest, entry.size) = (align.next_power_of_two().max(*strictest), entry.size.max(size));
        }
        Ok(())
    }

    #[cold]
    pub(super) fn duplicate(&self, id: SymbolId, second: String) -> Error {
        let first = match self.symbols.bindings[id as usize].unit {
            IMPORTED => "the imports".into(),
            unit => self
                .objects
                .units
                .get(unit as usize)
                .map_or_else(|| second.clone(), |unit| unit.object.label.to_string()),
        };
        ErrorKind::Duplicate { symbol: demangle::symbol(self.symbols.table.name(id)), first, second }.into()
    }
}

struct Definition {
    strength: Strength,
    kind: SymbolKind,
}

impl Definition {
    /// A definition that is neither indirect, unique nor thread-local.
    #[inline(always)]
    fn usual(symbol: &Symbol, part: Part) -> Option<Self> {
        let strength = match symbol.st_bind() {
            elf::STB_GLOBAL if part < Part::ThreadData => Strength::Strong,
            elf::STB_WEAK if part == Part::Code => Strength::Weak,
            _ => return None,
        };
        (symbol.st_type() != elf::STT_GNU_IFUNC).then(|| Self { strength, kind: kind_of(symbol, part) })
    }

    #[inline(always)]
    fn apply(self, origin: Origin, unit: u32, symbol: &Symbol, binding: &mut Binding, entry: &mut Entry) {
        (binding.origin, binding.unit, binding.strength) = (origin, unit, self.strength);
        (entry.size, entry.kind) = (symbol.st_size.get(LE), Some(self.kind));
    }
}

#[inline(always)]
fn kind_of(symbol: &Symbol, part: Part) -> SymbolKind {
    match part {
        Part::Code if symbol.st_type() != elf::STT_OBJECT => SymbolKind::Function,
        Part::ThreadData | Part::ThreadBss => SymbolKind::ThreadLocal,
        _ => SymbolKind::Data,
    }
}

#[inline(always)]
pub(super) fn want(
    binding: &mut Binding,
    id: SymbolId,
    wanted: &mut bumpalo::collections::Vec<'_, SymbolId>,
) {
    if !std::mem::replace(&mut binding.required, true) && binding.strength == Strength::None {
        wanted.push(id);
    }
}

/// Such sections came before COMDAT groups, and assembly still has them.
fn is_link_once(object: &Object<'_>, origin: Origin) -> bool {
    matches!(origin, Origin::Section { section, .. }
        if object.section_name_onward(&object.sections[section as usize]).starts_with(b".gnu.linkonce."))
}

/// Whether it is a vtable, or type information other than a name. Like inline functions, these are shared only with
/// dependencies, so that the library never runs the methods of an unrelated class that has the same name.
#[inline]
fn leads_to_code(name: &[u8]) -> bool {
    matches!(name, [b'_', b'Z', b'T', b'V' | b'T' | b'C' | b'I', ..])
}
