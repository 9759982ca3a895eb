//! Sections that are gathered from all objects and kept in order: constructors, destructors, and sections that
//! `__start_NAME` and `__stop_NAME` bound.

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use object::{LittleEndian as LE, elf};

use super::parts::Part;
use super::{Binding, Link, Origin};
use crate::arch::{Arch, Extent};
use crate::input::{Object, Section};
use crate::symbols::Name;

/// Unnumbered sections come after every numbered one.
const NO_PRIORITY: u32 = u32::MAX;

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
    priority: u32,
    /// Breaks ties among numbered sections.
    name: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Gathered<'a> {
    pub group: Group<'a>,
    pub unit: usize,
    pub section: usize,
    pub extent: Extent,
}

/// A function that chooses an address, and the word in the code where that address belongs.
#[derive(Clone, Copy)]
pub struct Resolver {
    pub function: u64,
    pub slot: u64,
}

/// The functions to call, each list in calling order.
#[derive(Default)]
pub struct Startup {
    pub resolvers: Vec<Resolver>,
    pub constructors: Vec<u64>,
    pub destructors: Vec<u64>,
}

impl<'a> Group<'a> {
    /// `name` runs on past the section's name.
    #[inline]
    pub fn of(object: &Object<'a>, section: &Section, name: &[u8]) -> Option<Self> {
        match name {
            [b'.', b'i' | b'f' | b'p' | b'c', ..] | [b'.', b'd', b't', ..] => {
                Self::of_special(object.section_name(section))
            }
            [b'.', ..] | [] => None,
            _ => {
                let name = object.section_name(section);
                let is_identifier = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
                (is_identifier && !section.sh_flags.get(LE).contains(elf::SHF_TLS))
                    .then_some(Self::Named(name))
            }
        }
    }

    fn of_special(name: &'a [u8]) -> Option<Self> {
        let dot = name.iter().skip(1).position(|&byte| byte == b'.').map_or(name.len(), |dot| dot + 1);
        let (stem, suffix) = name.split_at(dot);
        let number = suffix.get(1..).and_then(|digits| std::str::from_utf8(digits).ok()?.parse::<u32>().ok());
        let rank = |priority: Option<u32>| match priority {
            Some(priority) => Rank { priority, name },
            None => Rank { priority: NO_PRIORITY, name: &[] },
        };
        let inverted = number.map(|number| 65535u32.saturating_sub(number));
        Some(match stem {
            b".preinit_array" => Self::PreinitArray,
            b".init" if suffix.is_empty() => Self::Pieces(0),
            b".fini" if suffix.is_empty() => Self::Pieces(1),
            b".init_array" => Self::InitArray(rank(number)),
            b".fini_array" => Self::FiniArray(rank(number)),
            b".ctors" => Self::InitArray(rank(inverted)),
            b".dtors" => Self::FiniArray(rank(inverted)),
            _ => return None,
        })
    }
}

impl<'a, A: Arch> Link<'a, A> {
    pub(super) fn place_gathered(&mut self) -> Result<()> {
        let mut gathered =
            std::mem::replace(&mut self.gathered, bumpalo::collections::Vec::new_in(self.arena));
        gathered.sort_by_key(|member| member.group);
        let mut filler = 0u64;
        let mut add_filler = |bytes: u64| {
            filler = filler.saturating_add(bytes);
            Error::check_limit(
                "the filler in sections that are gathered by name",
                filler,
                limits::FILLER_BYTES,
            )
        };
        for members in gathered.chunk_by(|first, second| first.group == second.group) {
            let part = self.shared_part(members)?;
            let align = members.iter().map(|member| member.extent.align).max().unwrap_or(1);
            let start = self.parts[part as usize].append(Extent { size: 0, align: align.max(8) });
            let code = |bytes: &[u8]| Extent { size: bytes.len() as u64, align: A::NOP.len() as u64 };
            if let Group::Pieces(_) = members[0].group {
                self.parts[part as usize].append(code(A::PROLOGUE));
            }
            for member in members {
                let place = &mut self.units[member.unit].places[member.section];
                if !matches!(member.group, Group::Named(_)) {
                    self.room.take(2 * place.bytes.len())?;
                }
                if let Group::Pieces(_) = member.group {
                    // The gaps are filled with instructions that do nothing.
                    add_filler(member.extent.align)?;
                }
                if part < Part::Bss && place.part >= Part::Bss {
                    add_filler(member.extent.size)?;
                    self.room.take(member.extent.size as usize)?;
                    place.bytes = self.arena.alloc_slice_fill_copy(member.extent.size as usize, 0);
                }
                (place.part, place.offset) = (part, self.parts[part as usize].append(member.extent));
            }
            if let Group::Pieces(which) = members[0].group {
                self.parts[part as usize].append(code(A::EPILOGUE));
                self.pieced_functions[which] = Some((start, self.parts[part as usize].size - start));
            }
        }
        self.gathered = gathered;
        Ok(())
    }

