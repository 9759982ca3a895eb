//! Sorting an object's sections into the parts of the library, and dropping duplicate COMDAT groups.

use hashbrown::hash_table::Entry;
use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use object::{LittleEndian as LE, U32, elf};

use super::Inputs;
use crate::arch::{Arch, Extent};
use crate::input::{Object, SectionHeader};
use crate::link::objects::{Gathered, Group, SectionPlacement};
use crate::link::parts::Part;
use crate::symbols::Name;

const SHF_X86_64_LARGE: elf::SectionFlags = elf::SectionFlags(0x1000_0000);

impl<'a, A: Arch> Inputs<'a, A> {
    #[inline(never)]
    pub(super) fn place_sections(&mut self, object: &Object<'a>) -> Result<&'a mut [SectionPlacement<'a>]> {
        let unloaded = SectionPlacement {
            part: Part::Unloaded,
            describes_frames: false,
            offset: 0,
            bytes: &[],
            relocations: &[],
        };
        let placements = self.arena.alloc_slice_fill_copy(object.sections.len(), unloaded);
        // Sections that overlap would let a small file ask for much work.
        let mut stored_bytes = 0;
        for index in 1..object.sections.len() {
            let section = &object.sections[index];
            let (kind, flags) = (section.sh_type.get(LE), section.sh_flags.get(LE));
            if !flags.contains(elf::SHF_ALLOC) {
                if kind == elf::SHT_GROUP && self.groups.is_some() {
                    stored_bytes += self.keep_first_group(object, section, index, placements)?;
                    if stored_bytes > object.bytes.len() {
                        break;
                    }
                } else if flags.contains(elf::SHF_EXECINSTR) {
                    refuse_executable_stack(object, section)?;
                }
                continue;
            }
            let placement = &mut placements[index];
            if placement.part == Part::Discarded {
                continue;
            }
            let mut part = part_for(object, section)?;
            let mut extent = extent_of(object, section)?;
            let mut group = None;
            let name = object.section_name_onward(section);
            match name {
                // `.text`, `.rodata` and `.bss`, with whatever suffix.
                [b'.', b't', b'e', ..] | [b'.', b'r' | b'b', ..] => {}
                [b'.', b'd', b'a', ..] => {
                    if part == Part::Data && is_read_only_once_relocated(name) {
                        part = Part::ReadOnly;
                    }
                }
                _ if name.starts_with(b".eh_frame\0") && matches!(part, Part::ReadOnly | Part::Data) => {
                    // Padding between two tables would read as the terminator.
                    (part, placement.describes_frames, extent.align) = (Part::EhFrame, true, 4);
                }
                _ if name.starts_with(b".gcc_except_table") => placement.describes_frames = true,
                // libitm would abort at the first indirect call in a transaction.
                _ if name.starts_with(b".tm_clone_table\0") && extent.size > 0 => {
                    return Err(object
                        .error("transactional memory is not supported; compile without -fgnu-tm")
                        .into_unsupported());
                }
                // Nothing would find it, and it names discarded code.
                _ if name.starts_with(b".sframe\0") => continue,
                _ => {
                    self.objects.has_stack_maps |=
                        name.starts_with(b".llvm_stackmaps\0") || name.starts_with(b".wasmtime.stackmap\0");
                    group = Group::of(object, section, name);
                }
            }
            if !part.is_loaded() {
                continue;
            }
            if kind != elf::SHT_NOBITS {
                placement.bytes = object.contents(section)?;
                stored_bytes += placement.bytes.len();
            }
            placement.part = part;
            match group {
                None => placement.offset = self.objects.parts[part].append(extent),
                Some(group) => {
                    self.objects.gathered.push(Gathered {
                        group,
                        unit: self.objects.units.len(),
                        section: index,
                        extent,
                    });
                }
            }
        }
        if stored_bytes > object.bytes.len() {
            return Err(object.error("its sections overlap"));
        }
        Ok(placements)
    }

    /// Discards the group's members if its signature has been seen. Gives the group's size.
    #[inline(never)]
    fn keep_first_group(
        &mut self,
        object: &Object<'a>,
        group: &SectionHeader,
        index: usize,
        placements: &mut [SectionPlacement<'a>],
    ) -> Result<usize> {
        let Some(kept) = &mut self.groups else { return Ok(0) };
        let words: &[U32<LE>] = object.table(group)?;
        let Some((flags, members)) = words.split_first() else { return Ok(0) };
        if flags.get(LE) & elf::GRP_COMDAT.0 == 0 {
            return Ok(0);
        }
        let signature = Name::new(object.name_of(group.sh_info.get(LE) as usize)?);
        match kept.entry(signature.hash, |&kept| kept == signature.bytes, |kept| Name::new(kept).hash) {
            Entry::Vacant(vacant) => _ = vacant.insert(signature.bytes),
            Entry::Occupied(_) => {
                for member in members {
                    // The gABI puts a group before its members.
                    let placement = placements
                        .get_mut(member.get(LE) as usize)
                        .filter(|_| member.get(LE) as usize > index);
                    placement.ok_or_else(|| object.section_error(group, "has a member out of place"))?.part =
                        Part::Discarded;
                }
            }
        }
        Ok(size_of_val(words))
    }
}

#[cold]
fn refuse_executable_stack(object: &Object<'_>, section: &SectionHeader) -> Result<()> {
    if object.section_name(section) != b".note.GNU-stack" {
        return Ok(());
    }
    Err(object.error(
        "the object needs an executable stack, which jitcore never grants; do not take the address of a nested \
         function, or assemble with --noexecstack",
    ).into_unsupported())
}

/// The part that a section's type and flags ask for.
#[inline(always)]
fn part_for(object: &Object<'_>, section: &SectionHeader) -> Result<Part> {
    let flags = section.sh_flags.get(LE);
    let is_zero = section.sh_type.get(LE) == elf::SHT_NOBITS;
    let is_code = flags.contains(elf::SHF_EXECINSTR);
    if flags.intersects(elf::SHF_EXCLUDE | elf::SHF_COMPRESSED | elf::SHF_TLS)
        || is_code && flags.contains(elf::SHF_WRITE)
    {
        return rare_part_for(object, section);
    }
    Ok(if is_zero {
        if flags.contains(SHF_X86_64_LARGE) { Part::LargeBss } else { Part::Bss }
    } else if is_code {
        Part::Code
    } else if flags.contains(elf::SHF_WRITE) {
        Part::Data
    } else {
        Part::ReadOnly
    })
}

#[cold]
fn rare_part_for(object: &Object<'_>, section: &SectionHeader) -> Result<Part> {
    let flags = section.sh_flags.get(LE);
    if flags.contains(elf::SHF_EXCLUDE) {
        Ok(Part::Unloaded)
    } else if flags.contains(elf::SHF_COMPRESSED) {
        Err(object.section_error(section, "is both loaded and compressed"))
    } else if flags.contains(elf::SHF_WRITE | elf::SHF_EXECINSTR) {
        Err(object
            .section_error(section, "is both writable and executable; put the data in its own section")
            .into_unsupported())
    } else {
        Ok(if section.sh_type.get(LE) == elf::SHT_NOBITS { Part::ThreadBss } else { Part::ThreadData })
    }
}

#[inline]
fn is_read_only_once_relocated(name: &[u8]) -> bool {
    matches!(name.strip_prefix(b".data.rel.ro"), Some([0 | b'.', ..]))
}

#[inline(always)]
fn extent_of(object: &Object<'_>, section: &SectionHeader) -> Result<Extent> {
    let align = section.sh_addralign.get(LE).max(1);
    if align & (align - 1) != 0 || align > limits::ALIGNMENT {
        return Err(bad_alignment(object, section, align));
    }
    Ok(Extent { size: section.sh_size.get(LE), align })
}

#[cold]
fn bad_alignment(object: &Object<'_>, section: &SectionHeader, align: u64) -> Error {
    if align.is_power_of_two() {
        Error::past_limit(format_args!("an alignment in {}", object.label), align, limits::ALIGNMENT)
    } else {
        object.section_error(section, "has an alignment that is not a power of two")
    }
}
