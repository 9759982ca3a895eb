//! Reading what users hand in. Nothing here copies a section or trusts an offset.

mod archive;
mod format;
mod label;
mod names;
mod object;
mod reads;
mod room;
mod script;
mod search;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ::object::read::elf::{FileHeader, ProgramHeader};
use ::object::{LittleEndian as LE, ReadCache, elf};
use bumpalo::Bump;

pub use self::archive::{Archive, CompileBitcode, IndexEntry, Opened};
pub use self::format::Format;
pub use self::label::Label;
pub use self::names::{NameBudget, check_member_name, until_nul};
pub use self::object::{Home, Object, Rela, Section, Symbol, kind_and_symbol};
pub use self::reads::ReadCounter;
pub use self::room::{Room, check_room};
pub use self::script::script_inputs;
pub use self::search::find_library;
use crate::error::{Error, ErrorKind, Result};
use crate::{limits, os};

/// What a file turned out to be.
pub enum Contents<'a> {
    /// The dynamic loader reads these itself.
    SharedLibrary,
    Bytes(&'a [u8]),
}

/// Reads a file into `arena`. It is not mapped, because a file that shrinks under a mapping kills the process.
pub fn read_file<'a>(arena: &'a Bump, path: &Path) -> Result<Contents<'a>> {
    let label = Label::of_path(path);
    let unreadable = |source| Error::from(ErrorKind::Unreadable { path: label.to_string(), source });
    let (mut file, len) = os::file::open_regular(path).map_err(unreadable)?;
    Error::check_limit(format_args!("the size of {label}"), len, limits::INPUT_BYTES)?;
    let mut head = [0; 64];
    let head = &mut head[..len.min(64) as usize];
    file.read_exact(head).map_err(unreadable)?;
    if Format::of(head) == Format::SharedLibrary {
        if !has_all_segments(&ReadCache::new(file), len) {
            return Err(Error::input(
                label,
                "the shared library is truncated, damaged, or not 64-bit little-endian",
            ));
        }
        return Ok(Contents::SharedLibrary);
    }
    let bytes = arena.try_alloc_slice_fill_copy(len as usize, 0);
    let bytes = bytes.map_err(|_| unreadable(std::io::ErrorKind::OutOfMemory.into()))?;
    bytes[..head.len()].copy_from_slice(head);
    file.read_exact(&mut bytes[head.len()..]).map_err(unreadable)?;
    Ok(Contents::Bytes(bytes))
}

/// The dynamic loader maps segments unchecked, and dies on a page past the end of the file.
fn has_all_segments(file: &ReadCache<File>, len: u64) -> bool {
    let segments = elf::FileHeader64::<LE>::parse(file)
        .and_then(|header| header.program_headers(header.endian()?, file));
    let is_stored = |(offset, size): (u64, u64)| size == 0 || offset.saturating_add(size) <= len;
    segments.is_ok_and(|segments| segments.iter().all(|segment| is_stored(segment.file_range(LE))))
}
