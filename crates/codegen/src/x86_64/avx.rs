//! The encodings of AVX, and the vectors that cross calls in `ymm` and `zmm` registers.
//!
//! An SSE instruction is slow while any register has something above its 16 bytes. So a function with wide parts spells
//! them all as AVX does, and `vzeroupper` comes wherever other code may follow.

use jitcore_ir::Span;

use super::assembler::*;
use super::encoder::{Encoder, MOV};
use crate::cpu::{Passed, Place, Role};
use crate::low::Location;

pub const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];
pub const MOVUPS: Opcode = Opcode::new(0x0f_10);
pub const MOVUPS_TO: Opcode = Opcode::new(0x0f_11);

impl Assembler<'_> {
    /// On registers of so many `bytes`. An instruction that has no second register takes `xmm0` for it.
    pub fn vex(
        &mut self,
        opcode: Opcode,
        bytes: u32,
        [register, second]: [u8; 2],
        rm: Rm,
        immediate: Option<i32>,
    ) {
        let (base, index) = match rm {
            Rm::Register(other) => (other, 0),
            Rm::Memory { base, index, .. } => (base, index),
            _ => (0, 0),
        };
        let (prefix, is_wide, map, last) = opcode.fields();
        let extended = (index & 8) << 3 | (base & 8) << 2;
        let first = 0xe0 ^ (register & 8) << 4 ^ extended | map;
        let next = u8::from(is_wide) << 7 | (!second & 15) << 3 | u8::from(bytes > 16) << 2 | prefix;
        match bytes {
            64 => self.bytes(&[0x62, first | 0x10, next, 0x48]),
            _ if first & 0x7f == 0x61 && !is_wide => self.bytes(&[0xc5, first & 0x80 | next]),
            _ => self.bytes(&[0xc4, first, next]),
        }
        let start = self.out.code.len();
        self.op_with(
            Opcode::new(last.into()),
            register & 7,
            rm,
            immediate.unwrap_or(0),
            immediate.is_some().into(),
        );
        if extended != 0 {
            // That began with a REX, whose bits are in the prefix.
            self.out.code.remove(start);
        }
    }

    /// What an SSE instruction does to the low 16 bytes.
    #[cold]
    pub fn sse_as_vex(&mut self, opcode: Opcode, register: u8, rm: Rm, immediate: Option<i32>) {
        // Moves, comparisons and conversions to integers.
        let has_one_source = matches!(
            opcode.fields(),
            (.., 1, 0x10 | 0x11 | 0x28 | 0x29 | 0x2b..=0x2f | 0x6e | 0x6f | 0x7e | 0x7f)
        );
        self.vex(opcode, 16, [register, if has_one_source { XMM0 } else { register }], rm, immediate);
    }
}

impl Encoder<'_> {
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
            asm.vex(MOVUPS, 16, [register, XMM0], Rm::at(RAX, 0), None);
            for quarter in 1..bytes / 16 {
                // AVX-512 scales a short offset by the size of the access.
                let offset = if bytes == 64 { quarter } else { 16 * quarter } as i32;
                let insert = Opcode::prefixed(0x66, 0x0f_3a_18);
                asm.vex(insert, bytes, [register; 2], Rm::at(RAX, offset), Some(quarter as i32));
            }
        });
        self.asm.sse_as_vex(Opcode::prefixed(0x66, 0x0f_7e).wide(), XMM15, Rm::Register(RAX), None);
    }

    /// Stores them in their slots.
    #[cold]
    pub fn receive_wide(&mut self, parts: &[Passed]) {
        self.asm.op_registers(MOV, R11, RAX);
        self.each_wide(parts, |asm, register, bytes| {
            asm.vex(MOVUPS_TO, bytes, [register, XMM0], Rm::at(RAX, 0), None);
        });
        self.asm.op_registers(MOV, RAX, R11);
        self.asm.bytes(&VZEROUPPER);
    }
}
