//! Operations on vectors, 16 bytes at a time. The wider registers only carry arguments and results.

use jitcore_ir::Span;

use super::assembler::*;
use super::encoder::Encoder;
use super::features::Level;
use crate::cpu::{Features, Passed, Place, Role};
use crate::low::VectorOp::{self, *};
use crate::low::{Instruction, Location, Mode, Temp};

/// The prefix, the opcode, and the level that has it.
fn spelling(op: VectorOp, lane: Mode) -> Option<(u8, u32, Level)> {
    if let Mode::F32 | Mode::F64 = lane {
        let (is_double, prefix) = if lane == Mode::F64 { (true, 0x66) } else { (false, 0) };
        let opcode = match op {
            Sqrt => 0x51,
            Add => 0x58,
            Mul => 0x59,
            FloatConvert => 0x5a,
            Sub => 0x5c,
            Min => 0x5d,
            Div => 0x5e,
            Max => 0x5f,
            FloatCompare => 0xc2,
            FloatToInt if is_double => 0xe6,
            FloatToInt => return Some((0xf3, 0x0f_5b, Level::Sse2)),
            Round => return Some((0x66, 0x0f_3a_08 + u32::from(is_double), Level::Sse41)),
            FusedMultiplyAdd => return Some((0x66, 0x0f_38_b8, Level::Avx)),
            _ => return None,
        };
        return Some((prefix, 0x0f_00 | opcode, Level::Sse2));
    }
    // For each width of lane. One of two bytes is from SSSE3 or later.
    let opcodes: [u32; 4] = match (op, lane) {
        (Add, _) => [0xfc, 0xfd, 0xfe, 0xd4],
        (Sub, _) => [0xf8, 0xf9, 0xfa, 0xfb],
        (Mul, _) => [0, 0xd5, 0x3840, 0],
        (Abs, _) => [0x381c, 0x381d, 0x381e, 0],
        (Min, _) => [0x3838, 0xea, 0x3839, 0],
        (Max, _) => [0x383c, 0xee, 0x383d, 0],
        (MinUnsigned, _) => [0xda, 0x383a, 0x383b, 0],
        (MaxUnsigned, _) => [0xde, 0x383e, 0x383f, 0],
        (AddSaturated, _) => [0xec, 0xed, 0, 0],
        (SubSaturated, _) => [0xe8, 0xe9, 0, 0],
        (AddSaturatedUnsigned, _) => [0xdc, 0xdd, 0, 0],
        (SubSaturatedUnsigned, _) => [0xd8, 0xd9, 0, 0],
        (MulHighUnsigned, _) => [0, 0xe4, 0, 0],
        (MulLowerHalves, _) => [0, 0, 0, 0xf4],
        (AndNot, _) => [0xdf; 4],
        (Equal, _) => [0x74, 0x75, 0x76, 0x3829],
        (Greater, _) => [0x64, 0x65, 0x66, 0x3837],
        (Shl, _) => [0, 0xf1, 0xf2, 0xf3],
        (LShr, _) => [0, 0xd1, 0xd2, 0xd3],
        (AShr, _) => [0, 0xe1, 0xe2, 0],
        (ShlEach, _) => [0, 0, 0x3847, 0x3847],
        (LShrEach, _) => [0, 0, 0x3845, 0x3845],
        (AShrEach, _) => [0, 0, 0x3846, 0],
        (Narrow, _) => [0, 0x63, 0x6b, 0],
        (NarrowToUnsigned, _) => [0, 0x67, 0x382b, 0],
        (InterleaveLower, _) => [0x60, 0x61, 0x62, 0x6c],
        (InterleaveUpper, _) => [0x68, 0x69, 0x6a, 0x6d],
        (PermuteBytes, _) => [0x3800, 0, 0, 0],
        (BytesUp | BytesDown, _) => [0x73, 0, 0, 0],
        (Extract, _) => [0x3a14, 0xc5, 0x3a16, 0x3a16],
        (MaskedLoad, _) => [0, 0, 0x382c, 0x382d],
        (MaskedStore, _) => [0, 0, 0x382e, 0x382f],
        (IntToSingle, Mode::I32) => return Some((0, 0x0f_5b, Level::Sse2)),
        (IntToDouble, Mode::I32) => return Some((0xf3, 0x0f_e6, Level::Sse2)),
        (PermuteTwo, Mode::I32) => return Some((0, 0x0f_c6, Level::Sse2)),
        (PermuteUpper, Mode::I16) => return Some((0xf3, 0x0f_70, Level::Sse2)),
        (Permute, Mode::I16) => return Some((0xf2, 0x0f_70, Level::Sse2)),
        (Permute, _) => [0, 0, 0x70, 0],
        (SignBits, Mode::I32) => return Some((0, 0x0f_50, Level::Sse2)),
        (SignBits, _) => [0xd7, 0, 0, 0x50],
        _ => return None,
    };
    let level = match op {
        ShlEach | LShrEach | AShrEach => Level::Avx2,
        MaskedLoad | MaskedStore => Level::Avx,
        Greater => Level::Sse42,
        _ => Level::Sse41,
    };
    match *opcodes.get(lane as usize)? {
        0 => None,
        opcode @ ..=0xff => Some((0x66, 0x0f_00 | opcode, Level::Sse2)),
        opcode => Some((0x66, 0x0f_00_00 | opcode, level)),
    }
}

