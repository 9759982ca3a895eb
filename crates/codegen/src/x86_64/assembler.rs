//! The bytes of instructions.

use object::elf::{self, RelocationType};

use crate::cpu::{MachineCode, Relocation};
use crate::low::Mode;
use crate::symbols::Symbol;

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RBX: u8 = 3;
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;
pub const R10: u8 = 10;
pub const R11: u8 = 11;
pub const XMM0: u8 = 16;
pub const XMM14: u8 = 30;
pub const XMM15: u8 = 31;
/// As an index, `rsp`'s number means none.
pub const NO_INDEX: u8 = RSP;

/// The operand that a ModRM byte describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(u8),
    Memory {
        base: u8,
        index: u8,
        shift: u8,
        offset: i32,
    },
    /// Relative to `rip`.
    Symbol(Symbol, i32),
    Constant(i32),
    Got(Symbol),
}

impl Rm {
    #[inline]
    pub const fn at(base: u8, offset: i32) -> Self {
        Self::Memory { base, index: NO_INDEX, shift: 0, offset }
    }
}

/// An opcode, with what comes before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Opcode {
    /// 0 for none.
    prefix: u8,
    /// REX.W; or, for an operation on bytes, a bare REX, without which `sil` would be `dh`.
    rex: u8,
    len: u8,
    bytes: u32,
}

impl Opcode {
    /// As the manual spells it, from the left: `0x0f_af`.
    #[inline(always)]
    pub const fn new(spelling: u32) -> Self {
        let len = 1 + (spelling > 0xff) as u8 + (spelling > 0xffff) as u8;
        Self { prefix: 0, rex: 0, len, bytes: spelling.swap_bytes() >> (32 - 8 * len) }
    }

    #[inline(always)]
    pub const fn prefixed(prefix: u8, spelling: u32) -> Self {
        Self { prefix, ..Self::new(spelling) }
    }

    #[inline(always)]
    pub const fn wide(self) -> Self {
        Self { rex: 0x48, ..self }
    }

    #[inline(always)]
    pub const fn on_bytes(self) -> Self {
        Self { rex: self.rex | 0x40, ..self }
    }

    /// For an integer mode. The opcode for bytes is always one less.
    #[inline(always)]
    pub const fn sized(spelling: u32, mode: Mode) -> Self {
        match mode {
            Mode::I8 => Self::new(spelling - 1).on_bytes(),
            Mode::I16 => Self::prefixed(0x66, spelling),
            Mode::I32 => Self::new(spelling),
            _ => Self::new(spelling).wide(),
        }
    }

    /// Whether it is one of SSE's.
    #[inline(always)]
    const fn is_sse(self) -> bool {
        matches!((self.bytes >> 8) as u8, 0x10..=0x17 | 0x28..=0x2f | 0x38 | 0x3a | 0x50..=0x7f | 0xc2 | 0xc5 | 0xc6 | 0xd0..)
    }

    /// As AVX numbers them: the prefix, REX.W, the map of opcodes, and the last byte.
    pub fn fields(self) -> (u8, bool, u8, u8) {
        let prefix = [0, 0x66, 0xf3, 0xf2].iter().position(|&prefix| prefix == self.prefix).unwrap_or(0);
        let (map, last) = match self.bytes.to_le_bytes() {
            [_, 0x38, last, _] => (2, last),
            [_, 0x3a, last, _] => (3, last),
            [_, last, ..] => (1, last),
        };
        (prefix as u8, self.rex & 8 != 0, map, last)
    }

    /// For `F32` or `F64`.
    #[inline(always)]
    pub const fn scalar(spelling: u32, mode: Mode) -> Self {
        Self::prefixed(if matches!(mode, Mode::F32) { 0xf3 } else { 0xf2 }, spelling)
    }
}

const UNBOUND: u32 = u32::MAX;

pub struct Assembler<'a> {
    pub out: &'a mut MachineCode,
    /// SSE's instructions are spelled as AVX's.
    pub uses_vex: bool,
    /// The offsets of 32-bit fields, and the labels that they lead to.
    jumps: Vec<(u32, u32)>,
}

