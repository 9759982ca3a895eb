//! Disassembly and near-diff.

// These name their targets, so an emulated run would only repeat them.
#[cfg(target_arch = "x86_64")]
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
#[cfg(target_arch = "x86_64")]
mod real_programs;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
#[cfg(target_arch = "x86_64")]
mod verdicts;
