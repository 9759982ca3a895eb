//! Operations on floats, with SSE and with the x87.

use super::assembler::*;
use super::encoder::{Encoder, MOV, MOV_TO};
use crate::low::{Instruction, Location, Mode, Op, Temp};

/// Below the stack pointer, where the ABI leaves room. The x87 converts only to and from memory.
pub const RED_ZONE: Rm = Rm::at(RSP, -24);

impl Encoder<'_> {
    pub fn float(&mut self, it: &Instruction) {
        if it.mode == Mode::F80 || it.op == Op::FloatConvert(Mode::F80) {
            return self.x87(it);
        }
        let [mut a, mut b, c] = it.inputs;
        let is_double = it.mode == Mode::F64;
        let opcode = match it.op {
            Op::FAdd => Opcode::scalar(0x0f_58, it.mode),
            Op::FMul => Opcode::scalar(0x0f_59, it.mode),
            Op::FSub => Opcode::scalar(0x0f_5c, it.mode),
            Op::FDiv => Opcode::scalar(0x0f_5e, it.mode),
            Op::And => Opcode::new(0x0f_54),
            Op::Or => Opcode::new(0x0f_56),
            Op::Xor => Opcode::new(0x0f_57),
            Op::FloatToInt => {
                let (source, work) = (self.rm(a, XMM15), self.work(it.result, RAX));
                self.asm.op(Opcode::scalar(0x0f_2c, it.mode).wide(), work, source);
                return self.put(it.result, work);
            }
            Op::IntToFloat => {
                // The conversion would wait for the register's old value.
                let (source, work) = (self.rm(a, RAX), self.work(it.result, XMM15));
                self.asm.op_registers(Opcode::new(0x0f_57), work, work);
                self.asm.op(Opcode::scalar(0x0f_2a, it.mode).wide(), work, source);
                return self.put(it.result, work);
            }
            Op::FusedMultiplyAdd => {
                self.fetch(XMM15, self.location(c));
                self.fetch(XMM14, self.location(a));
                return self.fused_multiply_add(it.result, b, is_double);
            }
            _ => {
                let work = self.work_from(it.result, a, Temp::NONE, XMM15);
                match it.op {
                    Op::FRound(rounding) => {
                        let opcode = Opcode::prefixed(0x66, 0x0f_3a_0a + u32::from(is_double));
                        // The 8 suppresses the exception for an inexact result.
                        self.asm.op_with(opcode, work, Rm::Register(work), rounding as i32 | 8, 1);
                    }
                    Op::FloatConvert(from) => {
                        self.asm.op_registers(Opcode::scalar(0x0f_5a, from), work, work)
                    }
                    _ => self.asm.op_registers(Opcode::scalar(0x0f_51, it.mode), work, work),
                }
                return self.put(it.result, work);
            }
        };
        if !matches!(it.op, Op::FSub | Op::FDiv) && self.location(b) == self.location(it.result) {
            (a, b) = (b, a);
        }
        let work = self.work_from(it.result, a, b, XMM15);
        let b = self.rm(b, XMM14);
        self.asm.op(opcode, work, b);
        self.put(it.result, work);
    }

    /// `vfmadd231 xmm15, xmm14, factor`.
    fn fused_multiply_add(&mut self, result: Temp, factor: Temp, is_double: bool) {
        let factor = self.rm(factor, XMM14);
        let high_base = if let Rm::Register(register) = factor { register & 8 } else { 0 };
        self.asm.bytes(&[0xc4, 0x62 ^ high_base << 2, u8::from(is_double) << 7 | 0x09]);
        let low_part = if let Rm::Register(register) = factor { Rm::Register(register & 7) } else { factor };
        self.asm.op(Opcode::new(0xb9), XMM15 & 7, low_part);
        self.put(result, XMM15);
    }

    pub fn compare_floats(&mut self, it: &Instruction) {
        let [a, b, _] = it.inputs;
        if it.mode == Mode::F80 {
            self.push_x87(b, it.mode);
            self.push_x87(a, it.mode);
            // `fucomip`, and then a pop.
            return self.asm.bytes(&[0xdf, 0xe9, 0xdd, 0xd8]);
        }
        let (a, b) = (self.register(a, XMM15), self.rm(b, XMM14));
        self.asm.op(Opcode::prefixed(if it.mode == Mode::F64 { 0x66 } else { 0 }, 0x0f_2e), a, b);
    }

    fn x87(&mut self, it: &Instruction) {
        let [a, b, _] = it.inputs;
        match it.op {
            Op::IntToFloat => {
                let source = self.register(a, RAX);
                self.asm.op(MOV_TO, source, RED_ZONE);
                self.asm.op(Opcode::new(0xdf), 5, RED_ZONE);
            }
            Op::FloatConvert(from) => self.push_x87(a, from),
            _ => self.push_x87(a, Mode::F80),
        }
        if b != Temp::NONE {
            self.push_x87(b, Mode::F80);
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
        if it.op != Op::FloatToInt {
            return self.pop_x87(it.result, it.mode);
        }
        let work = self.work(it.result, RAX);
        self.asm.op(Opcode::new(0xdd), 1, RED_ZONE);
        self.asm.op(MOV, work, RED_ZONE);
        self.put(it.result, work);
    }

    pub fn push_x87(&mut self, value: Temp, mode: Mode) {
        let mut source = self.rm(value, XMM15);
        if let Rm::Register(register) = source {
            self.asm.op(Opcode::new(0x0f_11), register, RED_ZONE);
            source = RED_ZONE;
        }
        self.push_x87_from(source, mode);
    }

    pub fn push_x87_from(&mut self, address: Rm, mode: Mode) {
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

    pub fn pop_x87_to(&mut self, address: Rm, mode: Mode) {
        let (opcode, operation) = match mode {
            Mode::F32 => (0xd9, 3),
            Mode::F64 => (0xdd, 3),
            _ => (0xdb, 7),
        };
        self.asm.op(Opcode::new(opcode), operation, address);
    }
}
