//! Disassembly and near-diff.

mod buffers;
mod command;
mod edits;
mod linked;
mod model;
mod objdump;
mod objects;
mod pages;
mod properties;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
