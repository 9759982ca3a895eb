//! Operations on integers, and on the flags.

use jitcore_ir::{FloatPredicate, IntPredicate};

use super::assembler::*;
use super::encoder::{Encoder, MOV};
use crate::low::{Class, Condition, Instruction, Location, Mode, Op};

pub const ADD: u8 = 0;
pub const AND: u8 = 4;
pub const SUB: u8 = 5;
pub const CMP: u8 = 7;

// The low halves of `jcc`'s opcodes. Flipping the lowest bit gives the opposite.
pub const BELOW: u8 = 2;
pub const EQUAL: u8 = 4;
pub const NOT_EQUAL: u8 = 5;
pub const BELOW_OR_EQUAL: u8 = 6;
pub const ABOVE: u8 = 7;
pub const PARITY: u8 = 10;

/// A condition as the CPU tests it.
#[derive(Clone, Copy)]
pub struct Test {
    pub code: u8,
    /// Two floats are equal only if the parity flag is clear too, and unequal also if it is set.
    pub minds_parity: bool,
}

impl Test {
    #[inline]
    pub fn of(condition: Condition) -> Self {
        const INTEGERS: [u8; IntPredicate::ALL.len()] =
            [EQUAL, NOT_EQUAL, ABOVE, 3, BELOW, BELOW_OR_EQUAL, 15, 13, 12, 14];
        match condition {
            Condition::Int(predicate) => Self { code: INTEGERS[predicate as usize], minds_parity: false },
            Condition::Overflow => Self { code: 0, minds_parity: false },
            Condition::Float(FloatPredicate(outcomes @ FloatPredicate::UNORDERED..)) => {
                Self::of(Condition::Float(FloatPredicate(outcomes ^ 15))).opposite()
            }
            // Unordered operands set the zero, carry and parity flags.
            Condition::Float(FloatPredicate(outcomes)) => Self {
                code: [0, EQUAL, ABOVE, BELOW ^ 1, 0, 0, NOT_EQUAL, PARITY ^ 1][usize::from(outcomes)],
                minds_parity: outcomes == FloatPredicate::EQUAL,
            },
        }
    }

    #[inline]
    pub fn opposite(self) -> Self {
        Self { code: self.code ^ 1, ..self }
    }

    /// Whether it needs two flags to agree, as opposed to either one.
    #[inline]
    pub fn needs_both(self) -> bool {
        self.minds_parity && self.code == EQUAL
    }

    /// It holds if any of these does, unless it needs both flags.
    #[inline]
    pub fn codes(self) -> impl Iterator<Item = u8> {
        [self.code, PARITY].into_iter().take(1 + usize::from(self.minds_parity))
    }
}

/// The instruction that loads `mode` into a whole register.
#[inline(always)]
pub fn extension(mode: Mode, is_signed: bool) -> Opcode {
    match (mode, is_signed) {
        (Mode::I8, false) => Opcode::new(0x0f_b6),
        (Mode::I16, false) => Opcode::new(0x0f_b7),
        (Mode::I32, false) => Opcode::new(0x8b),
        (Mode::I8, true) => Opcode::new(0x0f_be).wide(),
        (Mode::I16, true) => Opcode::new(0x0f_bf).wide(),
        (Mode::I32, true) => Opcode::new(0x63).wide(),
        _ => MOV,
    }
}

