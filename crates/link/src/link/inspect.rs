//! Reading a link: who defines a name, its stack-map sections, and the functions that they describe.

use std::ops::Range;

use jitcore_base::error::Result;
use jitcore_stackmap::Format;
use object::{LittleEndian as LE, elf};

use super::parts::Part;
use super::{Link, Unit};
use crate::arch::Arch;
use crate::input::{Home, Label, Symbol};
use crate::symbols::{FunctionTable, Name};

/// One object's stack-map section.
pub struct MapSection<'a> {
    pub label: Label<'a>,
    pub format: Format,
    /// Where its relocated bytes are.
    pub addresses: Range<u64>,
    /// The object's `.text`, which Wasmtime's pcs are measured from.
    pub text: Range<u64>,
    /// Fields that name a function whose symbol went to another definition, which may be different code. Each is an
    /// offset, with the address of the object's own copy unless that was discarded.
    pub overridden: Vec<(usize, Option<u64>)>,
}

impl<'a, A: Arch> Link<'a, A> {
    /// The object that defines `name`, unless it keeps that hidden.
    pub fn exporter_of(&self, name: &[u8]) -> Option<Label<'a>> {
        let id = self.table.id(Name::new(name))? as usize;
        let entry = &self.table.entries[id];
        let unit = self.units.get(self.bindings[id].unit as usize)?;
        (entry.kind.is_some() && !entry.hidden).then_some(unit.object.label)
    }

    #[inline]
    pub fn has_stack_maps(&self) -> bool {
        self.has_stack_maps
    }

    pub fn map_sections(&self) -> Result<Vec<MapSection<'a>>> {
        let mut found: Vec<MapSection<'a>> = Vec::new();
        for unit in &self.units {
            let (object, first) = (&unit.object, found.len());
            let loaded =
                || object.sections.iter().zip(&*unit.places).filter(|(_, place)| !place.bytes.is_empty());
            let addresses = |place| self.address_of(place)..self.address_of(place) + place.bytes.len() as u64;
            let text = loaded().find(|(section, _)| object.section_name(section) == b".text");
            for (section, place) in loaded() {
                let Some(format) = Format::of_section(object.section_name(section)) else { continue };
                if place.part > Part::Data {
                    return Err(object.section_error(section, "cannot be thread-local"));
                }
                if found.len() > first && (format, found[first].format) != (Format::Llvm, Format::Llvm) {
                    return Err(object.section_error(section, "is a second stack map for the same code"));
                }
                let mut overridden = Vec::new();
                for relocation in place.relocations {
                    let index = relocation.r_sym(LE, false) as usize;
                    let Some(symbol) = object.symbols.get(index) else { continue };
                    let own = self.own_address(unit, index, symbol);
                    if matches!(object.home(index, symbol)?, Home::Section(_))
                        && own != Some(unit.uses[index].value)
                    {
                        let own = own.map(|own| own.wrapping_add_signed(relocation.r_addend.get(LE)));
                        overridden.push((relocation.r_offset.get(LE) as usize, own));
                    }
                }
                let text = text.map_or(0..0, |(_, text)| addresses(text));
                found.push(MapSection {
                    label: object.label,
                    format,
                    addresses: addresses(place),
                    text,
                    overridden,
                });
            }
        }
        Ok(found)
    }

    /// Every function, local ones included.
    pub fn function_table(&self) -> FunctionTable {
        let mut table = FunctionTable::default();
        for unit in &self.units {
            let functions = unit.object.symbols.iter().enumerate().filter_map(|(index, symbol)| {
                let address =
                    (symbol.st_type() == elf::STT_FUNC).then(|| self.own_address(unit, index, symbol))??;
                Some((address, symbol.st_size.get(LE), symbol.st_name.get(LE)))
            });
            table.add(unit.object.symbol_names, functions);
        }
        table.sorted()
    }

    /// Where the unit's own definition of a symbol is, whether or not it prevailed.
    pub(super) fn own_address(&self, unit: &Unit<'a>, index: usize, symbol: &Symbol) -> Option<u64> {
        let Ok(Home::Section(section)) = unit.object.home(index, symbol) else { return None };
        let place = &unit.places[section as usize];
        place.part.is_loaded().then(|| self.address_of(place).wrapping_add(symbol.st_value.get(LE)))
    }
}
