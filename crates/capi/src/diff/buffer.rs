//! `JitcoreCodeBuffer` and its pieces.

use jitcore_base::error::{Error, Result};
use jitcore_diff::disasm::{Annotation, AnnotationKind, Code, Cpu, Part, PartKind, Relocation};

use crate::arguments::{Array, Bytes, Count, Text};

/// The CPU that this library runs on.
pub const JITCORE_CPU_HOST: u32 = 0;
/// x86-64, listed in Intel syntax.
pub const JITCORE_CPU_X86_64: u32 = 1;
/// AArch64.
pub const JITCORE_CPU_AARCH64: u32 = 2;
/// WebAssembly: a run of function bodies, each with its length and its locals.
pub const JITCORE_CPU_WASM32: u32 = 3;

/// The main code. There is exactly one such part.
pub const JITCORE_PART_HOT: u32 = 0;
/// Code that was moved out of line. There is at most one such part.
pub const JITCORE_PART_COLD: u32 = 1;
/// Read-only data. Each constant in it runs from one place that is referred to up to the next.
pub const JITCORE_PART_DATA: u32 = 2;
/// Read-only data that is all one constant.
pub const JITCORE_PART_CONSTANT: u32 = 3;
/// A side table, such as a stack map. It is matched by name and compared exactly, apart from its relocations.
pub const JITCORE_PART_TABLE: u32 = 4;

/// Labels its address, and names the operands that lead there.
pub const JITCORE_ANNOTATION_SYMBOL: u32 = 0;
/// A comment on the instruction that holds its address.
pub const JITCORE_ANNOTATION_NOTE: u32 = 1;
/// A comment on the call that returns to its address.
pub const JITCORE_ANNOTATION_SAFEPOINT: u32 = 2;

/// A place that holds an address, or will. What the bytes there hold is ignored.
#[repr(C)]
pub struct JitcoreBufferRelocation {
    /// In its part: of the operand or value, or on AArch64 of the instruction.
    pub offset: u32,
    /// The bytes that a value in data takes. For an operand it may be 0.
    pub size: u32,
    /// Any number that the host chooses. It is only compared.
    pub kind: u32,
    /// An address, or any handle.
    pub target: u64,
    /// Added to the target to give the place that is meant.
    pub addend: i64,
    /// Names the target, in place of `target`. It may be NULL.
    pub symbol: Text,
}

/// A stretch of a function's code or data.
#[repr(C)]
pub struct JitcoreBufferPart {
    /// A `JITCORE_PART_` constant.
    pub kind: u32,
    /// Where it runs or is read, which need not be where `data` is. Tables and wasm code have no address.
    pub address: u64,
    /// Its contents.
    pub data: Bytes,
    /// In bytes.
    pub len: Count,
    /// In any order.
    pub relocations: Array<JitcoreBufferRelocation>,
    /// How many there are.
    pub relocation_count: Count,
    /// A table's name. It may be NULL.
    pub name: Text,
}

/// Text for an address. It shows in listings, and plays no part in a comparison.
#[repr(C)]
pub struct JitcoreAnnotation {
    /// A `JITCORE_ANNOTATION_` constant.
    pub kind: u32,
    /// Where it applies.
    pub address: u64,
    /// A symbol's size, or 0.
    pub size: u64,
    /// The name or the note.
    pub text: Text,
}

/// One compiled function: its code, the data that it owns, and what its compiler recorded about them.
#[repr(C)]
pub struct JitcoreCodeBuffer {
    /// A `JITCORE_CPU_` constant.
    pub cpu: u32,
    /// Their addresses must not overlap.
    pub parts: Array<JitcoreBufferPart>,
    /// How many there are.
    pub part_count: Count,
    /// In any order.
    pub annotations: Array<JitcoreAnnotation>,
    /// How many there are.
    pub annotation_count: Count,
}

fn unknown(constant: u32, prefix: &str) -> Error {
    Error::argument(format_args!("{constant} is not a {prefix} constant"))
}

pub fn read_cpu(cpu: u32) -> Result<Cpu> {
    Ok(match cpu {
        JITCORE_CPU_HOST => Cpu::HOST,
        JITCORE_CPU_X86_64 => Cpu::X86_64,
        JITCORE_CPU_AARCH64 => Cpu::AArch64,
        JITCORE_CPU_WASM32 => Cpu::Wasm32,
        other => return Err(unknown(other, "JITCORE_CPU_")),
    })
}

pub fn read(code: &JitcoreCodeBuffer) -> Result<Code<'_>> {
    let annotations = code.annotations.get(code.annotation_count, "annotations")?.iter().map(|annotation| {
        let kind = match annotation.kind {
            JITCORE_ANNOTATION_SYMBOL => AnnotationKind::Symbol,
            JITCORE_ANNOTATION_NOTE => AnnotationKind::Note,
            JITCORE_ANNOTATION_SAFEPOINT => AnnotationKind::Safepoint,
            other => return Err(unknown(other, "JITCORE_ANNOTATION_")),
        };
        Ok(Annotation {
            kind,
            address: annotation.address,
            size: annotation.size,
            text: annotation.text.get("an annotation's text")?.into(),
        })
    });
    let parts = code.parts.get(code.part_count, "parts")?.iter().map(read_part);
    Ok(Code {
        cpu: read_cpu(code.cpu)?,
        parts: parts.collect::<Result<_>>()?,
        annotations: annotations.collect::<Result<_>>()?,
    })
}

fn read_part(part: &JitcoreBufferPart) -> Result<Part<'_>> {
    let kind = match part.kind {
        JITCORE_PART_HOT => PartKind::Hot,
        JITCORE_PART_COLD => PartKind::Cold,
        JITCORE_PART_DATA => PartKind::Data,
        JITCORE_PART_CONSTANT => PartKind::Constant,
        JITCORE_PART_TABLE => PartKind::Table,
        other => return Err(unknown(other, "JITCORE_PART_")),
    };
    let relocations = part.relocations.get(part.relocation_count, "relocations")?.iter().map(|relocation| {
        let &JitcoreBufferRelocation { offset, size, kind, target, addend, ref symbol } = relocation;
        Error::check_limit("a relocation's size", size.into(), u8::MAX.into())?;
        Ok(Relocation { offset, size: size as u8, kind, symbol: symbol.optional(), target, addend })
    });
    Ok(Part {
        kind,
        name: part.name.optional().unwrap_or_default(),
        address: part.address,
        bytes: part.data.get(part.len, "a part's data")?,
        relocations: relocations.collect::<Result<_>>()?,
    })
}
