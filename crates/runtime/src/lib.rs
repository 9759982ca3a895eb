//! Linked code in a running process: its memory, its libraries, and what the host's tools know of it.

#[doc(hidden)]
pub mod library;
#[doc(hidden)]
pub mod memory;
#[doc(hidden)]
pub mod process;
pub mod roots;
mod unwind;
