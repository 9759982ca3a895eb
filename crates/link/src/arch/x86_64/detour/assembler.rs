//! The few instructions that a detour is made of.

use super::instruction::{Memory, RSP, Register};
use crate::arch::Fault;

const RAX: Register = 0;
pub const RED_ZONE: i32 = 128;

pub const LOAD: u8 = 0x8b;
pub const STORE: u8 = 0x89;
pub const EXCHANGE: u8 = 0x87;
pub const LOAD_ADDRESS: u8 = 0x8d;

/// A constant, plus what a TLS descriptor gives if there is one.
#[derive(Clone, Copy, Default)]
pub struct Value {
    pub constant: u64,
    pub descriptor: Option<u64>,
}

pub struct Assembler {
    pub code: Vec<u8>,
    /// Where the first byte of the code will be.
    pub address: u64,
}

pub fn at(base: Register, displacement: i32) -> Memory {
    Memory { base: Some(base), index: None, displacement }
}

impl Assembler {
    /// The 64-bit form of an opcode that takes two registers.
    pub fn with_registers(&mut self, opcode: u8, register: Register, other: Register) {
        self.code.extend([
            0x48 | register >> 3 << 2 | other >> 3,
            opcode,
            0xc0 | (register & 7) << 3 | other & 7,
        ]);
    }

    /// The 64-bit form of an opcode that takes a register and memory.
    pub fn with_memory(
        &mut self,
        opcode: u8,
        register: Register,
        Memory { base, index, displacement }: Memory,
    ) {
        const NO_BASE: Register = 5;
        let short = base.and(i8::try_from(displacement).ok());
        let mode = base.map_or(0, |_| if short.is_some() { 0x40 } else { 0x80 });
        let (base, (index, scale)) = (base.unwrap_or(NO_BASE), index.unwrap_or((RSP, 0)));
        self.code.extend([
            0x48 | register >> 3 << 2 | index >> 3 << 1 | base >> 3,
            opcode,
            mode | (register & 7) << 3 | 4,
            scale << 6 | (index & 7) << 3 | base & 7,
        ]);
        self.code.extend(&displacement.to_le_bytes()[..if short.is_some() { 1 } else { 4 }]);
    }

    /// The 64-bit form of an opcode that takes one of the first eight registers, and what is at `target`.
    pub fn with_address(&mut self, opcode: u8, register: Register, target: u64) -> Result<(), Fault> {
        self.relative(&[0x48, opcode, register << 3 | 5], target)
    }

    pub fn jump(&mut self, target: u64) -> Result<(), Fault> {
        self.relative(&[0xe9], target)
    }

    fn relative(&mut self, start: &[u8], target: u64) -> Result<(), Fault> {
        self.code.extend(start);
        let value = target.wrapping_sub(self.address + self.code.len() as u64 + 4) as i64;
        let overflow = |_| Fault::Overflow { value, min: i32::MIN.into(), max: i32::MAX.into() };
        self.code.extend(i32::try_from(value).map_err(overflow)?.to_le_bytes());
        Ok(())
    }

    /// `register` must be one of the first eight, which need no prefix.
    pub fn push(&mut self, register: Register) {
        self.code.push(0x50 | register);
    }

    pub fn pop(&mut self, register: Register) {
        self.code.push(0x58 | register);
    }

    /// Unlike `add`, this keeps the flags.
    pub fn move_stack(&mut self, by: i32) {
        self.with_memory(LOAD_ADDRESS, RSP, at(RSP, by));
    }

    /// Changes no other register, and no flag.
    pub fn load(&mut self, register: Register, value: Value) -> Result<(), Fault> {
        // `popf` would take longer than all the rest.
        /// `lahf; seto %al`
        const FLAGS_TO_RAX: [u8; 4] = [0x9f, 0x0f, 0x90, 0xc0];
        /// `add $127, %al; sahf`, where the addition overflows if `al` is 1.
        const FLAGS_FROM_RAX: [u8; 3] = [0x04, 0x7f, 0x9e];
        const CALL_THROUGH_RAX: [u8; 2] = [0xff, 0x10];
        let Some(descriptor) = value.descriptor else {
            self.code.extend([0x48 | register >> 3, 0xb8 | register & 7]);
            self.code.extend(value.constant.to_le_bytes());
            return Ok(());
        };
        let addend = i32::try_from(value.constant as i64).ok().filter(|_| register != RSP);
        let addend =
            addend.ok_or(Fault::CannotRewrite("it has no form that takes the offset from a descriptor"))?;
        self.move_stack(-RED_ZONE);
        self.push(RAX);
        self.code.extend(FLAGS_TO_RAX);
        self.push(RAX);
        self.with_address(LOAD_ADDRESS, RAX, descriptor)?;
        self.code.extend(CALL_THROUGH_RAX);
        self.with_memory(LOAD_ADDRESS, register, at(RAX, addend));
        if register == RAX {
            self.with_memory(STORE, RAX, at(RSP, 8));
        }
        self.pop(RAX);
        self.code.extend(FLAGS_FROM_RAX);
        self.pop(RAX);
        self.move_stack(RED_ZONE);
        Ok(())
    }
}
