//! The objects in a link, and where their sections go.

use bumpalo::Bump;
use bumpalo::collections::Vec;
use object::{LittleEndian as LE, elf};

use super::parts::{ByPart, Part};
use crate::arch::{Extent, Needs};
use crate::input::{Object, Rela, SectionHeader, Symbol};
use crate::symbols::SymbolId;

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
        }
    }

    /// The part and offset that `__start_NAME` or `__stop_NAME` stands for.
    pub fn section_bound(&self, symbol: &[u8]) -> Option<(Part, u64)> {
        let (name, is_stop) = match symbol.strip_prefix(b"__start_") {
            Some(name) => (name, false),
            None => (symbol.strip_prefix(b"__stop_")?, true),
        };
        let group = Group::Named(name);
        let first = self.gathered.partition_point(|member| member.group < group);
        let members = &self.gathered[first..self.gathered.partition_point(|member| member.group <= group)];
        let member = if is_stop { members.last()? } else { members.first()? };
        let placement = &self.units[member.unit].placements[member.section];
        Some((placement.part, placement.offset.saturating_add(if is_stop { member.extent.size } else { 0 })))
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
