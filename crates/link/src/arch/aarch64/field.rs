//! Where a relocation's value goes: in data, or in some bits of an instruction.

use crate::arch::{Fault, Site};

#[derive(Clone, Copy)]
pub struct Field {
    form: Form,
    /// The lowest bit of the value that is stored.
    shift: u8,
    /// How many bits of the value count, the dropped low ones included.
    bits: u8,
    check: Check,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Data,
    /// `movz`, `movn` or `movk`.
    Move,
    /// `adr` or `adrp`.
    Address,
    Add,
    /// A load or store with a scaled offset.
    Access,
    /// A branch or literal load, which counts words.
    Words,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// Other instructions supply the higher bits.
    Unchecked,
    Signed,
    Unsigned,
    /// Either reading of the bits will do.
    Either,
}

impl Field {
    pub const CALL: Self = Self::words(26);
    pub const WORD: Self = Self::data(4, Check::Either);

    pub const fn data(bytes: u8, check: Check) -> Self {
        Self { form: Form::Data, shift: 0, bits: 8 * bytes, check }
    }

    /// Bits `16 * group` and up. A signed field has one more bit, in the choice of `movz` or `movn`.
    pub const fn group(group: u8, check: Check) -> Self {
        let sign = matches!(check, Check::Signed) as u8;
        Self { form: Form::Move, shift: 16 * group, bits: 16 * group + 16 + sign, check }
    }

    pub const fn address(shift: u8, check: Check) -> Self {
        Self { form: Form::Address, shift, bits: shift + 21, check }
    }

    pub const fn add(shift: u8, check: Check) -> Self {
        Self { form: Form::Add, shift, bits: shift + 12, check }
    }

    /// The low `bits` bits of an offset, for an access of `bytes` bytes.
    pub const fn access(bytes: u8, bits: u8, check: Check) -> Self {
        Self { form: Form::Access, shift: bytes.ilog2() as u8, bits, check }
    }

    pub const fn words(bits: u8) -> Self {
        Self { form: Form::Words, shift: 2, bits: bits + 2, check: Check::Signed }
    }

    /// How many bits a value may have.
    pub const fn reach(self) -> u8 {
        if matches!(self.check, Check::Unchecked) { 64 } else { self.bits }
    }

    pub const fn is_data(self) -> bool {
        matches!(self.form, Form::Data)
    }

    /// The lowest bit and the width of the instruction's immediate. `Address` has two more bits elsewhere.
    #[inline(always)]
    fn immediate(self) -> (u32, u32) {
        match self.form {
            Form::Move => (5, 16),
            Form::Address => (5, 19),
            Form::Add | Form::Access => (10, 12),
            Form::Words | Form::Data => (if self.bits == 28 { 0 } else { 5 }, u32::from(self.bits) - 2),
        }
    }

    #[inline(always)]
    fn check(self, value: i64) -> Result<(), Fault> {
        if self.reach() < 64 {
            let half = 1i64 << (self.bits - 1);
            let min = if self.check == Check::Unsigned { 0 } else { -half };
            let max = if self.check == Check::Signed { half - 1 } else { 2 * half - 1 };
            if !(min..=max).contains(&value) {
                return Err(Fault::Overflow { value, min, max });
            }
        }
        let align = 1 << self.shift;
        if matches!(self.form, Form::Access | Form::Words) && value & (align - 1) != 0 {
            return Err(Fault::Misaligned { value, align });
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write(self, site: &mut Site<'_>, value: u64) -> Result<(), Fault> {
        let width = if self.is_data() { usize::from(self.bits / 8) } else { 4 };
        let field = site.section.get_mut(site.offset..).and_then(|rest| rest.get_mut(..width));
        let field = field.ok_or(Fault::OutOfBounds)?;
        self.check(value as i64)?;
        match field.first_chunk_mut().filter(|_| !self.is_data()) {
            Some(word) => *word = self.encode(u32::from_le_bytes(*word), value).to_le_bytes(),
            None => field.copy_from_slice(&value.to_le_bytes()[..width]),
        }
        Ok(())
    }

    #[inline(always)]
    fn encode(self, mut instruction: u32, value: u64) -> u32 {
        const KEEPS: u32 = 1 << 29;
        const ZEROES: u32 = 1 << 30;
        let mut stored = (value >> self.shift) as u32;
        match self.form {
            Form::Move if self.check == Check::Signed && instruction & KEEPS == 0 => {
                let is_negative = (value as i64) < 0;
                instruction = if is_negative { instruction & !ZEROES } else { instruction | ZEROES };
                stored = if is_negative { !stored } else { stored };
            }
            Form::Address => {
                (instruction, stored) = (instruction & !(3 << 29) | (stored & 3) << 29, stored >> 2)
            }
            Form::Access => stored &= (1 << (self.bits - self.shift)) - 1,
            _ => {}
        }
        let (lowest, width) = self.immediate();
        let mask = ((1 << width) - 1) << lowest;
        instruction & !mask | stored << lowest & mask
    }

    /// The addend of a REL relocation. The instructions that build one address each hold all of it, unshifted.
    pub fn read(self, bytes: &[u8]) -> Option<i64> {
        let extend = |value: u64, bits: u32| (value << (64 - bits)) as i64 >> (64 - bits);
        if self.is_data() {
            let (mut word, width) = ([0; 8], usize::from(self.bits / 8));
            word[..width].copy_from_slice(bytes.get(..width)?);
            return Some(extend(u64::from_le_bytes(word), self.bits.into()));
        }
        let instruction = u64::from(u32::from_le_bytes(*bytes.first_chunk()?));
        let (lowest, width) = self.immediate();
        let immediate = extend(instruction >> lowest, width);
        Some(match self.form {
            Form::Address => immediate << 2 | (instruction >> 29 & 3) as i64,
            Form::Access | Form::Words => immediate << self.shift,
            _ => immediate,
        })
    }
}
