//! What a comparison needs to know about each ELF relocation kind.

use object::elf::{self, RelocationType};

use crate::disasm::cpu::Cpu;

pub struct Kind {
    /// The bytes that it fills; 0 for a marker, or for a field of an A64 instruction.
    pub size: u8,
    /// Whether it is a whole value that counts from its own place.
    pub is_relative: bool,
    /// Whether an assembler resolves it itself when the target is in the same section.
    pub may_be_resolved: bool,
}

pub fn describe(cpu: Cpu, kind: RelocationType) -> Kind {
    let (size, is_relative, may_be_resolved) = if cpu == Cpu::X86_64 { x86_64(kind) } else { aarch64(kind) };
    Kind { size, is_relative, may_be_resolved }
}

/// The relocations that only the loader applies.
pub struct DynamicKinds {
    pub relative: RelocationType,
    pub indirect: RelocationType,
    pub copy: RelocationType,
    pub jump: RelocationType,
}

pub fn dynamic_kinds(cpu: Cpu) -> DynamicKinds {
    let (relative, indirect, copy, jump) = match cpu {
        Cpu::X86_64 => {
            (elf::R_X86_64_RELATIVE, elf::R_X86_64_IRELATIVE, elf::R_X86_64_COPY, elf::R_X86_64_JUMP_SLOT)
        }
        _ => {
            (elf::R_AARCH64_RELATIVE, elf::R_AARCH64_IRELATIVE, elf::R_AARCH64_COPY, elf::R_AARCH64_JUMP_SLOT)
        }
    };
    DynamicKinds { relative, indirect, copy, jump }
}

pub fn is_page(cpu: Cpu, kind: RelocationType) -> bool {
    cpu == Cpu::AArch64
        && matches!(kind, elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_PREL_PG_HI21_NC)
}

fn x86_64(kind: RelocationType) -> (u8, bool, bool) {
    match kind {
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => (4, true, true),
        elf::R_X86_64_PC8 => (1, true, true),
        elf::R_X86_64_PC16 => (2, true, false),
        elf::R_X86_64_PC64 => (8, true, false),
        elf::R_X86_64_GOTPCREL
        | elf::R_X86_64_GOTPCRELX
        | elf::R_X86_64_REX_GOTPCRELX
        | elf::R_X86_64_GOTPC32
        | elf::R_X86_64_TLSGD
        | elf::R_X86_64_TLSLD
        | elf::R_X86_64_GOTTPOFF
        | elf::R_X86_64_GOTPC32_TLSDESC => (4, true, false),
        elf::R_X86_64_8 => (1, false, false),
        elf::R_X86_64_16 => (2, false, false),
        elf::R_X86_64_32
        | elf::R_X86_64_32S
        | elf::R_X86_64_GOT32
        | elf::R_X86_64_DTPOFF32
        | elf::R_X86_64_TPOFF32
        | elf::R_X86_64_SIZE32 => (4, false, false),
        elf::R_X86_64_64
        | elf::R_X86_64_DTPOFF64
        | elf::R_X86_64_TPOFF64
        | elf::R_X86_64_GOTOFF64
        | elf::R_X86_64_GOT64
        | elf::R_X86_64_GOTPCREL64
        | elf::R_X86_64_GOTPC64
        | elf::R_X86_64_GOTPLT64
        | elf::R_X86_64_PLTOFF64
        | elf::R_X86_64_SIZE64 => (8, false, false),
        _ => (0, false, false),
    }
}

fn aarch64(kind: RelocationType) -> (u8, bool, bool) {
    match kind {
        elf::R_AARCH64_ABS64 => (8, false, false),
        elf::R_AARCH64_ABS32 => (4, false, false),
        elf::R_AARCH64_ABS16 => (2, false, false),
        elf::R_AARCH64_PREL64 => (8, true, false),
        elf::R_AARCH64_PREL32 => (4, true, false),
        elf::R_AARCH64_PREL16 => (2, true, false),
        elf::R_AARCH64_CALL26
        | elf::R_AARCH64_JUMP26
        | elf::R_AARCH64_CONDBR19
        | elf::R_AARCH64_TSTBR14
        | elf::R_AARCH64_ADR_PREL_LO21
        | elf::R_AARCH64_LD_PREL_LO19 => (0, false, true),
        _ => (0, false, false),
    }
}
