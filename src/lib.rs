//! The runtime half of a JIT compiler: it links objects into the running process, finds their symbols, and
//! unloads them.
//!
//! ```no_run
//! let engine = jitcore::Engine::new()?;
//! // SAFETY: the object's constructors and destructors are sound to run.
//! let library = unsafe { engine.library("answer").file("answer.o").process().link() }?;
//! // SAFETY: the object defines `long entry(void)`.
//! let entry = unsafe { library.function::<extern "C" fn() -> i64>("entry") }.expect("no entry");
//! println!("{}", entry.call());
//! # Ok::<(), jitcore::Error>(())
//! ```
//!
//! Linked code, constructors included, runs with all the rights of the process. Link only what you would run.

#[doc(hidden)]
pub mod engine;
mod files;
pub mod namespace;
mod tiering;

pub use jitcore_base::error::{Error, ErrorKind, Result, UndefinedSymbol};
pub use jitcore_base::{demangle, limits, text};
#[doc(inline)]
pub use jitcore_blocks as blocks;
#[doc(inline)]
pub use jitcore_compile as compile;
#[cfg(feature = "diff")]
pub use jitcore_diff::{diff, disasm};
#[doc(inline)]
pub use jitcore_image as image;
pub use jitcore_link::symbols::{Symbol, SymbolKind};
pub use jitcore_platform::allocator::Allocator;
#[doc(hidden)]
pub use jitcore_platform::arguments::keep_last_arguments;
#[doc(inline)]
pub use jitcore_runtime::library::{Function, Library, Tier};
pub use jitcore_runtime::{LazyCall, roots};
#[doc(inline)]
pub use jitcore_stackmap as stackmap;

pub use self::engine::{Engine, LibraryBuilder, Options};
pub use self::files::find_library;
pub use self::namespace::Namespace;
