//! LLVM IR without LLVM: text or bitcode in, one compact and checked [`Module`] out.
//!
//! A module is a few flat arrays, and everything refers to them by number. It keeps only what decides the behaviour of
//! the code: metadata, hints such as `nsw`, and the types behind typed pointers are dropped as they are read.
#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "most names are LLVM's own")]

mod attributes;
pub mod bitcode;
mod error;
mod instruction;
mod meter;
mod module;
mod span;
mod text;
mod types;
mod verify;

pub use self::attributes::{
    Attributes, Convention, Flags, FunctionAttributes, Signature, check_operand_bundle,
};
pub use self::error::{Error, Result, Verdict};
pub use self::instruction::*;
pub use self::meter::Meter;
pub use self::module::*;
pub use self::span::Span;
pub use self::types::{Align, FloatKind, Type, TypeKind, Types};
pub use self::verify::verify;

/// How deeply types and constants may nest. Code that follows them recurses, on a stack that is the host's.
pub const NESTING_LIMIT: u32 = 64;
/// Bytes in one module, which keeps every number in it within 30 bits.
pub const SOURCE_LIMIT: usize = 1 << 30;

/// Reads and verifies a module.
pub fn read(source: &[u8]) -> Result<Module> {
    if source.len() > SOURCE_LIMIT {
        return Err(Error::declined("a module of over 1 GiB"));
    }
    let module = if bitcode::is_bitcode(source) { bitcode::read(source) } else { text::read(source) }?;
    verify(&module).map(|()| module)
}
