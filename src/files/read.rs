//! Reading an input from its file.

use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bumpalo::Bump;
use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_link::input::{
    FileParts, Format, Label, SectionHeader, Symbol, check_section_count, check_symbol_count,
};
use jitcore_platform::file::{Revision, parse_in_parts};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadRef, elf};

use super::parts::{LazyFile, READ_COST};

/// What a file turned out to be.
pub enum Contents<'a> {
    /// The dynamic loader reads these itself.
    SharedLibrary,
    Bytes(&'a [u8]),
    /// An archive that is too large to read whole before it is known to be needed.
    Archive(&'a dyn FileParts),
}

/// Reads a file into `arena`. It is not mapped, because a file that shrinks under a mapping kills the process.
pub fn read_file<'a>(arena: &'a Bump, path: &Path) -> Result<Contents<'a>> {
    let label = Label::of_path(path);
    let unreadable = |source| unreadable(path, source);
    let (mut file, len) = jitcore_platform::file::open_regular(path).map_err(unreadable)?;
    Error::check_limit(format_args!("the size of {label}"), len, limits::INPUT_BYTES)?;
    let mut head = [0; 64];
    let head = &mut head[..len.min(64) as usize];
    file.read_exact(head).map_err(unreadable)?;
    if Format::of(head) == Format::SharedLibrary {
        if !parse_in_parts(&file, |file| has_all_segments(file, len)).map_err(unreadable)? {
            return Err(Error::input(
                label,
                "the shared library is truncated, damaged, or not 64-bit little-endian",
            ));
        }
        return Ok(Contents::SharedLibrary);
    }
    if Format::of(head) == Format::Archive && len > READ_COST {
        let revision = Revision::of(&file).map_err(unreadable)?;
        Error::check_limit(format_args!("the size of {label}"), revision.size, limits::INPUT_BYTES)?;
        let path = OsStr::from_bytes(arena.alloc_slice_copy(path.as_os_str().as_bytes()));
        return Ok(Contents::Archive(arena.alloc(LazyFile::new(arena, path.as_ref(), revision))));
    }
    // A smaller file cannot be past either limit.
    if len > limits::SECTIONS * size_of::<SectionHeader>() as u64 {
        parse_in_parts(&file, |file| check_counts(file, label)).map_err(unreadable)??;
        file.seek(io::SeekFrom::Start(head.len() as u64)).map_err(unreadable)?;
    }
    let bytes = arena.try_alloc_slice_fill_copy(len as usize, 0);
    let bytes = bytes.map_err(|_| unreadable(io::ErrorKind::OutOfMemory.into()))?;
    bytes[..head.len()].copy_from_slice(head);
    file.read_exact(&mut bytes[head.len()..]).map_err(unreadable)?;
    Ok(Contents::Bytes(bytes))
}

pub fn unreadable(path: &Path, source: io::Error) -> Error {
    Error::unreadable(Label::of_path(path), source)
}

/// The dynamic loader maps segments unchecked, and dies on a page past the end of the file.
fn has_all_segments<'a>(file: impl ReadRef<'a>, len: u64) -> bool {
    let segments = elf::FileHeader64::<LE>::parse(file)
        .and_then(|header| header.program_headers(header.endian()?, file));
    let is_stored = |(offset, size): (u64, u64)| size == 0 || offset.saturating_add(size) <= len;
    segments.is_ok_and(|segments| segments.iter().all(|segment| is_stored(segment.file_range(LE))))
}

/// Refuses an object with too many sections or symbols before it is read. Damage is left for the parser to name.
#[cold]
fn check_counts<'a>(file: impl ReadRef<'a>, label: Label<'_>) -> Result<()> {
    let Ok(header) = elf::FileHeader64::<LE>::parse(file) else { return Ok(()) };
    check_section_count(label, header.shnum(LE, file).map_or(0, |count| count as u64))?;
    let sections = header.section_headers(LE, file).unwrap_or_default();
    let mut tables = sections.iter().filter(|section| section.sh_type.get(LE) == elf::SHT_SYMTAB);
    tables.try_for_each(|table| check_symbol_count(label, table.sh_size.get(LE) / size_of::<Symbol>() as u64))
}
