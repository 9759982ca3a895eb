//! Disassembly and near-diff.

mod buffer;
mod listing;
mod near_diff;
