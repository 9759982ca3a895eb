//! The relocations of the x86-64 psABI, each as a formula and a field.

use object::elf::{self, RelocationType};

use crate::arch::{Fault, Needs, Site, Target};

/// In the psABI's letters.
#[derive(Clone, Copy)]
enum Formula {
    /// Changes nothing.
    Marker,
    /// S + A
    Absolute,
    /// S + A - P
    Relative,
    /// L + A - P
    Call,
    /// L + A - GOT
    CallFromGot,
    /// S + A - GOT
    FromGot,
    /// GOT + A - P
    GotBase,
    /// G + A
    GotOffset,
    /// G + GOT + A - P
    GotEntry,
    /// Z + A
    Size,
    Module,
    OffsetInModule,
    OffsetFromThreadPointer,
    /// The last four are the address of a linkage entry + A - P.
    ThreadGot,
    ThreadPair,
    ThreadModule,
    ThreadDescriptor,
}

#[derive(Clone, Copy)]
enum Field {
    Signed(usize),
    Unsigned(usize),
    /// Either reading of the bits will do.
    Either(usize),
}

const fn describe(kind: RelocationType) -> Option<(Formula, Field)> {
    use Field::*;
    use Formula::*;
    Some(match kind {
        elf::R_X86_64_NONE | elf::R_X86_64_TLSDESC_CALL => (Marker, Either(0)),
        elf::R_X86_64_64 => (Absolute, Either(8)),
        elf::R_X86_64_32 => (Absolute, Unsigned(4)),
        elf::R_X86_64_32S => (Absolute, Signed(4)),
        elf::R_X86_64_16 => (Absolute, Either(2)),
        elf::R_X86_64_8 => (Absolute, Either(1)),
        elf::R_X86_64_PC64 => (Relative, Either(8)),
        elf::R_X86_64_PC32 => (Relative, Signed(4)),
        elf::R_X86_64_PC16 => (Relative, Signed(2)),
        elf::R_X86_64_PC8 => (Relative, Signed(1)),
        elf::R_X86_64_PLT32 => (Call, Signed(4)),
        elf::R_X86_64_PLTOFF64 => (CallFromGot, Either(8)),
        elf::R_X86_64_GOTOFF64 => (FromGot, Either(8)),
        elf::R_X86_64_GOTPC32 => (GotBase, Signed(4)),
        elf::R_X86_64_GOTPC64 => (GotBase, Either(8)),
        elf::R_X86_64_GOT32 => (GotOffset, Signed(4)),
        elf::R_X86_64_GOT64 | elf::R_X86_64_GOTPLT64 => (GotOffset, Either(8)),
        elf::R_X86_64_GOTPCREL64 => (GotEntry, Either(8)),
        elf::R_X86_64_GOTPCREL
        | elf::R_X86_64_GOTPCRELX
        | elf::R_X86_64_REX_GOTPCRELX
        | elf::R_X86_64_CODE_4_GOTPCRELX
        | elf::R_X86_64_CODE_5_GOTPCRELX
        | elf::R_X86_64_CODE_6_GOTPCRELX => (GotEntry, Signed(4)),
        elf::R_X86_64_SIZE32 => (Size, Unsigned(4)),
        elf::R_X86_64_SIZE64 => (Size, Either(8)),
        elf::R_X86_64_DTPMOD64 => (Module, Either(8)),
        elf::R_X86_64_DTPOFF32 => (OffsetInModule, Signed(4)),
        elf::R_X86_64_DTPOFF64 => (OffsetInModule, Either(8)),
        elf::R_X86_64_TPOFF32 => (OffsetFromThreadPointer, Signed(4)),
        elf::R_X86_64_TPOFF64 => (OffsetFromThreadPointer, Either(8)),
        elf::R_X86_64_TLSGD => (ThreadPair, Signed(4)),
        elf::R_X86_64_TLSLD => (ThreadModule, Signed(4)),
        elf::R_X86_64_GOTTPOFF
        | elf::R_X86_64_CODE_4_GOTTPOFF
        | elf::R_X86_64_CODE_5_GOTTPOFF
        | elf::R_X86_64_CODE_6_GOTTPOFF => (ThreadGot, Signed(4)),
        elf::R_X86_64_GOTPC32_TLSDESC
        | elf::R_X86_64_CODE_4_GOTPC32_TLSDESC
        | elf::R_X86_64_CODE_5_GOTPC32_TLSDESC
        | elf::R_X86_64_CODE_6_GOTPC32_TLSDESC => (ThreadDescriptor, Signed(4)),
        _ => return None,
    })
}

