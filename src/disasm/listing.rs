//! Instructions as text.

use std::fmt;

use super::code::Code;
use super::printer::Printer;
use super::read;
use crate::disasm::sort::Arrange;
use crate::error::Result;
use crate::input::check_room;

/// One line of a listing: an instruction, some data, or a directive that states a fact about a symbol. All its text
/// is safe to print.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    /// In a buffer, the index of its part.
    pub part: usize,
    /// From the start of its part, or of its function in an object.
    pub offset: u64,
    /// Where it runs. In an object, this is `offset`.
    pub address: u64,
    /// Its encoding, whose length is the instruction's.
    pub bytes: Vec<u8>,
    /// With any prefixes. Data and directives start with a dot.
    pub mnemonic: String,
    /// With a name in place of a relocated operand.
    pub operands: String,
    /// Targets, relocations, notes and safepoints.
    pub comment: String,
    /// The symbols that start here.
    pub label: String,
    /// The address that an operand leads to, where that is known.
    pub target: Option<u64>,
    /// Whether it is anything but a decoded instruction.
    pub is_data: bool,
}

impl Instruction {
    /// Appends the mnemonic, operands and comment.
    pub fn push_text(&self, text: &mut String) {
        text.push_str(&self.mnemonic);
        if !self.operands.is_empty() {
            text.extend([&"        "[self.mnemonic.len().min(7)..], &self.operands]);
        }
        if !self.comment.is_empty() {
            text.extend(["  ; ", &self.comment]);
        }
    }
}

/// The mnemonic, operands and comment.
impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.push_text(&mut text);
        f.pad(&text)
    }
}

/// Disassembled code. It displays as a listing with labels, addresses and bytes.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Every line, in order.
    pub instructions: Vec<Instruction>,
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 11;
        let digits = self
            .instructions
            .iter()
            .map(|line| line.address.max(1).ilog(16) as usize + 1)
            .max()
            .unwrap_or(0)
            .max(4);
        let width =
            2 * self.instructions.iter().map(|line| line.bytes.len().min(SHOWN)).max().unwrap_or(0) + 1;
        for line in &self.instructions {
            if !line.label.is_empty() {
                writeln!(f, "{}:", line.label)?;
            }
            write!(f, "  {:digits$x}  ", line.address)?;
            let shown = &line.bytes[..line.bytes.len().min(SHOWN)];
            shown.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            let more = if shown.len() < line.bytes.len() { "+" } else { "" };
            writeln!(f, "{more:0$} {line}", width - 2 * shown.len())?;
        }
        Ok(())
    }
}

impl Code<'_> {
    /// Lists every part. Bytes that do not decode are shown as data.
    ///
    /// # Errors
    /// If parts overlap, a relocation lies outside its part, or there is not exactly one hot part.
    pub fn disassemble(&self) -> Result<Listing> {
        let unit = read::buffer::read(self)?.finish("the code")?;
        // The list may double, and each line has a few short strings.
        check_room(unit.line_count() * 3 * size_of::<Instruction>())?;
        let mut atoms: Vec<_> = (0..unit.atoms.len() as u32).collect();
        atoms.arrange_by(|&atom| (unit.atom(atom).section, unit.atom(atom).start));
        Ok(Printer::new(&self.annotations).list(&unit, atoms))
    }
}
