//! ELF relocatable objects.

use std::borrow::Cow;

use foldhash::HashMap;
use object::{LittleEndian as LE, elf};

use super::elf_relocations::describe;
use crate::disasm::cpu::Cpu;
use crate::disasm::unit::{Attachment, Content, Definition, Draft, NameId, Origin, Section, Site, Target};
use crate::error::{Error, Result};
use crate::input::{self, Home, Label, NameBudget, Object, Rela, Room};

/// The most memory that a section or a symbol takes in a draft.
const ENTRY_BYTES: usize = 256;

pub fn read<'a>(bytes: &'a [u8], label: Label<'a>) -> Result<Draft<'a>> {
    let (cpu, machine) = match bytes.get(18..20) {
        Some([183, 0]) => (Cpu::AArch64, elf::EM_AARCH64),
        Some([62, 0]) | None => (Cpu::X86_64, elf::EM_X86_64),
        _ => {
            return Err(Error::input(label, "the object is for a CPU other than x86-64, AArch64 and wasm32"));
        }
    };
    let object = Object::parse(bytes, label, machine)?;
    let (names, mut room) = (NameBudget::new(label, bytes), Room::default());
    room.take((object.sections.len() + object.symbols.len()) * ENTRY_BYTES)?;
    let mut reader =
        Reader { object, draft: Draft::new(cpu), targets: Vec::new(), bytes_left: bytes.len(), names, room };
    reader.read_sections()?;
    reader.read_symbols()?;
    for section in object.sections {
        if matches!(section.sh_type.get(LE), elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL) {
            reader.read_relocations(section)?;
        }
    }
    Ok(reader.draft)
}

struct Reader<'a> {
    object: Object<'a>,
    /// Its first sections have the object's indices.
    draft: Draft<'a>,
    /// What each symbol stands for.
    targets: Vec<Target>,
    /// Sections that overlap could make far more work than the file's size.
    bytes_left: usize,
    /// A section's name is read again for each of its symbols.
    names: NameBudget<'a>,
    room: Room,
}

