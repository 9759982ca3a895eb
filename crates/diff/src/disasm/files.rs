//! Finding the objects in a file or a folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::sort::arranged;
use jitcore_link::input::{Format, Label, NameBudget, check_member_name};
use jitcore_platform::pages::prefer_huge;
use jitcore_platform::reads::ReadCounter;
use object::read::archive::ArchiveFile;

use super::read::elf::linked_header;

/// The objects at a path, read into memory.
#[derive(Default)]
pub struct Files {
    contents: Vec<Vec<u8>>,
    pub(super) members: Vec<Member>,
    skipped: Vec<PathBuf>,
    /// For each of those, its place within the folder and its bytes.
    pub(crate) opaque: BTreeMap<PathBuf, Vec<u8>>,
    /// Of folders and of thin archives' members.
    reads: ReadCounter,
}

pub(super) struct Member {
    /// Its place within the path that was given: empty, `member.o` or `folder/libfile.a(member.o)`.
    pub name: Vec<u8>,
    path: PathBuf,
    member: Vec<u8>,
    file: usize,
    range: Range<usize>,
}

impl Member {
    pub fn label(&self) -> Label<'_> {
        Label { member: &self.member, ..Label::of_path(&self.path) }
    }
}

pub(super) fn is_wasm(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\0asm")
}

fn is_object(head: &[u8]) -> bool {
    const ET_EXEC: &[u8] = &[2, 0];
    is_wasm(head)
        || linked_header(head).is_some()
        || Format::of(head) == Format::Elf && head.get(16..18) != Some(ET_EXEC)
}

/// A file with such a name is damaged if it is not an object; it is never passed over.
fn is_named_as_object(path: &Path) -> bool {
    matches!(path.extension().and_then(OsStr::to_str), Some("o" | "a" | "obj" | "wasm"))
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |source| Error::unreadable(Label::of_path(path), source)
}

fn not_an_object(label: Label<'_>, bytes: &[u8]) -> Error {
    let what = match Format::of(bytes) {
        Format::Elf | Format::SharedLibrary => {
            "a program or shared library for a CPU other than x86-64 and AArch64"
        }
        Format::Archive => "an archive inside an archive",
        Format::Bitcode => "LLVM bitcode",
        Format::Foreign(name) => name,
        Format::Unknown if bytes.is_empty() => "empty",
        Format::Unknown => "in an unknown format",
    };
    let cause = format_args!("it is {what}, and an ELF file, a wasm file or an archive was expected");
    match Format::of(bytes) {
        Format::Elf | Format::SharedLibrary => Error::input(label, cause).into_unsupported(),
        format => format.refuse(label, cause),
    }
}

