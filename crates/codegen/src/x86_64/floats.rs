//! Operations on floats, with SSE.

use super::assembler::*;
use super::encoder::Encoder;
use super::x87::is_for_x87;
use crate::low::{Instruction, Mode, Op, Temp};

impl Encoder<'_> {
    pub fn float(&mut self, it: &Instruction) {
        if is_for_x87(it) {
            return self.x87(it);
        }
        let [mut a, mut b, c] = it.inputs;
        let is_double = it.mode == Mode::F64;
        let opcode = match it.op {
            Op::FAdd => Opcode::scalar(0x0f_58, it.mode),
            Op::FMul => Opcode::scalar(0x0f_59, it.mode),
            Op::FSub => Opcode::scalar(0x0f_5c, it.mode),
            Op::FMin => Opcode::scalar(0x0f_5d, it.mode),
            Op::FMax => Opcode::scalar(0x0f_5f, it.mode),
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
        if !matches!(it.op, Op::FSub | Op::FDiv | Op::FMin | Op::FMax)
            && self.location(b) == self.location(it.result)
        {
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
            return self.x87(it);
        }
        let (a, b) = (self.register(a, XMM15), self.rm(b, XMM14));
        self.asm.op(Opcode::prefixed(if it.mode == Mode::F64 { 0x66 } else { 0 }, 0x0f_2e), a, b);
    }
}
