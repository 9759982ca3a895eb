//! Describing a link from Rust.

use std::path::Path;

use jitcore_base::error::Result;
use jitcore_compile::Language;
use jitcore_runtime::library::Library;

use super::{Engine, Export, Input, Request, Source};

/// The inputs, imports and exports of one library.
///
/// A name is looked for in the library's own objects, archives and imports; then in its dependencies, in the
/// order given; then in the process, if that is visible; then among the functions that compilers call on their
/// own; and last through the engine's resolver.
#[must_use]
pub struct LibraryBuilder<'a> {
    engine: &'a Engine,
    name: &'a [u8],
    inputs: Vec<Input<'a>>,
    imports: Vec<(&'a [u8], u64)>,
    exports: Vec<Export<'a>>,
}

impl<'a> LibraryBuilder<'a> {
    pub(super) fn new(engine: &'a Engine, name: &'a [u8]) -> Self {
        Self { engine, name, inputs: Vec::new(), imports: Vec::new(), exports: Vec::new() }
    }

    fn input(mut self, source: Source<'a>) -> Self {
        self.inputs.push(Input { source, label: &[] });
        self
    }

    /// Adds the bytes of an ELF object or an archive.
    pub fn object(self, bytes: &'a [u8]) -> Self {
        self.input(Source::Object(bytes))
    }

    /// Adds LLVM IR, as text or bitcode.
    pub fn ir(self, source: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.input(Source::Code(Language::Ir, source.as_ref()))
    }

    /// Adds assembly for this CPU, in GNU syntax.
    pub fn assembly(self, source: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.input(Source::Code(Language::Assembly, source.as_ref()))
    }

    /// Adds an object, an archive, a shared library, or a `.ll`, `.bc` or `.s` file by its path; or a shared
    /// library by its soname.
    pub fn file(self, path: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        self.input(Source::File(path.as_ref()))
    }

    /// Links against, and keeps alive, the live library called `name`.
    pub fn dependency(self, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.input(Source::Library(name.as_ref()))
    }

    /// Lets the code see the symbols of the process.
    pub fn process(self) -> Self {
        self.input(Source::Process)
    }

    /// Names the input that was added last, for messages.
    pub fn labelled(mut self, label: &'a str) -> Self {
        if let Some(input) = self.inputs.last_mut() {
            input.label = label.as_bytes();
        }
        self
    }

    /// Defines `name` as `address`.
    pub fn import(mut self, name: &'a (impl AsRef<[u8]> + ?Sized), address: u64) -> Self {
        self.imports.push((name.as_ref(), address));
        self
    }

    /// Requires the library to define `name`, loading an archive member for it if need be.
    pub fn export(mut self, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.exports.push(Export::new(name.as_ref()));
        self
    }

    /// Links the library and runs its constructors. A failure leaves the engine as it was.
    ///
    /// # Safety
    /// The inputs' constructors, destructors and indirect functions' resolvers run in this process, now or when the
    /// library goes. They must be sound to run, with the imports given.
    #[allow(unsafe_code)]
    pub unsafe fn link(self) -> Result<Library> {
        let Self { engine, name, inputs, imports, exports } = self;
        // SAFETY: this function has the same contract.
        unsafe { engine.link(&Request { name, inputs: &inputs, imports: &imports, exports: &exports }) }
    }
}
