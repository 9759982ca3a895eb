//! Linked code in a running process: its memory, its libraries, and what the host's tools know of it.

mod lazy_call;
#[doc(hidden)]
pub mod library;
#[doc(hidden)]
pub mod memory;
#[doc(hidden)]
pub mod process;
pub mod roots;
mod unwind;
#[doc(hidden)]
pub mod vector_state;

pub use self::lazy_call::LazyCall;
