//! Disassembly and near-diff.

mod browser;
mod buffers;
mod command;
mod edits;
mod linked;
mod model;
mod objdump;
mod objects;
mod pages;
mod properties;
mod real_programs;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod verdicts;