    /// The one part that suits every member of a group.
    fn shared_part(&self, members: &[Gathered<'a>]) -> Result<Part> {
        let has =
            |part| members.iter().any(|member| self.units[member.unit].places[member.section].part == part);
        let object = &self.units[members[0].unit].object;
        let refuse = |cause| Err(object.section_error(&object.sections[members[0].section], cause));
        let has_zeroes = has(Part::Bss) || has(Part::LargeBss);
        match members[0].group {
            _ if has(Part::ThreadData) || has(Part::ThreadBss) => refuse("cannot be thread-local"),
            Group::Pieces(_) if self.defines_init(members) => {
                refuse("is framed by a start file; leave crti.o and crtn.o out of the inputs")
            }
            Group::Pieces(_) => Ok(Part::Code),
            Group::Named(_) if has(Part::Code) && (has(Part::Data) || has_zeroes) => {
                refuse("holds code in one object and writable data in another")
            }
            Group::Named(_) if has(Part::Code) => Ok(Part::Code),
            Group::Named(_) if has(Part::Data) || has_zeroes && has(Part::ReadOnly) => Ok(Part::Data),
            Group::Named(_) if has_zeroes => Ok(Part::Bss),
            _ => Ok(Part::ReadOnly),
        }
    }

    /// Whether an input starts the function that the pieces of `.init` make.
    fn defines_init(&self, members: &[Gathered<'a>]) -> bool {
        self.table.id(Name::new(b"_init")).is_some_and(|id| {
            let Binding { origin, unit, .. } = self.bindings[id as usize];
            let is_home = |member: &Gathered<'_>| {
                member.unit == unit as usize && origin == Origin::Section(member.section as u32)
            };
            members.iter().any(is_home)
        })
    }

    /// The part and offset that `__start_NAME` or `__stop_NAME` stands for.
    pub(super) fn section_bound(&self, symbol: &[u8]) -> Option<(Part, u64)> {
        let (name, is_stop) = match symbol.strip_prefix(b"__start_") {
            Some(name) => (name, false),
            None => (symbol.strip_prefix(b"__stop_")?, true),
        };
        let group = Group::Named(name);
        let first = self.gathered.partition_point(|member| member.group < group);
        let members = &self.gathered[first..self.gathered.partition_point(|member| member.group <= group)];
        let member = if is_stop { members.last()? } else { members.first()? };
        let place = &self.units[member.unit].places[member.section];
        Some((place.part, place.offset.saturating_add(if is_stop { member.extent.size } else { 0 })))
    }

    /// Writes what surrounds the pieces of `.init` and `.fini`, before the pieces are copied in.
    pub(super) fn frame_pieced_functions(&self, code: &mut [u8]) {
        for &(start, size) in self.pieced_functions.iter().flatten() {
            let function = &mut code[start as usize..][..size as usize];
            function.chunks_exact_mut(A::NOP.len()).for_each(|gap| gap.copy_from_slice(A::NOP));
            function[..A::PROLOGUE.len()].copy_from_slice(A::PROLOGUE);
            function[size as usize - A::EPILOGUE.len()..].copy_from_slice(A::EPILOGUE);
        }
    }

    /// Reads the constructors and destructors out of the emitted `code`. Most libraries have nothing to call.
    #[inline]
    pub fn startup(&self, code: &[u8]) -> Option<Box<Startup>> {
        (!self.gathered.is_empty() || !self.resolvers.is_empty()).then(|| self.read_startup(code))
    }

    #[inline(never)]
    fn read_startup(&self, code: &[u8]) -> Box<Startup> {
        let mut startup = Box::new(Startup { resolvers: self.resolvers.to_vec(), ..Startup::default() });
        let mut pieced = self.pieced_functions;
        for member in &self.gathered {
            let list = match member.group {
                Group::PreinitArray | Group::Pieces(0) | Group::InitArray(_) => &mut startup.constructors,
                Group::Pieces(_) | Group::FiniArray(_) => &mut startup.destructors,
                Group::Named(_) => break,
            };
            if let Group::Pieces(which) = member.group {
                list.extend(
                    pieced[which].take().map(|(start, _)| self.part_addresses[Part::Code as usize] + start),
                );
                continue;
            }
            let unit = &self.units[member.unit];
            let place = &unit.places[member.section];
            let array = &code[(self.part_offsets[place.part as usize] + place.offset) as usize..]
                [..place.bytes.len()];
            let start = list.len();
            let functions = array.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            // Old start files mark the ends of `.ctors` with these.
            list.extend(functions.filter(|&function| function != 0 && function != u64::MAX));
            // The old lists were run in the opposite direction.
            if let [b'.', b'c' | b'd', ..] =
                unit.object.section_name_onward(&unit.object.sections[member.section])
            {
                list[start..].reverse();
            }
        }
        startup.destructors.reverse();
        startup
    }
}
