//! Stack maps: where a frame keeps its references at each call.
//!
//! [`wasmtime`] and [`llvm`] read the two formats in place. A [`StackMap`] is one indexed view over either.
//! `jitcore::roots` ties maps to running code.

mod file;
mod index;
pub mod llvm;
mod map;
mod root;
mod safepoint;
pub mod wasmtime;

use std::fmt::Display;

use jitcore_base::error::{Error, ErrorKind};

pub use self::file::{Entry, File};
pub use self::map::StackMap;
pub use self::root::{Place, Root, RootKind, Roots, STACK_POINTER};
pub use self::safepoint::{Record, Safepoint};

/// A section's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.wasmtime.stackmap`.
    Wasmtime,
    /// `.llvm_stackmaps`, version 3.
    Llvm,
}

impl Format {
    /// The name of the ELF section.
    pub fn section_name(self) -> &'static str {
        match self {
            Self::Wasmtime => ".wasmtime.stackmap",
            Self::Llvm => ".llvm_stackmaps",
        }
    }

    /// The format of the ELF section called `name`.
    pub fn of_section(name: &[u8]) -> Option<Self> {
        [Self::Wasmtime, Self::Llvm].into_iter().find(|format| format.section_name().as_bytes() == name)
    }

    #[cold]
    fn error(self, offset: usize, cause: impl Display) -> Error {
        let what = self.section_name().into();
        ErrorKind::BadSection { what, offset: offset as u64, cause: cause.to_string() }.into()
    }
}

/// Adds the name of the input that a bad section came from.
#[cold]
#[doc(hidden)]
pub fn in_input(input: impl Display, error: Error) -> Error {
    match error.kind() {
        ErrorKind::BadSection { what, offset, cause } => {
            ErrorKind::BadSection { what: format!("{input}: {what}"), offset: *offset, cause: cause.clone() }
                .into()
        }
        _ => error.in_context(input),
    }
}

/// A little-endian `u32` at any alignment.
type Word = [u8; 4];

#[inline(always)]
fn value(word: &Word) -> u32 {
    u32::from_le_bytes(*word)
}
