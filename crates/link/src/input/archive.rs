//! An `ar` archive, ordinary or thin.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use jitcore_base::error::{Error, Result};
use jitcore_base::room::{Room, check_room};
use object::ReadRef;
use object::elf::Machine;
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};

use super::storage::{Reader, Storage};
use super::{Format, Home, Label, NameBudget, Object, check_member_name, without_default_version};

/// What an archive needs from outside to give its members.
pub trait MemberSource {
    /// The device and inode of a thin archive's member, if it is there.
    fn identify(&self, path: &Path) -> Option<(u64, u64)>;

    /// The bytes of a thin archive's member. `None` for a shared library.
    fn read<'a>(&self, arena: &'a Bump, path: &Path) -> Result<Option<&'a [u8]>>;

    /// Makes an object of a member that `-flto` left as bitcode.
    fn compile_bitcode(&self, bitcode: &[u8], label: Label<'_>) -> Result<std::vec::Vec<u8>>;
}

pub struct Archive<'a> {
    label: Label<'a>,
    reader: Reader<'a>,
    file: ArchiveFile<'a, Reader<'a>>,
    /// A thin archive's members are found from here.
    path: Option<&'a Path>,
    machine: Machine,
    source: &'a dyn MemberSource,
    /// What the members define, in the archive's order.
    pub index: Vec<'a, IndexEntry<'a>>,
    /// Members that had to be parsed to make up for a missing index.
    parsed: Vec<'a, Object<'a>>,
}

#[derive(Clone, Copy)]
pub struct IndexEntry<'a> {
    /// Without any default version.
    pub name: &'a [u8],
    /// What to pass to [`Archive::member`].
    pub member: u64,
}

/// The members opened so far. An archive that leads to the same bytes again and again could ask for any amount of
/// work.
#[derive(Default)]
pub struct Opened {
    stored_bytes: u64,
    /// The device and inode of each thin member.
    files: BTreeSet<(u64, u64)>,
}

impl<'a> Archive<'a> {
    pub fn parse(
        arena: &'a Bump,
        storage: Storage<'a>,
        label: Label<'a>,
        path: Option<&'a Path>,
        machine: Machine,
        source: &'a dyn MemberSource,
    ) -> Result<Self> {
        let reader = Reader { storage, failure: arena.alloc(Cell::new(None)) };
        let damaged = |cause| reader.error(label, cause);
        let file = ArchiveFile::parse(reader).map_err(damaged)?;
        let mut archive = Self {
            label,
            reader,
            file,
            path,
            machine,
            source,
            index: Vec::new_in(arena),
            parsed: Vec::new_in(arena),
        };
        // The index lies before the first member. One search there is quicker than one in each name.
        let first_member =
            file.members().next().transpose().map_err(damaged)?.filter(|member| !member.is_thin());
        let head = first_member.map(|member| reader.read_bytes_at(0, member.file_range().0)).transpose();
        let head = head.map_err(|()| reader.error(label, "its first member is cut short"))?;
        let has_versions = head.is_none_or(|head| memchr::memmem::find(head, b"@@").is_some());
        // An `ar` that cannot read bitcode leaves the index empty.
        let Some(symbols) =
            file.symbols().map_err(damaged)?.filter(|symbols| symbols.clone().next().is_some())
        else {
            archive.index_members(arena)?;
            return Ok(archive);
        };
        let (count, mut names) = (
            symbols.size_hint().0.min(storage.size() as usize / 4),
            NameBudget::for_size(label, storage.size()),
        );
        check_room(count * size_of::<IndexEntry<'_>>())?;
        archive.index.reserve(count);
        for symbol in symbols {
            let symbol = symbol.map_err(damaged)?;
            names.spend(symbol.name().len())?;
            let name = if has_versions { without_default_version(symbol.name()) } else { symbol.name() };
            archive.index.push(IndexEntry { name, member: symbol.offset().0 });
        }
        if archive.index.last().is_some_and(|last| last.member >= storage.size()) {
            return Err(Error::input(
                label,
                "the archive is truncated: its index names members past its end",
            ));
        }
        Ok(archive)
    }

    /// Each member may be asked for once. `None` means that it is a file that an earlier member also named.
    pub fn member(&self, arena: &'a Bump, member: u64, opened: &mut Opened) -> Result<Option<Object<'a>>> {
        if !self.parsed.is_empty() {
            return Ok(Some(self.parsed[member as usize]));
        }
        let member =
            self.file.member(ArchiveOffset(member)).map_err(|cause| self.reader.error(self.label, cause))?;
        self.open(arena, &member, opened)?
            .map(|(label, bytes)| self.to_object(arena, bytes, label))
            .transpose()
    }

    fn to_object(&self, arena: &'a Bump, mut bytes: &'a [u8], label: Label<'a>) -> Result<Object<'a>> {
        if Format::of(bytes) == Format::Bitcode {
            bytes = arena.alloc_slice_copy(&self.source.compile_bitcode(bytes, label)?);
        }
        Object::parse(bytes, label, self.machine)
    }

    fn open(
        &self,
        arena: &'a Bump,
        member: &ArchiveMember<'a>,
        opened: &mut Opened,
    ) -> Result<Option<(Label<'a>, &'a [u8])>> {
        check_member_name(self.label, member.name())?;
        let label = Label { member: member.name(), ..self.label };
        if !member.is_thin() {
            let bytes = member.data(self.reader).map_err(|cause| self.reader.error(label, cause))?;
            opened.stored_bytes += bytes.len() as u64;
            if opened.stored_bytes > self.reader.storage.size() {
                return Err(self.reader.error(self.label, "its members overlap"));
            }
            return Ok(Some((label, bytes)));
        }
        let folder = self.path.and_then(Path::parent);
        let folder = folder.ok_or_else(|| Error::input(label, "a thin archive must be given by its path"))?;
        let path = folder.join(OsStr::from_bytes(member.name()));
        if self.source.identify(&path).is_some_and(|file| !opened.files.insert(file)) {
            return Ok(None);
        }
        match self.source.read(arena, &path) {
            Ok(Some(bytes)) => Ok(Some((label, bytes))),
            Ok(None) => Err(Error::input(label, Format::SharedLibrary.not_an_object(&[])).into_unsupported()),
            Err(cause) => Err(cause.in_context(label)),
        }
    }

    fn index_members(&mut self, arena: &'a Bump) -> Result<()> {
        let (mut opened, mut room) = (Opened::default(), Room::default());
        for member in self.file.members() {
            let member = member.map_err(|cause| self.reader.error(self.label, cause))?;
            let Some((label, bytes)) = self.open(arena, &member, &mut opened)? else { continue };
            if Format::of(bytes) == Format::Unknown {
                continue;
            }
            let object = self.to_object(arena, bytes, label)?;
            // An arena does not reuse what a growing list leaves behind.
            room.take(4 * (size_of_val(&object) + object.symbols.len() * size_of::<IndexEntry<'_>>()))?;
            for (index, symbol) in object.symbols.iter().enumerate().skip(object.first_global) {
                if object.home(index, symbol)? != Home::Undefined {
                    self.index.push(IndexEntry {
                        name: without_default_version(object.symbol_name(symbol)?),
                        member: self.parsed.len() as u64,
                    });
                }
            }
            self.parsed.push(object);
        }
        Ok(())
    }
}
