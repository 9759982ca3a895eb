//! The names that the linker itself defines, as GNU ld's default script does.

use std::cmp::Ordering;

use super::Bound;
use super::linkage::GOT_SYMBOL;
use crate::arch::Arch;
use crate::link::elf_header;
use crate::link::objects::Group;
use crate::link::parts::Part;
use crate::link::symbols::Origin;
use crate::symbols::SymbolId;

/// Whether a name marks the start or the end of something.
#[derive(Clone, Copy)]
enum Edge {
    Start,
    End,
}

impl<A: Arch> Bound<'_, A> {
    /// Gives the symbol the linker's meaning, if its name has one.
    #[inline]
    pub(super) fn define(&mut self, id: SymbolId) -> bool {
        let start_of = |part| Origin::Part { part, offset: 0 };
        let end_of = |part: Part| Origin::Part { part, offset: self.objects.parts[part].size };
        let origin = match self.symbols.table.name(id) {
            GOT_SYMBOL => start_of(Part::Linkage),
            // Local-dynamic code that uses descriptors starts from this.
            b"_TLS_MODULE_BASE_" => start_of(Part::ThreadData),
            // Any address in the library identifies it.
            b"__dso_handle" => start_of(Part::Code),
            b"__ehdr_start" | b"__executable_start" => self.in_elf_header(0),
            b"_DYNAMIC" => self.in_elf_header(elf_header::DYNAMIC),
            b"__GNU_EH_FRAME_HDR" => self.in_elf_header(elf_header::EH_FRAME_HEADER),
            b"__etext" | b"_etext" | b"etext" => end_of(Part::Code),
            b"__data_start" | b"data_start" => start_of(Part::Data),
            b"_edata" | b"edata" => end_of(Part::Data),
            b"__bss_start" | b"__bss_start__" => start_of(Part::Bss),
            b"_end" | b"end" | b"__end__" | b"_bss_end__" | b"__bss_end__" => end_of(Part::LargeBss),
            // An empty table, since jitcore calls the resolvers itself.
            b"__rela_iplt_start" | b"__rela_iplt_end" => start_of(Part::ReadOnly),
            name => match self.section_bound(name) {
                Some(origin) => origin,
                None => return false,
            },
        };
        self.symbols.bindings[id as usize].origin = origin;
        true
    }

    /// The first call makes room for the header before the code.
    #[cold]
    fn in_elf_header(&mut self, offset: u64) -> Origin {
        if !std::mem::replace(&mut self.objects.has_elf_header, true) {
            let code = &mut self.objects.parts[Part::Code];
            code.align = code.align.max(8);
            let shift = code.align_up(elf_header::SIZE);
            code.size = code.size.saturating_add(shift);
            self.objects.move_code(&mut self.symbols, |offset| offset.saturating_add(shift));
        }
        Origin::Part { part: Part::Code, offset }
    }

    /// What `__start_NAME`, `__stop_NAME`, `__init_array_start` and the like stand for.
    fn section_bound(&self, symbol: &[u8]) -> Option<Origin> {
        let symbol = symbol.strip_prefix(b"__")?;
        if let Some((name, edge)) = (symbol.strip_prefix(b"start_").zip(Some(Edge::Start)))
            .or(symbol.strip_prefix(b"stop_").zip(Some(Edge::End)))
        {
            return self.edge_of(edge, |group| group.cmp(&Group::Named(name)));
        }
        let (array, edge) = (symbol.strip_suffix(b"_array_start").zip(Some(Edge::Start)))
            .or(symbol.strip_suffix(b"_array_end").zip(Some(Edge::End)))?;
        let wanted = [&b"preinit"[..], b"init", b"fini"].iter().position(|&name| name == array)?;
        let compare = |group: Group<'_>| match group {
            Group::PreinitArray => 0.cmp(&wanted),
            Group::Pieces(_) => {
                if wanted == 0 {
                    Ordering::Greater
                } else {
                    Ordering::Less
                }
            }
            Group::InitArray(_) => 1.cmp(&wanted),
            Group::FiniArray(_) => 2.cmp(&wanted),
            Group::Named(_) => Ordering::Greater,
        };
        Some(self.edge_of(edge, compare).unwrap_or(Origin::Part { part: Part::ReadOnly, offset: 0 }))
    }

    /// An edge of the gathered sections whose group compares as equal, if there are any.
    fn edge_of(&self, edge: Edge, compare: impl Fn(Group<'_>) -> Ordering) -> Option<Origin> {
        let gathered = &self.objects.gathered;
        let first = gathered.partition_point(|member| compare(member.group).is_lt());
        let members = &gathered[first..gathered.partition_point(|member| compare(member.group).is_le())];
        let (member, past) = match edge {
            Edge::Start => (members.first()?, 0),
            Edge::End => (members.last()?, members.last()?.extent.size),
        };
        let placement = &self.objects.units[member.unit].placements[member.section];
        Some(Origin::Part { part: placement.part, offset: placement.offset.saturating_add(past) })
    }
}
