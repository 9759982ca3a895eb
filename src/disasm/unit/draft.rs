//! What a reader finds in its input.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use super::{Base, NameId, Target, Unit, carve, identity, lines, pieces};
use crate::disasm::cpu::Cpu;
use crate::disasm::sort::Arrange;
use crate::error::{Error, Result};
use crate::input::check_room;

pub struct Draft<'a> {
    pub cpu: Cpu,
    pub is_placed: bool,
    pub names: Vec<Cow<'a, [u8]>>,
    pub sections: Vec<Section<'a>>,
    pub definitions: Vec<Definition>,
    pub attachments: Vec<Attachment>,
    /// What wasm's function indices stand for.
    pub functions: Vec<Target>,
    /// What wasm's type indices stand for.
    pub types: Vec<Target>,
    /// Whether code may reach a variable by a plain offset from a neighbour, as GCC's section anchors do.
    pub has_anchors: bool,
}

#[derive(Default)]
pub struct Section<'a> {
    pub name: NameId,
    pub content: Content,
    /// `None` unless it lies at a known address.
    pub address: Option<u64>,
    /// Empty for zero-filled data.
    pub bytes: &'a [u8],
    pub size: u64,
    /// The relocations.
    pub sites: Vec<Site>,
    /// The stretches of a code section that are known to be data, in order.
    pub data: Vec<Range<u64>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Ignored,
    Code,
    /// Constants, each of which runs from one place that is referred to up to the next.
    Pool,
    /// Constants of this size.
    Records(u64),
    /// Strings of characters of this size.
    Strings(u64),
    Variables,
}

#[derive(Clone, Copy)]
pub struct Site {
    pub offset: u64,
    /// 0 for whichever operand is there.
    pub size: u8,
    pub kind: u32,
    pub origin: Origin,
    pub is_direct: bool,
    pub target: Target,
}

/// What a relocation's addend takes for granted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    None,
    /// The value is used from the end of its instruction.
    NextInstruction,
    /// The value is used from the start of its table.
    Table,
}

/// A symbol that defines an atom.
#[derive(Clone, Copy)]
pub struct Definition {
    pub name: NameId,
    pub section: u32,
    pub start: u64,
    /// `None` if it runs up to the next symbol.
    pub size: Option<u64>,
    pub is_code: bool,
    pub is_local: bool,
    /// Its linkage and the like, as an assembler would spell them.
    pub properties: NameId,
}

/// A further fact about the atom that starts at `start`, such as its exception table.
pub struct Attachment {
    pub section: u32,
    pub start: u64,
    pub text: Cow<'static, str>,
    pub target: Option<Target>,
}

impl<'a> Draft<'a> {
    /// The name with this id is empty.
    pub const NO_NAME: NameId = 0;

    pub fn new(cpu: Cpu) -> Self {
        Self {
            cpu,
            is_placed: false,
            names: vec![Cow::default()],
            sections: Vec::new(),
            definitions: Vec::new(),
            attachments: Vec::new(),
            functions: Vec::new(),
            types: Vec::new(),
            has_anchors: false,
        }
    }

    pub fn add_name(&mut self, name: impl Into<Cow<'a, [u8]>>) -> NameId {
        self.names.push(name.into());
        self.names.len() as NameId - 1
    }

    pub fn named(&mut self, name: impl Into<Cow<'a, [u8]>>) -> Target {
        Target { base: Base::Name(self.add_name(name)), offset: 0 }
    }

    pub fn add_section(&mut self, name: NameId, content: Content, bytes: &'a [u8]) -> u32 {
        self.sections.push(Section { name, content, bytes, size: bytes.len() as u64, ..Section::default() });
        self.sections.len() as u32 - 1
    }

    /// Adds a section that is all one data symbol.
    pub fn add_item(&mut self, name: NameId, bytes: &'a [u8]) -> u32 {
        let section = self.add_section(name, Content::Variables, bytes);
        let (size, properties) = (Some(bytes.len() as u64), Self::NO_NAME);
        self.definitions.push(Definition {
            name,
            section,
            start: 0,
            size,
            is_code: false,
            is_local: false,
            properties,
        });
        section
    }

