//! One line of a listing, and its text.

use std::fmt;

/// One line of a listing: an instruction, some data, or a directive that states a fact about a symbol. All its text
/// is safe to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    /// In a buffer, the index of its part.
    pub part: usize,
    /// From the start of its part, or of its function in an object.
    pub offset: u64,
    /// Where it runs. In an object, this is `offset`.
    pub address: u64,
    /// Its encoding, whose length is the instruction's.
    pub bytes: &'a [u8],
    /// With any prefixes. Data and directives start with a dot.
    pub mnemonic: &'a str,
    /// With a name in place of a relocated operand.
    pub operands: &'a str,
    /// Targets, relocations, notes and safepoints.
    pub comment: &'a str,
    /// The symbols that start here.
    pub label: &'a str,
    /// The address that an operand leads to, where that is known.
    pub target: Option<u64>,
    /// Whether it is anything but a decoded instruction.
    pub is_data: bool,
}

impl Instruction<'_> {
    /// Appends the mnemonic, operands and comment.
    pub fn push_text(&self, text: &mut String) {
        text.push_str(self.mnemonic);
        if !self.operands.is_empty() {
            text.extend([&"        "[self.mnemonic.len().min(7)..], self.operands]);
        }
        if !self.comment.is_empty() {
            text.extend(["  ; ", self.comment]);
        }
    }
}

/// The mnemonic, operands and comment.
impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.push_text(&mut text);
        f.pad(&text)
    }
}

/// How wide a listing's addresses and bytes are.
pub(super) struct Columns {
    digits: usize,
    bytes: usize,
}

impl Columns {
    const MOST_BYTES: usize = 11;

    /// For lines with these addresses and lengths.
    pub fn new(lines: impl Iterator<Item = (u64, usize)>) -> Self {
        let (address, len) = lines.fold((0x1000, 0), |most, line| (line.0.max(most.0), line.1.max(most.1)));
        Self { digits: address.ilog(16) as usize + 1, bytes: len.min(Self::MOST_BYTES) }
    }

    /// This runs for every line of a large listing, so it does without `write!`.
    pub fn push_line(&self, line: &Instruction<'_>, text: &mut String) {
        const SPACES: &str = "                        ";
        if !line.label.is_empty() {
            text.extend([line.label, ":\n"]);
        }
        let digits = line.address.max(1).ilog(16) as usize + 1;
        text.push_str(&SPACES[..2 + self.digits - digits]);
        (0..digits).rev().for_each(|digit| text.push(hex_digit((line.address >> (4 * digit)) as u8)));
        text.push_str("  ");
        let shown = &line.bytes[..line.bytes.len().min(self.bytes)];
        shown.iter().for_each(|&byte| push_byte(byte, text));
        text.push(if shown.len() < line.bytes.len() { '+' } else { ' ' });
        text.push_str(&SPACES[..2 * (self.bytes - shown.len()) + 1]);
        line.push_text(text);
        text.push('\n');
    }
}

pub(super) fn push_byte(byte: u8, text: &mut String) {
    text.push(hex_digit(byte >> 4));
    text.push(hex_digit(byte));
}

/// Of the low four bits.
fn hex_digit(bits: u8) -> char {
    char::from(b"0123456789abcdef"[usize::from(bits & 15)] & 0x7f)
}
