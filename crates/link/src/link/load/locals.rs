//! Local symbols. Most are just addresses; the rest get bindings, as global ones do.

use jitcore_base::demangle;
use jitcore_base::error::Result;
use object::{LittleEndian as LE, elf};

use super::Inputs;
use crate::arch::{Arch, Needs};
use crate::input::{Home, Object};
use crate::link::objects::{SectionPlacement, Use, ordinary_placements, section_of};
use crate::link::parts::Part;
use crate::link::symbols::{Binding, Origin};

/// What a plain address cannot provide.
const NEEDS_BINDING: Needs = Needs::GOT.union(Needs::THREAD);

impl<'a, A: Arch> Inputs<'a, A> {
    /// Notes the local symbols that need a binding.
    #[inline(never)]
    pub(super) fn check_locals(
        &mut self,
        object: &Object<'a>,
        placements: &[SectionPlacement<'a>],
        uses: &[Use],
    ) -> Result<()> {
        let ordinary = ordinary_placements(placements);
        for (index, (symbol, used)) in object.symbols[..object.first_global].iter().zip(uses).enumerate() {
            let is_usual = || {
                !used.needs.intersects(NEEDS_BINDING | Needs::LOW)
                    && symbol.st_type() != elf::STT_GNU_IFUNC
                    && ordinary
                        .get(section_of(symbol))
                        .is_some_and(|placement| placement.part < Part::ThreadData)
            };
            if !used.needs.is_empty() && !is_usual() {
                self.check_local(object, placements, index, used.needs)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn check_local(
        &mut self,
        object: &Object<'a>,
        placements: &[SectionPlacement<'a>],
        index: usize,
        needs: Needs,
    ) -> Result<()> {
        let symbol = &object.symbols[index];
        let is_plain = match object.home(index, symbol)? {
            Home::Section(section) => match placements[section as usize].part {
                Part::Unloaded | Part::Discarded if needs.contains(Needs::LIVE) => {
                    let name = demangle::symbol(object.name_of(index)?);
                    return Err(object.error(format_args!("'{name}' is used, but its section is not loaded")));
                }
                part => {
                    check_resolver(object, index, part)?;
                    !part.is_thread_local() && symbol.st_type() != elf::STT_GNU_IFUNC
                }
            },
            _ => false,
        };
        if is_plain {
            self.objects.needs_low |= needs.contains(Needs::LOW);
        }
        if !is_plain || needs.intersects(NEEDS_BINDING) {
            self.promotions.push((self.objects.units.len() as u32, index as u32));
        }
        Ok(())
    }

    /// Gives the noted local symbols bindings that no name finds.
    #[inline(never)]
    pub(super) fn promote_locals(&mut self) -> Result<()> {
        for &(unit_index, index) in &self.promotions {
            let unit = &mut self.objects.units[unit_index as usize];
            let (symbol, used) = (&unit.object.symbols[index as usize], &mut unit.uses[index as usize]);
            let value = symbol.st_value.get(LE);
            let origin = match unit.object.home(index as usize, symbol)? {
                Home::Section(section) => Origin::Section { section, offset: value },
                Home::Absolute => Origin::Absolute { address: value },
                Home::Undefined if index == 0 => Origin::Absolute { address: value },
                _ => return Err(unit.object.error(format_args!("local symbol {index} is not defined"))),
            };
            let indirect = symbol.st_type() == elf::STT_GNU_IFUNC;
            let binding =
                Binding { origin, unit: unit_index, needs: used.needs, indirect, ..Binding::UNDEFINED };
            used.binding = self.symbols.push_anonymous(binding, symbol.st_size.get(LE));
        }
        Ok(())
    }
}

/// jitcore calls an indirect function's resolver, so that must be code.
pub(super) fn check_resolver(object: &Object<'_>, index: usize, part: Part) -> Result<()> {
    if object.symbols[index].st_type() != elf::STT_GNU_IFUNC || part == Part::Code || !part.is_loaded() {
        return Ok(());
    }
    let name = demangle::symbol(object.name_of(index)?);
    Err(object.error(format_args!("'{name}' is an indirect function, but its section is not executable")))
}
