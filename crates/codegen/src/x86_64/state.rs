//! What the CPU or the thread can be asked for.

use super::assembler::*;
use super::encoder::{Encoder, MOV};
use super::integers::AND;
use super::x87::RED_ZONE;
use crate::low::{Mode, State, Temp};

impl Encoder<'_> {
    pub fn read_state(&mut self, result: Temp, state: State) {
        match state {
            State::StackGuard => self.read_thread_word(0x28),
            State::ThreadPointer => self.read_thread_word(0),
            State::CycleCounter => {
                self.asm.op_registers(MOV, R11, RDX);
                // `rdtsc`, `shl rdx, 32` and `or rax, rdx`.
                self.asm.bytes(&[0x0f, 0x31, 0x48, 0xc1, 0xe2, 32, 0x48, 0x09, 0xd0]);
                self.asm.op_registers(MOV, RDX, R11);
            }
            State::RoundingMode => {
                // Bits 13 and 14 of `mxcsr` count nearest, down, up and zero, which C calls 1, 3, 2 and 0.
                self.asm.op(Opcode::new(0x0f_ae), 3, RED_ZONE);
                self.asm.op(Opcode::new(0x8b), RAX, RED_ZONE);
                self.asm.op_with(Opcode::new(0xc1), 5, Rm::Register(RAX), 13, 1);
                self.asm.alu_with(AND, Mode::I32, Rm::Register(RAX), 3);
                self.asm.op_with(Opcode::new(0xc7), 0, RED_ZONE, i32::from_le_bytes([1, 3, 2, 0]), 4);
                let Rm::Memory { base, offset, .. } = RED_ZONE else { unreachable!("it is memory") };
                self.asm.op(Opcode::new(0x0f_b6), RAX, Rm::Memory { base, index: RAX, shift: 0, offset });
            }
        }
        self.put(result, RAX);
    }

    /// `mov rax, fs:[offset]`.
    fn read_thread_word(&mut self, offset: u8) {
        self.asm.bytes(&[0x64, 0x48, 0x8b, 0x04, 0x25, offset, 0, 0, 0]);
    }
}
