//! The outcome for each pair of lines, and its text.

use std::fmt;

use crate::disasm::cpu::Form;
use crate::disasm::printer::Printer;
use crate::disasm::read::elf::source::SourceMap;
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
        let is_shown = [row.reason.is_some() || !self.is_unified || row.line(1).is_none(), true];
        let [left, right] = &mut self.printers;
        let [a, b] = [(0, left), (1, right)].map(|(side, printer)| {
            let Item { object, atom } = items[side].filter(|_| is_shown[side] && row.lines[side] != NONE)?;
            let part = object.unit.atom(atom).cold.filter(|_| row.is_cold).unwrap_or(atom);
            Some(printer.print(&object.unit, part, row.lines[side]))
        });
        // The comparison knows only that the encodings differ.
        let reason = match (row.reason, a.zip(b)) {
            (Some(Reason::Operand | Reason::Relocation), Some((a, b)))
                if a.mnemonic != b.mnemonic && !(a.is_data && b.is_data) =>
            {
                Some(Reason::Opcode)
            }
            (Some(Reason::Operand), Some((a, _))) if a.mnemonic == ".inst" => Some(Reason::Data),
            (reason, _) => reason,
        };
        let parts = [0, 1].map(|side| {
            let (Item { object, atom }, line) = items[side].zip(row.line(side))?;
            Some((object, object.unit.atom(atom).cold.filter(|_| row.is_cold).unwrap_or(atom), line))
        });
        let sources = parts.map(|part| {
            let (object, id, line) = part?;
            let (atom, map) =
                (object.unit.atom(id), object.source.get_or_init(|| SourceMap::of(object.bytes)));
            let is_code = object.unit.form(line) == Form::Instruction;
            map.at(atom.section, atom.start + u64::from(object.unit.offset(line))).filter(|_| is_code)
        });
        let branches = parts.map(|part| {
            let (object, id, line) = part?;
            let (atom, offset) = object.unit.references(line..line + 1).first()?.target.in_atom()?;
            (atom == id && object.unit.form(line) == Form::Instruction).then_some(offset as u64)
        });
        Line { a, b, reason, skipped, sources, branches }
    }
}
