//! What a program or a shared library says in place of an object's relocations.
//!
//! The linker has turned most relocations into plain numbers. Operands that count from their instruction are still
//! followed. Any other number may be an offset within the data, so the data's layout counts; where the file has a
//! fixed address or code in the large model, every address does.

mod frames;
mod interface;
mod relocations;
mod stubs;
mod types;
mod vtables;

use foldhash::HashMap;
use jitcore_base::error::Result;
use jitcore_base::sort::Arrange;
use jitcore_link::input;
use object::{LittleEndian as LE, elf};

use self::stubs::{Slot, holds_stubs};
use super::{Header, Reader};
use crate::disasm::cpu;
use crate::disasm::unit::{Content, Order, Section, Target};

pub struct Linked<'r, 'a> {
    reader: &'r mut Reader<'a>,
    header: &'a Header,
    /// The start and index of each section that has an address, in order.
    places: Vec<(u64, u32)>,
    /// What each of the loader's symbols stands for.
    symbols: Vec<Target>,
    /// What the loader puts at each address.
    pointers: HashMap<u64, Target>,
    /// Those of them that lie in no section that is compared.
    slots: Vec<Slot>,
    /// Whether a plain number may stand for any address.
    is_pinned: bool,
    facts: Vec<(String, Option<Target>)>,
}

impl<'r, 'a> Linked<'r, 'a> {
    pub fn read(reader: &'r mut Reader<'a>, header: &'a Header) -> Result<()> {
        let (places, symbols, pointers, slots, facts) = Default::default();
        let is_large = |section: &Section<'_>| {
            section.content == Content::Code && cpu::counts_from_got(reader.draft.cpu, section.bytes)
        };
        let is_pinned = header.e_type.get(LE) == elf::ET_EXEC || reader.draft.sections.iter().any(is_large);
        let mut linked = Self { reader, header, places, symbols, pointers, slots, is_pinned, facts };
        linked.place_sections();
        linked.read_interface()?;
        linked.read_relocations()?;
        linked.read_stubs()?;
        linked.read_frames()?;
        linked.read_vtables()?;
        linked.find_types();
        linked.reader.draft.add_facts(b"(file)", linked.facts);
        Ok(())
    }

    fn place_sections(&mut self) {
        let sections = self.reader.object.sections.iter().zip(&mut self.reader.draft.sections);
        for (index, (header, section)) in
            (0..).zip(sections).filter(|(_, pair)| pair.1.content != Content::Ignored)
        {
            section.order = match section.content {
                _ if self.is_pinned => Order::Addresses,
                Content::Code | Content::Slots => Order::Free,
                _ if self.reader.object.section_name(header) == b".gcc_except_table" => Order::Free,
                _ => Order::Offsets,
            };
            // The zeros of each thread's storage take no addresses in the file.
            let is_absent = header.sh_flags.get(LE).contains(elf::SHF_TLS) && section.bytes.is_empty();
            if section.size > 0 && !is_absent {
                section.address = Some(header.sh_addr.get(LE));
                self.places.push((header.sh_addr.get(LE), index));
            }
        }
        self.places.arrange_by(|&place| place);
    }

    /// The section that holds `address` or ends there, and the offset in it.
    fn locate(&self, address: u64) -> Option<(u32, u64)> {
        let &(start, index) =
            self.places[..self.places.partition_point(|place| place.0 <= address)].last()?;
        (address - start <= self.reader.draft.sections[index as usize].size)
            .then_some((index, address - start))
    }

    fn target(&self, address: u64) -> Target {
        self.locate(address).map_or(Target::absolute(address), |(index, at)| Target::in_section(index, at))
    }
}

/// What a section holds, given what it would in an object. The linker's own tables are read for what they mean.
pub fn content(header: &input::SectionHeader, name: &[u8], in_object: Content) -> Content {
    let is_for_loader = matches!(
        header.sh_type.get(LE),
        elf::SHT_DYNAMIC
            | elf::SHT_DYNSYM
            | elf::SHT_STRTAB
            | elf::SHT_HASH
            | elf::SHT_GNU_HASH
            | elf::SHT_GNU_VERSYM
            | elf::SHT_GNU_VERDEF
            | elf::SHT_GNU_VERNEED
            | elf::SHT_RELA
            | elf::SHT_RELR
    );
    match (name, in_object) {
        (b".got.plt" | b".eh_frame_hdr" | b".relro_padding", _) => Content::Ignored,
        _ if is_for_loader || holds_stubs(name) => Content::Ignored,
        (b".got", _) => Content::Slots,
        (_, Content::Records(_) | Content::Strings(_)) => Content::Pool,
        _ => in_object,
    }
}