impl Files {
    /// Reads an ELF object, program or shared library, a wasm file, an archive, or every such file in and below a folder.
    ///
    /// # Errors
    /// If something cannot be read, an archive is damaged, or a folder holds no object.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut files) = (path.as_ref(), Self::default());
        if !path.is_dir() {
            files.add_file(path, Path::new(""))?;
            return Ok(files);
        }
        files.add_folder(path, Path::new(""), &mut Vec::new())?;
        if files.contents.is_empty() && files.opaque.is_empty() {
            return Err(Error::input(Label::of_path(path), "the folder holds no object or archive"));
        }
        Ok(files)
    }

    /// The files of code that a folder holds but that cannot be read, such as bitcode and other systems' programs.
    /// A comparison goes by their bytes.
    pub fn skipped(&self) -> &[PathBuf] {
        &self.skipped
    }

    /// How many objects there are.
    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// Each object's place within the path, its name in messages, and its bytes.
    pub fn objects(&self) -> impl Iterator<Item = (&[u8], String, &[u8])> {
        self.members.iter().map(|member| (&member.name[..], member.label().to_string(), self.bytes(member)))
    }

    pub(super) fn bytes(&self, member: &Member) -> &[u8] {
        &self.contents[member.file][member.range.clone()]
    }

    fn add_folder(&mut self, folder: &Path, name: &Path, ancestors: &mut Vec<PathBuf>) -> Result<()> {
        let real = folder.canonicalize().map_err(unreadable(folder))?;
        if ancestors.contains(&real) {
            return Ok(());
        }
        ancestors.push(real);
        self.reads.count(folder)?;
        let entries =
            folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        for entry in arranged::<OsString, _>(entries.map_err(unreadable(folder))?, |entry| entry) {
            let (path, name) = (folder.join(&entry), name.join(&entry));
            if path.is_dir() {
                self.add_folder(&path, &name, ancestors)?;
            } else if is_named_as_object(&path) || path.is_file() && self.looks_readable(&path, &name)? {
                self.add_file(&path, &name)?;
            }
        }
        ancestors.pop();
        Ok(())
    }

    fn looks_readable(&mut self, path: &Path, name: &Path) -> Result<bool> {
        let mut head = Vec::new();
        jitcore_platform::file::open_regular(path)
            .and_then(|(file, _)| file.take(64).read_to_end(&mut head))
            .map_err(unreadable(path))?;
        let is_readable = is_object(&head) || Format::of(&head) == Format::Archive;
        if !is_readable && Format::of(&head) != Format::Unknown {
            self.skipped.push(path.into());
            self.load(path)?;
            self.opaque.extend(self.contents.pop().map(|bytes| (name.into(), bytes)));
        }
        Ok(is_readable)
    }

    fn load(&mut self, path: &Path) -> Result<usize> {
        let (mut file, len) = jitcore_platform::file::open_regular(path).map_err(unreadable(path))?;
        Error::check_limit(format_args!("the size of {}", Label::of_path(path)), len, limits::INPUT_BYTES)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len as usize).map_err(|cause| unreadable(path)(cause.into()))?;
        prefer_huge(bytes.spare_capacity_mut());
        file.read_to_end(&mut bytes).map_err(unreadable(path))?;
        self.contents.push(bytes);
        Ok(self.contents.len() - 1)
    }

    fn add_file(&mut self, path: &Path, name: &Path) -> Result<()> {
        let (file, name) = (self.load(path)?, name.as_os_str().as_bytes());
        let bytes = &self.contents[file];
        if Format::of(bytes) != Format::Archive {
            return self.add_member(Member {
                name: name.into(),
                path: path.into(),
                member: Vec::new(),
                file,
                range: 0..bytes.len(),
            });
        }
        for (member, range) in archive_members(bytes, Label::of_path(path))? {
            let member_path = Path::new(OsStr::from_bytes(&member));
            let (file, range) = match range {
                Some(range) => (file, range),
                None => {
                    let path = path.with_file_name(member_path);
                    self.reads.count(&path)?;
                    self.load(&path).map(|file| (file, 0..self.contents[file].len()))?
                }
            };
            if is_named_as_object(member_path)
                || Format::of(&self.contents[file][range.clone()]) != Format::Unknown
            {
                let name =
                    if name.is_empty() { member.clone() } else { [name, b"(", &member, b")"].concat() };
                self.add_member(Member { name, path: path.into(), member, file, range })?;
            }
        }
        Ok(())
    }

    fn add_member(&mut self, member: Member) -> Result<()> {
        let bytes = self.bytes(&member);
        if !is_object(bytes) {
            return Err(not_an_object(member.label(), bytes));
        }
        Error::check_limit(
            format_args!("the size of {}", member.label()),
            bytes.len() as u64,
            2 * limits::CODE_BYTES,
        )?;
        self.members.push(member);
        Ok(())
    }
}

/// A member's name, and where its bytes are unless the archive is thin.
type Listed = (Vec<u8>, Option<Range<usize>>);

fn archive_members(bytes: &[u8], label: Label<'_>) -> Result<Vec<Listed>> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::input(label, format_args!("the archive is truncated or damaged: {cause}"))
    };
    let unparsed = |cause: object::Error| damaged(&cause);
    let (archive, mut names) = (ArchiveFile::parse(bytes).map_err(unparsed)?, NameBudget::new(label, bytes));
    for symbol in archive.symbols().map_err(unparsed)?.into_iter().flatten() {
        let symbol = symbol.map_err(unparsed)?;
        names.spend(symbol.name().len())?;
        if symbol.offset().0 >= bytes.len() as u64 {
            return Err(damaged(&"its index names members past its end"));
        }
    }
    let members = archive.members().map(|member| {
        let member = member.map_err(unparsed)?;
        check_member_name(label, member.name())?;
        let (start, len) = (member.file_range().0 as usize, member.data(bytes).map_err(unparsed)?.len());
        Ok((member.name().to_vec(), (!member.is_thin()).then_some(start..start + len)))
    });
    members.collect()
}
