//! What a program or a shared library says in place of an object's relocations.
//!
//! The linker has turned most relocations into plain numbers. Operands that count from their instruction are still
//! followed. Any other number may be an offset within the data, so the data's layout counts; where the file has a
//! fixed address, every address does.

mod frames;

use foldhash::HashMap;
use object::read::elf::{FileHeader, SectionHeader, Sym, SymbolTable, VersionTable};
use object::{LittleEndian as LE, SymbolIndex, elf};

use super::kinds::{describe, dynamic_kinds};
use super::{Header, Reader};
use crate::disasm::cpu;
use crate::disasm::sort::Arrange;
use crate::disasm::unit::{Attachment, Content, Order, Origin, Site, Target};
use crate::error::Result;
use crate::input::{self, Rela};
use crate::text::printable;

pub struct Linked<'r, 'a> {
    reader: &'r mut Reader<'a>,
    header: &'a Header,
    /// The start and index of each section that has an address, in order.
    places: Vec<(u64, u32)>,
    /// What each of the loader's symbols stands for.
    symbols: Vec<Target>,
    /// What the loader puts at each address in a section that is not compared.
    slots: HashMap<u64, Target>,
    facts: Vec<(String, Option<Target>)>,
}

impl<'r, 'a> Linked<'r, 'a> {
    pub fn read(reader: &'r mut Reader<'a>, header: &'a Header) -> Result<()> {
        let (places, symbols, slots, facts) = Default::default();
        let mut linked = Self { reader, header, places, symbols, slots, facts };
        linked.place_sections();
        linked.read_interface()?;
        for section in linked.reader.object.sections {
            linked.read_relocations(section)?;
        }
        linked.read_stubs()?;
        linked.read_frames()?;
        linked.reader.draft.add_facts(b"(file)", linked.facts);
        Ok(())
    }

    fn is_fixed(&self) -> bool {
        self.header.e_type.get(LE) == elf::ET_EXEC
    }

