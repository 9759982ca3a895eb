//! ELF objects, programs and shared libraries.

mod kinds;
mod linked;
mod properties;
mod relocations;
pub mod source;
mod unwind_rules;

use foldhash::HashMap;
use jitcore_base::error::{Error, Result};
use jitcore_base::room::Room;
use jitcore_base::sort::Arrange;
use jitcore_link::input::{self, Home, Label, NameBudget, Object};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, elf};

use self::linked::Linked;
use self::properties::{content, is_ordinary, words};
use crate::disasm::cpu::Cpu;
use crate::disasm::unit::{Anchors, Content, Definition, Draft, NameId, Order, Section, Target};

/// The most memory that a section or a symbol takes in a draft.
const ENTRY_BYTES: usize = 256;

type Header = elf::FileHeader64<LE>;

/// The header, if `bytes` start a program or a shared library for a known CPU.
pub fn linked_header(bytes: &[u8]) -> Option<&Header> {
    let (header, _) = object::from_bytes::<Header>(bytes).ok()?;
    let is_known = header.is_supported()
        && header.is_little_endian()
        && matches!(header.e_machine.get(LE), elf::EM_X86_64 | elf::EM_AARCH64);
    (is_known && matches!(header.e_type.get(LE), elf::ET_EXEC | elf::ET_DYN)).then_some(header)
}

pub fn read<'a>(bytes: &'a [u8], label: Label<'a>, keeps_unwind_rules: bool) -> Result<Draft<'a>> {
    let (cpu, machine) = match bytes.get(18..20) {
        Some([183, 0]) => (Cpu::AArch64, elf::EM_AARCH64),
        Some([62, 0]) | None => (Cpu::X86_64, elf::EM_X86_64),
        _ => {
            return Err(Error::input(label, "the object is for a CPU other than x86-64, AArch64 and wasm32")
                .into_unsupported());
        }
    };
    let linked = linked_header(bytes);
    let object = match linked {
        Some(header) => with_any_symbols(Object::with_header(header, bytes, label)?)?,
        None => Object::parse(bytes, label, machine)?,
    };
    let (names, mut room) = (NameBudget::new(label, bytes), Room::default());
    room.take((object.sections.len() + object.symbols.len()) * ENTRY_BYTES)?;
    let mut reader = Reader {
        object,
        is_linked: linked.is_some(),
        keeps_unwind_rules,
        draft: Draft::new(cpu),
        targets: Vec::new(),
        bytes_left: bytes.len(),
        names,
        room,
    };
    reader.read_sections()?;
    reader.read_symbols()?;
    if let Some(header) = linked {
        Linked::read(&mut reader, header)?;
        return Ok(reader.draft);
    }
    reader.read_groups()?;
    for section in object.sections {
        if matches!(section.sh_type.get(LE), elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL) {
            reader.read_relocations(section)?;
        }
    }
    Ok(reader.draft)
}

