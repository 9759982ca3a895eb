//! The stack maps in an ELF file for any CPU: an object, a linked program, or a module that Wasmtime compiled.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt::Display;

use jitcore_base::error::{Error, Result};
use jitcore_base::sort::Arrange;
use object::read::elf::{ElfFile64, ElfSymbolTable64};
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation,
    RelocationTarget, SectionIndex, SymbolKind,
};

use super::{Format, Record, in_input, llvm, wasmtime};

type Elf<'a> = ElfFile64<'a, LittleEndian>;
/// An address, and in an object the section that it is measured from.
type Spot = (usize, u64);

/// What a file's stack-map sections say.
#[derive(Debug)]
pub struct File<'a> {
    architecture: Architecture,
    /// In the sections' order.
    pub entries: Vec<Entry<'a>>,
}

/// A record, with the place that it describes.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// The offset in the section of code, or in a linked file the address.
    pub pc: u64,
    /// The symbol of the function, if there is one, and the offset in it.
    pub function: Option<(&'a [u8], u64)>,
    /// What the section says.
    pub record: Record<'a>,
}

impl<'a> File<'a> {
    /// `label` names the file in messages.
    ///
    /// # Errors
    /// If it is not 64-bit little-endian ELF, or a section is bad.
    pub fn parse(bytes: &'a [u8], label: impl Display) -> Result<Self> {
        let damaged = |cause| {
            Error::input(&label, format_args!("it is not a whole 64-bit little-endian ELF file ({cause})"))
        };
        let elf = Elf::parse(bytes).map_err(damaged)?;
        let functions = Functions::of(&elf);
        let text = elf.section_by_name(".text").map(|text| spot(&elf, Some(text.index()), text.address()));
        let dynamic = OnceCell::new();
        let (mut entries, mut bytes_left) = (Vec::new(), bytes.len());
        for section in elf.sections() {
            let Some(format) = section.name_bytes().ok().and_then(Format::of_section) else { continue };
            let contents = section.data().map_err(damaged)?;
            bytes_left = (bytes_left.checked_sub(contents.len()))
                .ok_or_else(|| Error::input(&label, "its stack-map sections overlap"))?;
            let entry = |(home, start): Spot, offset: u32, is_return_address: bool, record| {
                let pc = start.wrapping_add(offset.into());
                let inside = if is_return_address { pc.saturating_sub(1) } else { start };
                let function =
                    functions.at((home, inside)).map(|(name, start)| (name, pc.wrapping_sub(start)));
                Entry { pc, function, record }
            };
            if format == Format::Wasmtime {
                let section = wasmtime::Section::parse(contents).map_err(|error| in_input(&label, error))?;
                let records = section.iter();
                entries.extend(
                    records.map(|(pc, record)| {
                        entry(text.unwrap_or_default(), pc, true, Record::Wasmtime(record))
                    }),
                );
            } else {
                let own;
                let relocated = if elf.kind() == object::ObjectKind::Relocatable {
                    own = relocated_fields(&elf, elf.symbol_table(), section.relocations());
                    &own
                } else {
                    let all = || elf.dynamic_relocations().into_iter().flatten();
                    dynamic.get_or_init(|| relocated_fields(&elf, elf.dynamic_symbol_table(), all()))
                };
                for record in
                    llvm::Section::parse(contents).map_err(|error| in_input(&label, error))?.records()
                {
                    let function = record.function();
                    let start = relocated
                        .get(&section.address().wrapping_add(function.section_offset as u64))
                        .copied();
                    entries.push(entry(
                        start.unwrap_or((0, function.address)),
                        record.offset(),
                        false,
                        Record::Llvm(record),
                    ));
                }
            }
        }
        Ok(Self { architecture: elf.architecture(), entries })
    }

    /// The usual name of a DWARF register on the file's CPU.
    pub fn register_name(&self, register: u16) -> String {
        let name = match self.architecture {
            _ if register == super::STACK_POINTER => Some("sp"),
            Architecture::X86_64 => gimli::X86_64::register_name(gimli::Register(register)),
            Architecture::Aarch64 => gimli::AArch64::register_name(gimli::Register(register)),
            _ => None,
        };
        name.map_or_else(|| format!("r#{register}"), str::to_lowercase)
    }
}

fn spot(elf: &Elf<'_>, section: Option<SectionIndex>, address: u64) -> Spot {
    (section.filter(|_| elf.kind() == object::ObjectKind::Relocatable).map_or(0, |index| index.0), address)
}

/// What relocations put in their fields, by address.
fn relocated_fields<'a>(
    elf: &Elf<'a>,
    symbols: Option<ElfSymbolTable64<'a, '_, LittleEndian>>,
    relocations: impl Iterator<Item = (u64, Relocation)>,
) -> HashMap<u64, Spot> {
    let resolved = relocations.filter_map(|(place, relocation)| {
        let (home, address) = match relocation.target() {
            RelocationTarget::Symbol(index) => {
                let symbol = symbols.as_ref()?.symbol_by_index(index).ok()?;
                spot(elf, symbol.section_index(), symbol.address())
            }
            _ => (0, 0),
        };
        Some((place, (home, address.wrapping_add_signed(relocation.addend()))))
    });
    resolved.collect()
}

/// Each function's start, size and name, sorted.
struct Functions<'a>(Vec<(Spot, u64, &'a [u8])>);

impl<'a> Functions<'a> {
    fn of(elf: &Elf<'a>) -> Self {
        let symbols =
            elf.symbols().chain(elf.dynamic_symbols()).filter(|symbol| symbol.kind() == SymbolKind::Text);
        let functions = symbols.filter_map(|symbol| {
            Some((
                spot(elf, Some(symbol.section_index()?), symbol.address()),
                symbol.size(),
                symbol.name_bytes().ok()?,
            ))
        });
        let mut functions: Vec<_> = functions.collect();
        functions.arrange_by(|&(start, size, _)| (start, size));
        Self(functions)
    }

    /// The name and start of the function that holds `inside`.
    fn at(&self, inside: Spot) -> Option<(&'a [u8], u64)> {
        let &((home, start), size, name) =
            self.0[..self.0.partition_point(|function| function.0 <= inside)].last()?;
        (home == inside.0 && inside.1 - start < size.max(1)).then_some((name, start))
    }
}
