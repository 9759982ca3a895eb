//! A host's description of one compiled function in memory.

use std::borrow::Cow;

use super::cpu::Cpu;

/// One compiled function: its code, the data that it owns, and what its compiler recorded about them.
#[derive(Clone, Debug)]
pub struct Code<'a> {
    /// What it runs on.
    pub cpu: Cpu,
    /// One hot part, at most one cold part, and any number of the others.
    pub parts: Vec<Part<'a>>,
    /// What to show in listings. It plays no part in a comparison.
    pub annotations: Vec<Annotation<'a>>,
}

/// A stretch of a function's code or data.
#[derive(Clone, Debug)]
pub struct Part<'a> {
    /// What it holds.
    pub kind: PartKind,
    /// A table's name, by which it is matched.
    pub name: &'a [u8],
    /// Where it runs or is read, which need not be where `bytes` is. Tables and wasm code have no address.
    pub address: u64,
    /// Its contents.
    pub bytes: &'a [u8],
    /// In any order.
    pub relocations: Vec<Relocation<'a>>,
}

/// What a [`Part`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    /// The main code.
    Hot,
    /// Code that was moved out of line.
    Cold,
    /// Read-only data. Each constant in it runs from one place that is referred to up to the next.
    Data,
    /// Read-only data that is all one constant.
    Constant,
    /// A side table, such as a stack map. It is compared exactly, apart from its relocations.
    Table,
}

/// A place that holds an address, or will. What the bytes there hold is ignored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Relocation<'a> {
    /// In its part: of the operand or value, or on AArch64 of the instruction.
    pub offset: u32,
    /// The bytes that a value in data takes. For an operand it may be 0.
    pub size: u8,
    /// Any number that the host chooses. It is only compared.
    pub kind: u32,
    /// Names the target, in place of `target`.
    pub symbol: Option<&'a [u8]>,
    /// An address, or any handle.
    pub target: u64,
    /// Added to the target to give the place that is meant.
    pub addend: i64,
}

/// Text for an address.
#[derive(Clone, Debug)]
pub struct Annotation<'a> {
    /// What the text is.
    pub kind: AnnotationKind,
    /// Where it applies.
    pub address: u64,
    /// A symbol's size, or 0.
    pub size: u64,
    /// The name or the note.
    pub text: Cow<'a, [u8]>,
}

/// What an [`Annotation`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AnnotationKind {
    /// Labels its address, and names the operands that lead there.
    Symbol,
    /// A comment on the instruction that holds its address.
    Note,
    /// A comment on the call that returns to its address.
    Safepoint,
}

impl<'a> Code<'a> {
    /// Code that runs at `address`.
    pub fn new(cpu: Cpu, address: u64, bytes: &'a [u8]) -> Self {
        Self { cpu, parts: Vec::new(), annotations: Vec::new() }.part(PartKind::Hot, address, bytes)
    }

    /// Adds a part that has an address.
    #[must_use]
    pub fn part(mut self, kind: PartKind, address: u64, bytes: &'a [u8]) -> Self {
        self.parts.push(Part { kind, name: &[], address, bytes, relocations: Vec::new() });
        self
    }

    /// Adds a side table.
    #[must_use]
    pub fn table(mut self, name: &'a str, bytes: &'a [u8]) -> Self {
        self.parts.push(Part {
            kind: PartKind::Table,
            name: name.as_bytes(),
            address: 0,
            bytes,
            relocations: Vec::new(),
        });
        self
    }

    /// Adds relocations to the part that was added last.
    #[must_use]
    pub fn relocations(mut self, relocations: impl IntoIterator<Item = Relocation<'a>>) -> Self {
        if let Some(part) = self.parts.last_mut() {
            part.relocations.extend(relocations);
        }
        self
    }

    /// Adds text for listings.
    #[must_use]
    pub fn annotate(mut self, kind: AnnotationKind, address: u64, text: &'a str) -> Self {
        self.annotations.push(Annotation { kind, address, size: 0, text: text.as_bytes().into() });
        self
    }
}
