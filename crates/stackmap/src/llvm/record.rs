//! One record.
//!
//! ```text
//! record:   u64 id | u32 offset in the function | u16 | u16 count | locations | pad to 8
//!           | u16 | u16 count | live-outs | pad to 8
//! location: u8 kind | u8 | u16 size | u16 DWARF register | u16 | i32 value
//! live-out: u16 DWARF register | u8 | u8 size
//! ```

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;

use super::{FUNCTION_BYTES, Function, HEADER_BYTES, Position, field};
use crate::Format;

const RECORD_HEADER_BYTES: usize = 16;
const LOCATION_BYTES: usize = 12;

/// What a statepoint, a patchpoint or a `stackmap` call left.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    section: &'a [u8],
    position: Position,
}

/// How a [`Location`] gives its value. The numbers are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocationKind {
    /// It is in the register.
    Register = 1,
    /// It is the register plus `value`: the address of an alloca.
    Direct = 2,
    /// It is stored at the register plus `value`.
    Indirect = 3,
    /// It is `value`.
    Constant = 4,
    /// It is `value`, which was fetched from the table of large constants.
    ConstantIndex = 5,
}

/// Where one value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// How to read the other fields.
    pub kind: LocationKind,
    /// In bytes.
    pub size: u16,
    /// A DWARF register number.
    pub register: u16,
    /// An offset or a constant.
    pub value: i64,
}

/// A register that is live after a patchpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveOut {
    /// A DWARF register number.
    pub register: u16,
    /// In bytes.
    pub size: u8,
}

/// A run of a record's locations.
#[derive(Clone, Copy, Debug)]
pub struct Locations<'a> {
    entries: &'a [[u8; LOCATION_BYTES]],
    /// The section, from the table's constants on.
    constants: &'a [u8],
}

fn live_out_header(record: usize, locations: usize) -> usize {
    (record + RECORD_HEADER_BYTES + locations * LOCATION_BYTES).next_multiple_of(8)
}

/// Checks the record at `start`, and gives the offset of its end.
pub(super) fn check(section: &[u8], start: usize, constants: usize) -> Result<usize> {
    let cut = || Format::Llvm.error(start, "this record is cut short");
    let count_at = |at: usize| section.get(at..at + 2).map(|count| field::<2>(count, 0) as usize);
    let locations = count_at(start + 14).ok_or_else(cut)?;
    let live_outs = live_out_header(start, locations);
    let end = (live_outs + 4 + 4 * count_at(live_outs + 2).ok_or_else(cut)?).next_multiple_of(8);
    if end > section.len() {
        return Err(cut());
    }
    for at in (start + RECORD_HEADER_BYTES..).step_by(LOCATION_BYTES).take(locations) {
        match (section[at], field::<4>(section, at + 8) as usize) {
            (5, index) if index >= constants => {
                let cause = format_args!("this location names constant {index}, and there are {constants}");
                return Err(Format::Llvm.error(at, cause));
            }
            // Each word of a location may be a root.
            (1..=5, _) if field::<2>(section, at + 2) > limits::LOCATION_BYTES => {
                let what = format_args!("the width in bytes of the stack map's location at offset {at:#x}");
                return Err(Error::past_limit(what, field::<2>(section, at + 2), limits::LOCATION_BYTES));
            }
            (1..=5, _) => {}
            (kind, _) => return Err(Format::Llvm.error(at, format_args!("{kind} is not a kind of location"))),
        }
    }
    Ok(end)
}

impl<'a> Record<'a> {
    /// `Section::parse` gave `position` for these bytes.
    #[inline]
    pub(crate) fn at(section: &'a [u8], position: Position) -> Self {
        Self { section, position }
    }

    #[inline]
    pub(crate) fn section_offset(&self) -> usize {
        self.position.record as usize
    }

    /// The number that the compiler's user chose. It need not be unique.
    #[inline]
    pub fn id(&self) -> u64 {
        field::<8>(self.section, self.section_offset())
    }

    /// From the start of the function: a statepoint's return address, or where a patchpoint starts.
    #[inline]
    pub fn offset(&self) -> u32 {
        field::<4>(self.section, self.section_offset() + 8) as u32
    }

    /// The function that it belongs to.
    #[inline]
    pub fn function(&self) -> Function {
        let section_offset = self.position.function as usize;
        let stack_size = Some(field::<8>(self.section, section_offset + 8)).filter(|&size| size != u64::MAX);
        Function { address: field::<8>(self.section, section_offset), stack_size, section_offset }
    }

    /// All its locations.
    #[inline]
    pub fn locations(&self) -> Locations<'a> {
        let (record, table) = (self.section_offset(), self.position.table as usize);
        let count = field::<2>(self.section, record + 14) as usize;
        let functions = field::<4>(self.section, table + 4) as usize;
        Locations {
            entries: &self.section[record + RECORD_HEADER_BYTES..].as_chunks().0[..count],
            constants: &self.section[table + HEADER_BYTES + functions * FUNCTION_BYTES..],
        }
    }

    /// The registers that are live after a patchpoint.
    #[inline]
    pub fn live_outs(&self) -> impl ExactSizeIterator<Item = LiveOut> + use<'a> {
        let header = live_out_header(self.section_offset(), self.locations().len());
        let count = field::<2>(self.section, header + 2) as usize;
        let entries = self.section[header + 4..].as_chunks().0[..count].iter();
        entries.map(|&[low, high, _, size]| LiveOut { register: u16::from_le_bytes([low, high]), size })
    }
}

impl<'a> Locations<'a> {
    /// How many there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each in turn.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Location> + DoubleEndedIterator + use<'a> {
        let constants = self.constants;
        self.entries.iter().map(move |entry| {
            let stored = field::<4>(entry, 8);
            let small = i64::from(stored as i32);
            let (kind, value) = match entry[0] {
                1 => (LocationKind::Register, small),
                2 => (LocationKind::Direct, small),
                3 => (LocationKind::Indirect, small),
                4 => (LocationKind::Constant, small),
                _ => (LocationKind::ConstantIndex, field::<8>(constants, 8 * stored as usize) as i64),
            };
            Location { kind, size: field::<2>(entry, 2) as u16, register: field::<2>(entry, 4) as u16, value }
        })
    }

    #[inline]
    pub(super) fn split_at(self, count: usize) -> Option<(Self, Self)> {
        let (first, rest) = self.entries.split_at_checked(count)?;
        Some((Self { entries: first, ..self }, Self { entries: rest, ..self }))
    }
}
