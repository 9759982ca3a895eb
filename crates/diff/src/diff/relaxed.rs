//! Differences that a comparison can be told to overlook, and padding, which it always does.

use super::rows::Row;
use super::targets::Pair;
use crate::disasm::cpu::{self, Form, Spelled, Speller, Spelling, Substitute};
use crate::disasm::unit::{Atom, Unit, digest};

/// What a comparison overlooks. Code that is equivalent only so may behave differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Relaxations {
    /// Instructions that do nothing.
    pub nops: bool,
    /// Which register of a size an instruction names.
    pub registers: bool,
}

/// The largest alignment that compilers give to code.
const LARGEST_ALIGNMENT: u64 = 64;

pub fn is_nop(unit: &Unit<'_>, atom: &Atom, line: u32) -> bool {
    unit.form(line) == Form::Instruction && cpu::is_nop(unit.cpu, unit.line_bytes(atom, line))
}

/// Whether the line is among `nop`s that end on a boundary, and take less than the distance between boundaries.
fn is_padding(unit: &Unit<'_>, atom: &Atom, line: u32) -> bool {
    let after =
        (line..atom.lines.end).take(LARGEST_ALIGNMENT as usize).find(|&line| !is_nop(unit, atom, line));
    after.filter(|&after| after > line).is_some_and(|after| {
        let end = atom.start + u64::from(unit.offset(after));
        u64::from(unit.offset(after) - unit.offset(line))
            < LARGEST_ALIGNMENT.min(1 << end.trailing_zeros().min(63))
    })
}

/// Clears the rows that hold only `nop`s: all of them, or else the padding after a branch that is short on one side
/// and long on the other.
pub fn overlook_nops(units: [&Unit<'_>; 2], atoms: Pair, rows: &mut [Row], overlooks_all: bool) {
    let (atoms, mut has_shifted) = ([0, 1].map(|side| units[side].atom(atoms[side])), false);
    for row in rows {
        let is_idle = |side: usize| {
            row.line(side).is_none_or(|line| match overlooks_all {
                true => is_nop(units[side], atoms[side], line),
                false => has_shifted && is_padding(units[side], atoms[side], line),
            })
        };
        if row.reason.is_some() && is_idle(0) && is_idle(1) {
            row.reason = None;
        } else if let (None, Some(a), Some(b)) = (row.reason, row.line(0), row.line(1)) {
            has_shifted |= units[0].line_bytes(atoms[0], a).len() != units[1].line_bytes(atoms[1], b).len();
        }
    }
}

/// Spells instructions with each register's size in the place of its name.
#[derive(Default)]
pub struct RegisterBlind {
    speller: Speller,
    mnemonic: String,
    operands: String,
}

impl RegisterBlind {
    /// Equal for lines that differ only in their registers and their references. A digest would not do for a verdict.
    pub fn text(&mut self, unit: &Unit<'_>, atom: &Atom, line: u32) -> Option<String> {
        let references = unit.references(line..line + 1);
        if unit.form(line) != Form::Instruction || references.len() > 1 {
            return None;
        }
        let Self { speller, mnemonic, operands } = self;
        mnemonic.clear();
        operands.clear();
        let substitute =
            references.first().map(|it| Substitute { at: (it.at - unit.offset(line)) as usize, name: "@" });
        let spelling =
            Spelling { bytes: unit.line_bytes(atom, line), address: 0, substitute, mnemonic, operands };
        if speller.spell(unit.cpu, Form::Instruction, spelling) == Spelled::No {
            return None;
        }
        let words = operands.split_inclusive(|character: char| !character.is_ascii_alphanumeric());
        Some(words.fold(format!("{mnemonic} "), |text, word| {
            let (name, rest) =
                word.split_at(word.trim_end_matches(|it: char| !it.is_ascii_alphanumeric()).len());
            text + register_size(name).unwrap_or(name) + rest
        }))
    }

    pub fn key(&mut self, unit: &Unit<'_>, atom: &Atom, line: u32) -> Option<u64> {
        self.text(unit, atom, line).map(digest)
    }
}

/// For the registers that an allocator hands out, on x86-64 and AArch64.
fn register_size(name: &str) -> Option<&str> {
    let letters = name.trim_end_matches(|it: char| it.is_ascii_digit());
    Some(match name.as_bytes() {
        [b'r', b'a'..=b'd', b'x']
        | b"rsi"
        | b"rdi"
        | b"rbp"
        | [b'r', b'8' | b'9']
        | [b'r', b'1', b'0'..=b'5'] => "r64",
        [b'e', b'a'..=b'd', b'x'] | b"esi" | b"edi" | b"ebp" | [b'r', b'0'..=b'9', .., b'd'] => "r32",
        [b'a'..=b'd', b'x'] | b"si" | b"di" | b"bp" | [b'r', b'0'..=b'9', .., b'w'] => "r16",
        [b'a'..=b'd', b'l'] | b"sil" | b"dil" | b"bpl" | [b'r', b'0'..=b'9', .., b'b' | b'l'] => "r8",
        _ if letters.len() < name.len() && matches!(letters, "xmm" | "ymm" | "zmm") => letters,
        _ if letters.len() < name.len() && letters.len() == 1 && "kxwbhsdqvzp".contains(letters) => letters,
        _ => return None,
    })
}
