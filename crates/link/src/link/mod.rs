//! The linker proper: bytes and addresses in, bytes out. It maps nothing and runs nothing.
//!
//! A link goes through five phases. Each is a type, made from the one before:
//!
//! | phase | what it settles |
//! |---|---|
//! | [`Inputs`] | each section's part, what each relocation needs of its symbol, and which definitions prevail |
//! | [`Bound`] | the symbols from outside, and the linkage entries |
//! | [`LaidOut`] | the detours, the sizes, and the window of addresses in which every relocation reaches |
//! | [`Placed`] | every address |
//! | [`Emitted`] | the bytes: each section is copied to its final place and relocated there |
//!
//! All working memory comes from one arena, in flat arrays indexed by section or symbol number.

mod bind;
pub mod eh_frame;
mod elf_header;
mod emit;
mod layout;
mod load;
mod objects;
mod parts;
mod place;
mod report;
mod symbols;

pub use self::bind::{Bound, Environment, External, Instance, Override, WeakDefinition, plainer_operator};
pub use self::emit::{Emitted, MapSection, Startup};
pub use self::layout::{LaidOut, Layout};
pub use self::load::{Estimate, Inputs};
pub use self::place::{Placed, Resolver, ThreadHome, ThreadSection, ThreadUse};
