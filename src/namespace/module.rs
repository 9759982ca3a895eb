//! Describing what is added to a namespace.

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use bumpalo::Bump;
use jitcore_base::error::{Error, Result};
use jitcore_compile::Language;
use jitcore_link::input::{Format, Label};

use super::Namespace;
use crate::engine::{Input, Meaning, Source};
use crate::files::{self, Contents};

/// Modules that are removed together. It is only a number, and has nothing to release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group(pub NonZeroU64);

/// A name that a module defines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// As the linker spells it.
    pub name: Box<[u8]>,
    /// Only a function can be called lazily, or redefined.
    pub is_function: bool,
    /// Also a COMDAT or common definition: other modules may have one too.
    pub is_weak: bool,
    /// Dependent namespaces do not see it.
    pub is_hidden: bool,
}

impl Definition {
    /// A strong definition of a variable or a constant.
    pub fn data(name: impl AsRef<[u8]>) -> Self {
        Self { name: name.as_ref().into(), is_function: false, is_weak: false, is_hidden: false }
    }

    /// A strong definition of a function.
    pub fn function(name: impl AsRef<[u8]>) -> Self {
        Self { is_function: true, ..Self::data(name) }
    }
}

/// What a module consists of.
pub enum Content {
    /// An ELF object.
    Object(Vec<u8>),
    /// IR or assembly, for the engine to compile.
    Code(Language, Vec<u8>),
    /// Names with their addresses.
    Addresses(Vec<(Box<[u8]>, u64)>),
}

impl Content {
    /// A copy of an object, IR or assembly, or of a file that holds one.
    #[doc(hidden)]
    pub fn of(input: Source<'_>) -> Result<Self> {
        match input {
            Source::Object(bytes) => Ok(Self::Object(copy(bytes)?)),
            Source::Code(language, source) => Ok(Self::Code(language, copy(source)?)),
            Source::File(path) => Self::of_file(path),
            _ => Err(Error::argument("a module must be an object, IR or assembly")),
        }
    }

    fn of_file(path: &Path) -> Result<Self> {
        let (arena, label) = (Bump::new(), Label::of_path(path));
        let Contents::Bytes(bytes) = files::read_file(&arena, path)? else { return Err(not_a_module(label)) };
        Ok(match Language::of_file(path, bytes, label)? {
            Some(language) => Self::Code(language, copy(bytes)?),
            None => Self::Object(copy(bytes)?),
        })
    }

    /// Bitcode may be given as an object, as it may to a link.
    pub(super) fn recognized(self, label: Label<'_>) -> Result<Self> {
        match self {
            Self::Object(bytes) => match Format::of(&bytes) {
                Format::Bitcode => Ok(Self::Code(Language::Ir, bytes)),
                Format::Archive | Format::SharedLibrary => Err(not_a_module(label)),
                _ => Ok(Self::Object(bytes)),
            },
            other => Ok(other),
        }
    }
}

fn copy(bytes: &[u8]) -> Result<Vec<u8>> {
    Error::check_limit("the size of a module", bytes.len() as u64, jitcore_base::limits::INPUT_BYTES)?;
    jitcore_base::room::check_room(bytes.len())?;
    Ok(bytes.to_vec())
}

fn not_a_module(label: Label<'_>) -> Error {
    Error::input(label, "an archive or a shared library is not a module; link the namespace against it")
}

pub(super) type Supplier = dyn Fn() -> Result<Content> + Send + Sync;

pub(super) enum Body {
    Given(Content),
    Supplied(Vec<Definition>, Box<Supplier>),
    /// A meaning for each definition.
    Known(Vec<Definition>, Vec<Meaning>),
}

/// Something to add to a namespace.
#[must_use]
pub struct Module {
    pub(super) body: Body,
    pub(super) label: Option<Arc<[u8]>>,
    pub(super) group: Option<Group>,
    pub(super) has_constructors: bool,
}

impl Module {
    fn new(body: Body) -> Self {
        Self { body, label: None, group: None, has_constructors: false }
    }

    /// An ELF object.
    pub fn object(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Body::Given(Content::Object(bytes.into())))
    }

    /// LLVM IR, as text or bitcode.
    pub fn ir(source: impl Into<Vec<u8>>) -> Self {
        Self::new(Body::Given(Content::Code(Language::Ir, source.into())))
    }

    /// Assembly for this CPU, in GNU syntax.
    pub fn assembly(source: impl Into<Vec<u8>>) -> Self {
        Self::new(Body::Given(Content::Code(Language::Assembly, source.into())))
    }

    /// An object, or a `.ll`, `.bc` or `.s` file. It is read now.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        Self::of(Input { source: Source::File(path.as_ref()), label: &[] })
    }

    #[doc(hidden)]
    pub fn of(input: Input<'_>) -> Result<Self> {
        let module = Self::new(Body::Given(Content::of(input.source)?));
        Ok(match (input.label, input.source) {
            ([], Source::File(path)) => module.labelled(Label::of_path(path).name),
            ([], _) => module,
            (label, _) => module.labelled(label),
        })
    }

    /// Names for addresses of the host's.
    pub fn addresses(addresses: impl IntoIterator<Item = (Definition, u64)>) -> Self {
        let known = addresses.into_iter().map(|(name, address)| (name, Meaning::Address(address, None)));
        let (definitions, meanings) = known.unzip();
        Self::new(Body::Known(definitions, meanings))
    }

    /// A module whose content comes from `supply` when one of its `definitions` is first needed.
    ///
    /// `supply` runs on one thread at a time with no lock held, and may use the namespace. It is called again only
    /// after a failure. Its content may omit a weak definition, and keeps names that were not declared to itself.
    pub fn supplied(
        definitions: Vec<Definition>,
        supply: impl Fn() -> Result<Content> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Body::Supplied(definitions, Box::new(supply)))
    }

    /// Each definition stands for a function of `target`, which is looked up at its first call and need not exist
    /// before. It does not keep `target` alive, whose failure handler gets any error.
    pub fn lazy(
        target: &Namespace,
        names: impl IntoIterator<Item = (Definition, Box<[u8]>)>,
    ) -> Result<Self> {
        let known = names.into_iter().map(|(definition, name)| {
            let stub = target.stub(&name)?;
            Ok((definition, Meaning::Address(stub.address(), Some(stub.library().clone()))))
        });
        let (definitions, meanings) = known.collect::<Result<_>>()?;
        Ok(Self::new(Body::Known(definitions, meanings)))
    }

    /// Names the module in messages.
    pub fn labelled(self, label: impl AsRef<[u8]>) -> Self {
        Self { label: Some(label.as_ref().into()), ..self }
    }

    /// Adds it to `group`, and not to a new one.
    pub fn in_group(self, group: Group) -> Self {
        Self { group: Some(group), ..self }
    }

    /// Tells [`Namespace::initialize`] that a supplied module has constructors or destructors.
    pub fn with_constructors(self) -> Self {
        Self { has_constructors: true, ..self }
    }
}
