//! The outcome for each pair of lines, and its text.

use std::fmt;

use crate::disasm::cpu::Form;
use crate::disasm::printer::Printer;
use crate::disasm::program::Object;
use crate::disasm::read::elf::source::SourceMap;
use crate::disasm::unit::AtomId;
use crate::disasm::{Instruction, Item};

/// Why two lines differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Only B has the line.
    Added,
    /// Only A has the line.
    Removed,
    /// They are different instructions.
    Opcode,
    /// A register or a constant differs.
    Operand,
    /// An operand leads somewhere else.
    Target,
    /// A relocation is on one side only, or is of another kind.
    Relocation,
    /// Data differs: the line itself, or the constant that it refers to.
    Data,
    /// A fact about the symbol differs, such as its linkage.
    Property,
}

impl Reason {
    /// One word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Opcode => "opcode",
            Self::Operand => "operand",
            Self::Target => "target",
            Self::Relocation => "relocation",
            Self::Data => "data",
            Self::Property => "property",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why the files do not say whether two lines are equivalent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    /// Bytes that no decoder knows may hold a distance to something that has moved.
    UnknownCode,
    /// An address is both the start of some data and the end of a static array, and that array is another.
    ArrayEnd,
    /// An address leads to the same place only if it belongs to one static array and not to its neighbour.
    Neighbour,
    /// Zeros after a constant that has no size may be padding or elements.
    TrailingZeros,
    /// Rust functions that are defined elsewhere differ in their hashes alone.
    Hash,
}

impl Doubt {
    /// The cause, and the compiler's flag that would settle it.
    pub fn explanation(self) -> (&'static str, &'static str) {
        match self {
            Self::UnknownCode => ("unknown bytes may refer to code that has moved", "-ffunction-sections"),
            Self::ArrayEnd => ("an address may be the end of another static array", "-fdata-sections"),
            Self::Neighbour => ("an address may belong to a neighbouring static array", "-fdata-sections"),
            Self::TrailingZeros => {
                ("zeros after a constant may be padding or elements", "-fdata-sections -ffunction-sections")
            }
            Self::Hash => {
                ("a callee with another hash may be another instance", "-C symbol-mangling-version=v0")
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    /// `NONE` for a side that has no line here.
    lines: [u32; 2],
    is_cold: bool,
    pub reason: Option<Reason>,
    /// If the reason is only a doubt.
    pub doubt: Option<Doubt>,
}

const NONE: u32 = u32::MAX;

impl Row {
    pub fn new(lines: [Option<u32>; 2], part: usize, reason: Option<Reason>) -> Self {
        Self { lines: lines.map(|line| line.unwrap_or(NONE)), is_cold: part == 1, reason, doubt: None }
    }

    pub fn line(&self, side: usize) -> Option<u32> {
        Some(self.lines[side]).filter(|&line| line != NONE)
    }
}

/// What stands side by side at one point of two listings.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// A's line.
    pub a: Option<Instruction<'a>>,
    /// B's line.
    pub b: Option<Instruction<'a>>,
    /// `None` if they are equivalent.
    pub reason: Option<Reason>,
    /// How many equivalent lines were left out just before it.
    pub skipped: usize,
    /// For each side, the file and the line that it comes from, where there is debug information.
    pub sources: [Option<(&'a str, u32)>; 2],
    /// For each side, the offset that it refers to in its own part of the function.
    pub branches: [Option<u64>; 2],
}

/// Spells the lines of differing items. It reuses its memory from one to the next.
#[derive(Default)]
pub struct Lines<'a> {
    printers: [Printer<'a>; 2],
    /// Leaves out A's side of equivalent lines, which a unified listing does not show.
    pub is_unified: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn new(printers: [Printer<'a>; 2]) -> Self {
        Self { printers, ..Self::default() }
    }

    /// Visits each row that differs, and `context` rows on either side of it.
    pub(super) fn visit_rows(
        &mut self,
        items: [Option<Item<'_>>; 2],
        rows: &[Row],
        context: usize,
        mut visit: impl FnMut(Line<'_>),
    ) {
        let mut shown = 0;
        for (index, _) in rows.iter().enumerate().filter(|(_, row)| row.reason.is_some()) {
            let start = index.saturating_sub(context).max(shown);
            let end = index.saturating_add(context).saturating_add(1).min(rows.len());
            let mut skipped = start - shown;
            for row in &rows[start..end] {
                visit(self.line(items, row, std::mem::take(&mut skipped)));
            }
            shown = end;
        }
    }

    fn line<'l>(&'l mut self, items: [Option<Item<'l>>; 2], row: &Row, skipped: usize) -> Line<'l> {
        let shows_a = row.reason.is_some() || !self.is_unified || row.line(1).is_none();
        let sides = [Side::of(items[0], row, 0), Side::of(items[1], row, 1)];
        let [left, right] = &mut self.printers;
        let a = sides[0].filter(|_| shows_a).map(|it| left.print(&it.object.unit, it.part, it.line));
        let b = sides[1].map(|it| right.print(&it.object.unit, it.part, it.line));
        // The comparison knows only that the encodings differ.
        let reason = match (row.reason, a.as_ref().zip(b.as_ref())) {
            (Some(Reason::Operand | Reason::Relocation), Some((a, b)))
                if a.mnemonic != b.mnemonic && !(a.is_data && b.is_data) =>
            {
                Some(Reason::Opcode)
            }
            (Some(Reason::Operand), Some((a, _))) if a.mnemonic == ".inst" => Some(Reason::Data),
            (reason, _) => reason,
        };
        let sources = [sides[0].and_then(Side::source), sides[1].and_then(Side::source)];
        let branches = [sides[0].and_then(Side::branch), sides[1].and_then(Side::branch)];
        Line { a, b, reason, skipped, sources, branches }
    }
}

/// Where one side of a row lies.
#[derive(Clone, Copy)]
struct Side<'a> {
    object: &'a Object<'a>,
    /// The item, or its cold part.
    part: AtomId,
    line: u32,
}

impl<'a> Side<'a> {
    #[inline]
    fn of(item: Option<Item<'a>>, row: &Row, side: usize) -> Option<Self> {
        let (Item { object, atom }, line) = (item?, row.line(side)?);
        let part = object.unit.atom(atom).cold.filter(|_| row.is_cold).unwrap_or(atom);
        Some(Self { object, part, line })
    }

    #[inline]
    fn source(self) -> Option<(&'a str, u32)> {
        let (unit, map) =
            (&self.object.unit, self.object.source.get_or_init(|| SourceMap::of(self.object.bytes)));
        let atom = unit.atom(self.part);
        let source = map.at(atom.section, atom.start + u64::from(unit.offset(self.line)));
        source.filter(|_| unit.form(self.line) == Form::Instruction)
    }

    #[inline]
    fn branch(self) -> Option<u64> {
        let unit = &self.object.unit;
        let (atom, offset) = unit.references(self.line..self.line + 1).first()?.target.in_atom()?;
        (atom == self.part && unit.form(self.line) == Form::Instruction).then_some(offset as u64)
    }
}
