//! AArch64. Address operands are found by their bit patterns, and Capstone spells the instructions.

mod pairs;
mod registers;
mod stand_ins;
mod switches;
mod word;

use std::fmt::Write;

use capstone::arch::BuildsCapstone;
use capstone::{Capstone, arch};
use foldhash::HashMap;

pub use self::switches::is_bounded_table;
use self::word::{Class, Word};
use super::{Decoded, Ending, Fields, Form, Pointee, Pointer, Spelled, Spelling, Sweep};

/// What `adrp` counts in.
pub const PAGE: u64 = 4 << 10;
const NOP: u32 = 0xd503_201f;

pub struct Decoder<'a> {
    bytes: &'a [u8],
    address: u64,
    is_placed: bool,
    pairs: HashMap<usize, Pointee>,
    last: Word,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8], address: u64, entries: Option<&[u64]>) -> Self {
        let pairs = entries.map(|entries| pairs::find(bytes, address, entries)).unwrap_or_default();
        Self { bytes, address, is_placed: entries.is_some(), pairs, last: Word(0) }
    }
}

impl Sweep for Decoder<'_> {
    #[inline]
    fn decode(&mut self, offset: usize) -> Decoded {
        let Some(word) = Word::at(self.bytes, offset).filter(|_| offset.is_multiple_of(4)) else {
            return Decoded::plain(Form::Data, 1);
        };
        self.last = word;
        let address = self.address.wrapping_add(offset as u64);
        let to = self.pairs.get(&offset).copied().or_else(|| match word.class() {
            Class::Adrp => word.target(address).filter(|_| self.is_placed).map(Pointee::Page),
            _ => word.target(address).map(Pointee::Relative),
        });
        Decoded { form: Form::Instruction, len: 4, pointer: to.map(|to| Pointer { at: 0, to }) }
    }

    fn is_branch(&self) -> bool {
        self.last.is_branch()
    }

    fn field_size(&self, at: usize) -> usize {
        if at == 0 && self.last.field_mask() != 0 { 4 } else { 0 }
    }

    fn access_width(&self) -> u8 {
        self.last.access_width()
    }

    fn shape(&self, _: &[u8], fields: &Fields, shape: &mut Vec<u8>) {
        let mask = if fields.is_empty() { 0 } else { self.last.field_mask() };
        shape.extend((self.last.0 & !mask).to_le_bytes());
    }
}

/// The addresses outside `bytes` that their branches lead to.
pub fn exits(bytes: &[u8], address: u64) -> impl Iterator<Item = u64> {
    let targets = Word::all(bytes, 0).filter(|(_, word)| word.class() != Class::Adrp);
    (targets.filter_map(move |(offset, word)| word.target(address.wrapping_add(offset as u64))))
        .filter(move |target| target.wrapping_sub(address) >= bytes.len() as u64)
}

pub fn stub_slot(bytes: &[u8], address: u64) -> Option<u64> {
    const BTI_C: u32 = 0xd503_245f;
    let start = if Word::at(bytes, 0)?.0 == BTI_C { 4 } else { 0 };
    let (adrp, load) = (Word::at(bytes, start)?, Word::at(bytes, start + 4)?);
    let slot = adrp.target(address.wrapping_add(start as u64))?.wrapping_add(load.constant()?);
    ([adrp.class(), load.class()] == [Class::Adrp, Class::Access]).then_some(slot)
}

pub fn padding(bytes: &[u8]) -> (usize, usize) {
    let (words, rest) = bytes.as_chunks();
    let is_filler = |word: &&[u8; 4]| u32::from_le_bytes(**word) == NOP;
    let leading = words.iter().take_while(is_filler).count();
    let trailing =
        if rest.is_empty() { words[leading..].iter().rev().take_while(is_filler).count() } else { 0 };
    (4 * leading, 4 * trailing)
}

pub fn is_nop(bytes: &[u8]) -> bool {
    bytes == NOP.to_le_bytes()
}

pub fn ending(bytes: &[u8]) -> Ending {
    match Word::all(bytes, 0).map(|(_, word)| word).filter(|word| word.0 != NOP).last() {
        Some(last) if last.stops() => Ending::Stops,
        Some(last) if last.class() == Class::Call || last.is(0xfe20_0000, 0xd620_0000) => Ending::Calls,
        _ => Ending::RunsOn,
    }
}

pub fn differing_constant(a: &[u8], b: &[u8]) -> Option<(u64, u64)> {
    let (a, b) = (Word::at(a, 0)?, Word::at(b, 0)?);
    a.constant().zip(b.constant()).filter(|_| (a.0 ^ b.0) & !a.field_mask() == 0)
}

pub struct Speller(Capstone);

impl Speller {
    pub fn new() -> Self {
        Self(
            Capstone::new()
                .arm64()
                .mode(arch::arm64::ArchMode::Arm)
                .build()
                .expect("Capstone is built for AArch64"),
        )
    }

    pub fn spell(&self, spelling: Spelling<'_>) -> Spelled {
        let decoded = self.0.disasm_count(spelling.bytes, spelling.address, 1);
        let (Some(instruction), Some(word)) =
            (decoded.as_ref().ok().and_then(|all| all.first()), Word::at(spelling.bytes, 0))
        else {
            return Spelled::No;
        };
        spelling.mnemonic.push_str(instruction.mnemonic().unwrap_or_default());
        let operands = instruction.op_str().unwrap_or_default();
        let text = spelling.operands;
        let without_number = operands.rsplit_once('#').map_or(operands, |(before, _)| before);
        match (spelling.substitute, word.class()) {
            (Some(substitute), _) if word.distance().is_some() => {
                text.extend([without_number, substitute.name])
            }
            (Some(substitute), Class::Access) => {
                text.extend([
                    without_number.trim_end_matches([']', ',', ' ']),
                    ", :lo12:",
                    substitute.name,
                    "]",
                ]);
            }
            (Some(substitute), Class::Add) if word.bits(22, 1) == 0 && operands.contains('#') => {
                text.extend([without_number, ":lo12:", substitute.name]);
            }
            _ => {
                push_operands(spelling.mnemonic, operands, text);
                return Spelled::Plainly;
            }
        }
        Spelled::WithSubstitute
    }
}

/// Capstone gives a mask a sign or not by the instruction's id, which its stand-ins do not keep.
fn push_operands(mnemonic: &str, operands: &str, text: &mut String) {
    let magnitude = |(before, digits): (_, &str)| {
        Some((before, u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok()?))
    };
    let is_logical = matches!(mnemonic, "and" | "ands" | "orr" | "eor" | "tst");
    match is_logical.then(|| operands.rsplit_once("#-").and_then(magnitude)).flatten() {
        Some((before, magnitude)) => _ = write!(text, "{before}#{:#x}", magnitude.wrapping_neg()),
        None => text.push_str(operands),
    }
}