pub fn has(features: Features, op: VectorOp, lane: Mode) -> bool {
    spelling(op, lane).is_some_and(|(_, _, level)| level as u8 <= features.level)
        && (op != FusedMultiplyAdd || features.has_fused_multiply_add)
}

/// `cmpps`'s numbers, by `FloatPredicate`'s.
const FLOAT_PREDICATES: [i32; 16] = [0, 0, 0, 0, 1, 2, 0, 7, 3, 0, 6, 5, 0, 0, 4, 0];

/// An instruction of AVX or AVX-512 that has the prefix 0x66 in its older form.
#[derive(Clone, Copy)]
struct Vex {
    spelling: u32,
    is_wide: bool,
    bytes: u32,
}

impl Assembler<'_> {
    /// `rm` has no index. An instruction that has no `second` register takes `xmm0` for it.
    fn vex(&mut self, vex: Vex, register: u8, second: u8, rm: Rm) {
        let (base, low_part) = match rm {
            Rm::Register(other) => (other, Rm::Register(other & 7)),
            Rm::Memory { base, offset, .. } => (base, Rm::at(base & 7, offset)),
            _ => (0, rm),
        };
        let map = match vex.spelling >> 8 {
            0x0f => 1,
            0x0f_38 => 2,
            _ => 3,
        };
        let first = 0xe0 ^ (register & 8) << 4 ^ (base & 8) << 2 | map;
        let next = u8::from(vex.is_wide) << 7 | (!second & 15) << 3 | 1;
        match vex.bytes {
            64 => self.bytes(&[0x62, first | 0x10, next | 4, 0x48]),
            bytes => self.bytes(&[0xc4, first, next | u8::from(bytes == 32) << 2]),
        }
        self.op(Opcode::new(vex.spelling & 0xff), register & 7, low_part);
    }
}

