//! The x87. Its values live in stack slots, but storing and loading one is slow. So a result that has one use stays on
//! the x87's own stack, until that use or until something needs it in its slot.

use smallvec::SmallVec;

use super::assembler::*;
use super::encoder::{Encoder, MOV, MOV_TO};
use crate::low::{Class, Function, Instruction, Location, Mode, Op, Temp};

/// Below the stack pointer, where the ABI leaves room. The x87 converts only to and from memory.
pub const RED_ZONE: Rm = Rm::at(RSP, -24);
/// The other two of its registers are for operands.
const MOST_KEPT: usize = 6;

#[derive(Default)]
pub struct X87 {
    /// What is on its stack, from the bottom.
    pub kept: SmallVec<[Temp; 8]>,
    /// By temp, once they are needed.
    use_counts: Vec<u8>,
}

fn use_counts(function: &Function) -> Vec<u8> {
    let mut counts = vec![0u8; function.locations.len()];
    let inputs = function.instructions.iter().flat_map(|it| it.inputs);
    let (passed, copied) =
        (function.passed.iter().map(|it| it.temp), function.copies.iter().map(|it| it.from));
    for temp in inputs.chain(passed).chain(copied) {
        counts[temp.index()] = counts[temp.index()].saturating_add(1);
    }
    counts
}

/// Whether `Encoder::x87` is what encodes it.
#[inline(always)]
pub fn is_for_x87(it: &Instruction) -> bool {
    match it.op {
        Op::Move | Op::Select(_) => false,
        op => it.mode == Mode::F80 || op == Op::FloatConvert(Mode::F80),
    }
}

impl Encoder<'_> {
    /// Takes the place of `instruction` while the x87's stack holds anything. Gives whether it has encoded `it`.
    #[cold]
    pub fn settle_x87(&mut self, it: &Instruction) -> bool {
        let is_kept = |temp: &Temp| self.x87.kept.contains(temp);
        let (sets_one, uses_one) = (is_kept(&it.result), it.inputs.iter().any(is_kept));
        let is_in_a_slot = matches!(self.location(it.result), Location::Spill(Class::Memory, _));
        if it.op == Op::Move && uses_one && !sets_one && is_in_a_slot {
            self.take_operands(&it.inputs[..1]);
            self.pop_x87(it.result, Mode::F80);
            return true;
        }
        if it.op.may_leave_block() || sets_one || uses_one && !is_for_x87(it) {
            while let Some(temp) = self.x87.kept.pop() {
                self.pop_x87(temp, Mode::F80);
            }
        }
        false
    }

    pub fn x87(&mut self, it: &Instruction) {
        let [a, b, stored] = it.inputs;
        match it.op {
            Op::Load { .. } => {
                let address = self.address(it);
                self.push_x87_from(address, Mode::F80);
            }
            Op::Store => {
                self.take_operands(&[stored]);
                let address = self.address(it);
                return self.pop_x87_to(address, Mode::F80);
            }
            Op::Compare => {
                self.take_operands(&[b, a]);
                // `fucomip`, and then a pop.
                return self.asm.bytes(&[0xdf, 0xe9, 0xdd, 0xd8]);
            }
            Op::IntToFloat => {
                let source = self.register(a, RAX);
                self.asm.op(MOV_TO, source, RED_ZONE);
                self.asm.op(Opcode::new(0xdf), 5, RED_ZONE);
            }
            Op::FloatConvert(from) if from != Mode::F80 => self.push_x87(a, from),
            _ => self.take_operands(&it.inputs[..if b == Temp::NONE { 1 } else { 2 }]),
        }
        self.asm.bytes(match it.op {
            Op::FAdd => &[0xde, 0xc1],
            Op::FMul => &[0xde, 0xc9],
            Op::FSub => &[0xde, 0xe9],
            Op::FDiv => &[0xde, 0xf9],
            Op::FSqrt => &[0xd9, 0xfa],
            Op::FNegate => &[0xd9, 0xe0],
            Op::FAbs => &[0xd9, 0xe1],
            _ => &[],
        });
        if it.op == Op::FloatToInt {
            let work = self.work(it.result, RAX);
            self.asm.op(Opcode::new(0xdd), 1, RED_ZONE);
            self.asm.op(MOV, work, RED_ZONE);
            self.put(it.result, work);
        } else if it.mode == Mode::F80 && self.may_keep(it.result) {
            self.x87.kept.push(it.result);
        } else {
            self.pop_x87(it.result, it.mode);
        }
    }

    fn may_keep(&mut self, result: Temp) -> bool {
        if self.x87.use_counts.is_empty() {
            self.x87.use_counts = use_counts(self.function);
        }
        self.x87.use_counts[result.index()] == 1 && self.x87.kept.len() < MOST_KEPT
    }

    /// Brings one or two values to the top, with the last one uppermost, for an instruction that pops them.
    fn take_operands(&mut self, operands: &[Temp]) {
        let kept_before = self.x87.kept.len();
        for &operand in operands {
            if !self.x87.kept[..kept_before].contains(&operand) {
                self.push_x87(operand, Mode::F80);
                self.x87.kept.push(operand);
            }
        }
        let top = self.x87.kept.len() - 1;
        if let [lower, _] = *operands
            && self.x87.kept[top - 1] != lower
        {
            self.raise(lower);
            self.exchange_top_with(top - 1);
        }
        self.raise(operands[operands.len() - 1]);
        self.x87.kept.truncate(top + 1 - operands.len());
    }

    fn raise(&mut self, value: Temp) {
        let index = self.x87.kept.iter().rposition(|&kept| kept == value);
        self.exchange_top_with(index.expect("an operand has been loaded"));
    }

    fn exchange_top_with(&mut self, index: usize) {
        let top = self.x87.kept.len() - 1;
        if index != top {
            self.asm.bytes(&[0xd9, 0xc8 + (top - index) as u8]);
            self.x87.kept.swap(index, top);
        }
    }

    pub fn push_x87(&mut self, value: Temp, mode: Mode) {
        let mut source = self.rm(value, XMM15);
        if let Rm::Register(register) = source {
            self.asm.op(Opcode::new(0x0f_11), register, RED_ZONE);
            source = RED_ZONE;
        }
        self.push_x87_from(source, mode);
    }

    fn push_x87_from(&mut self, address: Rm, mode: Mode) {
        let (opcode, operation) = match mode {
            Mode::F32 => (0xd9, 0),
            Mode::F64 => (0xdd, 0),
            _ => (0xdb, 5),
        };
        self.asm.op(Opcode::new(opcode), operation, address);
    }

    pub fn pop_x87(&mut self, result: Temp, mode: Mode) {
        match self.location(result) {
            Location::Spill(_, offset) => self.pop_x87_to(self.layout.spill(offset), mode),
            _ => {
                self.pop_x87_to(RED_ZONE, mode);
                self.asm.op(Opcode::scalar(0x0f_10, mode), self.work(result, XMM15), RED_ZONE);
            }
        }
    }

    fn pop_x87_to(&mut self, address: Rm, mode: Mode) {
        let (opcode, operation) = match mode {
            Mode::F32 => (0xd9, 3),
            Mode::F64 => (0xdd, 3),
            _ => (0xdb, 7),
        };
        self.asm.op(Opcode::new(opcode), operation, address);
    }
}
