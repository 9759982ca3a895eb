//! Listings of machine code, and their comparison.

pub mod diff;
pub mod disasm;
