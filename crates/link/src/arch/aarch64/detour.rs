//! Rewriting instructions that fall short of their address.
//!
//! A call or jump goes to a veneer, which jumps on through `x16`. Anything else becomes a branch to code that has
//! the same effect with the full address, and branches back. That code keeps the flags and all other registers.
//!
//! No instruction jumps farther than 128 MiB without a register. So a conditional branch goes farther only to another
//! module, whose functions expect what a PLT does to `x16`.

use object::elf::{self, RelocationType};

use super::field::Field;
use super::instruction::{BRANCH, IP0, JUMP_TO_IP0, NOP, POP_IP0, PUSH_IP0, load_constant};
use super::relocation::apply_directly;
use crate::arch::{FarOperand, Fault, Site};

const ZERO_REGISTER: u32 = 31;
const CONDITION_TOO_FAR: &str =
    "a conditional branch cannot go farther than 128 MiB without overwriting x16; let it skip a `b` instead";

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
    let (&[FarOperand { kind, value, descriptor, is_outside, .. }], Some(&word)) =
        (operands, bytes.first_chunk())
    else {
        return Err(Fault::CannotRewrite("several relocations change it"));
    };
    let (word, mut site) = (u32::from_le_bytes(word), Site { section: bytes, offset: 0, address });
    let mut out = Assembler(Site { section: detour, offset: 0, address: detour_address });
    if let Some(descriptor) = descriptor {
        return through_descriptor(Assembler(site), word, kind, value, descriptor, &mut out);
    }
    // Detours are planned before addresses are known, so many turn out not to be needed.
    let overflow = match apply_directly(&mut site, kind, value) {
        Err(overflow @ Fault::Overflow { .. }) => overflow,
        outcome => return outcome,
    };

    let next = address + 4;
    match kind {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
            out.veneer(value)?;
            return apply_directly(&mut site, kind, detour_address).map_err(no_room);
        }
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_TSTBR14 => {
            out.emit_to(word, kind, detour_address + 8)?;
            out.branch(next)?;
            if is_outside {
                out.veneer(value)?;
            } else {
                out.branch(value).map_err(|_| Fault::CannotRewrite(CONDITION_TOO_FAR))?;
            }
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

/// An offset from the thread pointer is built up by several instructions. The first of them supplies all of it, from
/// the descriptor, and the others nothing.
fn through_descriptor(
    mut original: Assembler<'_>,
    word: u32,
    kind: RelocationType,
    addend: u64,
    descriptor: u64,
    out: &mut Assembler<'_>,
) -> Result<(), Fault> {
    const IMMEDIATE: u32 = 0xfff << 10;
    let added_to = match kind {
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 | elf::R_AARCH64_TLSLE_ADD_TPREL_LO12 => word >> 5 & 31,
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G2
        | elf::R_AARCH64_TLSLE_MOVW_TPREL_G1
        | elf::R_AARCH64_TLSLE_MOVW_TPREL_G0
        | elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC
        | elf::R_AARCH64_TLSIE_LD_GOTTPREL_PREL19 => ZERO_REGISTER,
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1_NC
        | elf::R_AARCH64_TLSLE_MOVW_TPREL_G0_NC
        | elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => return original.emit(&[NOP]),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC
        | elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC
        | elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC
        | elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC
        | elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC
        | elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC => return original.emit(&[word & !IMMEDIATE]),
        _ => return Err(Fault::CannotRewrite("it has no form that takes the offset from a descriptor")),
    };
    if addend >= 1 << 24 {
        return Err(Fault::CannotRewrite("its addend is negative or too large"));
    }
    let (start, addend) = (out.0.address, addend as u32);
    out.emit(&[
        0xa9bd_7be0,            // stp x0, x30, [sp, #-48]!
        0xa901_47f0,            // stp x16, x17, [sp, #16]
        0xf900_13e0 | added_to, // str added_to, [sp, #32]
        0xd53b_4211,            // mrs x17, nzcv
    ])?;
    out.emit_to(0x9000_0000, elf::R_AARCH64_ADR_PREL_PG_HI21, descriptor)?; // adrp x0
    out.emit_to(0x9100_0000, elf::R_AARCH64_ADD_ABS_LO12_NC, descriptor)?; // add x0, x0
    out.emit(&[
        0xf940_0010,                          // ldr x16, [x0]
        0xd63f_0200,                          // blr x16
        0xd51b_4211,                          // msr nzcv, x17
        0x9140_0000 | (addend >> 12) << 10,   // add x0, x0, #high, lsl #12
        0x9100_0000 | (addend & 0xfff) << 10, // add x0, x0, #low
        0xf940_13f0,                          // ldr x16, [sp, #32]
        0x8b10_0000,                          // add x0, x0, x16
        0xf900_13e0,                          // str x0, [sp, #32]
        0xa941_47f0,                          // ldp x16, x17, [sp, #16]
        0xa940_7be0,                          // ldp x0, x30, [sp]
        0xf940_13e0 | word & 31,              // ldr destination, [sp, #32]
        0x9100_c3ff,                          // add sp, sp, #48
    ])?;
    out.branch(original.0.address + 4)?;
    original.branch(start)
}
