//! Where an archive's bytes are.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Range;

use jitcore_base::error::{Error, Result};
use object::ReadRef;

use super::Label;

/// A file of which only the parts that are needed are read.
pub trait FileParts {
    fn size(&self) -> u64;

    /// `range` lies inside the file.
    fn read(&self, range: Range<u64>) -> Result<&[u8]>;
}

#[derive(Clone, Copy)]
pub enum Storage<'a> {
    Memory(&'a [u8]),
    File(&'a dyn FileParts),
}

impl Storage<'_> {
    pub fn size(self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(file) => file.size(),
        }
    }
}

/// Storage as the `object` crate reads it.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub storage: Storage<'a>,
    /// The `object` crate reports any failed read as a damaged file, so the real cause is kept here.
    pub failure: &'a Cell<Option<Error>>,
}

impl Reader<'_> {
    /// The error for an archive that could not be parsed.
    #[cold]
    pub fn error(self, label: Label<'_>, damage: impl Display) -> Error {
        let damaged = || Error::input(label, format_args!("the archive is truncated or damaged: {damage}"));
        self.failure.take().unwrap_or_else(damaged)
    }
}

impl<'a> ReadRef<'a> for Reader<'a> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.storage.size())
    }

    #[inline]
    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        match self.storage {
            Storage::Memory(bytes) => bytes.read_bytes_at(offset, size),
            Storage::File(file) => {
                let end = offset.checked_add(size).filter(|&end| end <= file.size()).ok_or(())?;
                file.read(offset..end).map_err(|cause| self.failure.set(Some(cause)))
            }
        }
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let size = range.end.checked_sub(range.start).ok_or(())?;
        self.read_bytes_at(range.start, size)?.read_bytes_at_until(0..size, delimiter)
    }
}
