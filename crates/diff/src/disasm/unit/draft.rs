//! What a reader finds in its input.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::margins::Arrangement;
use super::pieces::Cut;
use super::{Atom, Base, NameId, Target};
use crate::disasm::cpu::Cpu;

pub struct Draft<'a> {
    pub cpu: Cpu,
    pub is_placed: bool,
    /// Whether a compiler has left its name in the file.
    pub is_signed: bool,
    /// The section and start of each function that has unwind rules. They are put in order when the draft is finished.
    pub frames: Vec<(u32, u64)>,
    /// Data that no symbol defines, but whose start is known.
    pub cuts: Vec<Cut>,
    pub names: Vec<Cow<'a, [u8]>>,
    /// For each name that is not defined here, how it is declared.
    pub linkages: Vec<Option<Linkage>>,
    pub sections: Vec<Section<'a>>,
    pub definitions: Vec<Definition>,
    pub attachments: Vec<Attachment>,
    /// What wasm's function indices stand for.
    pub functions: Vec<Target>,
    /// What wasm's type indices stand for.
    pub types: Vec<Target>,
    /// Where the stub at each address of a linked file leads.
    pub stubs: HashMap<u64, Stub>,
    pub anchors: Anchors,
}

#[derive(Clone, Copy)]
pub struct Stub {
    pub target: Target,
    /// The slot's relocation, if `target` only chooses where the stub leads.
    pub relocation: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Linkage {
    pub is_weak: bool,
    pub is_hidden: bool,
}

/// Where code may reach data by a plain offset from its neighbour.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anchors {
    None,
    /// As among the variables that LLVM merges.
    InVariables,
    /// As with GCC's section anchors.
    Anywhere,
}

/// What counts of a section's layout.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Free,
    /// Its symbols may be walked as one array.
    Symbols,
    /// Numbers with no relocation may be offsets in it.
    Offsets,
    /// Numbers with no relocation may be addresses in it.
    Addresses,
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
    /// The most that anything in it is aligned to.
    pub alignment: u64,
    pub order: Order,
    /// The key of its COMDAT group.
    pub group: Option<Target>,
    pub arrangement: Arrangement,
    /// A digest of what lies at which distance from it, if any of its code is unknown.
    pub surroundings: u64,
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
    /// A GOT. Each slot counts only through the code that uses it.
    Slots,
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
    /// Only the page is used.
    Page,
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
            is_signed: false,
            frames: Vec::new(),
            cuts: Vec::new(),
            names: vec![Cow::default()],
            linkages: Vec::new(),
            sections: Vec::new(),
            definitions: Vec::new(),
            attachments: Vec::new(),
            functions: Vec::new(),
            types: Vec::new(),
            stubs: HashMap::default(),
            anchors: Anchors::None,
        }
    }

    /// Whether a function is a compiler's work. Assembly within a compiled file stands out by having no unwind rules.
    pub fn is_compiled(&self, function: &Atom) -> bool {
        // Distributions strip the compiler's name from linked files.
        let is_linked = self.sections[function.section as usize].address.is_some();
        match self.frames.binary_search(&(function.section, function.start)) {
            Ok(_) => self.is_signed || is_linked,
            Err(_) => self.is_signed && self.frames.is_empty(),
        }
    }

    pub fn add_name(&mut self, name: impl Into<Cow<'a, [u8]>>) -> NameId {
        self.names.push(name.into());
        self.names.len() as NameId - 1
    }

    pub fn named(&mut self, name: impl Into<Cow<'a, [u8]>>) -> Target {
        Target { base: Base::Name(self.add_name(name)), offset: 0 }
    }

    /// Like `named`, for a symbol that is defined elsewhere.
    pub fn imported(&mut self, name: impl Into<Cow<'a, [u8]>>, is_weak: bool, is_hidden: bool) -> Target {
        self.linkages.resize(self.names.len(), None);
        self.linkages.push(Some(Linkage { is_weak, is_hidden }));
        self.named(name)
    }

    pub fn add_section(&mut self, name: NameId, content: Content, bytes: &'a [u8]) -> u32 {
        self.sections.push(Section {
            name,
            content,
            bytes,
            size: bytes.len() as u64,
            alignment: super::PADDING,
            ..Section::default()
        });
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

    /// Adds a data symbol that consists of `facts`, if there are any.
    pub fn add_facts(&mut self, name: &'a [u8], facts: Vec<(String, Option<Target>)>) {
        if !facts.is_empty() {
            let name = self.add_name(name);
            let section = self.add_item(name, &[]);
            let attachment =
                |(text, target): (String, _)| Attachment { section, start: 0, text: text.into(), target };
            self.attachments.extend(facts.into_iter().map(attachment));
        }
    }
}

impl<'a> Section<'a> {
    /// Empty for zero-filled data.
    pub fn slice(&self, start: u64, size: u64) -> &'a [u8] {
        self.bytes.get(start as usize..start.saturating_add(size) as usize).unwrap_or_default()
    }

    /// Whether `range` is a few zeros after a variable.
    pub fn pads_variables(&self, range: &Range<u64>) -> bool {
        let size = range.end - range.start;
        self.content == Content::Variables
            && range.start > 0
            && size < super::PADDING
            && self.sites_in(range.start, size).is_empty()
            && self.slice(range.start, size).iter().all(|&byte| byte == 0)
    }

    pub fn sites_in(&self, start: u64, size: u64) -> &[Site] {
        let before = |end| self.sites.partition_point(|site| site.offset < end);
        &self.sites[before(start)..before(start.saturating_add(size))]
    }
}