impl Encoder<'_> {
    pub fn extend(&mut self, it: &Instruction, is_signed: bool) {
        let (source, work) = (self.rm(it.inputs[0], RAX), self.work(it.result, RAX));
        let opcode = extension(it.mode, is_signed);
        self.asm.op(if it.mode == Mode::I8 { opcode.on_bytes() } else { opcode }, work, source);
        self.put(it.result, work);
    }

    #[inline]
    pub fn alu(&mut self, it: &Instruction) {
        let (operation, commutes) = match it.op {
            Op::Add | Op::AddFlags => (ADD, true),
            Op::Or => (1, true),
            Op::AddCarry => (2, true),
            Op::SubBorrow => (3, false),
            Op::And => (AND, true),
            Op::Xor => (6, true),
            _ => (SUB, false),
        };
        let [mut a, mut b, _] = it.inputs;
        if commutes && (self.location(b) == self.location(it.result) || self.immediate(a, it.mode).is_some())
        {
            (a, b) = (b, a);
        }
        let immediate = self.immediate(b, it.mode);
        if let (Op::Add, Location::Register(to), Location::Register(base)) =
            (it.op, self.location(it.result), self.location(a))
            && to != base
        {
            let sum = match (immediate, self.location(b)) {
                (Some(offset), _) => Some(Rm::at(base, offset)),
                (_, Location::Register(index)) => Some(Rm::Memory { base, index, shift: 0, offset: 0 }),
                _ => None,
            };
            if let Some(sum) = sum {
                return self.asm.op(Opcode::sized(0x8d, it.mode), to, sum);
            }
        }
        let work = self.work_from(it.result, a, b, RAX);
        match immediate {
            Some(number) => self.asm.alu_with(operation, it.mode, Rm::Register(work), number),
            None => {
                let b = self.rm(b, R11);
                self.asm.op(Opcode::sized(u32::from(operation) << 3 | 3, it.mode), work, b);
            }
        }
        self.put(it.result, work);
    }

    pub fn multiply(&mut self, it: &Instruction) {
        let [mut a, mut b, _] = it.inputs;
        if self.location(b) == self.location(it.result) || self.immediate(a, it.mode).is_some() {
            (a, b) = (b, a);
        }
        let work;
        if let Some(factor) = self.immediate(b, it.mode) {
            let a = self.rm(a, RAX);
            work = self.work(it.result, RAX);
            self.asm.op_with(Opcode::sized(0x69, it.mode), work, a, factor, 4);
        } else {
            work = self.work_from(it.result, a, b, RAX);
            let b = self.rm(b, R11);
            self.asm.op(Opcode::sized(0x0f_af, it.mode), work, b);
        }
        self.put(it.result, work);
    }

    /// The multiplications and divisions that work on `rdx:rax`.
    pub fn with_rdx(&mut self, it: &Instruction) {
        let mut operand = self.rm(it.inputs[1], R11);
        self.fetch(RAX, self.location(it.inputs[0]));
        let (operation, outcome) = match it.op {
            Op::Divide { is_signed, wants_remainder } => {
                if operand == Rm::Register(RDX) {
                    self.asm.op(MOV, R11, operand);
                    operand = Rm::Register(R11);
                }
                match (is_signed, it.mode) {
                    (false, _) => self.asm.bytes(&[0x31, 0xd2]),
                    (true, Mode::I32) => self.asm.bytes(&[0x99]),
                    (true, _) => self.asm.bytes(&[0x48, 0x99]),
                }
                (6 + u8::from(is_signed), if wants_remainder { RDX } else { RAX })
            }
            Op::MulHigh { is_signed } => (4 + u8::from(is_signed), RDX),
            _ => (4, RAX),
        };
        self.asm.op(Opcode::sized(0xf7, it.mode), operation, operand);
        self.put(it.result, outcome);
    }

    pub fn shift(&mut self, it: &Instruction) {
        let operation = match it.op {
            Op::RotateLeft => 0,
            Op::RotateRight => 1,
            Op::Shl => 4,
            Op::LShr => 5,
            _ => 7,
        };
        let [value, count, _] = it.inputs;
        let work = self.work_from(it.result, value, count, RAX);
        if let Location::Int(count) = self.location(count) {
            self.asm.op_with(
                Opcode::sized(0xc1, it.mode),
                operation,
                Rm::Register(work),
                count as i32 & 63,
                1,
            );
        } else {
            self.transfer(Location::Register(RCX), self.location(count));
            self.asm.op_registers(Opcode::sized(0xd3, it.mode), operation, work);
        }
        self.put(it.result, work);
    }

    pub fn bits(&mut self, it: &Instruction) {
        // These instructions wait for their destination's old value, so it is the input.
        let work = self.work_from(it.result, it.inputs[0], it.inputs[1], RAX);
        let sized = |opcode: Opcode| if it.mode == Mode::I64 { opcode.wide() } else { opcode };
        match it.op {
            Op::ByteSwap => self.asm.op_plus_register(sized(Opcode::new(0x0f_c8)), work),
            Op::HighestBit => self.asm.op_registers(sized(Opcode::new(0x0f_bd)), work, work),
            Op::LeadingZeros => self.asm.op_registers(sized(Opcode::prefixed(0xf3, 0x0f_bd)), work, work),
            // `tzcnt`, which an older CPU runs as `bsf`.
            Op::LowestBit => self.asm.op_registers(sized(Opcode::prefixed(0xf3, 0x0f_bc)), work, work),
            _ => self.asm.op_registers(sized(Opcode::prefixed(0xf3, 0x0f_b8)), work, work),
        }
        self.put(it.result, work);
    }

    #[inline]
    pub fn compare(&mut self, it: &Instruction) {
        let [a, b, _] = it.inputs;
        match (self.immediate(b, it.mode), self.rm(a, RAX)) {
            (Some(0), Rm::Register(a)) => self.asm.op_registers(Opcode::sized(0x85, it.mode), a, a),
            (Some(number), a) => self.asm.alu_with(CMP, it.mode, a, number),
            (None, Rm::Register(a)) => {
                let b = self.rm(b, R11);
                self.asm.op(Opcode::sized(0x3b, it.mode), a, b);
            }
            (None, a) => {
                let b = self.register(b, R11);
                self.asm.op(Opcode::sized(0x39, it.mode), b, a);
            }
        }
    }

    pub fn test(&mut self, it: &Instruction) {
        let [a, b, _] = it.inputs;
        let operand = self.rm(a, RAX);
        match self.immediate(b, it.mode) {
            Some(mask) => {
                self.asm.op_with(Opcode::sized(0xf7, it.mode), 0, operand, mask, immediate_len(it.mode))
            }
            None => {
                let b = self.register(b, R11);
                self.asm.op(Opcode::sized(0x85, it.mode), b, operand);
            }
        }
    }

    pub fn flag(&mut self, it: &Instruction, condition: Condition) {
        let (test, work) = (Test::of(condition), self.work(it.result, RAX));
        self.asm.op_registers(Opcode::new(0x0f_90 | u32::from(test.code)), 0, RAX);
        if test.minds_parity {
            let ordered = self.asm.skip_if(PARITY ^ 1);
            self.asm.bytes(&[0xb0, u8::from(!test.needs_both())]);
            self.asm.end_skip(ordered);
        }
        self.asm.op_registers(extension(Mode::I8, false), work, RAX);
        self.put(it.result, work);
    }

    pub fn select(&mut self, it: &Instruction, condition: Condition) {
        let ([mut then, mut otherwise, _], mut test) = (it.inputs, Test::of(condition));
        if test.needs_both() || !test.minds_parity && self.location(then) == self.location(it.result) {
            (then, otherwise, test) = (otherwise, then, test.opposite());
        }
        let is_int = it.mode.class() == Class::Int;
        let work = self.work_from(it.result, otherwise, then, if is_int { RAX } else { XMM15 });
        let then = self.rm(then, if is_int { R11 } else { XMM14 });
        for code in test.codes() {
            if is_int {
                self.asm.op(Opcode::new(0x0f_40 | u32::from(code)).wide(), work, then);
            } else {
                let skip = self.asm.skip_if(code ^ 1);
                self.asm.op(super::encoder::MOVAPS, work, then);
                self.asm.end_skip(skip);
            }
        }
        self.put(it.result, work);
    }

    pub fn atomic(&mut self, it: &Instruction) {
        const LOCK: u8 = 0xf0;
        if it.op == Op::Fence {
            return self.asm.bytes(&[0x0f, 0xae, 0xf0]);
        }
        if it.op == Op::CompareExchange {
            // Where neither the address nor the new value has a register, `rcx` is borrowed.
            let address = Rm::at(self.register(it.inputs[0], R11), 0);
            let is_borrowing =
                address == Rm::at(R11, 0) && !matches!(self.location(it.inputs[2]), Location::Register(_));
            self.fetch(RAX, self.location(it.inputs[1]));
            if is_borrowing {
                self.fetch(XMM15, Location::Register(RCX));
            }
            let new = self.register(it.inputs[2], if is_borrowing { RCX } else { R11 });
            self.asm.bytes(&[LOCK]);
            self.asm.op(Opcode::sized(0x0f_b1, it.mode), new, address);
            if is_borrowing {
                self.fetch(RCX, Location::Register(XMM15));
            }
        } else {
            let address = self.address(it);
            self.fetch(RAX, self.location(it.inputs[2]));
            if it.op == Op::FetchAdd {
                self.asm.bytes(&[LOCK]);
            }
            self.asm.op(
                Opcode::sized(if it.op == Op::FetchAdd { 0x0f_c1 } else { 0x87 }, it.mode),
                RAX,
                address,
            );
        }
        self.put(it.result, RAX);
    }
}