const fn needs_of(formula: Formula, field: Field) -> Needs {
    let specific = match (formula, field.width()) {
        (Formula::Marker, _) => return Needs::empty(),
        (Formula::GotBase | Formula::Size, _) => Needs::empty(),
        (Formula::Absolute, 4) => Needs::ADDRESS.union(Needs::LOW),
        (Formula::Relative, 4) => Needs::ADDRESS.union(Needs::NEAR),
        (Formula::Absolute | Formula::Relative | Formula::FromGot | Formula::CallFromGot, _) => {
            Needs::ADDRESS
        }
        (Formula::Call, _) => Needs::ADDRESS.union(Needs::CALL),
        (Formula::GotOffset | Formula::GotEntry, _) => Needs::ADDRESS.union(Needs::GOT),
        (Formula::Module | Formula::OffsetInModule, _) => Needs::THREAD,
        (Formula::OffsetFromThreadPointer, _) => Needs::THREAD.union(Needs::THREAD_STATIC),
        (Formula::ThreadGot, _) => Needs::THREAD.union(Needs::THREAD_STATIC).union(Needs::THREAD_GOT),
        (Formula::ThreadPair, _) => Needs::THREAD.union(Needs::THREAD_PAIR),
        (Formula::ThreadModule, _) => Needs::THREAD.union(Needs::THREAD_MODULE),
        (Formula::ThreadDescriptor, _) => Needs::THREAD.union(Needs::THREAD_DESCRIPTOR),
    };
    specific.union(Needs::USED).union(Needs::LIVE)
}

/// The last entry stands for every higher type.
static NEEDS: [Needs; 64] = {
    let mut table = [Needs::UNKNOWN; 64];
    let mut kind = 0;
    while kind < table.len() {
        if let Some((formula, field)) = describe(RelocationType(kind as u32)) {
            table[kind] = needs_of(formula, field);
        }
        kind += 1;
    }
    table
};

#[inline(always)]
pub fn needs(kind: RelocationType) -> Needs {
    NEEDS[(kind.0 as usize).min(NEEDS.len() - 1)]
}

impl Field {
    const fn width(self) -> usize {
        let (Self::Signed(width) | Self::Unsigned(width) | Self::Either(width)) = self;
        width
    }

    #[inline]
    fn write(self, section: &mut [u8], offset: usize, value: u64) -> Result<(), Fault> {
        let field = section.get_mut(offset..).and_then(|rest| rest.get_mut(..self.width()));
        let field = field.ok_or(Fault::OutOfBounds)?;
        if let width @ 1..8 = self.width() {
            let half = 1i64 << (8 * width - 1);
            let min = if matches!(self, Self::Unsigned(_)) { 0 } else { -half };
            let max = if matches!(self, Self::Signed(_)) { half - 1 } else { 2 * half - 1 };
            if !(min..=max).contains(&(value as i64)) {
                return Err(Fault::Overflow { value: value as i64, min, max });
            }
        }
        match <&mut [u8; 4]>::try_from(&mut *field) {
            Ok(word) => *word = (value as u32).to_le_bytes(),
            Err(_) => field.copy_from_slice(&value.to_le_bytes()[..self.width()]),
        }
        Ok(())
    }
}