impl Encoder<'_> {
    pub fn vector(&mut self, it: &Instruction, op: VectorOp) {
        let (prefix, spelling, _) = spelling(op, it.mode).expect("only what the CPU has is selected");
        let (opcode, [mut a, mut b, c]) = (Opcode::prefixed(prefix, spelling), it.inputs);
        let vex = Vex { spelling, is_wide: it.mode.bits() == 64, bytes: 16 };
        let immediate = match op {
            Permute | PermuteUpper | PermuteTwo | Extract => Some(it.extra),
            FloatCompare => Some(FLOAT_PREDICATES[it.extra as usize]),
            // The 8 suppresses the exception for an inexact result.
            Round => Some(it.extra | 8),
            _ => None,
        };
        let encode = |this: &mut Self, opcode, register, rm| {
            this.asm.op_with(opcode, register, rm, immediate.unwrap_or(0), immediate.is_some().into());
        };
        let work;
        match (op, self.location(b)) {
            (SignBits | Extract, _) => {
                let source = self.register(a, XMM15);
                work = self.work(it.result, RAX);
                match (op, it.mode) {
                    (SignBits, _) | (_, Mode::I16) => encode(self, opcode, work, Rm::Register(source)),
                    (_, Mode::I64) => encode(self, opcode.wide(), source, Rm::Register(work)),
                    _ => encode(self, opcode, source, Rm::Register(work)),
                }
            }
            (MaskedLoad | MaskedStore, _) => {
                let (address, mask) = (Rm::at(self.register(a, R11), it.extra), self.register(b, XMM14));
                work = if op == MaskedLoad { self.work(it.result, XMM15) } else { self.register(c, XMM15) };
                self.asm.vex(Vex { is_wide: false, ..vex }, work, mask, address);
                if op == MaskedStore {
                    return;
                }
            }
            (FusedMultiplyAdd, _) => {
                let is_apart = [a, b].iter().all(|&factor| self.location(factor) != self.location(it.result));
                work = if is_apart { self.work(it.result, XMM15) } else { XMM15 };
                self.transfer(Location::Register(work), self.location(c));
                let (a, b) = (self.register(a, XMM14), self.rm(b, XMM14));
                self.asm.vex(vex, work, a, b);
            }
            (ShlEach | LShrEach | AShrEach, _) => {
                let (a, b) = (self.register(a, XMM15), self.rm(b, XMM14));
                work = self.work(it.result, XMM15);
                self.asm.vex(vex, work, a, b);
            }
            (Shl | LShr | AShr | BytesUp | BytesDown, Location::Int(count)) => {
                let (operation, spelling) = match op {
                    BytesUp => (7, spelling),
                    BytesDown => (3, spelling),
                    _ => ((spelling >> 3 & 6) as u8, 0x0f_70 | spelling & 3),
                };
                work = self.work_from(it.result, a, Temp::NONE, XMM15);
                self.asm.op_with(
                    Opcode::prefixed(prefix, spelling),
                    operation,
                    Rm::Register(work),
                    count as i32,
                    1,
                );
            }
            (_, Location::None) => {
                let source = self.rm(a, XMM15);
                work = self.work(it.result, XMM15);
                encode(self, opcode, work, source);
            }
            _ => {
                let commutes = matches!(op, Add | Mul | MulLowerHalves | Equal | MinUnsigned | MaxUnsigned)
                    || matches!(op, Min | Max) && it.mode <= Mode::I64;
                if commutes && self.location(b) == self.location(it.result) {
                    (a, b) = (b, a);
                }
                work = self.work_from(it.result, a, b, XMM15);
                let b = self.rm(b, XMM14);
                encode(self, opcode, work, b);
            }
        }
        self.put(it.result, work);
    }

    #[inline]
    pub fn has_wide(&self, parts: Span<Passed>) -> bool {
        self.function.frame.has_wide_vectors
            && parts.of(&self.function.passed).iter().any(|part| matches!(part.role, Role::WideVector { .. }))
    }

    /// For each of the parts that fill a `ymm` or a `zmm`: that register and its size. The part's address is then in `rax`.
    fn each_wide(&mut self, parts: &[Passed], mut action: impl FnMut(&mut Assembler<'_>, u8, u32)) {
        for part in parts {
            if let (Role::WideVector { bytes }, Place::Register(register)) = (part.role, part.place) {
                self.fetch(RAX, self.location(part.temp));
                action(&mut self.asm, register, bytes);
            }
        }
    }

    /// They were stored 16 bytes at a time, and a wider load would wait for those stores to finish.
    #[cold]
    pub fn send_wide(&mut self, parts: &[Passed]) {
        // A result may be in `rax`, and a callee's address in `r11`.
        self.fetch(XMM15, Location::Register(RAX));
        self.each_wide(parts, |asm, register, bytes| {
            asm.vex(Vex { spelling: 0x0f_10, is_wide: false, bytes: 16 }, register, XMM0, Rm::at(RAX, 0));
            for quarter in 1..bytes / 16 {
                // AVX-512 scales a short offset by the size of the access.
                let offset = if bytes == 64 { quarter } else { 16 * quarter } as i32;
                asm.vex(
                    Vex { spelling: 0x0f_3a_18, is_wide: false, bytes },
                    register,
                    register,
                    Rm::at(RAX, offset),
                );
                asm.bytes(&[quarter as u8]);
            }
        });
        self.asm.vex(Vex { spelling: 0x0f_7e, is_wide: true, bytes: 16 }, XMM15, XMM0, Rm::Register(RAX));
    }

    /// Ends with `vzeroupper`, without which every SSE instruction would be slow.
    #[cold]
    pub fn receive_wide(&mut self, parts: &[Passed]) {
        self.asm.op_registers(super::encoder::MOV, R11, RAX);
        self.each_wide(parts, |asm, register, bytes| {
            asm.vex(Vex { spelling: 0x0f_11, is_wide: false, bytes }, register, XMM0, Rm::at(RAX, 0));
        });
        self.asm.op_registers(super::encoder::MOV, RAX, R11);
        self.asm.bytes(&[0xc5, 0xf8, 0x77]);
    }
}
