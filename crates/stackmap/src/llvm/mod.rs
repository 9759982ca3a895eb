//! LLVM's `.llvm_stackmaps`, version 3. A section is one table for each object that went into it.
//!
//! ```text
//! table:    u8 3 | 3 reserved | u32 functions | u32 constants | u32 records | functions | u64 constants | records
//! function: u64 address | u64 stack size | u64 how many of the records are its own
//! ```

mod record;
mod statepoint;

use jitcore_base::error::Result;

pub use self::record::{LiveOut, Location, LocationKind, Locations, Record};
pub use self::statepoint::Statepoint;
use super::Format;

const VERSION: u8 = 3;
const HEADER_BYTES: usize = 16;
const FUNCTION_BYTES: usize = 24;

/// A checked section, read in place.
#[derive(Clone, Debug)]
pub struct Section<'a> {
    bytes: &'a [u8],
    pub(super) positions: Vec<Position>,
}

/// Where in the section a record, its function and their table start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub table: u32,
    pub function: u32,
    pub record: u32,
}

/// A function that has records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    /// In an object that is not linked yet, a relocation supplies this.
    pub address: u64,
    /// `None` for a frame of variable size. On x86-64 it leaves out the return address.
    pub stack_size: Option<u64>,
    /// Where in the section the address is stored.
    pub section_offset: usize,
}

/// The little-endian integer of `N` bytes at `offset`, which is in bounds.
#[inline(always)]
fn field<const N: usize>(bytes: &[u8], offset: usize) -> u64 {
    let mut value = [0; 8];
    value[..N].copy_from_slice(&bytes[offset..offset + N]);
    u64::from_le_bytes(value)
}

impl<'a> Section<'a> {
    /// Checks every table and record.
    ///
    /// # Errors
    /// If the section is cut or inconsistent, or has another version.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        jitcore_base::error::Error::check_limit(
            "the size of .llvm_stackmaps",
            bytes.len() as u64,
            u32::MAX.into(),
        )?;
        // For the positions, and the index that is made of them.
        jitcore_base::room::check_room(3 * bytes.len())?;
        let mut section = Self { bytes, positions: Vec::new() };
        let mut next = 0;
        while next < bytes.len() {
            next = section.parse_table(next)?;
        }
        Ok(section)
    }

    /// Gives the offset of the table's end.
    fn parse_table(&mut self, table: usize) -> Result<usize> {
        let bytes = self.bytes;
        let refuse = |offset, cause: &str| Err(Format::Llvm.error(offset, cause));
        if bytes[table] != VERSION {
            let cause = format_args!("the version is {}, and only {VERSION} is known", bytes[table]);
            return Err(Format::Llvm.error(table, cause).into_unsupported());
        }
        if bytes.len() - table < HEADER_BYTES {
            return refuse(table, "this header is cut short");
        }
        let [functions, constants, records] = [4, 8, 12].map(|at| field::<4>(bytes, table + at) as usize);
        let constants_start = table + HEADER_BYTES + functions * FUNCTION_BYTES;
        let mut next = constants_start + 8 * constants;
        if next > bytes.len() {
            return refuse(table + 4, "it is cut short: the functions and constants counted here do not fit");
        }
        let functions = (table + HEADER_BYTES..constants_start).step_by(FUNCTION_BYTES);
        let count_of = |function| field::<8>(bytes, function + 16);
        if functions.clone().map(count_of).fold(0, u64::saturating_add) != records as u64 {
            return refuse(table + 12, "this count of records is not the sum of the functions' counts");
        }
        for function in functions {
            for _ in 0..count_of(function) {
                let [table, function, record] = [table, function, next].map(|offset| offset as u32);
                next = record::check(bytes, next, constants)?;
                self.positions.push(Position { table, function, record });
            }
        }
        Ok(next)
    }

    /// Every record of every table, in the section's order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'a>> {
        self.positions.iter().map(|&position| Record::at(self.bytes, position))
    }
}
