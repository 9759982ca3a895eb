//! The relocations of the x86-64 psABI, each as a formula and a field.

use object::elf::{self, RelocationType};

use crate::arch::{Fault, Needs, RelocationTarget, Site, less_common};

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
        (Formula::GotBase, _) => Needs::empty(),
        (Formula::Size, _) => Needs::SIZE,
        (Formula::Absolute, 4) => Needs::ADDRESS.union(Needs::LOW),
        (Formula::Relative, 4) => Needs::ADDRESS.union(Needs::NEAR),
        (Formula::Absolute | Formula::Relative | Formula::FromGot | Formula::CallFromGot, _) => {
            Needs::ADDRESS
        }
        (Formula::Call, _) => Needs::CALL,
        (Formula::GotOffset | Formula::GotEntry, _) => Needs::ADDRESS.union(Needs::GOT),
        (Formula::Module | Formula::OffsetInModule, _) => Needs::THREAD.union(Needs::THREAD_OFFSET),
        (Formula::OffsetFromThreadPointer, _) => Needs::THREAD.union(Needs::THREAD_STATIC),
        (Formula::ThreadGot, _) => Needs::THREAD.union(Needs::THREAD_STATIC).union(Needs::THREAD_GOT),
        (Formula::ThreadPair, _) => Needs::THREAD.union(Needs::THREAD_PAIR),
        (Formula::ThreadModule, _) => Needs::THREAD.union(Needs::THREAD_MODULE).union(Needs::THREAD_OFFSET),
        (Formula::ThreadDescriptor, _) => Needs::THREAD.union(Needs::THREAD_DESCRIPTOR),
    };
    specific.union(Needs::USED).union(Needs::LIVE)
}

/// By type. These are not statics, which a shared library would reach through its GOT.
const DESCRIPTIONS: &[Option<(Formula, Field)>; 64] = &TABLES.0;
const NEEDS: &[Needs; 64] = &TABLES.1;

const TABLES: ([Option<(Formula, Field)>; 64], [Needs; 64]) = {
    let (mut descriptions, mut needs) = ([None; 64], [Needs::UNKNOWN; 64]);
    let mut kind = 0;
    while kind < needs.len() {
        descriptions[kind] = describe(RelocationType(kind as u32));
        if let Some((formula, field)) = descriptions[kind] {
            needs[kind] = needs_of(formula, field);
        }
        kind += 1;
    }
    (descriptions, needs)
};

#[inline(always)]
pub fn needs(kind: RelocationType) -> Needs {
    NEEDS.get(kind.0 as usize).copied().unwrap_or_else(|| {
        less_common();
        Needs::UNKNOWN
    })
}

impl Field {
    const fn width(self) -> usize {
        let (Self::Signed(width) | Self::Unsigned(width) | Self::Either(width)) = self;
        width
    }

    #[inline(always)]
    fn write(self, site: &mut Site<'_>, value: u64) -> Result<(), Fault> {
        let field = site.field(self.width()).ok_or(Fault::OutOfBounds)?;
        if let width @ 1..8 = self.width() {
            let half = 1i64 << (8 * width - 1);
            let min = if matches!(self, Self::Unsigned(_)) { 0 } else { -half };
            let max = if matches!(self, Self::Signed(_)) { half - 1 } else { 2 * half - 1 };
            if !(min..=max).contains(&(value as i64)) {
                return Err(Fault::Overflow { value: value as i64, min, max });
            }
        }
        field.copy_from_slice(&value.to_le_bytes()[..self.width()]);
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
pub fn apply_common(mut site: Site<'_>, kind: RelocationType, addend: i64, value: u64) -> bool {
    let relative = value.wrapping_add_signed(addend).wrapping_sub(site.address);
    // Written so that the two commonest types, which come in no pattern, share one branch.
    if kind.0.wrapping_sub(elf::R_X86_64_PC32.0) & !(elf::R_X86_64_PLT32.0 - elf::R_X86_64_PC32.0) == 0 {
        return Field::Signed(4).write(&mut site, relative).is_ok();
    }
    less_common();
    let absolute = relative.wrapping_add(site.address);
    match kind {
        elf::R_X86_64_64 => Field::Either(8).write(&mut site, absolute).is_ok(),
        elf::R_X86_64_32 => Field::Unsigned(4).write(&mut site, absolute).is_ok(),
        elf::R_X86_64_32S => Field::Signed(4).write(&mut site, absolute).is_ok(),
        elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            addend == -4 && Field::Signed(4).write(&mut site, relative).is_ok() && bypass_got(&mut site, kind)
        }
        _ => false,
    }
}

#[inline(always)]
pub fn apply(
    mut site: Site<'_>,
    kind: RelocationType,
    addend: i64,
    target: &RelocationTarget<'_>,
) -> Result<(), Fault> {
    let (formula, field) = DESCRIPTIONS.get(kind.0 as usize).copied().flatten().ok_or(Fault::Unknown)?;
    let (s, a, p) = (target.value, addend as u64, site.address);
    let in_reach = i32::try_from(s.wrapping_add(a).wrapping_sub(p) as i64).is_ok();
    let base = match formula {
        Formula::Marker => return Ok(()),
        Formula::Absolute => s,
        Formula::Relative => s.wrapping_sub(p),
        Formula::Call => target.stub().filter(|_| !in_reach).unwrap_or(s).wrapping_sub(p),
        Formula::CallFromGot | Formula::FromGot => s.wrapping_sub(target.got_base),
        Formula::GotBase => target.got_base.wrapping_sub(p),
        Formula::GotOffset => target.entry(Needs::GOT).wrapping_sub(target.got_base),
        Formula::GotEntry => target.entry(Needs::GOT).wrapping_sub(p),
        Formula::Size => target.size,
        Formula::Module => target.thread.module,
        Formula::OffsetInModule => target.thread.offset,
        Formula::OffsetFromThreadPointer => target.thread.from_thread_pointer,
        Formula::ThreadGot => target.entry(Needs::THREAD_GOT).wrapping_sub(p),
        Formula::ThreadPair => target.entry(Needs::THREAD_PAIR).wrapping_sub(p),
        Formula::ThreadModule => target.entry(Needs::THREAD_MODULE).wrapping_sub(p),
        Formula::ThreadDescriptor => target.entry(Needs::THREAD_DESCRIPTOR).wrapping_sub(p),
    };
    match field {
        // Spelled out so that the usual field's checks are constants.
        Field::Signed(4) => Field::Signed(4).write(&mut site, base.wrapping_add(a)),
        _ => field.write(&mut site, base.wrapping_add(a)),
    }
}

/// Turns a load, call or jump through the GOT into the direct form, where the assembler marked that as allowed.
#[inline(always)]
fn bypass_got(site: &mut Site<'_>, kind: RelocationType) -> bool {
    let before = site.section.get_mut(..site.offset).and_then(<[u8]>::split_last_chunk_mut::<2>);
    let Some((earlier, opcode)) = before else { return false };
    // Calls to `__tls_get_addr` are padded with prefixes, which would change the meaning of the direct form.
    let may_be_padded = matches!(earlier.last(), Some(0x40..0x50 | 0x66));
    *opcode = match (kind, *opcode) {
        // mov -> lea
        (elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX, [0x8b, operands]) => [0x8d, operands],
        // call * -> addr32 call
        (elf::R_X86_64_GOTPCRELX, [0xff, 0x15]) if !may_be_padded => [0x67, 0xe8],
        // jmp * -> nop; jmp
        (elf::R_X86_64_GOTPCRELX, [0xff, 0x25]) if !may_be_padded => [0x90, 0xe9],
        _ => return false,
    };
    true
}
