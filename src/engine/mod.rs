//! A set of named libraries, and the path from inputs to a live library.

mod bindings;
mod builder;
mod inputs;
mod linking;
mod options;
mod scope;
mod scratch;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use jitcore_base::demangle;
use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::text;
use jitcore_compile::Compiler;
use jitcore_link::symbols::Name;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory;
use jitcore_runtime::process;

pub(crate) use self::bindings::{Bindings, Map, Meaning};
pub use self::builder::LibraryBuilder;
#[doc(hidden)]
pub use self::inputs::{Input, Source};
#[doc(hidden)]
pub use self::linking::{Export, Request};
pub use self::options::Options;
use self::scratch::with_scratch;

static LIVE_ENGINES: AtomicUsize = AtomicUsize::new(0);

/// Links libraries and finds them by name. Any number of threads may use it at once, and its libraries may
/// outlive it.
pub struct Engine {
    id: u64,
    options: Options,
    compiler: Compiler,
}

impl Engine {
    /// An engine with default options.
    pub fn new() -> Result<Self> {
        Self::with_options(Options::default())
    }

    /// An engine with the given options.
    pub fn with_options(mut options: Options) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        jitcore_base::room::check_shortage()?;
        options.tools = options.tools.start()?;
        let compiler = Compiler::new(std::mem::take(&mut options.compiler));
        let engine = Self { id: NEXT_ID.fetch_add(1, Relaxed), options, compiler };
        if LIVE_ENGINES.fetch_add(1, Relaxed) == 0 {
            engine.warm_up()?;
        }
        Ok(engine)
    }

    /// Maps the first memory and finds the process's symbols, so that a host's first link does not wait for it.
    #[cold]
    fn warm_up(&self) -> Result<()> {
        with_scratch(|scratch| {
            scratch.caches.process.get_or_find(Name::new(b"memcpy"), process::symbols::find)
        });
        jitcore_platform::call::prepare_unwinder();
        let tools = &self.options.tools;
        memory::warm_up(tools.backing(tools.shows(false)))?;
        #[allow(unsafe_code)]
        // SAFETY: there is no code to run.
        unsafe { self.link(&Request { name: b"warm-up", inputs: &[], imports: &[], exports: &[] }) }?
            .dispose()
    }

    /// Starts describing a library to link under `name`.
    pub fn library<'a>(&'a self, name: &'a (impl AsRef<[u8]> + ?Sized)) -> LibraryBuilder<'a> {
        LibraryBuilder::new(self, name.as_ref())
    }

    /// What compiles this engine's IR and assembly. It also gives objects to keep, and the target.
    pub fn compiler(&self) -> &Compiler {
        &self.compiler
    }

    /// A new handle to the live library called `name`.
    #[inline]
    pub fn find(&self, name: impl AsRef<[u8]>) -> Result<Library> {
        Library::named(self.id, name.as_ref())
    }

    /// The address of `symbol` in the live library called `library`, with a handle that keeps it valid.
    #[inline]
    pub fn lookup(&self, library: impl AsRef<[u8]>, symbol: impl AsRef<[u8]>) -> Result<(Library, u64)> {
        let library = self.find(library)?;
        match library.address(&symbol) {
            Some(address) => Ok((library, address)),
            None => Err(no_such_symbols(library.name(), [symbol.as_ref()])),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if LIVE_ENGINES.fetch_sub(1, Relaxed) == 1 {
            memory::release_reserve();
        }
    }
}

#[cold]
fn no_such_symbols<'a>(library: &[u8], symbols: impl IntoIterator<Item = &'a [u8]>) -> Error {
    let symbols = symbols.into_iter().map(|name| format!("'{}'", demangle::symbol(name))).collect();
    ErrorKind::NoSuchSymbol { library: text::printable(library), symbols }.into()
}
