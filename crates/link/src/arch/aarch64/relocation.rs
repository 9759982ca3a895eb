//! What each relocation needs, and applying it.

use object::elf::{self, RelocationType};

use super::field::Field;
use super::instruction::NOP;
use super::table::{Base, Description, Value, describe, is_marker};
use crate::arch::{Fault, Needs, RelocationTarget, Site};

/// Above every type that belongs in an object file.
const TYPES: usize = 575;
const PAGE: u64 = !0xfff;

const fn needs_of((value, base, field): Description) -> Needs {
    let specific = match (value, base, field.reach()) {
        (Value::Symbol, Base::Zero, 32..=33) => Needs::ADDRESS.union(Needs::LOW),
        (Value::Symbol, Base::Place | Base::Page | Base::Got, 32..=33) => Needs::ADDRESS.union(Needs::NEAR),
        (Value::Symbol, Base::Place, ..32) if !field.is_data() => Needs::ADDRESS.union(Needs::SHORT),
        (Value::Symbol, ..) => Needs::ADDRESS,
        (Value::Branch, ..) => Needs::ADDRESS.union(Needs::CALL).union(Needs::BRANCH),
        (Value::Function, ..) => Needs::ADDRESS.union(Needs::CALL),
        (Value::GotThenAddend, ..) => Needs::ADDRESS.union(Needs::GOT),
        (Value::Entry(entry), _, reach) => entry.union(match entry {
            Needs::GOT if reach == 15 => Needs::ADDRESS.union(Needs::ADDEND_IN_ENTRY).union(Needs::SMALL_GOT),
            Needs::GOT => Needs::ADDRESS.union(Needs::ADDEND_IN_ENTRY),
            Needs::THREAD_MODULE => Needs::THREAD.union(Needs::THREAD_OFFSET),
            Needs::THREAD_GOT => Needs::THREAD.union(Needs::THREAD_STATIC).union(Needs::ADDEND_IN_ENTRY),
            _ => Needs::THREAD.union(Needs::ADDEND_IN_ENTRY),
        }),
        (Value::InModule, ..) => Needs::THREAD.union(Needs::THREAD_OFFSET),
        (Value::FromThread, ..) => Needs::THREAD.union(Needs::THREAD_STATIC),
    };
    specific.union(Needs::USED).union(Needs::LIVE)
}

/// By type. The last entry stands for every higher type.
static DESCRIPTIONS: [Option<Description>; TYPES] = TABLES.0;
static NEEDS: [Needs; TYPES] = TABLES.1;

const TABLES: ([Option<Description>; TYPES], [Needs; TYPES]) = {
    let (mut descriptions, mut needs) = ([None; TYPES], [Needs::UNKNOWN; TYPES]);
    let mut index = 0;
    while index < TYPES {
        let kind = RelocationType(index as u32);
        descriptions[index] = describe(kind);
        if let Some(description) = descriptions[index] {
            needs[index] = needs_of(description);
        } else if is_marker(kind) {
            needs[index] = Needs::empty();
        }
        index += 1;
    }
    (descriptions, needs)
};

#[inline(always)]
pub fn needs(kind: RelocationType) -> Needs {
    NEEDS[(kind.0 as usize).min(TYPES - 1)]
}

#[inline(always)]
fn description(kind: RelocationType) -> Result<Description, Fault> {
    DESCRIPTIONS[(kind.0 as usize).min(TYPES - 1)].ok_or(Fault::Unknown)
}

pub fn implicit_addend(kind: RelocationType, field: &[u8]) -> Result<i64, Fault> {
    if is_marker(kind) { Ok(0) } else { description(kind)?.2.read(field).ok_or(Fault::OutOfBounds) }
}

#[inline(always)]
fn write(site: &mut Site<'_>, base: Base, field: Field, value: u64, got: u64) -> Result<(), Fault> {
    let measured = match base {
        Base::Zero => value,
        Base::Place => value.wrapping_sub(site.address),
        Base::Page => (value & PAGE).wrapping_sub(site.address & PAGE),
        Base::Got => value.wrapping_sub(got),
        Base::GotPage => value.wrapping_sub(got & PAGE),
    };
    field.write(site, measured)
}

#[inline(always)]
fn write_from_address(site: &mut Site<'_>, description: Description, address: u64) -> Result<(), Fault> {
    match description {
        (Value::Symbol | Value::Branch, base @ (Base::Zero | Base::Place | Base::Page), field) => {
            write(site, base, field, address, 0)
        }
        _ => Err(Fault::CannotRewrite("it is measured from the GOT")),
    }
}

/// Applies a relocation that needs only `address`, which is S + A.
pub fn apply_directly(site: &mut Site<'_>, kind: RelocationType, address: u64) -> Result<(), Fault> {
    write_from_address(site, description(kind)?, address)
}

#[inline(always)]
pub fn apply_common(mut site: Site<'_>, kind: RelocationType, addend: i64, value: u64) -> bool {
    let address = value.wrapping_add_signed(addend);
    // Each arm's description is a constant, so its checks and masks are too.
    macro_rules! specialised {
        ($($kind:ident)*) => {
            match kind {
                // It may be an undefined weak symbol.
                _ if value == 0 => false,
                $(elf::$kind => {
                    write_from_address(&mut site, const { describe(elf::$kind).unwrap() }, address).is_ok()
                })*
                _ => apply_directly(&mut site, kind, address).is_ok(),
            }
        };
    }
    specialised!(
        R_AARCH64_CALL26 R_AARCH64_JUMP26 R_AARCH64_ADR_PREL_PG_HI21 R_AARCH64_ADD_ABS_LO12_NC
        R_AARCH64_LDST64_ABS_LO12_NC R_AARCH64_ABS64 R_AARCH64_PREL32
    )
}

#[inline]
pub fn apply(
    mut site: Site<'_>,
    kind: RelocationType,
    addend: i64,
    target: &RelocationTarget<'_>,
) -> Result<(), Fault> {
    if is_marker(kind) {
        return Ok(());
    }
    let (value, base, field) = description(kind)?;
    let is_absent = target.needs.contains(Needs::ABSENT);
    let mut write_with =
        |start: u64| write(&mut site, base, field, start.wrapping_add_signed(addend), target.got_base);
    match (value, base) {
        (Value::Branch, _) if is_absent => Field::WORD.write(&mut site, NOP.into()),
        (Value::Symbol, Base::Place | Base::Page) if is_absent => {
            let place = if let Base::Page = base { site.address & PAGE } else { site.address };
            write(&mut site, base, field, place.wrapping_add_signed(addend), 0)
        }
        (Value::Symbol, _) => write_with(target.value),
        (Value::Branch | Value::Function, _) => write_with(target.value).or_else(|fault| {
            let stub = target.stub().filter(|_| addend == 0 || matches!(value, Value::Function));
            write_with(stub.ok_or(fault)?)
        }),
        (Value::Entry(entry), _) => write(&mut site, base, field, target.entry(entry), target.got_base),
        (Value::GotThenAddend, _) => write_with(target.entry(Needs::GOT)),
        (Value::InModule, _) => write_with(target.thread.offset),
        (Value::FromThread, _) => write_with(target.thread.from_thread_pointer),
    }
}