/// A stripped file keeps only the loader's symbols.
fn with_any_symbols(mut object: Object<'_>) -> Result<Object<'_>> {
    let table = object.sections.iter().find(|section| section.sh_type.get(LE) == elf::SHT_DYNSYM);
    if let Some(table) = table.filter(|_| object.symbols.is_empty()) {
        object.symbols = object.table(table)?;
        object.symbol_names = object.contents(object.section(table.sh_link.get(LE))?)?;
    }
    Ok(object)
}

struct Reader<'a> {
    object: Object<'a>,
    is_linked: bool,
    keeps_unwind_rules: bool,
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
    fn contents(&mut self, section: &input::SectionHeader) -> Result<&'a [u8]> {
        let bytes = self.object.contents(section)?;
        self.bytes_left = (self.bytes_left.checked_sub(bytes.len()))
            .ok_or_else(|| self.object.section_error(section, "overlaps another"))?;
        Ok(bytes)
    }

    fn read_sections(&mut self) -> Result<()> {
        self.draft.sections.reserve(self.object.sections.len());
        self.draft.names.reserve(self.object.sections.len() + self.object.symbols.len());
        for header in self.object.sections {
            let name = self.object.section_name(header);
            let content = content(header, name);
            let content = if self.is_linked { linked::content(header, name, content) } else { content };
            let is_stored = header.sh_type.get(LE) != elf::SHT_NOBITS;
            let bytes = if is_stored && content != Content::Ignored { self.contents(header)? } else { &[] };
            self.draft.is_signed |= name == b".comment";
            if name == b".comment"
                && self.draft.cpu == Cpu::AArch64
                && self.draft.anchors != Anchors::Anywhere
            {
                let is_gcc = memchr::memmem::find(self.contents(header)?, b"GCC").is_some();
                self.draft.anchors = if is_gcc { Anchors::Anywhere } else { Anchors::InVariables };
            }
            let is_set = !matches!(content, Content::Code | Content::Ignored) && !is_ordinary(name);
            let name = self.draft.add_name(name);
            self.draft.sections.push(Section {
                name,
                content,
                bytes,
                size: header.sh_size.get(LE),
                alignment: header.sh_addralign.get(LE),
                order: if is_set { Order::Symbols } else { Order::Free },
                ..Section::default()
            });
        }
        Ok(())
    }

    fn read_symbols(&mut self) -> Result<()> {
        let object = self.object;
        let mut spellings = HashMap::default();
        let mut mappings = Vec::new();
        let is_thread_local =
            |section: &&input::SectionHeader| section.sh_flags.get(LE).contains(elf::SHF_TLS);
        let thread_start =
            object.sections.iter().find(is_thread_local).map_or(0, |section| section.sh_addr.get(LE));
        for (index, symbol) in object.symbols.iter().enumerate() {
            let (name, mut value, size) =
                (object.symbol_name(symbol)?, symbol.st_value.get(LE), symbol.st_size.get(LE));
            let (kind, is_local) = (symbol.st_type(), symbol.st_bind() == elf::STB_LOCAL);
            let home = object.home(index, symbol)?;
            if self.is_linked {
                self.names.spend(name.len())?;
            }
            if let (true, Home::Section(section)) = (self.is_linked, home) {
                let section = &object.sections[section as usize];
                let origin = if kind == elf::STT_TLS { thread_start } else { 0 };
                value = value.wrapping_add(origin).wrapping_sub(section.sh_addr.get(LE));
                // The linker's own marks, such as `_end`, define nothing.
                if size == 0 && value >= section.sh_size.get(LE) {
                    continue;
                }
            }
            if name == b"__gnu_lto_slim" {
                return Err(object
                    .error("the object holds only GCC's link-time IR; compile it without -flto")
                    .into_unsupported());
            }
            self.targets.push(match home {
                _ if index == 0 => Target::absolute(0),
                Home::Section(section) if kind == elf::STT_SECTION => Target::in_section(section, value),
                Home::Section(section) if is_local && kind != elf::STT_GNU_IFUNC => {
                    Target::label(section, value)
                }
                Home::Absolute if is_local => Target::absolute(value),
                Home::Undefined => {
                    let is_hidden = symbol.st_visibility() != elf::STV_DEFAULT;
                    self.draft.imported(name, symbol.st_bind() == elf::STB_WEAK, is_hidden)
                }
                _ => self.draft.named(name),
            });
            let section = match home {
                Home::Section(section) if kind != elf::STT_SECTION => section,
                Home::Common | Home::Absolute if !is_local => {
                    let words = words(symbol, false).concat();
                    let text = if home == Home::Common {
                        format!(".comm {size}")
                    } else {
                        format!(".set {value:#x}")
                    };
                    self.draft.add_facts(name, vec![(text, None), (words, None)]);
                    continue;
                }
                _ => continue,
            };
            let Section { content, size: section_size, .. } = self.draft.sections[section as usize];
            let is_label = is_local && kind == elf::STT_NOTYPE && size == 0;
            if is_local && size == 0 && matches!(name, [b'$', b'd' | b'x'] | [b'$', b'd' | b'x', b'.', ..]) {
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
                    jitcore_base::demangle::symbol(name)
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
        mappings.arrange_by(|&mapping| mapping);
        for (index, &(section, start, _)) in mappings.iter().enumerate().filter(|(_, mapping)| mapping.2) {
            let end =
                mappings.get(index + 1).filter(|next| next.0 == section).map_or(u64::MAX, |next| next.1);
            self.draft.sections[section as usize].data.push(start..end);
        }
        Ok(())
    }

    /// Of the groups that share a key, a linker keeps one. So the key decides which definitions stand or fall together.
    fn read_groups(&mut self) -> Result<()> {
        let object = self.object;
        for group in object.sections.iter().filter(|section| section.sh_type.get(LE) == elf::SHT_GROUP) {
            let mut words = self.contents(group)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            if words.next().is_some_and(|flags| flags & 1 != 0) {
                let key = self.draft.named(object.name_of(group.sh_info.get(LE) as usize)?);
                for member in words {
                    if let Some(section) = self.draft.sections.get_mut(member as usize) {
                        section.group = Some(key);
                    }
                }
            }
        }
        Ok(())
    }

    fn properties(
        &mut self,
        symbol: &input::Symbol,
        section: u32,
        known: &mut HashMap<(u8, u8, bool, Option<u32>), NameId>,
    ) -> NameId {
        let name = self.object.section_name(&self.object.sections[section as usize]);
        let is_writable = self.object.sections[section as usize].sh_flags.get(LE).contains(elf::SHF_WRITE)
            && !matches!(self.draft.sections[section as usize].content, Content::Pool | Content::Slots);
        let home = (!is_ordinary(name)).then_some(section);
        *known.entry((symbol.st_info.0, symbol.st_other.0, is_writable, home)).or_insert_with(|| {
            let mut text = words(symbol, is_writable).concat().into_bytes();
            text.extend(home.map(|_| [b" in ", name].concat()).unwrap_or_default());
            self.draft.add_name(text)
        })
    }
}
