//! The objects in a link, and where their sections go.

use bumpalo::Bump;
use bumpalo::collections::Vec;
use object::{LittleEndian as LE, elf};

use super::parts::{ByPart, Part};
use super::symbols::{Origin, Symbols};
use crate::arch::{Extent, Needs};
use crate::input::{Object, Rela, SectionHeader, Symbol};
use crate::symbols::SymbolId;

/// A list that doubles takes less than this many times the size of its items, counting the copies that it outgrew.
pub const GROWTH: usize = 4;

pub struct Objects<'a> {
    pub units: Vec<'a, Unit<'a>>,
    pub parts: ByPart<Extent>,
    /// The sections that are kept in order, sorted by group once the inputs end.
    pub gathered: Vec<'a, Gathered<'a>>,
    /// The offsets of the functions made of `.init` and `.fini` pieces, with their sizes.
    pub pieced_functions: [Option<(u64, u64)>; 2],
    /// At least the number of FDEs.
    pub frame_bound: usize,
    /// The union over all relocations, on a CPU whose instructions have a short reach.
    pub all_needs: Needs,
    /// Some relocation holds an address of the library's own in 32 bits.
    pub needs_low: bool,
    /// Some section is `.llvm_stackmaps` or `.wasmtime.stackmap`.
    pub has_stack_maps: bool,
    pub has_debug_info: bool,
    /// The code starts with an ELF header.
    pub has_elf_header: bool,
}

/// One object in the link.
pub struct Unit<'a> {
    pub object: Object<'a>,
    /// By section number.
    pub placements: &'a mut [SectionPlacement<'a>],
    /// By symbol number.
    pub uses: &'a mut [Use],
}

/// One object's view of a symbol.
#[derive(Clone, Copy)]
pub struct Use {
    pub needs: Needs,
    /// `NO_BINDING` for a local symbol that is just an address.
    pub binding: SymbolId,
}

pub const NO_BINDING: SymbolId = SymbolId::MAX;

/// Where a section goes, and what goes there.
#[derive(Clone, Copy)]
pub struct SectionPlacement<'a> {
    pub part: Part,
    /// Unwind and exception tables, which may mention discarded code.
    pub describes_frames: bool,
    /// In the part.
    pub offset: u64,
    pub bytes: &'a [u8],
    pub relocations: &'a [Rela],
}

/// Ordered as the sections are laid out, which for the arrays is the order in GNU ld's default script.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group<'a> {
    PreinitArray,
    /// `.init` (0) or `.fini` (1).
    Pieces(usize),
    InitArray(Rank<'a>),
    FiniArray(Rank<'a>),
    Named(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank<'a> {
    pub priority: u32,
    /// Breaks ties among numbered sections.
    pub name: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Gathered<'a> {
    pub group: Group<'a>,
    pub unit: usize,
    pub section: usize,
    pub extent: Extent,
}

impl Unit<'_> {
    /// How much of a symbol's stated size lies in its section. The system linker accepts any size, but hosts and
    /// listings read that many bytes.
    #[inline(always)]
    pub fn size_inside(&self, section: u32, offset: u64, size: u64) -> u64 {
        size.min(self.object.sections[section as usize].sh_size.get(LE).saturating_sub(offset))
    }
}

impl<'a> Objects<'a> {
    #[inline(always)]
    pub fn new(arena: &'a Bump, capacity: usize) -> Self {
        Self {
            units: Vec::with_capacity_in(capacity, arena),
            parts: ByPart::all(Extent::EMPTY),
            gathered: Vec::new_in(arena),
            pieced_functions: [None; 2],
            frame_bound: 0,
            all_needs: Needs::empty(),
            needs_low: false,
            has_stack_maps: false,
            has_debug_info: false,
            has_elf_header: false,
        }
    }

    /// Moves each piece of code to the offset that `move_to` gives for it.
    pub fn move_code(&mut self, symbols: &mut Symbols<'_>, move_to: impl Fn(u64) -> u64) {
        let placements = self.units.iter_mut().flat_map(|unit| &mut *unit.placements);
        let sections = placements.filter(|it| it.part == Part::Code).map(|it| &mut it.offset);
        let pieced = self.pieced_functions.iter_mut().flatten().map(|piece| &mut piece.0);
        let labels = symbols.bindings.iter_mut().filter_map(|binding| match &mut binding.origin {
            Origin::Part { part: Part::Code, offset } => Some(offset),
            _ => None,
        });
        sections.chain(pieced).chain(labels).for_each(|offset| *offset = move_to(*offset));
    }
}

/// The placements that a symbol's own 16 bits can name.
#[inline(always)]
pub fn ordinary_placements<'p, 'a>(placements: &'p [SectionPlacement<'a>]) -> &'p [SectionPlacement<'a>] {
    &placements[..placements.len().min(elf::SHN_LORESERVE.into())]
}

#[inline(always)]
pub fn section_of(symbol: &Symbol) -> usize {
    symbol.st_shndx.get(LE).0.into()
}

#[inline]
pub fn is_debug_section(object: &Object<'_>, section: &SectionHeader) -> bool {
    let name = object.section_name_onward(section);
    name.starts_with(b".debug_") || name.starts_with(b".zdebug_")
}
