//! What the fuzz targets share.

pub mod code;
pub mod files;
pub mod ir;
pub mod linking;
mod paper;
pub mod stack_maps;

use std::fmt::Display;
use std::hint::black_box;

pub use jitcore_link::input::script_inputs;

/// Divides one fuzz input into several files. `fuzz/make-seeds` writes it too.
const SEPARATOR: &[u8] = b"<NEXT>";

/// The files in one fuzz input, each in an allocation of its own, so that a read past its end is caught.
pub fn pieces(mut bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut pieces = Vec::new();
    while let Some(end) = memchr::memmem::find(bytes, SEPARATOR) {
        pieces.push(bytes[..end].to_vec());
        bytes = &bytes[end + SEPARATOR.len()..];
    }
    pieces.push(bytes.to_vec());
    pieces
}

/// A refusal is fine, as long as its message can be written.
pub fn accepted<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(|error| black_box(error.to_string())).ok()
}
