//! The runtime half of a JIT compiler: it links objects into the running process, finds their symbols, and
//! unloads them.
//!
//! ```no_run
//! let engine = jitcore::Engine::new()?;
//! let library = engine.library("answer").file("answer.o").process().link()?;
//! // SAFETY: the object defines `long entry(void)`.
//! let entry = unsafe { library.function::<extern "C" fn() -> i64>("entry") }.expect("no entry");
//! println!("{}", entry());
//! # Ok::<(), jitcore::Error>(())
//! ```
//!
//! Linked code, constructors included, runs with all the rights of the process. Link only what you would run.

mod arch;
pub mod blocks;
pub mod compile;
pub mod demangle;
pub mod diff;
pub mod disasm;
mod engine;
mod error;
mod ffi;
pub mod image;
mod input;
mod library;
pub mod limits;
mod link;
mod memory;
mod os;
mod process;
pub mod roots;
pub mod stackmap;
mod symbols;
pub mod text;

pub use engine::{Engine, LibraryBuilder, Options};
pub use error::{Error, ErrorKind, Result, UndefinedSymbol};
pub use input::find_library;
pub use library::{Function, Library};
#[doc(hidden)]
pub use process::arguments::keep_last_arguments;
pub use symbols::{Symbol, SymbolKind};

// A Rust host that has an allocator of its own turns the feature off.
#[cfg(feature = "allocator")]
#[global_allocator]
static ALLOCATOR: os::allocator::Allocator = os::allocator::Allocator;
