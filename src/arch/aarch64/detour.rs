//! Rewriting instructions that fall short of their address.
//!
//! A call or jump goes to a veneer, which jumps on through `x16`. Anything else becomes a branch to code that has
//! the same effect with the full address, and branches back. That code keeps the flags and all other registers.

use object::elf::{self, RelocationType};

use super::field::Field;
use super::instruction::{BRANCH, IP0, JUMP_TO_IP0, POP_IP0, PUSH_IP0, load_constant};
use super::relocation::apply_directly;
use crate::arch::{FarOperand, Fault, Site};

const ZERO_REGISTER: u32 = 31;

/// Appends instructions to a detour.
struct Assembler<'a>(Site<'a>);

impl Assembler<'_> {
    fn emit(&mut self, words: &[u32]) -> Result<(), Fault> {
        for &word in words {
            Field::WORD.write(&mut self.0, word.into())?;
            self.advance();
        }
        Ok(())
    }

    /// Emits `word` with a relocation. After a failure, the next instruction takes its place.
    fn emit_to(&mut self, word: u32, kind: RelocationType, target: u64) -> Result<(), Fault> {
        Field::WORD.write(&mut self.0, word.into())?;
        apply_directly(&mut self.0, kind, target).map(|()| self.advance())
    }

    fn advance(&mut self) {
        self.0.offset += 4;
        self.0.address += 4;
    }

    fn branch(&mut self, target: u64) -> Result<(), Fault> {
        self.emit_to(BRANCH, elf::R_AARCH64_JUMP26, target).map_err(no_room)
    }

    fn veneer(&mut self, target: u64) -> Result<(), Fault> {
        self.branch(target).or_else(|_| {
            self.emit(&load_constant(IP0, target))?;
            self.emit(&[JUMP_TO_IP0])
        })
    }

    /// Does what the literal load `word` would do with `address`.
    fn load(&mut self, word: u32, address: u64) -> Result<(), Fault> {
        let (register, is_vector) = (word & 31, word & 1 << 26 != 0);
        let (opcode, can_hold_address) = match (is_vector, word >> 30) {
            (false, 0) => (0xb940_0000, true),
            (false, 1) => (0xf940_0000, true),
            // `ldrsw`
            (false, 2) => (0xb980_0000, true),
            // `prfm`
            (false, _) => (0xf980_0000, false),
            (true, 0) => (0xbd40_0000, false),
            (true, 1) => (0xfd40_0000, false),
            (true, 2) => (0x3dc0_0000, false),
            (true, _) => return Err(Fault::CannotRewrite("the instruction is not valid")),
        };
        if can_hold_address && register != ZERO_REGISTER {
            self.emit(&load_constant(register, address))?;
            return self.emit(&[opcode | register << 5 | register]);
        }
        self.emit(&[PUSH_IP0])?;
        self.emit(&load_constant(IP0, address))?;
        self.emit(&[opcode | IP0 << 5 | register, POP_IP0])
    }
}

fn no_room(fault: Fault) -> Fault {
    match fault {
        Fault::Overflow { .. } => {
            Fault::CannotRewrite("its section leaves no place for a veneer within 128 MiB of it")
        }
        _ => fault,
    }
}

pub fn write(
    bytes: &mut [u8],
    address: u64,
    operands: &[FarOperand],
    detour: &mut [u8],
    detour_address: u64,
) -> Result<(), Fault> {
    let (&[FarOperand { kind, value, .. }], Some(&word)) = (operands, bytes.first_chunk()) else {
        return Err(Fault::CannotRewrite("several relocations change it"));
    };
    let (word, mut site) = (u32::from_le_bytes(word), Site { section: bytes, offset: 0, address });
    // Detours are planned before addresses are known, so many turn out not to be needed.
    let overflow = match apply_directly(&mut site, kind, value) {
        Err(overflow @ Fault::Overflow { .. }) => overflow,
        outcome => return outcome,
    };

    let mut out = Assembler(Site { section: detour, offset: 0, address: detour_address });
    let next = address + 4;
    match kind {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
            out.veneer(value)?;
            return apply_directly(&mut site, kind, detour_address).map_err(no_room);
        }
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_TSTBR14 => {
            out.emit_to(word, kind, detour_address + 8)?;
            out.branch(next)?;
            out.veneer(value)?;
        }
        elf::R_AARCH64_ADR_PREL_LO21 | elf::R_AARCH64_ADR_PREL_PG_HI21
            if word & 0x1f00_0000 == 0x1000_0000 =>
        {
            let value = if kind == elf::R_AARCH64_ADR_PREL_LO21 { value } else { value & !0xfff };
            out.emit(&load_constant(word & 31, value))?;
            out.branch(next)?;
        }
        elf::R_AARCH64_LD_PREL_LO19 if word & 0x3b00_0000 == 0x1800_0000 => {
            out.load(word, value)?;
            out.branch(next)?;
        }
        _ => return Err(overflow),
    }
    Assembler(site).branch(detour_address)
}