impl<'a> Reader<'a> {
    fn contents(&mut self, section: &input::Section) -> Result<&'a [u8]> {
        let bytes = self.object.contents(section)?;
        self.bytes_left = (self.bytes_left.checked_sub(bytes.len()))
            .ok_or_else(|| self.object.section_error(section, "overlaps another"))?;
        Ok(bytes)
    }

    fn read_sections(&mut self) -> Result<()> {
        for header in self.object.sections {
            let name = self.object.section_name(header);
            let content = content(header, name);
            let is_stored = header.sh_type.get(LE) != elf::SHT_NOBITS;
            let bytes = if is_stored && content != Content::Ignored { self.contents(header)? } else { &[] };
            if name == b".comment" && self.draft.cpu == Cpu::AArch64 {
                self.draft.has_anchors |= memchr::memmem::find(self.contents(header)?, b"GCC").is_some();
            }
            let name = self.draft.add_name(name);
            self.draft.sections.push(Section {
                name,
                content,
                bytes,
                size: header.sh_size.get(LE),
                ..Section::default()
            });
        }
        Ok(())
    }

    fn read_symbols(&mut self) -> Result<()> {
        let object = self.object;
        let mut spellings = HashMap::default();
        let mut mappings = Vec::new();
        for (index, symbol) in object.symbols.iter().enumerate() {
            let (name, value, size) =
                (object.symbol_name(symbol)?, symbol.st_value.get(LE), symbol.st_size.get(LE));
            let (kind, is_local) = (symbol.st_type(), symbol.st_bind() == elf::STB_LOCAL);
            let home = object.home(index, symbol)?;
            if name == b"__gnu_lto_slim" {
                return Err(
                    object.error("the object holds only GCC's link-time IR; compile it without -flto")
                );
            }
            self.targets.push(match home {
                _ if index == 0 => Target::absolute(0),
                Home::Section(section) if kind == elf::STT_SECTION => Target::in_section(section, value),
                Home::Section(section) if is_local && kind != elf::STT_GNU_IFUNC => {
                    Target::label(section, value)
                }
                Home::Absolute if is_local => Target::absolute(value),
                _ => self.draft.named(name),
            });
            let section = match home {
                Home::Section(section) if kind != elf::STT_SECTION => section,
                Home::Common | Home::Absolute if !is_local => {
                    let name = self.draft.add_name(name);
                    let section = self.draft.add_item(name, &[]);
                    let text = if home == Home::Common {
                        format!(".comm {size}")
                    } else {
                        format!(".set {value:#x}")
                    };
                    self.draft.attachments.push(Attachment {
                        section,
                        start: 0,
                        text: text.into(),
                        target: None,
                    });
                    continue;
                }
                _ => continue,
            };
            let Section { content, size: section_size, .. } = self.draft.sections[section as usize];
            let is_label = is_local && kind == elf::STT_NOTYPE && size == 0;
            if is_label && matches!(name, [b'$', b'd' | b'x'] | [b'$', b'd' | b'x', b'.', ..]) {
                mappings.push((section, value, name[1] == b'd'));
                continue;
            }
            let is_named_label =
                !name.starts_with(b".L") && matches!(content, Content::Code | Content::Variables);
            if content == Content::Ignored || is_label && !is_named_label {
                continue;
            }
            if value.checked_add(size).is_none_or(|end| end > section_size) {
                return Err(object.error(format_args!(
                    "symbol '{}' runs past the end of its section",
                    crate::text::symbol(name)
                )));
            }
            self.names.spend(self.draft.names[self.draft.sections[section as usize].name as usize].len())?;
            let properties =
                if is_label { Draft::NO_NAME } else { self.properties(symbol, section, &mut spellings) };
            let (name, is_code) =
                (self.draft.add_name(name), content == Content::Code && kind != elf::STT_OBJECT);
            let size = Some(size).filter(|&size| size > 0);
            self.draft.definitions.push(Definition {
                name,
                section,
                start: value,
                size,
                is_code,
                is_local,
                properties,
            });
        }
        mappings.sort_unstable();
        for (index, &(section, start, _)) in mappings.iter().enumerate().filter(|(_, mapping)| mapping.2) {
            let end =
                mappings.get(index + 1).filter(|next| next.0 == section).map_or(u64::MAX, |next| next.1);
            self.draft.sections[section as usize].data.push(start..end);
        }
        Ok(())
    }

    fn properties(
        &mut self,
        symbol: &input::Symbol,
        section: u32,
        known: &mut HashMap<[&'a [u8]; 5], NameId>,
    ) -> NameId {
        const ORDINARY: [&str; 9] =
            [".text", ".data", ".bss", ".rodata", ".tdata", ".tbss", ".ltext", ".ldata", ".lbss"];
        let name = self.object.section_name(&self.object.sections[section as usize]);
        let is_ordinary = ORDINARY.iter().any(|prefix| name.starts_with(prefix.as_bytes()));
        let binding = match symbol.st_bind() {
            elf::STB_LOCAL => ".local",
            elf::STB_GLOBAL => ".global",
            elf::STB_WEAK => ".weak",
            _ => ".unique",
        };
        let visibility = match symbol.st_visibility() {
            elf::STV_DEFAULT => "",
            elf::STV_PROTECTED => " protected",
            _ => " hidden",
        };
        let kind = match symbol.st_type() {
            elf::STT_GNU_IFUNC => " indirect",
            elf::STT_TLS => " thread-local",
            _ if self.draft.sections[section as usize].content == Content::Variables => " writable",
            _ => "",
        };
        let (place, name): (&[u8], &[u8]) = if is_ordinary { (b"", b"") } else { (b" in ", name) };
        let words = [binding.as_bytes(), visibility.as_bytes(), kind.as_bytes(), place, name];
        *known.entry(words).or_insert_with(|| self.draft.add_name(words.concat()))
    }

    fn read_relocations(&mut self, table: &input::Section) -> Result<()> {
        let (object, index) = (self.object, table.sh_info.get(LE));
        let header = object.section(index)?;
        let (name, content) = (object.section_name(header), self.draft.sections[index as usize].content);
        if content == Content::Ignored && name != b".eh_frame" {
            return Ok(());
        }
        self.contents(table)?;
        let entries: Cow<'_, [Rela]> = if table.sh_type.get(LE) == elf::SHT_RELA {
            object.table(table)?.into()
        } else if let (entries, false) = object.widen_relocations(table, &mut self.room)? {
            entries.into()
        } else {
            return Err(object
                .section_error(table, "keeps its addends in the code, which no compiler for this CPU does"));
        };
        let holds_tables =
            [".rodata", ".lrodata", ".data.rel.ro"].iter().any(|prefix| name.starts_with(prefix.as_bytes()));
        let relative = match content {
            Content::Code => Origin::NextInstruction,
            _ if holds_tables => Origin::Table,
            _ => Origin::None,
        };
        let stored = object.contents(header)?;
        self.room.take(2 * entries.len() * size_of::<Site>())?;
        let mut sites = Vec::with_capacity(entries.len());
        for entry in entries.iter().filter(|entry| entry.r_type(LE, false).0 != 0) {
            let (offset, symbol, kind) =
                (entry.r_offset.get(LE), entry.r_sym(LE, false) as usize, entry.r_type(LE, false));
            let described = describe(self.draft.cpu, kind);
            let target = self
                .targets
                .get(symbol)
                .filter(|_| offset.saturating_add(described.size.max(1).into()) <= stored.len() as u64);
            let mut target = *target.ok_or_else(|| {
                object.section_error(table, "has an entry whose place or symbol does not exist")
            })?;
            if content == Content::Ignored
                && let Home::Section(section) = object.home(symbol, &object.symbols[symbol])?
                && self.draft.sections[section as usize].content == Content::Code
            {
                target = Target::in_section(section, object.symbols[symbol].st_value.get(LE));
            }
            sites.push(Site {
                offset,
                size: described.size,
                kind: kind.0,
                origin: if described.is_relative { relative } else { Origin::None },
                is_direct: described.may_be_resolved && target.anchor().is_some(),
                target: target.plus(entry.r_addend.get(LE)),
            });
        }
        match content {
            Content::Ignored => self.attach_exception_tables(stored, sites),
            _ => self.draft.sections[index as usize].sites.append(&mut sites),
        }
        Ok(())
    }

    /// Two functions with the same code may catch different exceptions. A frame description's first relocation is
    /// its function and a second is its exception table; one in the common entry is the personality routine.
    fn attach_exception_tables(&mut self, frames: &[u8], mut sites: Vec<Site>) {
        sites.sort_by_key(|site| site.offset);
        let word = |at: usize| frames.get(at..)?.first_chunk().map(|&word| u32::from_le_bytes(word) as usize);
        let record = |start: usize| {
            let end = start + 4 + word(start)?;
            let before = |end: usize| sites.partition_point(|site| site.offset < end as u64);
            Some((end, &sites[before(start)..before(end)]))
        };
        let mut start = 0;
        while let Some((end, own)) = record(start) {
            let common = word(start + 4).and_then(|distance| record((start + 4).checked_sub(distance)?));
            if let [function, table] = own
                && let Some((section, at, beyond)) = function.target.anchor()
            {
                let personality =
                    common.and_then(|(_, sites)| sites.first()).map(|site| (".personality", site));
                for (text, site) in personality.into_iter().chain([(".exceptions", table)]) {
                    let start = at.wrapping_add_signed(beyond);
                    self.draft.attachments.push(Attachment {
                        section,
                        start,
                        text: text.into(),
                        target: Some(site.target),
                    });
                }
            }
            start = end;
        }
    }
}

fn content(header: &input::Section, name: &[u8]) -> Content {
    let has = |flag| header.sh_flags.get(LE).contains(flag);
    let (kind, entry_size) = (header.sh_type.get(LE), header.sh_entsize.get(LE));
    if !has(elf::SHF_ALLOC) || kind == elf::SHT_NOTE || matches!(name, b".eh_frame" | b".sframe") {
        Content::Ignored
    } else if kind == elf::SHT_NOBITS {
        Content::Variables
    } else if has(elf::SHF_EXECINSTR) {
        Content::Code
    } else if has(elf::SHF_WRITE)
        && !name.starts_with(b".data.rel.ro")
        && !name.starts_with(b".gcc_except_table")
    {
        Content::Variables
    } else if !has(elf::SHF_MERGE) || !(1..=u16::MAX.into()).contains(&entry_size) {
        Content::Pool
    } else if has(elf::SHF_STRINGS) {
        Content::Strings(entry_size)
    } else {
        Content::Records(entry_size)
    }
}
