//! Readers, which describe each kind of input as a draft of a unit.

pub mod buffer;
pub mod elf;
pub mod wasm;

use std::fmt::Write;

use super::cpu::Cpu;

/// Appends the name of an object's relocation kind.
pub fn spell_kind(cpu: Cpu, kind: u32, text: &mut String) {
    let name = match cpu {
        Cpu::X86_64 => object::elf::NAMES_R_X86_64.name(object::elf::RelocationType(kind)),
        Cpu::AArch64 => object::elf::NAMES_R_AARCH64.name(object::elf::RelocationType(kind)),
        Cpu::Wasm32 => return wasm::spell_kind(kind, text),
    };
    match name {
        Some(name) => text.push_str(name),
        None => _ = write!(text, "relocation {kind}"),
    }
}
