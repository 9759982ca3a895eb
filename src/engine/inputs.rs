//! Opening a link's inputs.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_compile::tiering::FirstTier;
use jitcore_compile::{Compiled, Language, Unit};
use jitcore_link::arch::{Arch, Host};
use jitcore_link::input::{self, Archive, Format, Label, MemberSource, Object, Storage};
use jitcore_link::link::Estimate;
use jitcore_platform::reads::ReadCounter;

use super::Engine;
use super::scope::Scope;
use crate::files::{self, Contents};

/// Scripts that name each other would otherwise never end.
const SCRIPT_LIMIT: u64 = 64;
/// A guess, for archives, whose members are not read until they are needed.
const TYPICAL_NAME_BYTES: usize = 24;

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub source: Source<'a>,
    /// Empty for none.
    pub label: &'a [u8],
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// An object or an archive.
    Object(&'a [u8]),
    Code(Language, &'a [u8]),
    Compiled(&'a Compiled),
    File(&'a Path),
    Library(&'a [u8]),
    Process,
}

pub enum Linkable<'a> {
    Object(Object<'a>),
    Archive(&'a Archive<'a>),
}

/// The inputs that hold code. The others go to the link's scope.
pub struct Opened<'a> {
    arena: &'a Bump,
    engine: &'a Engine,
    pub linkables: Vec<'a, Linkable<'a>>,
    pub estimate: Estimate,
    pub first_tiers: std::vec::Vec<Arc<FirstTier>>,
    /// The IR and assembly, until they are compiled together, and the number of linkables before each.
    units: Vec<'a, Unit<'a, Label<'a>>>,
    unit_positions: Vec<'a, usize>,
    scripts: u64,
    /// How often scripts have named each file, by device and inode.
    scripted_reads: ReadCounter,
}

impl Engine {
    /// The object that one input of IR or assembly compiles to.
    #[doc(hidden)]
    pub fn compile(&self, input: Input<'_>) -> Result<Compiled> {
        let Source::Code(language, source) = input.source else {
            return Err(Error::argument("only IR and assembly can be compiled"));
        };
        self.compiler().compile_unit(Unit {
            language,
            source,
            label: Label { name: input.label, ..Label::default() },
        })
    }
}

impl MemberSource for Engine {
    fn identify(&self, path: &Path) -> Option<(u64, u64)> {
        jitcore_platform::file::identity(path)
    }

    fn read<'a>(&self, arena: &'a Bump, path: &Path) -> Result<Option<&'a [u8]>> {
        Ok(match files::read_file(arena, path)? {
            Contents::Bytes(bytes) => Some(bytes),
            Contents::Archive(file) => Some(file.read(0..file.size())?),
            Contents::SharedLibrary => None,
        })
    }

    fn compile_bitcode(&self, bitcode: &[u8], label: Label<'_>) -> Result<std::vec::Vec<u8>> {
        self.compiler().compile(Language::Ir, bitcode, label)
    }
}

impl<'a> Opened<'a> {
    #[inline]
    pub fn new(arena: &'a Bump, engine: &'a Engine, inputs: usize) -> Self {
        Self {
            arena,
            engine,
            linkables: Vec::with_capacity_in(inputs, arena),
            estimate: Estimate::default(),
            units: Vec::new_in(arena),
            unit_positions: Vec::new_in(arena),
            first_tiers: std::vec::Vec::new(),
            scripts: 0,
            scripted_reads: ReadCounter::default(),
        }
    }

    #[inline]
    pub fn add_all(&mut self, inputs: &[Input<'a>], scope: &mut Scope<'_>) -> Result<()> {
        for (position, input) in inputs.iter().enumerate() {
            let label = Label { name: input.label, position, member: &[] };
            match input.source {
                Source::Object(bytes) => self.add_bytes(bytes, label, None)?,
                Source::Code(language, source) => self.add_code(language, source, label)?,
                Source::Compiled(compiled) => {
                    self.first_tiers.extend(compiled.first_tier.clone());
                    self.add_object(&compiled.object, label)?;
                }
                Source::File(path) => self.add_file(path, label, scope)?,
                Source::Library(name) => scope.add_library(self.engine.find(name)?),
                Source::Process => scope.sees_process = true,
            }
        }
        if self.units.is_empty() { Ok(()) } else { self.compile_units() }
    }

    #[inline(always)]
    fn add_bytes(&mut self, bytes: &'a [u8], label: Label<'a>, path: Option<&'a Path>) -> Result<()> {
        Error::check_limit(format_args!("the size of {label}"), bytes.len() as u64, limits::INPUT_BYTES)?;
        match Format::of(bytes) {
            Format::Archive => self.add_archive(Storage::Memory(bytes), label, path),
            Format::Bitcode => self.add_code(Language::Ir, bytes, label),
            _ => self.add_object(bytes, label),
        }
    }

    #[inline(always)]
    fn add_object(&mut self, bytes: &'a [u8], label: Label<'a>) -> Result<()> {
        let object = Object::parse(bytes, label, Host::MACHINE)?;
        self.estimate.objects += 1;
        self.estimate.symbols += object.symbols.len() - object.first_global;
        self.estimate.name_bytes += object.symbol_names.len();
        self.linkables.push(Linkable::Object(object));
        Ok(())
    }

    fn add_archive(&mut self, storage: Storage<'a>, label: Label<'a>, path: Option<&'a Path>) -> Result<()> {
        let archive = Archive::parse(self.arena, storage, label, path, Host::MACHINE, self.engine)?;
        let symbols = archive.index.len() + archive.index.len() / 4;
        self.estimate.objects += 2 + symbols / 16;
        self.estimate.symbols += symbols;
        self.estimate.name_bytes += symbols * TYPICAL_NAME_BYTES;
        self.linkables.push(Linkable::Archive(self.arena.alloc(archive)));
        Ok(())
    }

    #[inline(never)]
    fn add_code(&mut self, language: Language, source: &'a [u8], label: Label<'a>) -> Result<()> {
        self.units.push(Unit { language, source, label });
        self.unit_positions.push(self.linkables.len());
        Ok(())
    }

    /// Each object takes its unit's place among the linkables.
    #[inline(never)]
    fn compile_units(&mut self) -> Result<()> {
        let objects = self.engine.compiler().compile_all(&self.units)?;
        let all = Vec::with_capacity_in(self.linkables.len() + objects.len(), self.arena);
        let (mut others, mut passed) = (std::mem::replace(&mut self.linkables, all).into_iter(), 0);
        for (index, compiled) in objects.into_iter().enumerate() {
            let position = self.unit_positions[index];
            self.linkables.extend(others.by_ref().take(position - std::mem::replace(&mut passed, position)));
            self.first_tiers.extend(compiled.first_tier);
            self.add_object(self.arena.alloc_slice_copy(&compiled.object), self.units[index].label)?;
        }
        self.linkables.extend(others);
        Ok(())
    }

    fn add_file(&mut self, path: &'a Path, mut label: Label<'a>, scope: &mut Scope<'_>) -> Result<()> {
        let text = path.as_os_str().as_bytes();
        if label.name.is_empty() {
            label.name = text;
        }
        let mut add_shared = |path: &[u8]| {
            let path = CString::new(path).map_err(|_| Error::input(label, "the path holds a NUL"))?;
            scope.add_shared(path);
            Ok(())
        };
        let has_folder = text.contains(&b'/');
        if !has_folder && memchr::memmem::find(text, b".so").is_some() && !path.exists() {
            return add_shared(text);
        }
        let bytes = match files::read_file(self.arena, path)? {
            // Without a folder, the dynamic loader would search its own.
            Contents::SharedLibrary => {
                return add_shared(&[if has_folder { &[][..] } else { b"./" }, text].concat());
            }
            Contents::Archive(file) => return self.add_archive(Storage::File(file), label, Some(path)),
            Contents::Bytes(bytes) => bytes,
        };
        if let Some(language) = Language::of_file(path, bytes, label)? {
            return self.add_code(language, bytes, label);
        }
        let is_text = Format::of(bytes) == Format::Unknown;
        match is_text.then(|| input::script_inputs(bytes)).flatten() {
            Some(words) => self.add_script(path, &words, label, scope),
            None => self.add_bytes(bytes, label, Some(path)),
        }
    }

    #[cold]
    fn add_script(
        &mut self,
        script: &Path,
        words: &[&str],
        label: Label<'a>,
        scope: &mut Scope<'_>,
    ) -> Result<()> {
        self.scripts += 1;
        Error::check_limit("the number of linker scripts", self.scripts, SCRIPT_LIMIT)?;
        let folders: std::vec::Vec<_> = script.parent().map(Path::to_path_buf).into_iter().collect();
        for word in words {
            let name = word.strip_prefix("-l").map_or_else(|| format!(":{word}"), str::to_owned);
            let found = files::try_find_library(name.as_ref(), &folders);
            let path = found
                .map_err(|cause| Error::system("list a folder of libraries", cause))?
                .ok_or_else(|| {
                    Error::input(
                        label,
                        format_args!(
                            "cannot find {}, which it names",
                            jitcore_base::text::printable(word.as_bytes())
                        ),
                    )
                })?;
            self.scripted_reads.count(&path)?;
            let path = OsStr::from_bytes(self.arena.alloc_slice_copy(path.as_os_str().as_bytes()));
            self.add_file(path.as_ref(), Label { name: &[], ..label }, scope)?;
        }
        Ok(())
    }
}
