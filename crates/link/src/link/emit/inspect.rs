//! Reading a link: its stack-map sections, and the functions that they describe.

use std::ops::Range;

use jitcore_base::error::Result;
use jitcore_stackmap::Format;
use object::{LittleEndian as LE, elf};

use super::Emitted;
use crate::arch::Arch;
use crate::input::{Home, Label};
use crate::link::parts::Part;
use crate::symbols::FunctionTable;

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

impl<'a, A: Arch> Emitted<'_, 'a, A> {
    #[inline]
    pub fn has_stack_maps(&self) -> bool {
        self.placed.bound.objects.has_stack_maps
    }

    pub fn map_sections(&self) -> Result<Vec<MapSection<'a>>> {
        let mut found: Vec<MapSection<'a>> = Vec::new();
        for (unit, values) in self.placed.bound.objects.units.iter().zip(self.placed.values) {
            let (object, first) = (&unit.object, found.len());
            let loaded = || {
                object
                    .sections
                    .iter()
                    .zip(&*unit.placements)
                    .filter(|(_, placement)| !placement.bytes.is_empty())
            };
            let addresses = |placement| {
                self.placed.address_of(placement)
                    ..self.placed.address_of(placement) + placement.bytes.len() as u64
            };
            let text = loaded().find(|(section, _)| object.section_name(section) == b".text");
            for (section, placement) in loaded() {
                let Some(format) = Format::of_section(object.section_name(section)) else { continue };
                if placement.part > Part::Data {
                    return Err(object.section_error(section, "cannot be thread-local"));
                }
                if found.len() > first && (format, found[first].format) != (Format::Llvm, Format::Llvm) {
                    return Err(object
                        .section_error(section, "is a second stack map for the same code")
                        .into_unsupported());
                }
                let mut overridden = Vec::new();
                for relocation in placement.relocations {
                    let index = relocation.r_sym(LE, false) as usize;
                    let Some(symbol) = object.symbols.get(index) else { continue };
                    let own = self.placed.own_address(unit, index, symbol);
                    if matches!(object.home(index, symbol)?, Home::Section(_)) && own != Some(values[index]) {
                        let own = own.map(|own| own.wrapping_add_signed(relocation.r_addend.get(LE)));
                        overridden.push((relocation.r_offset.get(LE) as usize, own));
                    }
                }
                let text = text.map_or(0..0, |(_, text)| addresses(text));
                found.push(MapSection {
                    label: object.label,
                    format,
                    addresses: addresses(placement),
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
        for unit in &self.placed.bound.objects.units {
            let functions = unit.object.symbols.iter().enumerate().filter_map(|(index, symbol)| {
                let address = (symbol.st_type() == elf::STT_FUNC)
                    .then(|| self.placed.own_address(unit, index, symbol))??;
                let Ok(Home::Section(section)) = unit.object.home(index, symbol) else { return None };
                let size = unit.size_inside(section, symbol.st_value.get(LE), symbol.st_size.get(LE));
                Some((address, size, symbol.st_name.get(LE)))
            });
            table.add(unit.object.symbol_names, functions);
        }
        table.sorted()
    }
}
