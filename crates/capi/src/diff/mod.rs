//! Disassembly and near-diff.

mod buffer;
mod lines;
mod listing;
mod near_diff;
mod text;
