//! Symbols and the tables that hold them.

mod functions;
mod name;
mod table;

use std::ffi::CStr;

pub use self::functions::FunctionSymbol;
pub use self::functions::FunctionTable;
pub use self::name::Name;
pub use self::table::{Entry, SymbolId, SymbolTable};

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// Code.
    Function,
    /// A variable or constant.
    Data,
    /// A thread-local variable.
    ThreadLocal,
    /// A number rather than a place in the library.
    Absolute,
    /// An address that the host supplied.
    Import,
}

/// A symbol that a library defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// The name as the linker spells it.
    pub name: &'a CStr,
    /// For a thread-local variable, the calling thread's instance.
    pub address: u64,
    /// In bytes; 0 when unknown.
    pub size: u64,
    /// What it names.
    pub kind: SymbolKind,
    /// Hidden symbols can be looked up, but dependent libraries cannot link to them.
    pub hidden: bool,
}
