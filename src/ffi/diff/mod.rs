//! Disassembly and near-diff.

mod code;
mod listing;
mod near_diff;
