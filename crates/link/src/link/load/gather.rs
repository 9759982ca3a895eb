//! Sections that are gathered from all objects and kept in order: constructors, destructors, and sections that
//! `__start_NAME` and `__stop_NAME` bound.

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use object::{LittleEndian as LE, elf};

use super::Inputs;
use crate::arch::{Arch, Extent};
use crate::input::{Object, SectionHeader};
use crate::link::objects::{Gathered, Group, Rank};
use crate::link::parts::Part;
use crate::link::symbols::{Binding, Origin};
use crate::symbols::Name;

/// Unnumbered sections come after every numbered one.
const NO_PRIORITY: u32 = u32::MAX;

impl<'a> Group<'a> {
    /// `name` runs on past the section's name.
    #[inline]
    pub fn of(object: &Object<'a>, section: &SectionHeader, name: &[u8]) -> Option<Self> {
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

impl<'a, A: Arch> Inputs<'a, A> {
    pub(super) fn place_gathered(&mut self) -> Result<()> {
        let mut gathered =
            std::mem::replace(&mut self.objects.gathered, bumpalo::collections::Vec::new_in(self.arena));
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
            let start = self.objects.parts[part].append(Extent { size: 0, align: align.max(8) });
            let code = |bytes: &[u8]| Extent { size: bytes.len() as u64, align: A::NOP.len() as u64 };
            if let Group::Pieces(_) = members[0].group {
                self.objects.parts[part].append(code(A::PROLOGUE));
            }
            for member in members {
                let placement = &mut self.objects.units[member.unit].placements[member.section];
                if !matches!(member.group, Group::Named(_)) {
                    self.room.take(2 * placement.bytes.len())?;
                }
                if let Group::Pieces(_) = member.group {
                    // The gaps are filled with instructions that do nothing.
                    add_filler(member.extent.align)?;
                }
                if part < Part::Bss && placement.part >= Part::Bss {
                    add_filler(member.extent.size)?;
                    self.room.take(member.extent.size as usize)?;
                    placement.bytes = self.arena.alloc_slice_fill_copy(member.extent.size as usize, 0);
                }
                (placement.part, placement.offset) = (part, self.objects.parts[part].append(member.extent));
            }
            if let Group::Pieces(which) = members[0].group {
                self.objects.parts[part].append(code(A::EPILOGUE));
                self.objects.pieced_functions[which] = Some((start, self.objects.parts[part].size - start));
            }
        }
        self.objects.gathered = gathered;
        Ok(())
    }

    /// The one part that suits every member of a group.
    fn shared_part(&self, members: &[Gathered<'a>]) -> Result<Part> {
        let has = |part| {
            members
                .iter()
                .any(|member| self.objects.units[member.unit].placements[member.section].part == part)
        };
        let object = &self.objects.units[members[0].unit].object;
        let refuse =
            |cause| Err(object.section_error(&object.sections[members[0].section], cause).into_unsupported());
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
        self.symbols.table.id(Name::new(b"_init")).is_some_and(|id| {
            let Binding { origin, unit, .. } = self.symbols.bindings[id as usize];
            let is_home = |member: &Gathered<'_>| {
                member.unit == unit as usize
                    && matches!(origin, Origin::Section { section, .. } if section as usize == member.section)
            };
            members.iter().any(is_home)
        })
    }
}
