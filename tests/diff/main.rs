//! Disassembly and near-diff.

mod buffers;
mod command;
mod edits;
mod model;
mod objdump;
mod objects;
mod properties;
#[path = "../support/mod.rs"]
mod support;