impl<'a> Assembler<'a> {
    pub fn new(out: &'a mut MachineCode, blocks: usize) -> Self {
        out.code.clear();
        out.constants.clear();
        out.relocations.clear();
        out.unwind.clear();
        out.call_sites.clear();
        out.labels.clear();
        out.labels.resize(blocks, UNBOUND);
        Self { out, uses_vex: false, jumps: Vec::with_capacity(2 * (blocks - 1)) }
    }

    #[inline(always)]
    pub fn position(&self) -> u32 {
        self.out.code.len() as u32
    }

    /// Appends the low `len` bytes of `bytes`, with one store.
    #[inline(always)]
    pub fn put(&mut self, bytes: u64, len: u8) {
        let end = self.out.code.len() + usize::from(len);
        self.out.code.extend_from_slice(&bytes.to_le_bytes());
        self.out.code.truncate(end);
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.out.code.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub fn op(&mut self, opcode: Opcode, register: u8, rm: Rm) {
        self.op_with(opcode, register, rm, 0, 0);
    }

    #[inline(always)]
    pub fn op_registers(&mut self, opcode: Opcode, register: u8, other: u8) {
        if opcode.is_sse() && self.uses_vex {
            return self.sse_as_vex(opcode, register, Rm::Register(other), None);
        }
        self.head(opcode, (register & 8) >> 1 | (other & 8) >> 3, 0xc0 | (register & 7) << 3 | other & 7, 1);
    }

    /// The prefixes, the opcode, and `tail_len` bytes of ModRM and SIB.
    #[inline(always)]
    fn head(&mut self, opcode: Opcode, rex_bits: u8, tail: impl Into<u64>, tail_len: u8) {
        let mut bytes = u64::from(opcode.bytes) | tail.into() << (8 * opcode.len);
        let (rex, mut len) = (opcode.rex | rex_bits, opcode.len + tail_len);
        if rex != 0 {
            (bytes, len) = (bytes << 8 | u64::from(0x40 | rex), len + 1);
        }
        if opcode.prefix != 0 {
            (bytes, len) = (bytes << 8 | u64::from(opcode.prefix), len + 1);
        }
        self.put(bytes, len);
    }

    /// With an immediate of `immediate_len` bytes.
    #[inline]
    pub fn op_with(&mut self, opcode: Opcode, register: u8, rm: Rm, immediate: i32, immediate_len: u8) {
        if self.uses_vex && opcode.is_sse() {
            return self.sse_as_vex(opcode, register, rm, (immediate_len != 0).then_some(immediate));
        }
        let (rex_bits, field) = ((register & 8) >> 1, (register & 7) << 3);
        let (mut tail, mut tail_len) = (u64::from(immediate as u32), immediate_len);
        match rm {
            Rm::Register(other) => self.op_registers(opcode, register, other),
            Rm::Memory { base, index, shift, offset } => {
                let (form, len) = match i8::try_from(offset) {
                    Ok(0) if base & 7 != RBP => (0, 0),
                    Ok(_) => (0x40, 1),
                    Err(_) => (0x80, 4),
                };
                let (modrm, modrm_len) = if index == NO_INDEX && base & 7 != RSP {
                    (u16::from(form | field | base & 7), 1)
                } else {
                    (u16::from_le_bytes([form | field | RSP, shift << 6 | (index & 7) << 3 | base & 7]), 2)
                };
                self.head(opcode, rex_bits | (index & 8) >> 2 | (base & 8) >> 3, modrm, modrm_len);
                (tail, tail_len) =
                    (tail << (8 * len) | offset as u64 & ((1 << (8 * len)) - 1), tail_len + len);
            }
            _ => {
                self.head(opcode, rex_bits, field | RBP, 1);
                self.relative_to_rip(rm, immediate_len);
            }
        }
        self.put(tail, tail_len);
    }

    fn relative_to_rip(&mut self, rm: Rm, immediate_len: u8) {
        let (kind, symbol, offset) = match rm {
            Rm::Symbol(symbol, offset) => (elf::R_X86_64_PC32, Some(symbol), offset),
            Rm::Got(symbol) => (elf::R_X86_64_REX_GOTPCRELX, Some(symbol), 0),
            Rm::Constant(offset) => (elf::R_X86_64_PC32, None, offset),
            Rm::Register(_) | Rm::Memory { .. } => unreachable!("these have their own forms"),
        };
        self.relocated_field(kind, symbol, i64::from(offset) - i64::from(immediate_len));
    }

    /// A 32-bit field that is relative to its own end.
    pub fn relocated_field(&mut self, kind: RelocationType, symbol: Option<Symbol>, addend: i64) {
        self.out.relocations.push(Relocation { offset: self.position(), kind, symbol, addend: addend - 4 });
        self.put(0, 4);
    }

    /// An instruction with a register in its last opcode byte.
    #[inline]
    pub fn op_plus_register(&mut self, opcode: Opcode, register: u8) {
        let bytes = opcode.bytes + (u32::from(register & 7) << (8 * (opcode.len - 1)));
        self.head(Opcode { bytes, ..opcode }, (register & 8) >> 3, 0u8, 0);
    }

    /// It leaves the flags alone.
    #[inline]
    pub fn load_number(&mut self, register: u8, value: i64) {
        match (u32::try_from(value), i32::try_from(value)) {
            (Err(_), Ok(value)) => {
                self.op_with(Opcode::new(0xc7).wide(), 0, Rm::Register(register), value, 4)
            }
            (is_short, _) => {
                let opcode = Opcode::new(0xb8);
                self.op_plus_register(if is_short.is_ok() { opcode } else { opcode.wide() }, register);
                self.put(value as u64, if is_short.is_ok() { 4 } else { 8 });
            }
        }
    }

    /// One of `add`, `or`, `adc`, `sbb`, `and`, `sub`, `xor` and `cmp`, by its number, with an immediate.
    #[inline]
    pub fn alu_with(&mut self, operation: u8, mode: Mode, rm: Rm, immediate: i32) {
        if mode != Mode::I8 && i8::try_from(immediate).is_ok() {
            self.op_with(Opcode::sized(0x83, mode), operation, rm, immediate, 1);
        } else {
            self.op_with(Opcode::sized(0x81, mode), operation, rm, immediate, immediate_len(mode));
        }
    }

    pub fn new_label(&mut self) -> u32 {
        self.out.labels.push(UNBOUND);
        self.out.labels.len() as u32 - 1
    }

    #[inline]
    pub fn bind(&mut self, label: u32) {
        self.out.labels[label as usize] = self.position();
    }

    /// `condition` is the low half of a `jcc`'s opcode, or `None` to jump always.
    #[inline]
    pub fn jump(&mut self, condition: Option<u8>, label: u32) {
        let target = self.out.labels[label as usize];
        let back = i8::try_from(i64::from(target) - i64::from(self.position() + 2));
        if let Ok(distance) = back {
            return self.bytes(&[condition.map_or(0xeb, |condition| 0x70 | condition), distance as u8]);
        }
        match condition {
            Some(condition) => self.put(0x800f | u64::from(condition) << 8, 6),
            None => self.put(0xe9, 5),
        }
        self.jumps.push((self.position() - 4, label));
    }

    /// Jumps over the few bytes up to the matching `end_skip`.
    pub fn skip_if(&mut self, condition: u8) -> u32 {
        self.bytes(&[0x70 | condition, 0]);
        self.position()
    }

    pub fn end_skip(&mut self, start: u32) {
        self.out.code[start as usize - 1] =
            i8::try_from(self.position() - start).expect("a skip is short") as u8;
    }

    pub fn align_loop(&mut self) {
        const NOPS: [u64; 9] =
            [0, 0x90, 0x9066, 0x1f0f, 0x40_1f0f, 0x44_1f0f, 0x441f_0f66, 0x80_1f0f, 0x84_1f0f];
        while let missing @ 1.. = (self.position().wrapping_neg() % 16).min(8) {
            self.put(NOPS[missing as usize], missing as u8);
        }
    }

    pub fn resolve_jumps(&mut self) {
        for &(field, label) in &self.jumps {
            let distance = self.out.labels[label as usize].wrapping_sub(field + 4);
            self.out.code[field as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
    }
}

/// Of a full immediate in `mode`.
#[inline]
pub fn immediate_len(mode: Mode) -> u8 {
    (mode.bits() / 8).min(4) as u8
}
