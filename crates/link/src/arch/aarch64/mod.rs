//! AArch64, after "ELF for the Arm 64-bit Architecture".
//!
//! Every instruction is one word, so an address takes several: usually `adrp`, which reaches a 4 KiB page within
//! 4 GiB whatever the system's page size, and then an `add` or a load with the low 12 bits. Calls reach 128 MiB.
//! The tiny code model and conditional branches reach 1 MiB or less, which never gets as far as a library's
//! writable data. An instruction that falls short is replaced by a branch to a detour.
//!
//! Unlike on x86-64, a GOT entry holds the symbol plus the addend, and an undefined weak symbol is at distance 0
//! from whatever measures the distance to it.
//!
//! Thread-local accesses keep the model that the compiler chose. Stubs and veneers jump through `x16`, which the
//! procedure call standard sets aside for them and which a `bti c` landing pad accepts.

mod detour;
mod field;
mod instruction;
mod relocation;
mod table;

use std::ops::Range;

use object::elf::{self, Machine, RelocationType};

use self::instruction::{IP0, JUMP_TO_IP0, load_literal};
use super::{Arch, FarOperand, Fault, Needs, RelocationTarget, STUB_SIZE, Site, THUNK_SIZE};

pub struct AArch64;

const fn pair(first: u32, second: u32) -> [u8; 8] {
    (first as u64 | (second as u64) << 32).to_le_bytes()
}

impl Arch for AArch64 {
    const MACHINE: Machine = elf::EM_AARCH64;
    /// `udf #0`
    const TRAP_BYTE: u8 = 0;
    /// The reach of a 32-bit offset in data; `adrp` reaches twice as far.
    const NEAR_REACH: u64 = 1 << 31;
    const BRANCH_REACH: Option<u64> = Some(128 << 20);
    const ABSENT_IS_NEAR: bool = true;
    const ADDENDS_IN_ENTRIES: bool = true;
    const REACH_REMEDY: &str = "compile with -fPIC -ffunction-sections in the default code model, or with \
                                -fno-pic -mcmodel=large if the library is over 4 GiB";
    const NOP: &[u8] = &instruction::NOP.to_le_bytes();
    /// `stp x29, x30, [sp, #-16]!; mov x29, sp`
    const PROLOGUE: &[u8] = &pair(0xa9bf_7bfd, 0x9100_03fd);
    /// `ldp x29, x30, [sp], #16; ret`
    const EPILOGUE: &[u8] = &pair(0xa8c1_7bfd, 0xd65f_03c0);
    const STUB: [u8; STUB_SIZE] = pair(load_literal(IP0, 8), JUMP_TO_IP0);
    const DETOUR_SIZE: usize = 32;
    const THREAD_DETOUR_SIZE: usize = 80;
    const COPY_RELOCATION: RelocationType = elf::R_AARCH64_COPY;
    const POINTER_RELOCATION: RelocationType = elf::R_AARCH64_ABS64;

    #[inline(always)]
    fn needs(kind: RelocationType) -> Needs {
        relocation::needs(kind)
    }

    fn relocation_name(kind: RelocationType) -> Option<&'static str> {
        elf::NAMES_R_AARCH64.name(kind)
    }

    fn implicit_addend(kind: RelocationType, field: &[u8]) -> Result<i64, Fault> {
        relocation::implicit_addend(kind, field)
    }

    #[inline(always)]
    fn apply_common(site: Site<'_>, kind: RelocationType, addend: i64, value: u64) -> bool {
        relocation::apply_common(site, kind, addend, value)
    }

    #[inline]
    fn apply(
        site: Site<'_>,
        kind: RelocationType,
        addend: i64,
        target: &RelocationTarget<'_>,
    ) -> Result<(), Fault> {
        relocation::apply(site, kind, addend, target)
    }

    fn thunk(argument: u8, value: u64, function: u64) -> [u8; THUNK_SIZE] {
        let mut code = [Self::TRAP_BYTE; THUNK_SIZE];
        code[..8].copy_from_slice(&pair(instruction::NOP, load_literal(argument.into(), 20)));
        code[8..16].copy_from_slice(&Self::STUB);
        code[16..24].copy_from_slice(&function.to_le_bytes());
        code[24..].copy_from_slice(&value.to_le_bytes());
        code
    }

    fn instruction_at(code: &[u8], _boundary: usize, offset: usize) -> Option<Range<usize>> {
        Some(offset..offset.checked_add(4).filter(|&end| end <= code.len())?)
    }

    fn write_detour(
        instruction: &mut [u8],
        address: u64,
        operands: &[FarOperand],
        detour: &mut [u8],
        detour_address: u64,
    ) -> Result<(), Fault> {
        detour::write(instruction, address, operands, detour, detour_address)
    }
}
