//! Operations on vectors, with SSE or AVX.

use super::assembler::*;
use super::encoder::Encoder;
use super::features::Level;
use crate::cpu::Features;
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
        (Average, _) => [0xe0, 0xe3, 0, 0],
        (MulHigh, _) => [0, 0xe5, 0, 0],
        (MulHighUnsigned, _) => [0, 0xe4, 0, 0],
        (MulLowerHalves, _) => [0, 0, 0, 0xf4],
        (MulLowerHalvesSigned, _) => [0, 0, 0, 0x3828],
        (MulAddPairs, _) => [0, 0xf5, 0, 0],
        (SumDistances, _) => [0xf6, 0, 0, 0],
        (And, _) => [0xdb; 4],
        (Or, _) => [0xeb; 4],
        (Xor, _) => [0xef; 4],
        (AndNot, _) => [0xdf; 4],
        (SignExtend, _) => [0x3820, 0x3823, 0x3825, 0],
        (ZeroExtend, _) => [0x3830, 0x3833, 0x3835, 0],
        (Join, _) => [0x3a38; 4],
        (UpperHalf, _) => [0x3a39; 4],
        (PermuteHalves, _) => [0x3a46; 4],
        (PermuteQuarters, _) => [0, 0, 0, 0x3a00],
        (Load, _) => return Some((0, 0x0f_10, Level::Sse2)),
        (Store, _) => return Some((0, 0x0f_11, Level::Sse2)),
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
        ShlEach | LShrEach | AShrEach | Join | UpperHalf | PermuteHalves | PermuteQuarters => Level::Avx2,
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

impl Encoder<'_> {
    /// `bytes` is 16, or 32 for wide parts.
    pub fn vector(&mut self, it: &Instruction, op: VectorOp, bytes: u32) {
        let (prefix, mut spelling, _) = spelling(op, it.mode).expect("only what the CPU has is selected");
        if let ZeroExtend | SignExtend = op {
            spelling += it.extra as u32 - it.mode as u32 - 1;
        }
        let (mut opcode, [mut a, mut b, c]) = (Opcode::prefixed(prefix, spelling), it.inputs);
        if it.mode.bits() == 64
            && matches!(op, Extract | FusedMultiplyAdd | ShlEach | LShrEach | PermuteQuarters)
        {
            opcode = opcode.wide();
        }
        let immediate = match (op, self.location(b)) {
            (Permute | PermuteUpper | PermuteTwo | PermuteHalves | PermuteQuarters | Extract, _) => {
                Some(it.extra)
            }
            (FloatCompare, _) => Some(FLOAT_PREDICATES[it.extra as usize]),
            // The 8 suppresses the exception for an inexact result.
            (Round, _) => Some(it.extra | 8),
            (Join | UpperHalf, _) => Some(1),
            (_, Location::Int(count)) => Some(count as i32),
            _ => None,
        };
        let has_avx = self.function.features.level >= Level::Avx as u8;
        let mut work = self.work(it.result, if let SignBits | Extract = op { RAX } else { XMM15 });
        // The register of ModRM, the one that only AVX names, and the other operand.
        let (register, second, rm) = match (op, self.location(b)) {
            (Load, _) => (work, XMM0, self.address(it)),
            (Store, _) => {
                let address = self.address(it);
                (self.register(c, XMM15), XMM0, address)
            }
            (MaskedLoad | MaskedStore, _) => {
                let (address, mask) = (Rm::at(self.register(a, R11), it.extra), self.register(b, XMM14));
                (if op == MaskedLoad { work } else { self.register(c, XMM15) }, mask, address)
            }
            (SignBits | Extract, _) if op == SignBits || it.mode == Mode::I16 => {
                (work, XMM0, Rm::Register(self.register(a, XMM15)))
            }
            (Extract | UpperHalf, _) => (self.register(a, XMM15), XMM0, Rm::Register(work)),
            (FusedMultiplyAdd, _) => {
                let overwritten =
                    [c, a, b].iter().position(|&it| self.location(it) == Location::Register(work));
                if let Some(factor @ 1..) = overwritten {
                    // The form that multiplies its destination.
                    opcode = Opcode::prefixed(prefix, spelling - 0x10);
                    opcode = if it.mode == Mode::F64 { opcode.wide() } else { opcode };
                    (work, self.register([b, a][factor - 1], XMM14), self.rm(c, XMM15))
                } else {
                    self.transfer(Location::Register(work), self.location(c));
                    (work, self.register(a, XMM14), self.rm(b, XMM14))
                }
            }
            (Shl | LShr | AShr | BytesUp | BytesDown, Location::Int(_)) => {
                let (operation, spelling) = match op {
                    BytesUp => (7, spelling),
                    BytesDown => (3, spelling),
                    _ => ((spelling >> 3 & 6) as u8, 0x0f_70 | spelling & 3),
                };
                opcode = Opcode::prefixed(prefix, spelling);
                let source = if has_avx {
                    self.register(a, XMM15)
                } else {
                    self.work_from(it.result, a, Temp::NONE, XMM15)
                };
                (operation, work, Rm::Register(source))
            }
            (_, Location::None) => (work, XMM0, self.rm(a, XMM15)),
            _ => {
                let commutes = matches!(
                    op,
                    Add | Mul
                        | And
                        | Or
                        | Xor
                        | Average
                        | MulHigh
                        | MulHighUnsigned
                        | MulLowerHalves
                        | MulAddPairs
                        | Equal
                        | MinUnsigned
                        | MaxUnsigned
                ) || matches!(op, Min | Max) && it.mode <= Mode::I64;
                let is_in_memory = !matches!(self.location(a), Location::Register(_));
                if commutes
                    && if has_avx { is_in_memory } else { self.location(b) == self.location(it.result) }
                {
                    (a, b) = (b, a);
                }
                if !has_avx {
                    work = self.work_from(it.result, a, b, XMM15);
                }
                (work, if has_avx { self.register(a, XMM15) } else { work }, self.rm(b, XMM14))
            }
        };
        if has_avx {
            self.asm.vex(opcode, bytes, [register, second], rm, immediate);
        } else {
            self.asm.op_with(opcode, register, rm, immediate.unwrap_or(0), immediate.is_some().into());
        }
        if it.result != Temp::NONE {
            self.put(it.result, work);
        }
    }
}
