//! x86-64, after the System V psABI.
//!
//! Code reaches functions and data with signed 32-bit offsets from the next instruction. Calls that fall short
//! go through a stub. Default compiler output also reaches outside *data* that way, trusting a static linker to
//! copy the variable next door; here the library is placed near the variable instead, or the access is rewritten.
//! `-fno-pic` code holds addresses in 32-bit fields, and so must lie in the low 2 GiB.
//!
//! Thread-local accesses keep the model that the compiler chose.

mod detour;
mod relocation;

use std::ops::Range;

use object::elf::{self, Machine, RelocationType};

use super::{Arch, FarOperand, Fault, Needs, RelocationTarget, STUB_SIZE, Site, THUNK_SIZE};

pub struct X86_64;

impl Arch for X86_64 {
    const MACHINE: Machine = elf::EM_X86_64;
    /// `int3`
    const TRAP_BYTE: u8 = 0xcc;
    const NEAR_REACH: u64 = 1 << 31;
    const REACH_REMEDY: &str = "compile with -fPIC, and with -mcmodel=large if the library is over 2 GiB";
    const NOP: &[u8] = &[0x90];
    /// `sub $8, %rsp`
    const PROLOGUE: &[u8] = &[0x48, 0x83, 0xec, 0x08];
    /// `add $8, %rsp; ret`
    const EPILOGUE: &[u8] = &[0x48, 0x83, 0xc4, 0x08, 0xc3];
    /// `jmp *2(%rip); int3; int3`
    const STUB: [u8; STUB_SIZE] = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc];
    const DETOUR_SIZE: usize = 80;
    const THREAD_DETOUR_SIZE: usize = 128;
    const COPY_RELOCATION: RelocationType = elf::R_X86_64_COPY;
    const POINTER_RELOCATION: RelocationType = elf::R_X86_64_64;

    #[inline(always)]
    fn needs(kind: RelocationType) -> Needs {
        relocation::needs(kind)
    }

    fn relocation_name(kind: RelocationType) -> Option<&'static str> {
        elf::NAMES_R_X86_64.name(kind)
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
        const MOVABS_TO_RDI_RSI_RDX_RCX: [u8; 4] = [0xbf, 0xbe, 0xba, 0xb9];
        let mut code = [Self::TRAP_BYTE; THUNK_SIZE];
        code[..2].copy_from_slice(&[0x48, MOVABS_TO_RDI_RSI_RDX_RCX[usize::from(argument)]]);
        code[2..10].copy_from_slice(&value.to_le_bytes());
        code[10..18].copy_from_slice(&Self::STUB);
        code[18..26].copy_from_slice(&function.to_le_bytes());
        code
    }

    fn instruction_at(code: &[u8], boundary: usize, offset: usize) -> Option<Range<usize>> {
        detour::instruction_at(code, boundary, offset)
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
