//! Local symbols. Most are just addresses; the rest get bindings, as global ones do.

use jitcore_base::demangle;
use jitcore_base::error::Result;
use object::{LittleEndian as LE, elf};

use super::parts::{Part, Place};
use super::{Binding, Link, Origin, Unit, Use};
use crate::arch::{Arch, Needs};
use crate::input::{Home, Object, Symbol};

/// What a plain address cannot provide.
const NEEDS_BINDING: Needs = Needs::GOT.union(Needs::THREAD);

/// The places that a symbol's own 16 bits can name.
#[inline(always)]
pub(super) fn ordinary_places<'p, 'a>(places: &'p [Place<'a>]) -> &'p [Place<'a>] {
    &places[..places.len().min(elf::SHN_LORESERVE.into())]
}

#[inline(always)]
fn section_of(symbol: &Symbol) -> usize {
    symbol.st_shndx.get(LE).0.into()
}

impl<'a, A: Arch> Link<'a, A> {
    /// Notes the local symbols that need a binding.
    #[inline(never)]
    pub(super) fn check_locals(
        &mut self,
        object: &Object<'a>,
        places: &[Place<'a>],
        uses: &[Use],
    ) -> Result<()> {
        let ordinary = ordinary_places(places);
        for (index, (symbol, used)) in object.symbols[..object.first_global].iter().zip(uses).enumerate() {
            let is_usual = || {
                !used.needs.intersects(NEEDS_BINDING | Needs::LOW)
                    && symbol.st_type() != elf::STT_GNU_IFUNC
                    && ordinary.get(section_of(symbol)).is_some_and(|place| place.part < Part::ThreadData)
            };
            if !used.needs.is_empty() && !is_usual() {
                self.check_local(object, places, index, used.needs)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn check_local(
        &mut self,
        object: &Object<'a>,
        places: &[Place<'a>],
        index: usize,
        needs: Needs,
    ) -> Result<()> {
        let symbol = &object.symbols[index];
        let is_plain = match object.home(index, symbol)? {
            Home::Section(section) => match places[section as usize].part {
                Part::Unloaded | Part::Discarded if needs.contains(Needs::LIVE) => {
                    let name = demangle::symbol(object.name_of(index)?);
                    return Err(object.error(format_args!("'{name}' is used, but its section is not loaded")));
                }
                part => !part.is_thread_local() && symbol.st_type() != elf::STT_GNU_IFUNC,
            },
            _ => false,
        };
        if is_plain {
            self.needs_low |= needs.contains(Needs::LOW);
        }
        if !is_plain || needs.intersects(NEEDS_BINDING) {
            self.promotions.push((self.units.len() as u32, index as u32));
        }
        Ok(())
    }

    /// Gives the noted local symbols bindings that no name finds.
    #[inline(never)]
    pub(super) fn promote_locals(&mut self) -> Result<()> {
        for &(unit_index, index) in &self.promotions {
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
                ..Binding::UNDEFINED
            });
        }
        Ok(())
    }
}

impl Unit<'_> {
    /// Gives each local symbol that is used its address, from the addresses of the parts.
    #[inline(always)]
    pub(super) fn place_locals(&mut self, parts: &[u64; Part::COUNT]) {
        let Self { object, places, uses } = self;
        let ordinary = ordinary_places(places);
        for (index, (symbol, used)) in
            object.symbols[..object.first_global].iter().zip(&mut **uses).enumerate()
        {
            if used.needs.is_empty() {
                continue;
            }
            used.value = match ordinary.get(section_of(symbol)) {
                Some(place) if place.part.is_loaded() => place.address_in(parts, symbol),
                _ => unusual_address(object, places, parts, index),
            };
        }
    }
}

impl Place<'_> {
    #[inline(always)]
    fn address_in(&self, parts: &[u64; Part::COUNT], symbol: &Symbol) -> u64 {
        (parts[self.part as usize] + self.offset).wrapping_add(symbol.st_value.get(LE))
    }
}

#[inline(never)]
fn unusual_address(
    object: &Object<'_>,
    places: &[Place<'_>],
    parts: &[u64; Part::COUNT],
    index: usize,
) -> u64 {
    let symbol = &object.symbols[index];
    match object.home(index, symbol) {
        Ok(Home::Section(section)) if places[section as usize].part.is_loaded() => {
            places[section as usize].address_in(parts, symbol)
        }
        _ => parts[Part::Discarded as usize],
    }
}