    fn place_sections(&mut self) {
        let is_fixed = self.is_fixed();
        let sections = self.reader.object.sections.iter().zip(&mut self.reader.draft.sections);
        for (index, (header, section)) in
            (0..).zip(sections).filter(|(_, pair)| pair.1.content != Content::Ignored)
        {
            section.order = match section.content {
                _ if is_fixed => Order::Addresses,
                Content::Code => Order::Free,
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

    /// Notes what the loader is told: the entry, the libraries and flags, and the symbols with their versions.
    fn read_interface(&mut self) -> Result<()> {
        let object = self.reader.object;
        let damaged =
            |cause| object.error(format_args!("the loader's tables are truncated or damaged: {cause}"));
        let entry = self.header.e_entry.get(LE);
        self.facts.push((".entry".into(), (entry != 0).then(|| self.target(entry))));
        for segment in self.header.program_headers(LE, object.bytes).map_err(damaged)? {
            if let kind @ (elf::PT_GNU_STACK | elf::PT_GNU_RELRO) = segment.p_type.get(LE) {
                self.facts.push((format!(".segment {:#x}, {:#x}", kind.0, segment.p_flags.get(LE).0), None));
            }
        }
        let sections = self.header.sections(LE, object.bytes).map_err(damaged)?;
        let table = sections.dynamic_table(LE, object.bytes).map_err(damaged)?;
        for entry in table.iter() {
            let text = format!(".dynamic {:#x},", entry.tag.0);
            let fact = match entry.tag {
                elf::DT_INIT | elf::DT_FINI => (text, Some(self.target(entry.val))),
                elf::DT_FLAGS | elf::DT_FLAGS_1 | elf::DT_SYMBOLIC | elf::DT_BIND_NOW => {
                    (format!("{text} {:#x}", entry.val), None)
                }
                _ if entry.is_string() => {
                    let name = table.string(entry).map_err(damaged)?;
                    self.reader.names.spend(name.len())?;
                    (text, Some(self.reader.draft.named(name)))
                }
                _ => continue,
            };
            self.facts.push(fact);
        }
        let symbols = sections.symbols(LE, object.bytes, elf::SHT_DYNSYM).map_err(damaged)?;
        self.read_symbols(
            &symbols,
            &sections.versions(LE, object.bytes).map_err(damaged)?.unwrap_or_default(),
        )
    }

    fn read_symbols(
        &mut self,
        table: &SymbolTable<'a, Header>,
        versions: &VersionTable<'a, Header>,
    ) -> Result<()> {
        let object = self.reader.object;
        let damaged = |cause| object.error(format_args!("the loader's symbols are damaged: {cause}"));
        let mut exports = Vec::new();
        self.reader.room.take(table.len() * super::ENTRY_BYTES)?;
        for (index, symbol) in table.symbols().iter().enumerate() {
            let mut name = table.symbol_name(LE, symbol).map_err(damaged)?.to_vec();
            let version = versions.version_index(LE, SymbolIndex(index));
            if let Some(found) = versions.version(version.index()).map_err(damaged)? {
                let is_default = !version.is_hidden() && !symbol.is_undefined(LE);
                name.extend([if is_default { &b"@@"[..] } else { b"@" }, found.name()].concat());
            }
            self.reader.names.spend(name.len())?;
            if !symbol.is_undefined(LE) && symbol.st_bind() != elf::STB_LOCAL {
                let words = super::properties::words(symbol, false).concat();
                let value = symbol.st_value.get(LE);
                let target = if symbol.st_type() == elf::STT_TLS {
                    Target::absolute(value)
                } else {
                    self.target(value)
                };
                exports.push((printable(&name), words, target.exactly()));
            }
            self.symbols.push(self.reader.draft.imported(name, symbol.st_bind() == elf::STB_WEAK, false));
        }
        exports.sort_by(|a, b| a.0.cmp(&b.0));
        let export = |(name, words, target)| (format!(".export {name}, {words},"), Some(target));
        self.facts.extend(exports.into_iter().map(export));
        Ok(())
    }

    fn read_relocations(&mut self, table: &input::Section) -> Result<()> {
        let (object, kinds) = (self.reader.object, dynamic_kinds(self.reader.draft.cpu));
        let invalid = || object.section_error(table, "has an entry whose place or symbol does not exist");
        match table.sh_type.get(LE) {
            _ if !table.sh_flags.get(LE).contains(elf::SHF_ALLOC) => {}
            elf::SHT_RELA => {
                self.reader.contents(table)?;
                for entry in
                    object.table::<Rela>(table)?.iter().filter(|entry| entry.r_type(LE, false).0 != 0)
                {
                    let (kind, addend) = (entry.r_type(LE, false), entry.r_addend.get(LE));
                    let target = match entry.r_sym(LE, false) {
                        _ if kind == kinds.relative || kind == kinds.indirect => self.target(addend as u64),
                        0 => Target::absolute(addend as u64),
                        symbol => self.symbols.get(symbol as usize).ok_or_else(invalid)?.plus(addend),
                    };
                    self.add_site(entry.r_offset.get(LE), kind, target)?;
                }
            }
            elf::SHT_RELR => {
                self.reader.contents(table)?;
                for address in table.relr(LE, object.bytes).ok().flatten().ok_or_else(invalid)? {
                    let (index, at) = self.locate(address).ok_or_else(invalid)?;
                    let word = self.reader.draft.sections[index as usize].slice(at, 8).try_into();
                    let target = self.target(u64::from_le_bytes(word.map_err(|_| invalid())?));
                    self.add_site(address, kinds.relative, target)?;
                }
            }
            elf::SHT_REL
            | elf::SHT_CREL
            | elf::SHT_ANDROID_REL
            | elf::SHT_ANDROID_RELA
            | elf::SHT_ANDROID_RELR => {
                return Err(
                    object.section_error(table, "holds relocations in a form that glibc does not read")
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn add_site(&mut self, address: u64, kind: elf::RelocationType, target: Target) -> Result<()> {
        self.reader.room.take(super::ENTRY_BYTES)?;
        let size = Some(describe(self.reader.draft.cpu, kind).size).filter(|&size| size > 0).unwrap_or(8);
        self.slots.insert(address, target);
        let sections = &self.reader.draft.sections;
        let Some((index, offset)) =
            self.locate(address).filter(|&(index, at)| at < sections[index as usize].size)
        else {
            self.name_slot(address, kind, target);
            return Ok(());
        };
        let draft = &mut self.reader.draft;
        if kind == dynamic_kinds(draft.cpu).copy
            || draft.sections[index as usize].slice(offset, size.into()).is_empty()
        {
            let text = ".copy".into();
            draft.attachments.push(Attachment { section: index, start: offset, text, target: Some(target) });
        } else {
            let site = Site { offset, size, kind: kind.0, origin: Origin::None, is_direct: false, target };
            draft.sections[index as usize].sites.push(site);
        }
        Ok(())
    }

    /// Code may use a slot among the stubs' own, as for a thread-local variable's descriptor.
    fn name_slot(&mut self, address: u64, kind: elf::RelocationType, target: Target) {
        let draft = &mut self.reader.draft;
        let kinds = dynamic_kinds(draft.cpu);
        if kind != kinds.jump && kind != kinds.indirect {
            self.facts.push((format!(".slot {:#x}, {},", address % cpu::PAGE, kind.0), Some(target)));
        }
        draft.stubs.insert(address, target);
    }

    /// A call to a stub is a call to whatever the loader puts in its slot.
    fn read_stubs(&mut self) -> Result<()> {
        let object = self.reader.object;
        for section in object.sections.iter().filter(|section| holds_stubs(object.section_name(section))) {
            let bytes = self.reader.contents(section)?;
            for (stub, slot) in cpu::stubs(self.reader.draft.cpu, bytes, section.sh_addr.get(LE)) {
                let Some(&target) = self.slots.get(&slot) else { continue };
                self.reader.draft.stubs.insert(stub, target);
                if self.is_fixed() {
                    self.facts.push((format!(".stub {stub:#x},"), Some(target)));
                }
            }
        }
        Ok(())
    }
}

fn holds_stubs(name: &[u8]) -> bool {
    name.starts_with(b".plt") || name == b".iplt"
}

/// What a section holds, given what it would in an object. The linker's own tables are read for what they mean.
pub fn content(header: &input::Section, name: &[u8], in_object: Content) -> Content {
    let is_from_objects = matches!(
        header.sh_type.get(LE),
        elf::SHT_PROGBITS
            | elf::SHT_NOBITS
            | elf::SHT_INIT_ARRAY
            | elf::SHT_FINI_ARRAY
            | elf::SHT_PREINIT_ARRAY
    );
    match (name, in_object) {
        (b".got.plt" | b".eh_frame_hdr" | b".relro_padding", _) => Content::Ignored,
        _ if !is_from_objects || holds_stubs(name) => Content::Ignored,
        (b".got", _) | (_, Content::Records(_) | Content::Strings(_)) => Content::Pool,
        _ => in_object,
    }
}
