//! Fuzzed bytes as a host's description of a function in memory.

use jitcore::disasm::{AnnotationKind, Code, Cpu, PartKind, Relocation};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

/// Whether `bytes` are meant for the readers of files, and not for [`describe`].
pub fn is_file(bytes: &[u8]) -> bool {
    [&b"\x7fELF"[..], b"\0asm", b"!<"].iter().any(|magic| bytes.starts_with(magic))
}

/// Parts, each followed by its relocations and annotations. Most offsets are small, so that they hit something.
pub fn describe(bytes: &[u8]) -> Result<Code<'_>> {
    let input = &mut Unstructured::new(bytes);
    let cpu = *input.choose(&[Cpu::X86_64, Cpu::AArch64, Cpu::Wasm32])?;
    let base = *input.choose(&[0x1000, 0, 0x7f00_0000_0000, u64::MAX - 0xfff])?;
    let address = |input: &mut Unstructured<'_>| Ok(base.wrapping_add(input.int_in_range(0..=0x1fff)?));
    let mut code = Code::new(cpu, base, short_slice(input)?);
    while !input.is_empty() {
        code = match input.int_in_range(0..=3)? {
            0 => {
                let kind = *input.choose(&[PartKind::Cold, PartKind::Data, PartKind::Constant])?;
                code.part(kind, address(input)?, short_slice(input)?)
            }
            1 => code.table(name(input)?, short_slice(input)?),
            2 => code.relocations([Relocation {
                offset: input.int_in_range(0..=255)?,
                size: input.int_in_range(0..=9)?,
                kind: input.int_in_range(0..=1)?,
                symbol: if input.arbitrary()? { Some(name(input)?.as_bytes()) } else { None },
                target: address(input)?,
                addend: if input.arbitrary()? { input.arbitrary()? } else { input.int_in_range(-64..=64)? },
            }]),
            _ => {
                let kinds = [AnnotationKind::Symbol, AnnotationKind::Note, AnnotationKind::Safepoint];
                let mut code = code.annotate(*input.choose(&kinds)?, address(input)?, name(input)?);
                code.annotations.last_mut().unwrap().size = *input.choose(&[0, 8, u64::MAX])?;
                code
            }
        };
    }
    Ok(code)
}

fn short_slice<'a>(input: &mut Unstructured<'a>) -> Result<&'a [u8]> {
    let len = input.int_in_range(0..=255)?.min(input.len());
    input.bytes(len)
}

fn name(input: &mut Unstructured<'_>) -> Result<&'static str> {
    input.choose(&["", "a", "b", "_Z1fv", "\x1b[0m"]).copied()
}
