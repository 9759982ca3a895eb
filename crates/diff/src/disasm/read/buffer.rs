//! Code in memory, as a host describes it.

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::sort::Arrange;

use crate::disasm::code::{Code, Part, PartKind, Relocation};
use crate::disasm::cpu::Cpu;
use crate::disasm::unit::{Content, Definition, Draft, Origin, Site, Target};

/// Each part becomes the section with its index.
pub fn read<'a>(code: &Code<'a>) -> Result<Draft<'a>> {
    check(code)?;
    let mut draft = Draft { is_placed: true, ..Draft::new(code.cpu) };
    for part in &code.parts {
        let (name, content): (&[u8], _) = match part.kind {
            PartKind::Hot => (b"code", Content::Code),
            PartKind::Cold => (b"code.cold", Content::Code),
            PartKind::Data => (b"data", Content::Pool),
            PartKind::Constant => (b"", Content::Pool),
            PartKind::Table => (part.name, Content::Variables),
        };
        let name = draft.add_name(name);
        let section = draft.add_section(name, content, part.bytes);
        if part.kind != PartKind::Data && (part.kind == PartKind::Hot || !part.bytes.is_empty()) {
            let (size, is_code, is_local) =
                (Some(part.bytes.len() as u64), content == Content::Code, part.kind == PartKind::Constant);
            draft.definitions.push(Definition {
                name,
                section,
                start: 0,
                size,
                is_code,
                is_local,
                properties: Draft::NO_NAME,
            });
        }
        let sites = part.relocations.iter().map(|relocation| {
            let &Relocation { offset, size, kind, symbol, target, addend } = relocation;
            let target = symbol.map_or(Target::absolute(target), |symbol| draft.named(symbol)).plus(addend);
            // Only x86-64 has operands of several sizes at one place.
            let is_operand = content == Content::Code
                && (code.cpu == Cpu::Wasm32 || code.cpu == Cpu::AArch64 && size <= 4);
            Site {
                offset: offset.into(),
                size: if is_operand { 0 } else { size },
                kind,
                origin: Origin::None,
                is_direct: false,
                target,
            }
        });
        draft.sections[section as usize].sites = sites.collect();
        draft.sections[section as usize].address = has_address(code.cpu, part).then_some(part.address);
    }
    Ok(draft)
}

fn has_address(cpu: Cpu, part: &Part<'_>) -> bool {
    match part.kind {
        PartKind::Table => false,
        PartKind::Hot | PartKind::Cold if cpu == Cpu::Wasm32 => false,
        _ => !part.bytes.is_empty(),
    }
}

fn check(code: &Code<'_>) -> Result<()> {
    let count = |kind| code.parts.iter().filter(|part| part.kind == kind).count();
    if count(PartKind::Hot) != 1 || count(PartKind::Cold) > 1 {
        return Err(Error::argument("code must have one hot part, and at most one cold part"));
    }
    let size = code.parts.iter().fold(0, |sum: u64, part| sum.saturating_add(part.bytes.len() as u64));
    Error::check_limit("the size of the code", size, limits::CODE_BYTES)?;
    let mut extents = Vec::new();
    for (index, part) in code.parts.iter().enumerate() {
        let is_outside = |relocation: &&Relocation<'_>| {
            relocation.offset as usize + usize::from(relocation.size.max(1)) > part.bytes.len()
        };
        if let Some(relocation) = part.relocations.iter().find(is_outside) {
            return Err(Error::argument(format_args!(
                "the relocation at offset {} lies outside part {index}",
                relocation.offset
            )));
        }
        if has_address(code.cpu, part) {
            let end = part.address.checked_add(part.bytes.len() as u64);
            extents.push((
                part.address,
                end.ok_or_else(|| Error::argument(format_args!("part {index} runs past the last address")))?,
                index,
            ));
        }
    }
    extents.arrange_by(|&entry| entry);
    match extents.windows(2).find(|pair| pair[0].1 > pair[1].0) {
        Some(pair) => Err(Error::argument(format_args!(
            "the addresses of parts {} and {} overlap",
            pair[0].2, pair[1].2
        ))),
        None => Ok(()),
    }
}