pub fn implicit_addend(kind: RelocationType, field: &[u8]) -> Result<i64, Fault> {
    let width = describe(kind).ok_or(Fault::Unknown)?.1.width();
    let mut bytes = [0; 8];
    bytes[8 - width..].copy_from_slice(field.get(..width).ok_or(Fault::OutOfBounds)?);
    Ok(i64::from_le_bytes(bytes).checked_shr(64 - 8 * width as u32).unwrap_or(0))
}

#[inline(always)]
pub fn apply_common(
    section: &mut [u8],
    offset: usize,
    kind: RelocationType,
    value: u64,
    address: u64,
) -> bool {
    // Written so that the two commonest types, which come in no pattern, share one branch.
    if kind.0.wrapping_sub(elf::R_X86_64_PC32.0) & !(elf::R_X86_64_PLT32.0 - elf::R_X86_64_PC32.0) == 0 {
        return Field::Signed(4).write(section, offset, value.wrapping_sub(address)).is_ok();
    }
    match kind {
        elf::R_X86_64_64 => Field::Either(8).write(section, offset, value).is_ok(),
        elf::R_X86_64_32 => Field::Unsigned(4).write(section, offset, value).is_ok(),
        elf::R_X86_64_32S => Field::Signed(4).write(section, offset, value).is_ok(),
        _ => false,
    }
}

#[inline]
pub fn apply(mut site: Site<'_>, kind: RelocationType, addend: i64, target: &Target) -> Result<(), Fault> {
    let (formula, field) = describe(kind).ok_or(Fault::Unknown)?;
    let (a, p) = (addend as u64, site.address);
    let direct = target.value.wrapping_add(a).wrapping_sub(p);
    let in_reach = i32::try_from(direct as i64).is_ok();
    let base = match formula {
        Formula::Marker => return Ok(()),
        Formula::Absolute => target.value,
        Formula::Relative => target.value.wrapping_sub(p),
        Formula::Call => target.stub.filter(|_| !in_reach).unwrap_or(target.value).wrapping_sub(p),
        Formula::CallFromGot | Formula::FromGot => target.value.wrapping_sub(target.got_base),
        Formula::GotBase => target.got_base.wrapping_sub(p),
        Formula::GotOffset => target.got.wrapping_sub(target.got_base),
        Formula::GotEntry if in_reach && addend == -4 && bypass_got(&mut site, kind) => {
            target.value.wrapping_sub(p)
        }
        Formula::GotEntry => target.got.wrapping_sub(p),
        Formula::Size => target.size,
        Formula::Module => target.thread.module,
        Formula::OffsetInModule => target.thread.offset,
        Formula::OffsetFromThreadPointer => target.thread.from_thread_pointer,
        Formula::ThreadGot => target.thread_got.wrapping_sub(p),
        Formula::ThreadPair => target.thread_pair.wrapping_sub(p),
        Formula::ThreadModule => target.thread_module.wrapping_sub(p),
        Formula::ThreadDescriptor => target.thread_descriptor.wrapping_sub(p),
    };
    field.write(site.section, site.offset, base.wrapping_add(a))
}

/// Turns a load, call or jump through the GOT into the direct form, where the assembler marked that as allowed.
#[inline]
fn bypass_got(site: &mut Site<'_>, kind: RelocationType) -> bool {
    let opcode = site.section.get_mut(..site.offset).and_then(<[u8]>::last_chunk_mut::<2>);
    let Some(opcode) = opcode else { return false };
    *opcode = match (kind, *opcode) {
        // mov -> lea
        (elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX, [0x8b, operands]) => [0x8d, operands],
        // call * -> addr32 call
        (elf::R_X86_64_GOTPCRELX, [0xff, 0x15]) => [0x67, 0xe8],
        // jmp * -> nop; jmp
        (elf::R_X86_64_GOTPCRELX, [0xff, 0x25]) => [0x90, 0xe9],
        _ => return false,
    };
    true
}