    pub fn finish(mut self, label: impl Display) -> Result<Unit<'a>> {
        check_room(self.working_bytes())?;
        for section in &mut self.sections {
            section.sites.arrange_by(|site| site.offset);
        }
        let mut carving = carve::carve(&mut self);
        let mut builder = lines::Builder::new(&self);
        builder.add_atoms(&mut carving, true);
        pieces::divide(&self, &mut carving, &builder.references);
        builder.add_atoms(&mut carving, false);
        let lines::Builder { lines, shapes, references, .. } = builder;
        let Self { cpu, is_placed, names, sections, .. } = self;
        let mut unit = Unit {
            cpu,
            is_placed,
            names,
            sections,
            atoms: carving.atoms,
            starts: Vec::new(),
            lines,
            shapes,
            references,
        };
        identity::resolve(&mut unit);
        unit.check_name_uses(label)?;
        identity::identify(&mut unit);
        for section in &mut unit.sections {
            section.sites = Vec::new();
        }
        Ok(unit)
    }

    /// About the most memory that the unit takes while it is made.
    fn working_bytes(&self) -> usize {
        const ATOM: usize = 384;
        let of_section = |section: &Section<'_>| {
            let len = section.bytes.len();
            section.sites.len() * ATOM / 2
                + match section.content {
                    Content::Code => 32 * len,
                    Content::Records(size) => 4 * len + len / size as usize * ATOM,
                    Content::Strings(_) => 4 * len + memchr::memchr_iter(0, section.bytes).count() * ATOM,
                    _ => 4 * len,
                }
        };
        (self.definitions.len() + self.attachments.len()) * 2 * ATOM
            + self.sections.iter().map(of_section).sum::<usize>()
    }
}

impl Unit<'_> {
    /// A name is hashed, compared and printed at each use, and a use takes only a few bytes of the input.
    fn check_name_uses(&self, label: impl Display) -> Result<()> {
        const PER_USE: usize = 1 << 10;
        const SPARE: usize = 32 << 20;
        if self.names.iter().all(|name| name.len() <= PER_USE) {
            return Ok(());
        }
        let referred = self.references.iter().filter_map(|reference| match reference.target.base {
            Base::Name(name) => Some(name),
            Base::Atom(atom) => Some(self.atom(atom).name),
            _ => None,
        });
        let bytes =
            referred.chain(self.atoms.iter().map(|atom| atom.name)).map(|name| self.name(name).len() as u64);
        // C++ has functions that call little else than names of many kilobytes.
        let limit = SPARE + PER_USE * (self.lines.len() + self.references.len());
        Error::check_limit(format_args!("the length of the names used in {label}"), bytes.sum(), limit as u64)
    }
}

impl<'a> Section<'a> {
    /// Empty for zero-filled data.
    pub fn slice(&self, start: u64, size: u64) -> &'a [u8] {
        self.bytes.get(start as usize..start.saturating_add(size) as usize).unwrap_or_default()
    }

    pub fn sites_in(&self, start: u64, size: u64) -> &[Site] {
        let before = |end| self.sites.partition_point(|site| site.offset < end);
        &self.sites[before(start)..before(start.saturating_add(size))]
    }
}

impl Target {
    pub fn absolute(address: u64) -> Self {
        Self { base: Base::Absolute, offset: address as i64 }
    }

    pub fn in_section(section: u32, offset: u64) -> Self {
        Self { base: Base::Section(section), offset: offset as i64 }
    }

    pub fn label(section: u32, at: u64) -> Self {
        at.try_into()
            .map_or(Self::in_section(section, at), |at| Self { base: Base::Label { section, at }, offset: 0 })
    }

    pub fn plus(self, addend: i64) -> Self {
        Self { offset: self.offset.wrapping_add(addend), ..self }
    }

    /// The place in a section that decides which atom is meant, and the distance from there.
    pub fn anchor(self) -> Option<(u32, u64, i64)> {
        match self.base {
            Base::Section(section) => Some((section, self.offset.max(0) as u64, self.offset.min(0))),
            Base::Label { section, at } => Some((section, at.into(), self.offset)),
            _ => None,
        }
    }
}
